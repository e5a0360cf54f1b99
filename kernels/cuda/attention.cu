/* Attention for any card, type and size of head, in memory that grows only with the length.
 * G neighbouring threads share a row of a head, and each holds GT_SHARE of its features. */
#include "kernels/cuda/softmax_sum.cuh"

#include "kernels/attention.h"

template <class T, int G> struct gt_features {
    using real = gt_math<T>;
    real at[GT_SHARE];

    /* In runs of four, so that a group reads shared memory without conflicts. */
    GT_INLINE int place(int i) { return (i / 4 * G + threadIdx.x % G) * 4 + i % 4; }

    /* Zeros beyond `depth`. WHOLE says that runs of four are aligned and end with the row. */
    template <bool WHOLE = false, class From> GT_INLINE gt_features of(const From *row, int depth) {
        constexpr int N = WHOLE ? 4 : 1;
        gt_features out;
        GT_UNROLL for (int i = 0; i < GT_SHARE; i += N) {
            gt_pack<From, N> pack = {};
            if (place(i) < depth)
                pack = gt_load<N>(row + place(i));
            GT_UNROLL for (int j = 0; j < N; j++) out.at[i + j] = gt_open(pack.at[j]);
        }
        return out;
    }

    __device__ __forceinline__ void store(T *row, int depth, real factor) const {
        GT_UNROLL for (int i = 0; i < GT_SHARE; i++) {
            if (place(i) < depth)
                row[place(i)] = gt_as<T>(at[i] * factor);
        }
    }

    /* Every thread of the warp must call it. */
    __device__ __forceinline__ real dot(const gt_features &other) const {
        real sum = 0;
        GT_UNROLL for (int i = 0; i < GT_SHARE; i++) sum += at[i] * other.at[i];
        return gt_across<gt_by_sum, G>(sum);
    }

    __device__ __forceinline__ void add(real factor, const gt_features &other) {
        GT_UNROLL for (int i = 0; i < GT_SHARE; i++) at[i] += factor * other.at[i];
    }
};

/* A softmax-weighted sum of values whose scores come one by one. */
template <class T, int G> struct gt_running_mix : gt_softmax_sum<T> {
    using real = gt_math<T>;
    using gt_softmax_sum<T>::top;
    using gt_softmax_sum<T>::sum;
    gt_features<T, G> values = {};

    __device__ __forceinline__ void raise(real larger) {
        real factor = gt_softmax_sum<T>::raise(larger);
        GT_UNROLL for (real &value : values.at) value *= factor;
    }

    __device__ __forceinline__ void add(real score, const gt_features<T, G> &value) {
        if (score > top)
            raise(score);
        real weight = gt_exp_for<T>(score - top);
        sum += weight;
        values.add(weight, value);
    }
};

/* One head of a tensor. */
template <class T> struct gt_head {
    T *data;
    gt_long stride;

    __device__ gt_head(const gt_attention_problem &p, void *tensor, gt_long pair, int parts,
                       int part, gt_long length = 0)
        : data((T *)tensor + gt_head_start(&p, pair, length ? length : p.length, parts, part)),
          stride(parts * p.heads * p.depth) {}

    __device__ T *operator[](gt_long row) const { return data + row * stride; }
};

/* A block's groups each own a row of one head, and rows of two other tensors pass by in tiles. */
template <class T, int G> struct gt_tiling {
    using real = gt_math<T>;
    using features = gt_features<T, G>;
    static constexpr int OWNED = GT_BLOCK / G, WIDTH = G * GT_SHARE;
    static constexpr int FITS = 16384 / (WIDTH * sizeof(real)), ROWS = FITS < 64 ? FITS : 64;
    gt_long pair;
    int first, row, depth; /* no depth for threads beyond the last row */

    __device__ gt_tiling(const gt_attention_problem &p) {
        int bands = (p.length + OWNED - 1) / OWNED;
        pair = blockIdx.x / bands;
        first = blockIdx.x % bands * OWNED;
        row = first + threadIdx.x / G;
        depth = row < p.length ? p.depth : 0;
    }

    __device__ features own(gt_head<T> head) const { return features::of(head[row], depth); }

    template <class Visit>
    __device__ __forceinline__ void pass(const gt_attention_problem &p, gt_head<T> a, gt_head<T> b,
                                         int from, int to, Visit visit) const {
        __shared__ gt_pack<real, WIDTH> tiles[2][ROWS];
        for (; from < to; from += ROWS) {
            int count = min(ROWS, to - from);
            __syncthreads();
            for (int i = threadIdx.x; i < count * WIDTH; i += GT_BLOCK) {
                int r = i / WIDTH, d = i % WIDTH;
                tiles[0][r].at[d] = d < p.depth ? gt_open(a[from + r][d]) : 0;
                tiles[1][r].at[d] = d < p.depth ? gt_open(b[from + r][d]) : 0;
            }
            __syncthreads();
            for (int r = 0; r < count; r++)
                visit(from + r, features::template of<true>(tiles[0][r].at, WIDTH),
                      features::template of<true>(tiles[1][r].at, WIDTH));
        }
    }

    template <class Visit>
    __device__ __forceinline__ void pass_keys(const gt_attention_problem &p, Visit visit) const {
        pass(p, {p, p.qkv, pair, 3, GT_KEY}, {p, p.qkv, pair, 3, GT_VALUE}, 0,
             p.causal ? min(first + OWNED, p.length) : p.length, visit);
    }
};

template <class T, int G>
__global__ void __launch_bounds__(GT_BLOCK) gt_attend(gt_attention_problem p) {
    GT_KERNEL_START
    using real = gt_math<T>;
    gt_tiling<T, G> t(p);
    auto q = t.own({p, p.qkv, t.pair, 3, GT_QUERY});
    gt_running_mix<T, G> mix;
    t.pass_keys(p, [&](int key, const auto &k, const auto &v) {
        real score = q.dot(k) * (real)p.scale;
        if (!p.causal || key <= t.row)
            mix.add(score, v);
    });
    mix.values.store(gt_head<T>(p, p.y, t.pair, 1, 0)[t.row], t.depth, 1 / mix.sum);
    if (t.depth && threadIdx.x % G == 0)
        ((real *)p.log_sums)[t.pair * p.length + t.row] = mix.top + log(mix.sum);
}

template <class T, int G>
__global__ void __launch_bounds__(GT_BLOCK) gt_query_grad(gt_attention_problem p) {
    GT_KERNEL_START
    using real = gt_math<T>;
    gt_tiling<T, G> t(p);
    auto q = t.own({p, p.qkv, t.pair, 3, GT_QUERY}), dy = t.own({p, p.dy, t.pair, 1, 0});
    gt_long at = t.pair * p.length + t.row;
    real dot = dy.dot(t.own({p, p.y, t.pair, 1, 0})),
         log_sum = t.depth ? ((real *)p.log_sums)[at] : 0;
    if (t.depth && threadIdx.x % G == 0)
        ((real *)p.dots)[at] = dot;
    gt_features<T, G> dq = {};
    t.pass_keys(p, [&](int key, const auto &k, const auto &v) {
        real slope = gt_exp_for<T>(q.dot(k) * (real)p.scale - log_sum) * (dy.dot(v) - dot);
        if (!p.causal || key <= t.row)
            dq.add(slope, k);
    });
    dq.store(gt_head<T>(p, p.dqkv, t.pair, 3, GT_QUERY)[t.row], t.depth, p.scale);
}

/* And the values' gradient. Follows gt_query_grad. */
template <class T, int G>
__global__ void __launch_bounds__(GT_BLOCK) gt_key_grad(gt_attention_problem p) {
    GT_KERNEL_START
    using real = gt_math<T>;
    gt_tiling<T, G> t(p);
    auto k = t.own({p, p.qkv, t.pair, 3, GT_KEY}), v = t.own({p, p.qkv, t.pair, 3, GT_VALUE});
    const real *log_sums = (real *)p.log_sums + t.pair * p.length,
               *dots = (real *)p.dots + t.pair * p.length;
    gt_features<T, G> dk = {}, dv = {};
    t.pass(p, {p, p.qkv, t.pair, 3, GT_QUERY}, {p, p.dy, t.pair, 1, 0}, p.causal ? t.first : 0,
           p.length, [&](int query, const auto &q, const auto &dy) {
               real weight = gt_exp_for<T>(q.dot(k) * (real)p.scale - log_sums[query]);
               real slope = weight * (dy.dot(v) - dots[query]);
               if (!p.causal || t.row <= query) {
                   dv.add(weight, dy);
                   dk.add(slope, q);
               }
           });
    dk.store(gt_head<T>(p, p.dqkv, t.pair, 3, GT_KEY)[t.row], t.depth, p.scale);
    dv.store(gt_head<T>(p, p.dqkv, t.pair, 3, GT_VALUE)[t.row], t.depth, 1);
}

/* With a cache there are few queries, so a block takes one and its groups share out the keys. New
 * keys are read from qkv, since other blocks are still adding them to the cache. */
template <class T, int G, bool WHOLE>
__global__ void __launch_bounds__(GT_BLOCK) gt_attend_cached(gt_attention_problem p) {
    GT_KERNEL_START
    using real = gt_math<T>;
    using features = gt_features<T, G>;
    gt_long pair = blockIdx.x / p.length;
    int row = blockIdx.x % p.length, seen = p.past + (p.causal ? row + 1 : p.length);
    gt_head<T> keys(p, p.qkv, pair, 3, GT_KEY), values(p, p.qkv, pair, 3, GT_VALUE);
    gt_head<T> old_keys(p, p.cache, pair, 2, 0, p.capacity),
        old_values(p, p.cache, pair, 2, 1, p.capacity);
    auto q = features::template of<WHOLE>(gt_head<T>(p, p.qkv, pair, 3, GT_QUERY)[row], p.depth);
    gt_running_mix<T, G> mix;
#pragma unroll 2
    for (int first = 0; first < seen; first += GT_BLOCK / G) {
        int key = first + threadIdx.x / G, depth = key < seen ? p.depth : 0;
        bool old = key < p.past;
        auto k = features::template of<WHOLE>(old ? old_keys[key] : keys[key - p.past], depth);
        auto v = features::template of<WHOLE>(old ? old_values[key] : values[key - p.past], depth);
        real score = q.dot(k) * (real)p.scale;
        if (depth)
            mix.add(score, v);
    }
    mix.raise(gt_across<gt_by_max, GT_BLOCK>(mix.top));
    real sum = gt_across<gt_by_sum, GT_BLOCK>(threadIdx.x % G ? 0 : mix.sum);
    __shared__ real warps[GT_BLOCK / 32][G * GT_SHARE];
    GT_UNROLL for (int i = 0; i < GT_SHARE; i++) {
        real value = mix.values.at[i];
        GT_UNROLL for (int step = 16; step >= G; step /= 2) value +=
            __shfl_xor_sync(~0U, value, step);
        if (threadIdx.x % 32 < G)
            warps[threadIdx.x / 32][features::place(i)] = value;
    }
    __syncthreads();
    for (int d = threadIdx.x; d < p.depth; d += GT_BLOCK) {
        real total = 0;
        GT_UNROLL for (int w = 0; w < GT_BLOCK / 32; w++) total += warps[w][d];
        gt_head<T>(p, p.y, pair, 1, 0)[row][d] = gt_as<T>(total / sum);
        old_keys[p.past + row][d] = keys[row][d];
        old_values[p.past + row][d] = values[row][d];
    }
}

/* A thread takes one angle of one row, through all the heads. */
template <class T> __global__ void gt_rotate(T *data, gt_rotation r) {
    GT_KERNEL_START
    using real = gt_math<T>;
    gt_long half = r.size / 2;
    GT_FOR_EACH(i, r.rows * half) {
        double angle = gt_rotary_angle(&r, i / half, i % half);
        real cosine = cos(angle), sine = sin(angle);
        T *x = data + i / half * r.width;
#pragma unroll 4
        for (gt_long at = i % half; at < r.columns; at += r.size) {
            real a = gt_open(x[at]), b = gt_open(x[at + half]);
            x[at] = gt_as<T>(a * cosine - b * sine);
            x[at + half] = gt_as<T>(b * cosine + a * sine);
        }
    }
}
