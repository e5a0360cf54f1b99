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

/* Adds the numbers in a word, with one instruction where the card has one. */
template <class T, class Word> GT_INLINE void gt_add_atomically(T *to, Word word, T factor) {
    constexpr int N = sizeof(Word) / sizeof(T);
    gt_pack<T, N> x;
    memcpy(&x, &word, sizeof x);
    GT_UNROLL for (T &term : x.at) term *= factor;
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201
    if constexpr (N == 4)
        atomicAdd((float4 *)to, {x.at[0], x.at[1], x.at[2], x.at[3]});
    else if constexpr (N == 2)
        atomicAdd((float2 *)to, {x.at[0], x.at[1]});
    else
#endif
        GT_UNROLL for (int j = 0; j < N; j++) atomicAdd(to + j, x.at[j]);
}

/* Moves RUN words, a block apart, unless one has an index that is bad or of an unusual type. Alone,
 * such a word is dealt with too. Returns whether the words are done with. */
template <int HOW, class T, class Word, int DIMS, class Index, int RUN>
GT_INLINE bool gt_move_words(const gt_index_arguments &p, gt_long first) {
    gt_long which[RUN], indices[RUN];
    Word *near[RUN], *far[RUN], words[RUN];
    GT_UNROLL for (int j = 0; j < RUN; j++) {
        gt_offsets<DIMS, Index> at(p, min(first + j * GT_BLOCK, p.count - 1));
        near[j] = (Word *)p.near + at.near, far[j] = (Word *)p.far + at.far, which[j] = at.which;
        if (HOW != GT_TAKE_FROM)
            words[j] = *near[j];
    }
    if constexpr (RUN == 1)
        *indices = gt_odd_index(p.index, *which, p.limit, p.reporter) + 1;
    else
        gt_load_indices(indices, p.index, which);
    bool good = true;
    GT_UNROLL for (gt_long index : indices) good &= index >= 1 && index <= p.limit;
    if (!good) {
        if (RUN == 1 && HOW == GT_TAKE_FROM)
            **near = {};
        return RUN == 1;
    }
    GT_UNROLL for (int j = 0; j < RUN; j++) {
        far[j] += (indices[j] - 1) * p.picked_stride;
        if (HOW == GT_TAKE_FROM)
            words[j] = *far[j];
    }
    GT_UNROLL for (int j = 0; j < RUN; j++) {
        if (first + j * GT_BLOCK >= p.count)
            break;
        if constexpr (HOW == GT_ADD_TO)
            gt_add_atomically((T *)far[j], words[j], (T)p.factor);
        else
            *(HOW == GT_TAKE_FROM ? near[j] : far[j]) = words[j];
    }
    return true;
}

/* Moves words of BYTES, which are elements or runs of them that share an index, in any order. Each
 * waits for its index, so a thread keeps several under way. T is the type that GT_ADD_TO adds. */
template <int HOW, class T, int BYTES, int DIMS, class Index>
__global__ void __launch_bounds__(GT_BLOCK) gt_move_by_index(gt_index_arguments p) {
    GT_KERNEL_START
    using Word = typename gt_word<BYTES>::type;
    gt_long first = (gt_long)blockIdx.x * GT_BLOCK * GT_INDEX_RUN + threadIdx.x;
    if (gt_move_words<HOW, T, Word, DIMS, Index, GT_INDEX_RUN>(p, first))
        return;
#pragma unroll 1
    for (int j = 0; j < GT_INDEX_RUN && first < p.count; j++, first += GT_BLOCK)
        gt_move_words<HOW, T, Word, DIMS, Index, 1>(p, first);
}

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

/* Where indices may repeat and the order matters, a thread takes a whole line of them in turn. */
template <class T, bool ADDS, int DIMS, class Index>
__global__ void gt_scatter_in_order(gt_index_arguments p) {
    GT_KERNEL_START
    using real = gt_math<T>;
    real factor = gt_traits<T>::floating ? (real)p.factor : (real)p.whole_factor;
    GT_FOR_EACH(i, p.count) {
        gt_offsets<DIMS, Index> at(p, i);
        if constexpr (ADDS && gt_traits<T>::floating && sizeof(T) == 2) {
            gt_add_in_float(p, i, (const T *)p.near + at.near, (T *)p.far + at.far, at.which);
            continue;
        }
        for (gt_long turn = 0; turn < p.turns;
             turn++, at.near += p.near_turn, at.which += p.index_turn) {
            gt_long place = gt_index_at(p.index, at.which, p.limit, p.reporter);
            T *here = (T *)p.near + at.near, *there = (T *)p.far + at.far + place * p.picked_stride;
            if (place < 0)
                continue;
            *there = ADDS ? gt_as<T>(gt_as<real>(*there) + factor * gt_as<real>(*here)) : *here;
        }
    }
}
