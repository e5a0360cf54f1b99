/* Gather and scatter. An index that is out of range is reported, and moves nothing. */
#include "kernels/cuda/common.cuh"

/* An element's offsets in the three operands. */
template <int DIMS, class Index> struct gt_offsets {
    gt_long near = 0, far = 0, which = 0;

    gt_offsets(const gt_index_arguments &p, Index rest) {
        GT_UNROLL for (int d = DIMS - 1; d >= 0; d--) {
            Index at = d ? rest % (Index)p.size[d] : rest;
            rest /= (Index)p.size[d];
            near += at * p.near_stride[d];
            far += at * p.far_stride[d];
            which += at * p.index_stride[d];
        }
    }
};

/* Moves words of BYTES, which are elements or runs of them that share an index. Each takes two
 * loads in a row, so a thread keeps several under way. */
template <int BYTES, int DIMS, class Index> __global__ void gt_gather(gt_index_arguments p) {
    GT_KERNEL_START
    using word = typename gt_word<BYTES>::type;
    gt_long first = (gt_long)blockIdx.x * GT_BLOCK * GT_GATHER_RUN + threadIdx.x,
            near[GT_GATHER_RUN], far[GT_GATHER_RUN];
    GT_UNROLL for (int j = 0; j < GT_GATHER_RUN; j++) {
        gt_offsets<DIMS, Index> at(p, min(first + j * GT_BLOCK, p.count - 1));
        gt_long place = gt_index_at(p.index, at.which, p.limit, p.reporter);
        near[j] = at.near;
        far[j] = place < 0 ? -1 : at.far + place * p.picked_stride;
    }
    word words[GT_GATHER_RUN];
    GT_UNROLL for (int j = 0; j < GT_GATHER_RUN; j++) words[j] =
        far[j] < 0 ? word{} : ((const word *)p.far)[far[j]];
    GT_UNROLL for (int j = 0; j < GT_GATHER_RUN;
                   j++) if (first + j * GT_BLOCK < p.count)((word *)p.near)[near[j]] = words[j];
}

enum { GT_SCATTER, GT_SCATTER_ADD, GT_SCATTER_ADD_ATOMIC };

/* An index may repeat, so thread i adds its 16-bit elements up in floats of its own, and rounds
 * each sum once. It touches only the floats of the places that it is sent to. */
template <class T>
GT_INLINE void gt_add_in_float(const gt_index_arguments &p, gt_long i, const T *near, T *far,
                               gt_long which) {
    enum { LOAD, ADD, STORE };
    for (int phase = LOAD; phase <= STORE; phase++) {
        for (gt_long turn = 0; turn < p.turns; turn++) {
            gt_long place = gt_index_at(p.index, which + turn * p.index_turn, p.limit, p.reporter);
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

template <class T, int MODE, int DIMS, class Index>
__global__ void gt_scatter(gt_index_arguments p) {
    GT_KERNEL_START
    using real = gt_math<T>;
    real factor = gt_traits<T>::floating ? (real)p.factor : (real)p.whole_factor;
    GT_FOR_EACH(i, p.count) {
        gt_offsets<DIMS, Index> at(p, i);
        if constexpr (MODE == GT_SCATTER_ADD && gt_traits<T>::floating && sizeof(T) == 2) {
            gt_add_in_float(p, i, (const T *)p.near + at.near, (T *)p.far + at.far, at.which);
            continue;
        }
        for (gt_long turn = 0; turn < p.turns;
             turn++, at.near += p.near_turn, at.which += p.index_turn) {
            gt_long place = gt_index_at(p.index, at.which, p.limit, p.reporter);
            T *here = (T *)p.near + at.near, *there = (T *)p.far + at.far + place * p.picked_stride;
            if (place < 0)
                continue;
            if (MODE == GT_SCATTER)
                *there = *here;
            else if constexpr (MODE == GT_SCATTER_ADD_ATOMIC)
                atomicAdd(there, factor * *here);
            else
                *there = gt_as<T>(gt_as<real>(*there) + factor * gt_as<real>(*here));
        }
    }
}
