/* Products of up to a few vectors with a matrix, which take as long as reading the matrix does.
 * WARPS warps share a row, and each thread has LOADS wide loads of it in flight at a time. */
#include "kernels/cuda/common.cuh"

#include "kernels/cuda/matvec.h"

/* For memory that is read once, and so should not push the vectors out of the caches. */
template <class T, int N> GT_INLINE gt_pack<T, N> gt_load_once(const T *from) {
    uint4 word = __ldcs((const uint4 *)from);
    gt_pack<T, N> pack;
    memcpy(&pack, &word, sizeof pack);
    return pack;
}

/* Unless it is told that 8 blocks are enough, the compiler saves registers by making each load wait
 * for the last. */
template <class T, int VECTORS, int WARPS, int LOADS>
__global__ void __launch_bounds__(GT_MATVEC_THREADS, 8) gt_matvec(gt_matvec_arguments p) {
    GT_KERNEL_START
    constexpr int N = 16 / sizeof(T), SHARERS = 32 * WARPS, SWEEP = SHARERS * N;
    int own = threadIdx.x % SHARERS;
    gt_long row = (gt_long)blockIdx.x * (GT_MATVEC_THREADS / SHARERS) + threadIdx.x / SHARERS;
    int columns = row < p.rows ? p.columns : 0;
    const T *weights = (const T *)p.matrix + row * p.matrix_stride;

    /* The row's first threads each finish one vector's result. */
    bool finishes = own < VECTORS && row < p.rows;
    gt_long at = own * p.result_stride[0] + row * p.result_stride[1];
    T bias = {}, addend = {};
    if (finishes && p.bias)
        bias = ((const T *)p.bias)[row];
    if (finishes && p.addend)
        addend = ((const T *)p.addend)[at];

    float sums[VECTORS] = {};
#pragma unroll 1
    for (int first = own * N; first < columns; first += LOADS * SWEEP) {
        gt_pack<T, N> packs[LOADS];
        GT_UNROLL for (int i = 0; i < LOADS; i++) {
            bool inside = first + i * SWEEP < columns;
            packs[i] = inside ? gt_load_once<T, N>(weights + first + i * SWEEP) : gt_pack<T, N>{};
        }
        GT_UNROLL for (int i = 0; i < LOADS * VECTORS; i++) {
            int column = first + i / VECTORS * SWEEP;
            const T *vector = (const T *)p.vectors + i % VECTORS * p.vector_stride;
            auto x = column < columns ? gt_load<N>(vector + column) : gt_pack<T, N>{};
            GT_UNROLL for (int j = 0; j < N; j++) sums[i % VECTORS] +=
                gt_open(packs[i / VECTORS].at[j]) * gt_open(x.at[j]);
        }
    }

    __shared__ float of_warps[VECTORS][GT_MATVEC_THREADS / 32];
    GT_UNROLL for (int v = 0; v < VECTORS; v++) {
        float sum = gt_across<gt_by_sum, 32>(sums[v]);
        if (threadIdx.x % 32 == 0)
            of_warps[v][threadIdx.x / 32] = sum;
    }
    __syncthreads();
    if (finishes) {
        float sum = 0;
        GT_UNROLL for (int w = 0; w < WARPS; w++) sum += of_warps[own][threadIdx.x / 32 + w];
        ((T *)p.result)[at] = gt_as<T>(sum * p.alpha + gt_open(bias) + gt_open(addend));
    }
}
