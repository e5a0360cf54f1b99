/* Gather and scatter. An index that is out of range is reported, and moves nothing. */
#include "kernels/cuda/common.cuh"

enum { GT_GATHER, GT_SCATTER, GT_SCATTER_ADD, GT_SCATTER_ADD_ATOMIC };

/* An index may repeat, so thread i adds its 16-bit elements up in floats of its own, and rounds
 * each sum once. It touches only the floats of the places that it is sent to. */
template <class T>
GT_INLINE void gt_add_in_float(const gt_index_arguments &p, gt_long i, const T *near, T *far,
                               gt_long which) {
    enum { LOAD, ADD, STORE };
    for (int phase = LOAD; phase <= STORE; phase++) {
        for (gt_long turn = 0; turn < p.turns; turn++) {
            gt_long place =
                gt_checked_index(gt_get(p.index, which + turn * p.index_turn), p.limit, p.reporter);
            if (place < 0)
                continue;
            float &sum = p.sums[place * p.count + i];
            T &there = far[place * p.picked_stride];
            if (phase == LOAD)
                sum = gt_open(there);
            else if (phase == ADD)
                sum += (float)p.factor * gt_open(near[turn * p.near_turn]);
            else
                there = gt_as<T>(sum);
        }
    }
}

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
        if constexpr (MODE == GT_SCATTER_ADD && gt_traits<T>::floating && sizeof(T) == 2) {
            gt_add_in_float(p, i, (const T *)p.near + near, (T *)p.far + far, which);
            continue;
        }
        for (gt_long turn = 0; turn < p.turns; turn++, near += p.near_turn, which += p.index_turn) {
            gt_long place = gt_index_at(p.index, which, p.limit, p.reporter);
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
