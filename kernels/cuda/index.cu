/* Gather and scatter. An index that is out of range is reported, and moves nothing. */
#include "kernels/cuda/common.cuh"

enum { GT_GATHER, GT_SCATTER, GT_SCATTER_ADD, GT_SCATTER_ADD_ATOMIC };

template <class T, int MODE, int DIMS, class Index> __global__ void gt_index(gt_index_arguments p) {
    GT_KERNEL_START
    using real = gt_math<T>;
    real factor = gt_traits<T>::floating ? (real)p.factor : (real)p.whole_factor;
    GT_FOR_EACH(i, p.count) {
        Index rest = i;
        gt_long near = 0, far = 0, which = 0;
        GT_UNROLL for (int d = DIMS - 1; d >= 0; d--) {
            Index at = d ? rest % (Index)p.size[d] : rest;
            rest /= (Index)p.size[d];
            near += at * p.near_stride[d];
            far += at * p.far_stride[d];
            which += at * p.index_stride[d];
        }
        for (gt_long turn = 0; turn < p.turns; turn++, near += p.near_turn, which += p.index_turn) {
            gt_long place = gt_checked_index(gt_get(p.index, which), p.limit, p.reporter);
            T *here = (T *)p.near + near, *there = (T *)p.far + far + place * p.picked_stride;
            if (MODE == GT_GATHER)
                *here = place < 0 ? gt_as<T>(0.0F) : *there;
            else if (place < 0)
                continue;
            else if (MODE == GT_SCATTER)
                *there = *here;
            else if constexpr (MODE == GT_SCATTER_ADD_ATOMIC)
                atomicAdd(there, factor * *here);
            else
                *there = gt_as<T>(gt_as<real>(*there) + factor * gt_as<real>(*here));
        }
    }
}
