/* Attention on the tensor cores, for 16-bit heads of up to D features in multiples of 8. It is the
 * algorithm of FlashAttention-2 (Dao, 2023), and takes every size as an argument, so that a new
 * length compiles nothing.
 *
 * Each warp owns 16 rows of one head, and keeps them and its results in registers. The rows that
 * they meet pass through shared memory in tiles, one being fetched while the other is used. The
 * backward pass goes over the scores twice, by queries and then by keys, so it needs no atomic
 * additions and always gives the same bits. */
#include "kernels/cuda/attention_head.cuh"
#include "kernels/cuda/warp_matrix.cuh"

#define GT_LOG2_E 1.4426950408889634F

/* Narrow heads leave the compiler enough registers for more blocks to hide each other's waits. */
template <int D> constexpr int gt_resident_blocks = D <= 64 ? 3 : 1;

GT_INLINE float gt_exp2(float x) {
    float y;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

/* The rows of a warp, which are queries or, if BY_KEY, keys. The others are its columns. */
template <class T, int D, bool BY_KEY> struct gt_warp_rows {
    using tile = gt_shared_rows<T, D>;
    const gt_attention_problem &p;
    gt_band band;
    gt_long head; /* among those of all samples */
    int all_rows, block_first, first;

    __device__ gt_warp_rows(const gt_attention_problem &p) : p(p) {
        band = BY_KEY ? gt_band_of_keys(&p) : gt_band_of_queries(&p);
        all_rows = BY_KEY ? p.keys : p.queries;
        int blocks = (all_rows + GT_MMA_ROWS - 1) / GT_MMA_ROWS, block = blockIdx.x % blocks;
        head = blockIdx.x / blocks;
        /* The rows that meet the most columns under a causal mask start first. */
        block_first = (BY_KEY ? block : blocks - 1 - block) * GT_MMA_ROWS;
        first = block_first + threadIdx.x / 32 * 16;
    }

    __device__ int row(int half) const { return first + gt_row_in_warp(half); }
    __device__ bool has_row(int half) const { return row(half) < all_rows; }

    __device__ __forceinline__ gt_warp_operand<T, D> load(gt_head<T> tensor) const {
        gt_warp_operand<T, D> rows;
        rows.load(tensor[first], tensor.stride, all_rows - first, p.depth);
        return rows;
    }

    __device__ __forceinline__ void store(gt_head<T> tensor, const gt_warp_sums<D> &rows,
                                          const float (&factor)[2]) const {
        rows.store(tensor[first], tensor.stride, all_rows - first, p.depth, factor);
    }

    /* Calls visit(first column, rows of a, rows of b) for each STEP columns that the warp meets. */
    template <int STEP, class Visit>
    __device__ __forceinline__ void pass(gt_head<T> a, gt_head<T> b, Visit visit) const {
        extern __shared__ uint4 memory[];
        const tile tiles = {(unsigned)__cvta_generic_to_shared(memory)};
        int begin = gt_band_begin(band, block_first);
        int end = gt_band_end(band, min(block_first + GT_MMA_ROWS, all_rows) - 1);
        int own_begin = gt_band_begin(band, first);
        int own_end = first < all_rows ? gt_band_end(band, first + 15) : 0;
        /* The first turn only fetches. */
        int stage = 0;
#pragma unroll 1
        for (int from = begin - GT_MMA_TILE; from < end; from += GT_MMA_TILE, stage ^= 1) {
            gt_await_fetches(); /* after which nobody reads the other stage any more */
            int next = from + GT_MMA_TILE;
            if (next < end) {
                tile other = tiles.from(2 * (stage ^ 1) * GT_MMA_TILE);
                other.template fetch<GT_MMA_TILE, GT_MMA_THREADS>(a[next], a.stride, end - next,
                                                                  p.depth);
                other.from(GT_MMA_TILE)
                    .template fetch<GT_MMA_TILE, GT_MMA_THREADS>(b[next], b.stride, end - next,
                                                                 p.depth);
            }
#pragma unroll 1
            for (int column = from; from >= begin && column < next; column += STEP) {
                tile rows = tiles.from(2 * stage * GT_MMA_TILE + column - from);
                if (column < own_end && column + STEP > own_begin)
                    visit(column, rows, rows.from(GT_MMA_TILE));
            }
        }
    }
};

/* How one head's products become its weights. BIAS is a gt_bias_form. Without one, scores are kept
 * unscaled, since the scale then costs nothing inside the exponential. */
template <class T, int D, bool BY_KEY, int BIAS, bool DROPS> struct gt_warp_scoring {
    const gt_warp_rows<T, D, BY_KEY> &own;
    const gt_attention_problem &p;
    const float *bias;
    gt_ulong dropout_key;
    float unit; /* of scores */

    __device__ gt_warp_scoring(const gt_warp_rows<T, D, BY_KEY> &own, gt_long pair)
        : own(own), p(own.p), bias((const float *)p.bias + gt_bias_start(&p, pair)),
          dropout_key(DROPS ? gt_dropout_key(&p, pair) : 0), unit(BIAS ? 1 : (float)p.scale) {}

    /* Of the warp's rows with STEP columns; minus infinity where they do not meet. */
    template <int STEP>
    __device__ __forceinline__ gt_warp_sums<STEP>
    scores(const gt_warp_operand<T, D> &rows, gt_shared_rows<T, D> columns, int first) const {
        gt_warp_sums<STEP> sums;
        sums.add_dots(rows, columns);
        const gt_band &band = own.band;
        if constexpr (BIAS != GT_NO_BIAS)
            sums.each([&, scale = (float)p.scale](float &score, int half, int i) {
                int row = min(own.row(half), own.all_rows - 1);
                int column = min(first + i, band.columns - 1);
                int query = BY_KEY ? column : row, key = BY_KEY ? row : column;
                score =
                    score * scale + (BIAS == GT_BIAS_BY_KEY
                                         ? bias[key]
                                         : bias[query * p.bias_stride[2] + key * p.bias_stride[3]]);
            });
        if (first < gt_band_begin(band, own.first + 15) ||
            first + STEP > gt_band_end(band, own.first))
            sums.each([&](float &score, int half, int i) {
                if (i < own.row(half) + band.low - first ||
                    i >= gt_band_end(band, own.row(half)) - first)
                    score = gt_extreme<float>(false);
            });
        return sums;
    }

    /* exp(score - shift), where the shift is a true score. */
    __device__ __forceinline__ float raised(float score, float shift) const {
        return BIAS ? gt_exp2((score - shift) * GT_LOG2_E)
                    : gt_exp2(fmaf(score, unit * GT_LOG2_E, shift * -GT_LOG2_E));
    }

    /* What dropout multiplies a weight by. */
    __device__ __forceinline__ float kept(int half, int column) const {
        if constexpr (!DROPS)
            return 1;
        int query = BY_KEY ? column : own.row(half), key = BY_KEY ? own.row(half) : column;
        return gt_is_kept(&p, dropout_key, query, key) ? (float)p.gain : 0;
    }
};

template <class T, int D, int BIAS, bool DROPS>
__global__ void __launch_bounds__(GT_MMA_THREADS, gt_resident_blocks<D>)
    gt_mma_attend(gt_attention_problem p) {
    GT_KERNEL_START
    constexpr int STEP = 64;
    gt_warp_rows<T, D, false> own(p);
    gt_warp_scoring<T, D, false, BIAS, DROPS> scoring(own, own.head);
    auto q = own.load({p, p.query, own.head});
    gt_warp_sums<D> mixed;
    /* The largest true score so far starts finite, so that a hidden key always weighs 0. */
    constexpr float LOWEST = BIAS ? -3.4028234e38F : -1e38F;
    float top[2] = {LOWEST, LOWEST}, sum[2] = {};
    own.template pass<STEP>(
        {p, p.key, own.head, gt_sharers(&p)}, {p, p.value, own.head, gt_sharers(&p)},
        [&](int first, auto keys, auto values) {
            auto weights = scoring.template scores<STEP>(q, keys, first);
            float largest[2] = {gt_extreme<float>(false), gt_extreme<float>(false)}, shrink[2];
            weights.each([&](float score, int h, int) { largest[h] = fmaxf(largest[h], score); });
            GT_UNROLL for (int h = 0; h < 2; h++) {
                GT_UNROLL for (int step = 1; step < 4; step *= 2) largest[h] =
                    fmaxf(largest[h], __shfl_xor_sync(~0U, largest[h], step));
                float larger = fmaxf(top[h], largest[h] * scoring.unit);
                shrink[h] = gt_exp2((top[h] - larger) * GT_LOG2_E);
                top[h] = larger;
                sum[h] *= shrink[h];
            }
            weights.each([&](float &weight, int h, int i) {
                weight = scoring.raised(weight, top[h]);
                sum[h] += weight;
                weight *= scoring.kept(h, first + i);
            });
            mixed.each([&](float &value, int h, int) { value *= shrink[h]; });
            mixed.add_product(weights, values);
        });
    float factor[2];
    GT_UNROLL for (int h = 0; h < 2; h++) {
        sum[h] = gt_across<gt_by_sum, 4>(sum[h]);
        factor[h] = sum[h] == 0 ? 0 : 1 / sum[h];
        if (p.log_sums && own.has_row(h) && threadIdx.x % 4 == 0)
            ((float *)p.log_sums)[own.head * p.room + own.row(h)] =
                sum[h] == 0 ? gt_extreme<float>(true) : top[h] + __logf(sum[h]);
    }
    own.store({p, p.output, own.head}, mixed, factor);
}

/* Also leaves the dots for gt_mma_key_grad. With p.grad_bias it writes only that. */
template <class T, int D, int BIAS, bool DROPS>
__global__ void __launch_bounds__(GT_MMA_THREADS, gt_resident_blocks<D>)
    gt_mma_query_grad(gt_attention_problem p) {
    GT_KERNEL_START
    constexpr int STEP = 32;
    gt_warp_rows<T, D, false> own(p);
    gt_warp_scoring<T, D, false, BIAS, DROPS> scoring(own, own.head);
    auto q = own.load({p, p.query, own.head}), dy = own.load({p, p.grad_output, own.head}),
         y = own.load({p, p.output, own.head});
    float dot[2] = {}, log_sum[2];
    GT_UNROLL for (int h = 0; h < 2; h++) {
        GT_UNROLL for (int i = 0; i < D / 4; i++) dot[h] +=
            dy.get(i / 2, h, i % 2) * y.get(i / 2, h, i % 2);
        dot[h] = gt_across<gt_by_sum, 4>(dot[h]);
        gt_long at = own.head * p.room + own.row(h);
        log_sum[h] = own.has_row(h) ? ((const float *)p.log_sums)[at] : 0;
        if (p.dots && own.has_row(h) && threadIdx.x % 4 == 0)
            ((float *)p.dots)[at] = dot[h];
    }
    gt_warp_sums<D> dq;
    own.template pass<STEP>(
        {p, p.key, own.head, gt_sharers(&p)}, {p, p.value, own.head, gt_sharers(&p)},
        [&](int first, auto keys, auto values) {
            auto scores = scoring.template scores<STEP>(q, keys, first);
            gt_warp_sums<STEP> slopes;
            slopes.add_dots(dy, values);
            slopes.each(scores, [&](float &slope, float score, int h, int i) {
                slope = scoring.raised(score, log_sum[h]) *
                        (slope * scoring.kept(h, first + i) - dot[h]);
            });
            if (BIAS == GT_ANY_BIAS && p.grad_bias)
                slopes.each([&](float slope, int h, int i) {
                    gt_long row = own.head * p.queries + own.row(h);
                    if (own.has_row(h) && first + i < p.keys)
                        ((float *)p.grad_bias)[row * p.keys + first + i] = slope;
                });
            else
                dq.add_product(slopes, keys);
        });
    if (!p.grad_bias)
        own.store({p, p.grad_query, own.head}, dq, {(float)p.scale, (float)p.scale});
}

/* And the values' gradient, each summed over the heads that share them. */
template <class T, int D, int BIAS, bool DROPS>
__global__ void __launch_bounds__(GT_MMA_THREADS) gt_mma_key_grad(gt_attention_problem p) {
    GT_KERNEL_START
    constexpr int STEP = D <= 64 ? 32 : 16; /* as many as fit the registers */
    gt_warp_rows<T, D, true> own(p);
    int sharers = gt_sharers(&p);
    gt_long first_pair = own.head * sharers;
    auto k = own.load({p, p.key, first_pair, sharers});
    auto v = own.load({p, p.value, first_pair, sharers});
    gt_warp_sums<D> dk, dv;
#pragma unroll 1
    for (gt_long pair = first_pair; pair < first_pair + sharers; pair++) {
        gt_warp_scoring<T, D, true, BIAS, DROPS> scoring(own, pair);
        const float *log_sums = (const float *)p.log_sums + pair * p.room;
        const float *dots = (const float *)p.dots + pair * p.room;
        own.template pass<STEP>(
            {p, p.query, pair}, {p, p.grad_output, pair}, [&](int first, auto queries, auto dy) {
                auto weights = scoring.template scores<STEP>(k, queries, first);
                gt_warp_sums<STEP> slopes;
                slopes.add_dots(v, dy);
                slopes.each(weights, [&](float &slope, float &weight, int h, int i) {
                    int query = min(first + i, p.queries - 1);
                    float kept = scoring.kept(h, first + i);
                    weight = scoring.raised(weight, log_sums[query]);
                    slope = weight * (slope * kept - dots[query]);
                    weight *= kept;
                });
                dv.add_product(weights, dy);
                dk.add_product(slopes, queries);
            });
    }
    own.store({p, p.grad_key, first_pair, sharers}, dk, {(float)p.scale, (float)p.scale});
    own.store({p, p.grad_value, first_pair, sharers}, dv, {1, 1});
}
