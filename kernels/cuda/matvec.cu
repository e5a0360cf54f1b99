/* Products of up to a few vectors with a matrix, which take as long as reading the matrix does. A
 * warp takes one of its rows, with several wide loads in flight for each thread. */
#include "kernels/cuda/common.cuh"

#include "kernels/cuda/matvec.h"

/* For memory that is read once, and so should not push the vectors out of the caches. */
template <class T, int N> GT_INLINE gt_pack<T, N> gt_load_once(const T *from) {
    uint4 word = __ldcs((const uint4 *)from);
    gt_pack<T, N> pack;
    memcpy(&pack, &word, sizeof pack);
    return pack;
}

template <class T, int VECTORS>
__global__ void __launch_bounds__(GT_MATVEC_THREADS) gt_matvec(gt_matvec_arguments p) {
    constexpr int N = 16 / sizeof(T), LOADS = 8, SWEEP = 32 * N;
    constexpr int LINE = 128 / sizeof(T), AHEAD = 4096 / sizeof(T);
    int lane = threadIdx.x % 32;
    gt_long row = ((gt_long)blockIdx.x * GT_MATVEC_THREADS + threadIdx.x) / 32;
    const T *weights = (const T *)p.matrix + row * p.matrix_stride;
    /* Between two products of a decoder come small kernels that leave the memory idle. Where this
     * one may start before they end, it spends that time on bringing its rows into L2. */
    gt_let_next_start();
    if (gt_starts_early && row < p.rows)
        for (int at = lane * LINE; at < min(p.columns, AHEAD); at += 32 * LINE)
            gt_prefetch(weights + at);
    GT_KERNEL_START
    if (row >= p.rows)
        return;

    float sums[VECTORS] = {};
    for (int first = lane * N; first < p.columns; first += LOADS * SWEEP) {
        gt_pack<T, N> packs[LOADS];
        GT_UNROLL for (int i = 0; i < LOADS; i++) {
            if (first + i * SWEEP < p.columns)
                packs[i] = gt_load_once<T, N>(weights + first + i * SWEEP);
        }
        GT_UNROLL for (int i = 0; i < LOADS; i++) {
            if (first + i * SWEEP >= p.columns)
                break;
            GT_UNROLL for (int v = 0; v < VECTORS; v++) {
                auto x = gt_load<N>((const T *)p.vectors + v * p.vector_stride + first + i * SWEEP);
                GT_UNROLL for (int j = 0; j < N; j++) sums[v] +=
                    gt_open(packs[i].at[j]) * gt_open(x.at[j]);
            }
        }
    }
    GT_UNROLL for (int v = 0; v < VECTORS; v++) {
        gt_long at = v * p.result_stride[0] + row * p.result_stride[1];
        float extra = p.bias ? gt_open(((const T *)p.bias)[row]) : 0;
        extra += p.addend ? gt_open(((const T *)p.addend)[at]) : 0;
        float sum = gt_across<gt_by_sum, 32>(sums[v]);
        if (lane == 0)
            ((T *)p.result)[at] = gt_as<T>(sum * p.alpha + extra);
    }
}
