/* Cross products, histograms, and convolution outside of layers. */
#include "kernels/cuda/common.cuh"
#include "kernels/cuda/lines.h"

/* The bin as the CPU finds it, or -1. Doubles are slow on most cards, and are needed only for what
 * lies within `margin` of a bin's edge. */
template <class T> GT_INLINE gt_long gt_bin_of(const gt_histogram_arguments &p, T element) {
    auto x = gt_open(element);
    if (sizeof(T) < 8 && p.margin < 0.25F) {
        float place = ((float)x - p.near_low) * p.near_scale, whole = floorf(place);
        if (place - whole > p.margin && place - whole < 1 - p.margin)
            return whole >= 0 && whole < (float)p.bins ? (int)whole : -1;
    }
    return x >= p.low && x <= p.high
               ? min(gt_to_whole((x - p.low) / (p.high - p.low) * (double)p.bins), p.bins - 1)
               : -1;
}

/* A block takes a part of a row, and if they are FEW counts its bins in shared memory first. */
template <class T, bool FEW> __global__ void gt_histogram(gt_histogram_arguments p) {
    GT_KERNEL_START
    __shared__ unsigned own[FEW ? GT_FEW_BINS : 1];
    gt_long row = blockIdx.x / p.parts, first = blockIdx.x % p.parts * p.span;
    gt_ulong *counts = (gt_ulong *)p.counts + row * p.bins;
    for (int bin = threadIdx.x; FEW && bin < p.bins; bin += GT_BLOCK)
        own[bin] = 0;
    __syncthreads();
    const T *in = (const T *)p.in + row * p.length + first;
    int count = (int)min(p.span, p.length - first);
    _Pragma("unroll 4") for (int i = threadIdx.x; i < count; i += GT_BLOCK) {
        gt_long bin = gt_bin_of(p, in[i]);
        if (bin >= 0 && FEW)
            atomicAdd(&own[bin], 1);
        else if (bin >= 0)
            atomicAdd(&counts[bin], 1ULL);
    }
    __syncthreads();
    for (int bin = threadIdx.x; FEW && bin < p.bins; bin += GT_BLOCK)
        if (own[bin])
            atomicAdd(&counts[bin], (gt_ulong)own[bin]);
}

/* A thread for each element of the result. */
template <class T> __global__ void gt_correlate(gt_correlate_arguments p) {
    GT_KERNEL_START
    gt_long taps = p.kernel_size[2] * p.kernel_size[3] * p.kernel_size[4], step = p.flip ? -1 : 1;
    GT_FOR_EACH(i, p.count) {
        gt_long row = i / p.out_size[3], slice = row / p.out_size[2], plane = slice / p.out_size[1];
        gt_long x = i - row * p.out_size[3], y = row - slice * p.out_size[2],
                z = slice - plane * p.out_size[1];
        T sum = 0;
        for (gt_long source = 0; source < p.kernel_size[1]; source++) {
            const T *tap = (const T *)p.kernel + (plane * p.kernel_size[1] + source) * taps +
                           (p.flip ? taps - 1 : 0);
            for (gt_long d = 0; d < p.kernel_size[2]; d++) {
                for (gt_long h = 0; h < p.kernel_size[3]; h++) {
                    const T *in =
                        (const T *)p.in +
                        (((p.paired ? plane : source) * p.in_size[1] + z + d) * p.in_size[2] + y +
                         h) *
                            p.in_size[3] +
                        x;
                    for (gt_long w = 0; w < p.kernel_size[4]; w++, tap += step)
                        sum += *tap * in[w];
                }
            }
        }
        ((T *)p.out)[i] = sum;
    }
}

template <class T>
__global__ void gt_cross(T *out, const T *a, const T *b, gt_long vectors, gt_long inner) {
    GT_KERNEL_START
    GT_FOR_EACH(i, vectors) {
        gt_long first = i + 2 * (inner == 1 ? i : i - i % inner);
        gt_math<T> x[3], y[3];
        GT_UNROLL for (int j = 0; j < 3; j++) {
            x[j] = gt_open(a[first + j * inner]);
            y[j] = gt_open(b[first + j * inner]);
        }
        GT_UNROLL for (int j = 0; j < 3; j++) out[first + j * inner] =
            gt_as<T>(x[(j + 1) % 3] * y[(j + 2) % 3] - x[(j + 2) % 3] * y[(j + 1) % 3]);
    }
}
