/* THC_pointwiseApply1, 2 and 3: a module's own functor, run on the GPU for each element of its
 * tensors. The functor gets one pointer for each tensor:
 *
 *     struct Twice { __device__ void operator()(float *out, float *in) { *out = 2 * *in; } };
 *     THC_pointwiseApply2(state, out, in, Twice());
 *
 * The tensors may differ in shape and type. Their elements are paired in row-major order. */
#ifndef THC_APPLY_INC
#define THC_APPLY_INC

#include "THC.h"

#define MAX_CUTORCH_DIMS TH_MAX_DIMS
#define CUTORCH_DIM_WARNING "the tensors differ in their numbers of elements"

enum TensorArgType { ReadWrite, ReadOnly };

/* A tensor's elements, in a form that a kernel can take by value. */
template <typename T> struct th_elements {
    T *data;
    int dim;
    long size[TH_MAX_DIMS], stride[TH_MAX_DIMS];

    __host__ __device__ T *at(long place) const {
        long offset = 0;
        for (int d = dim - 1; d > 0; d--) {
            offset += place % size[d] * stride[d];
            place /= size[d];
        }
        return data + offset + place * stride[0];
    }

    /* Whether some dimension steps into what those with shorter steps cover. */
    bool overlaps() const {
        for (int d = 0; d < dim; d++) {
            long covered = 0;
            for (int e = 0; e < dim; e++)
                covered += e != d && stride[e] <= stride[d] ? (size[e] - 1) * stride[e] : 0;
            if (size[d] > 1 && covered >= stride[d])
                return true;
        }
        return false;
    }
};

/* The second parameter only names the type of the elements. */
template <typename Tensor, typename T>
th_elements<T> th_elements_of(Tensor *tensor, T *, TensorArgType use) {
    th_elements<T> all = {(T *)th_data(TH_T(tensor)), 1, {1}, {1}};
    for (int d = 0; d < tensor->nDimension; d++) {
        /* Dimensions that continue each other become one, which saves the kernel a division. */
        long size = tensor->size[d], stride = tensor->stride[d];
        if (size == 1)
            continue;
        if (all.size[all.dim - 1] > 1 && all.stride[all.dim - 1] != size * stride)
            all.size[all.dim++] = 1;
        all.size[all.dim - 1] *= size;
        all.stride[all.dim - 1] = stride;
    }
    if (use == ReadWrite && all.overlaps())
        THError("THC_pointwiseApply: elements of a written tensor overlap in memory, as after "
                "expand or unfold; write to a clone of it");
    return all;
}
#define TH_ELEMENTS_(tensor, use) th_elements_of(tensor, decltype(tensor->storage->data)(), use)

template <typename Op, typename... T>
__global__ void th_apply_kernel(long count, Op op, th_elements<T>... tensors) {
    long step = (long)gridDim.x * blockDim.x;
    for (long i = (long)blockIdx.x * blockDim.x + threadIdx.x; i < count; i += step)
        op(tensors.at(i)...);
}

template <typename Op, typename... T>
bool th_apply(THCState *state, long count, const Op &op, th_elements<T>... tensors) {
    const long threads = 256, blocks = THMin(THCCeilDiv(count, threads), 65535L);
    cudaStream_t stream = THCState_getCurrentStream(state);
    if (count > 0)
        th_apply_kernel<<<blocks, threads, 0, stream>>>(count, op, tensors...);
    THCudaCheck(cudaGetLastError());
    return true;
}

/* These return false, and run nothing, if the numbers of elements differ. */

template <typename A, typename Op>
bool THC_pointwiseApply1(THCState *state, A *a, const Op &op, TensorArgType a_use = ReadWrite) {
    return th_apply(state, th_count(TH_T(a)), op, TH_ELEMENTS_(a, a_use));
}

template <typename A, typename B, typename Op>
bool THC_pointwiseApply2(THCState *state, A *a, B *b, const Op &op, TensorArgType a_use = ReadWrite,
                         TensorArgType b_use = ReadOnly) {
    long count = th_count(TH_T(a));
    return count == th_count(TH_T(b)) &&
           th_apply(state, count, op, TH_ELEMENTS_(a, a_use), TH_ELEMENTS_(b, b_use));
}

template <typename A, typename B, typename C, typename Op>
bool THC_pointwiseApply3(THCState *state, A *a, B *b, C *c, const Op &op,
                         TensorArgType a_use = ReadWrite, TensorArgType b_use = ReadOnly,
                         TensorArgType c_use = ReadOnly) {
    long count = th_count(TH_T(a));
    return count == th_count(TH_T(b)) && count == th_count(TH_T(c)) &&
           th_apply(state, count, op, TH_ELEMENTS_(a, a_use), TH_ELEMENTS_(b, b_use),
                    TH_ELEMENTS_(c, c_use));
}

/* Their names until 2016. */
#define THCudaTensor_pointwiseApply1 THC_pointwiseApply1
#define THCudaTensor_pointwiseApply2 THC_pointwiseApply2
#define THCudaTensor_pointwiseApply3 THC_pointwiseApply3

#endif
