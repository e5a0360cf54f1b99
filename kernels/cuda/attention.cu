/* Attention for any card, type and size of head, in memory that grows only with the length. */
#include "kernels/cuda/attention_head.cuh"

/* A block's groups each own a row of one head, and rows of two other tensors pass by in tiles. */
template <class T, int G> struct gt_tiling {
    using real = gt_math<T>;
    using features = gt_features<T, G>;
    static constexpr int OWNED = GT_BLOCK / G, WIDTH = G * GT_SHARE;
    static constexpr int FITS = 16384 / (WIDTH * sizeof(real)), ROWS = FITS < 64 ? FITS : 64;
    gt_band band;
    gt_long head;    /* among those of all samples */
    int first, last; /* the block's rows */
    int row, depth;  /* no depth for threads beyond the last row */

    __device__ gt_tiling(const gt_attention_problem &p, gt_band band, int rows) : band(band) {
        int bands = (rows + OWNED - 1) / OWNED;
        head = blockIdx.x / bands;
        first = blockIdx.x % bands * OWNED;
        last = min(first + OWNED, rows) - 1;
        row = first + threadIdx.x / G;
        depth = row < rows ? p.depth : 0;
    }

    __device__ features own(gt_head<T> tensor) const { return features::of(tensor[row], depth); }

    __device__ bool meets(int column) const {
        return depth && column >= row + band.low && column <= row + band.high;
    }

    /* Visits every column that any of the block's rows meets. */
    template <class Visit>
    __device__ __forceinline__ void pass(const gt_attention_problem &p, gt_head<T> a, gt_head<T> b,
                                         Visit visit) const {
        __shared__ gt_pack<real, WIDTH> tiles[2][ROWS];
        int to = gt_band_end(band, last);
        for (int from = gt_band_begin(band, first); from < to; from += ROWS) {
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
        pass(p, {p, p.key, head, gt_sharers(&p)}, {p, p.value, head, gt_sharers(&p)}, visit);
    }
};

/* The bias and the dropout of one head. Without EXTRAS it has neither, and the loops are shorter.
 */
template <class real, bool EXTRAS> struct gt_scoring {
    const gt_attention_problem &p;
    gt_long bias_start;
    gt_ulong dropout_key;

    __device__ gt_scoring(const gt_attention_problem &p, gt_long pair)
        : p(p), bias_start(gt_bias_start(&p, pair)), dropout_key(gt_dropout_key(&p, pair)) {}

    __device__ real score(real product, int query, int key) const {
        real scaled = product * (real)p.scale;
        return EXTRAS ? scaled + gt_bias_of<real>(p, bias_start, query, key) : scaled;
    }

    /* What dropout multiplies a weight by. */
    __device__ real kept(int query, int key) const {
        return !EXTRAS ? 1 : gt_is_kept(&p, dropout_key, query, key) ? (real)p.gain : 0;
    }
};

template <class T, int G, bool EXTRAS>
__global__ void __launch_bounds__(GT_BLOCK) gt_attend(gt_attention_problem p) {
    GT_KERNEL_START
    using real = gt_math<T>;
    gt_tiling<T, G> t(p, gt_band_of_queries(&p), p.queries);
    gt_scoring<real, EXTRAS> scoring(p, t.head);
    auto q = t.own({p, p.query, t.head});
    gt_running_mix<T, G> mix;
    t.pass_keys(p, [&](int key, const auto &k, const auto &v) {
        real product = q.dot(k);
        if (t.meets(key))
            mix.add(scoring.score(product, t.row, key), v, scoring.kept(t.row, key));
    });
    bool blind = mix.sum == 0;
    mix.values.store(gt_head<T>(p, p.output, t.head)[t.row], t.depth, blind ? 0 : 1 / mix.sum);
    if (p.log_sums && t.depth && threadIdx.x % G == 0)
        ((real *)p.log_sums)[t.head * p.room + t.row] =
            blind ? gt_extreme<real>(true) : mix.top + log(mix.sum);
}

/* Also leaves the dots for gt_key_grad. With p.grad_bias it writes only that. */
template <class T, int G, bool EXTRAS>
__global__ void __launch_bounds__(GT_BLOCK) gt_query_grad(gt_attention_problem p) {
    GT_KERNEL_START
    using real = gt_math<T>;
    gt_tiling<T, G> t(p, gt_band_of_queries(&p), p.queries);
    gt_scoring<real, EXTRAS> scoring(p, t.head);
    auto q = t.own({p, p.query, t.head}), dy = t.own({p, p.grad_output, t.head});
    gt_long at = t.head * p.room + t.row;
    real dot = dy.dot(t.own({p, p.output, t.head}));
    real log_sum = t.depth ? ((real *)p.log_sums)[at] : 0;
    gt_features<T, G> dq = {};
    t.pass_keys(p, [&](int key, const auto &k, const auto &v) {
        real product = q.dot(k), grad_weight = dy.dot(v);
        if (!t.meets(key))
            return;
        real weight = gt_exp_for<T>(scoring.score(product, t.row, key) - log_sum);
        real slope = weight * (grad_weight * scoring.kept(t.row, key) - dot);
        dq.add(slope, k);
        if (EXTRAS && p.grad_bias && threadIdx.x % G == 0)
            ((real *)p.grad_bias)[(t.head * p.queries + t.row) * p.keys + key] = slope;
    });
    if (p.grad_bias)
        return;
    if (t.depth && threadIdx.x % G == 0)
        ((real *)p.dots)[at] = dot;
    dq.store(gt_head<T>(p, p.grad_query, t.head)[t.row], t.depth, p.scale);
}

/* And the values' gradient, each summed over the heads that share them. Follows gt_query_grad. */
template <class T, int G, bool EXTRAS>
__global__ void __launch_bounds__(GT_BLOCK) gt_key_grad(gt_attention_problem p) {
    GT_KERNEL_START
    using real = gt_math<T>;
    gt_tiling<T, G> t(p, gt_band_of_keys(&p), p.keys);
    int sharers = gt_sharers(&p);
    gt_long first_pair = t.head * sharers;
    auto k = t.own({p, p.key, first_pair, sharers}), v = t.own({p, p.value, first_pair, sharers});
    gt_features<T, G> dk = {}, dv = {};
    for (gt_long pair = first_pair; pair < first_pair + sharers; pair++) {
        gt_scoring<real, EXTRAS> scoring(p, pair);
        const real *log_sums = (real *)p.log_sums + pair * p.room;
        const real *dots = (real *)p.dots + pair * p.room;
        t.pass(p, {p, p.query, pair}, {p, p.grad_output, pair},
               [&](int query, const auto &q, const auto &dy) {
                   real product = q.dot(k), grad_weight = dy.dot(v);
                   if (!t.meets(query))
                       return;
                   real score = scoring.score(product, query, t.row);
                   real weight = gt_exp_for<T>(score - log_sums[query]);
                   real kept = scoring.kept(query, t.row);
                   dv.add(weight * kept, dy);
                   dk.add(weight * (grad_weight * kept - dots[query]), q);
               });
    }
    dk.store(gt_head<T>(p, p.grad_key, first_pair, sharers)[t.row], t.depth, p.scale);
    dv.store(gt_head<T>(p, p.grad_value, first_pair, sharers)[t.row], t.depth, 1);
}
