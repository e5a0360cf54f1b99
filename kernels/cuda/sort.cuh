/* What sorting and selection share. They work on entries: an element's key, whose order as an
 * unsigned number is the wanted one, and its place in its line. Word holds either. */
#pragma once

#include "kernels/cuda/common.cuh"
#include "kernels/cuda/lines.h"

template <class Word> struct alignas(2 * sizeof(Word)) gt_entry { Word key, place; };

/* Keys have as many bits as T, and follow kernels/order.h. */
template <class T, class Word> struct gt_keys {
    static constexpr int BYTES = sizeof(T);
    static constexpr Word ALL = ~(Word)0 >> 8 * (sizeof(Word) - BYTES), TOP = ALL / 2 + 1;

    GT_INLINE Word of(T x) {
        Word word = 0;
        memcpy(&word, &x, BYTES);
        if constexpr (gt_traits<T>::floating) {
            auto value = gt_open(x);
            return value != value ? ALL : value == 0 ? TOP : word & TOP ? word ^ ALL : word ^ TOP;
        } else {
            return (T)-1 < 0 ? word ^ TOP : word;
        }
    }

    /* False for the zeros and the NaNs, which share their keys. */
    GT_INLINE bool restore(Word key, T *x) {
        Word word;
        if constexpr (gt_traits<T>::floating)
            word = key & TOP ? key ^ TOP : key ^ ALL;
        else
            word = (T)-1 < 0 ? key ^ TOP : key;
        memcpy(x, &word, BYTES);
        return !gt_traits<T>::floating || (key != TOP && key != ALL);
    }
};

template <class Word> GT_INLINE unsigned gt_digit(Word key, int byte) {
    return (unsigned)(key >> 8 * byte) % GT_DIGITS;
}

/* One line's entries on their way in and out of a kernel. */
template <class T, class Word> struct gt_line {
    using keys = gt_keys<T, Word>;
    using entry = gt_entry<Word>;
    const gt_sort_arguments &p;
    gt_long line, first_element, first_result;
    Word flip;

    gt_line(const gt_sort_arguments &p, gt_long line) : p(p), line(line) {
        gt_long outer = p.inner == 1 ? line : line / p.inner, within = line - outer * p.inner;
        first_element = outer * p.length * p.inner + within;
        first_result = outer * p.kept * p.inner + within;
        flip = p.descending ? keys::ALL : 0;
    }

    T element(gt_long place) const { return ((const T *)p.in)[first_element + place * p.inner]; }
    Word key(gt_long place) const { return keys::of(element(place)) ^ flip; }

    entry read(gt_long i) const {
        return p.from ? ((const entry *)p.from)[line * p.count + i] : entry{key(i), (Word)i};
    }

    void give(gt_long i, entry e) const {
        T value;
        if (!keys::restore(e.key ^ flip, &value))
            value = element(e.place);
        ((T *)p.values)[first_result + i * p.inner] = value;
        p.indices[first_result + i * p.inner] = (gt_long)e.place + 1;
    }

    void write(gt_long rank, entry e) const {
        if (p.to)
            ((entry *)p.to)[line * p.count + rank] = e;
        else if (rank >= p.skipped && rank < p.skipped + p.kept)
            give(rank - p.skipped, e);
    }
};

/* The sum over the lanes of the warp up to this one. */
template <class Count> GT_INLINE Count gt_warp_running_sum(Count count) {
    GT_UNROLL for (int step = 1; step < 32; step *= 2) {
        Count before = __shfl_up_sync(~0U, count, step);
        count += threadIdx.x % 32 >= step ? before : 0;
    }
    return count;
}

GT_INLINE unsigned gt_lanes_before() { return (1U << threadIdx.x % 32) - 1; }
