/* What the plain kernels of attention share: the rows of a head, each held by G neighbouring
 * threads that have GT_SHARE of its features apiece. */
#pragma once

#include "kernels/cuda/softmax_sum.cuh"

#include "kernels/attention.h"

/* One head of a tensor. */
template <class T> struct gt_head {
    T *data;
    gt_long stride;

    __device__ gt_head(const gt_attention_problem &p, const gt_heads &tensor, gt_long pair,
                       int sharers = 1)
        : data((T *)tensor.data + gt_head_start(&p, &tensor, pair, sharers)), stride(tensor.row) {}

    __device__ T *operator[](gt_long row) const { return data + row * stride; }
};

template <class real>
GT_INLINE real gt_bias_of(const gt_attention_problem &p, gt_long start, int query, int key) {
    return p.bias
               ? ((const real *)p.bias)[start + query * p.bias_stride[2] + key * p.bias_stride[3]]
               : 0;
}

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

    /* `kept` is what dropout multiplies the weight by, which the sum does not see. */
    __device__ __forceinline__ void add(real score, const gt_features<T, G> &value, real kept) {
        if (score > top)
            raise(score);
        real weight = gt_exp_for<T>(score - top);
        sum += weight;
        values.add(weight * kept, value);
    }
};
