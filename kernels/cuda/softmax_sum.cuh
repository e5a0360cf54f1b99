/* The sum under a softmax, in one pass: it is kept relative to the largest value so far. */
#pragma once

#include "kernels/cuda/common.cuh"

template <class T> struct gt_softmax_sum {
    using real = gt_math<T>;
    /* The lowest finite number, so that values of minus infinity weigh 0. */
    real top = sizeof(real) == 4 ? -3.4028234663852886e38 : -1.7976931348623157e308, sum = 0;

    /* Returns the factor by which the sum so far has shrunk. */
    __device__ __forceinline__ real raise(real larger) {
        real factor = gt_exp_for<T>(top - larger);
        sum *= factor;
        top = larger;
        return factor;
    }

    template <int N> __device__ __forceinline__ void add(gt_pack<T, N> pack) {
        real largest = top;
        GT_UNROLL for (T value : pack.at) largest = fmax(largest, gt_open(value));
        if (largest > top)
            raise(largest);
        GT_UNROLL for (T value : pack.at) sum += gt_exp_for<T>(gt_open(value) - top);
    }

    /* Gives each thread of a group the sum over all of them. */
    template <int GROUP> __device__ __forceinline__ void join() {
        raise(gt_across<gt_by_max, GROUP>(top));
        sum = gt_across<gt_by_sum, GROUP>(sum);
    }
};
