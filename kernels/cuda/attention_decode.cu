/* Attention for the few queries of decoding. A block takes one query of one head, and its groups of
 * threads share out the keys. Many keys are first split among several blocks, each of which leaves
 * a partial result: its unnormalised values, and then its largest score and its sum. */
#include "kernels/cuda/attention_head.cuh"

/* WHOLE is as for gt_features::of. */
template <class T, int G, bool WHOLE>
__global__ void __launch_bounds__(GT_BLOCK)
    gt_attend_few(gt_attention_problem p, int splits, gt_math<T> *partials) {
    GT_KERNEL_START
    using real = gt_math<T>;
    using features = gt_features<T, G>;
    constexpr int GROUPS = GT_BLOCK / G, AT_ONCE = sizeof(real) == 4 ? 3 : 1;
    int pair = blockIdx.x / splits / p.queries, query = blockIdx.x / splits % p.queries;
    auto q = features::template of<WHOLE>(gt_head<T>(p, p.query, pair)[query], p.depth);
    gt_head<T> keys(p, p.key, pair, gt_sharers(&p)), values(p, p.value, pair, gt_sharers(&p));
    gt_long bias_start = gt_bias_start(&p, pair);
    gt_band band = gt_band_of_queries(&p);
    int seen_begin = gt_band_begin(band, query),
        seen_end = max(gt_band_end(band, query), seen_begin);
    int each = (seen_end - seen_begin + splits - 1) / splits;
    int begin = seen_begin + blockIdx.x % splits * each, end = min(begin + each, seen_end);
    gt_running_mix<T, G> mix;
    for (int first = begin; first < end; first += AT_ONCE * GROUPS) {
        features k[AT_ONCE], v[AT_ONCE];
        real bias[AT_ONCE];
        GT_UNROLL for (int i = 0; i < AT_ONCE; i++) {
            int key = first + i * GROUPS + threadIdx.x / G, depth = key < end ? p.depth : 0;
            k[i] = features::template of<WHOLE>(keys[key], depth);
            v[i] = features::template of<WHOLE>(values[key], depth);
            bias[i] = depth ? gt_bias_of<real>(p, bias_start, query, key) : gt_extreme<real>(false);
        }
        GT_UNROLL for (int i = 0; i < AT_ONCE; i++)
            mix.add(q.dot(k[i]) * (real)p.scale + bias[i], v[i], 1);
    }

    /* Each warp joins its groups, and then the first threads join the warps. */
    constexpr int WARPS = GT_BLOCK / 32;
    __shared__ real warp_values[WARPS][G * GT_SHARE], warp_tops[WARPS], warp_sums[WARPS];
    mix.raise(gt_across<gt_by_max, 32>(mix.top));
    real warp_sum = gt_across<gt_by_sum, 32>(threadIdx.x % G ? 0 : mix.sum);
    if (threadIdx.x % 32 == 0)
        warp_tops[threadIdx.x / 32] = mix.top, warp_sums[threadIdx.x / 32] = warp_sum;
    GT_UNROLL for (int i = 0; i < GT_SHARE; i++) {
        real value = mix.values.at[i];
        GT_UNROLL for (int step = 16; step >= G; step /= 2) value +=
            __shfl_xor_sync(~0U, value, step);
        if (threadIdx.x % 32 < G)
            warp_values[threadIdx.x / 32][features::place(i)] = value;
    }
    __syncthreads();
    for (int d = threadIdx.x; d < p.depth; d += GT_BLOCK) {
        real top = warp_tops[0], sum = 0, total = 0;
        GT_UNROLL for (real other : warp_tops) top = fmax(top, other);
        GT_UNROLL for (int w = 0; w < WARPS; w++) {
            real factor = gt_exp_for<T>(warp_tops[w] - top);
            sum += factor * warp_sums[w];
            total += factor * warp_values[w][d];
        }
        if (splits == 1) {
            gt_head<T>(p, p.output, pair)[query][d] = gt_as<T>(sum == 0 ? 0 : total / sum);
            continue;
        }
        real *partial = partials + (gt_long)blockIdx.x * (p.depth + 2);
        partial[d] = total;
        if (d == 0)
            partial[p.depth] = top, partial[p.depth + 1] = sum;
    }
}

/* A thread for each feature of the output. */
template <class T>
__global__ void gt_join_splits(gt_attention_problem p, int splits, const gt_math<T> *partials) {
    using real = gt_math<T>;
    GT_KERNEL_START
    GT_FOR_EACH(i, p.batch * p.heads * p.queries * p.depth) {
        gt_long row = i / p.depth;
        const real *partial = partials + row * splits * (p.depth + 2);
        gt_softmax_sum<T> all;
        real total = 0;
#pragma unroll 8
        for (int s = 0; s < splits; s++, partial += p.depth + 2) {
            real top = partial[p.depth];
            total *= all.raise(fmax(all.top, top));
            real factor = gt_exp_for<T>(top - all.top);
            all.sum += factor * partial[p.depth + 1];
            total += factor * partial[i % p.depth];
        }
        gt_head<T>(p, p.output, row / p.queries)[row % p.queries][i % p.depth] =
            gt_as<T>(all.sum == 0 ? 0 : total / all.sum);
    }
}
