/* A stable sort: tiles are sorted in shared memory, then merged in pairs. Word is an unsigned type
 * that holds a key of T, and a place in a line. */
#include "kernels/cuda/common.cuh"
#include "kernels/cuda/lines.h"
#include "kernels/order.h"

template <class Word> struct alignas(2 * sizeof(Word)) gt_entry { Word key, place; };

/* No two entries of a line are equal, since their places differ. */
template <class Word> GT_INLINE bool gt_precedes(gt_entry<Word> a, gt_entry<Word> b) {
    return a.key < b.key || (a.key == b.key && a.place < b.place);
}

template <class Word, class T> GT_INLINE Word gt_key(T x) {
    if constexpr (gt_traits<T>::floating && sizeof(T) == 8)
        return gt_double_key(x);
    else if constexpr (gt_traits<T>::floating)
        return gt_float_key(gt_open(x));
    else if constexpr (sizeof(Word) == 8)
        return gt_whole_key(x);
    else
        return (unsigned)(int)x ^ 1U << 31;
}

GT_INLINE gt_long gt_element_of(gt_long line, gt_long place, gt_long length, gt_long inner) {
    return (line / inner * length + place) * inner + line % inner;
}

/* How many entries a run holds; not above 0 for one past the line's end. */
GT_INLINE gt_long gt_run_size(const gt_sort_arguments &p, gt_long run, gt_long width) {
    return min(min(p.wanted, width), p.length - run * width);
}

/* Puts an entry at its rank in a run of this width, or in the results. */
template <class T, class Word>
GT_INLINE void gt_place(const gt_sort_arguments &p, gt_long line, gt_long run, gt_long width,
                        gt_long rank, gt_entry<Word> entry) {
    if (rank >= gt_run_size(p, run, width))
        return;
    if (p.to) {
        ((gt_entry<Word> *)p.to)[line * p.pitch + run * min(p.wanted, width) + rank] = entry;
    } else if (rank >= p.skipped) {
        gt_long at = gt_element_of(line, rank - p.skipped, p.wanted - p.skipped, p.inner);
        ((T *)p.values)[at] =
            ((const T *)p.in)[gt_element_of(line, entry.place, p.length, p.inner)];
        p.indices[at] = (gt_long)entry.place + 1;
    }
}

/* A block takes two entries for each thread: one run, or several short lines. The width is a power
 * of two, and places past a line's end sort last. */
template <class T, class Word>
__global__ void __launch_bounds__(GT_SORT_TILE / 2) gt_sort_tiles(gt_sort_arguments p) {
    GT_KERNEL_START
    __shared__ gt_entry<Word> tile[GT_SORT_TILE];
    unsigned width = (unsigned)p.width, count = 2 * blockDim.x;
    gt_long first_run = (gt_long)blockIdx.x * (count / width);
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x) {
        gt_long run = first_run + i / width, line = run / p.runs;
        gt_long place = run % p.runs * width + i % width;
        Word key = ~(Word)0;
        if (line < p.lines && place < p.length) {
            key = gt_key<Word>(((const T *)p.in)[gt_element_of(line, place, p.length, p.inner)]);
            key = p.descending ? ~key : key;
        }
        tile[i] = {key, (Word)place};
    }
    __syncthreads();
    for (unsigned size = 2; size <= width; size *= 2) { /* Batcher's bitonic network */
        for (unsigned gap = size / 2; gap > 0; gap /= 2) {
            unsigned low = 2 * threadIdx.x - (threadIdx.x & (gap - 1));
            bool rising = size == width || !(low & size);
            gt_entry<Word> a = tile[low], b = tile[low + gap];
            if (gt_precedes(b, a) == rising) {
                tile[low] = b;
                tile[low + gap] = a;
            }
            __syncthreads();
        }
    }
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x) {
        gt_long run = first_run + i / width, line = run / p.runs;
        if (line < p.lines)
            gt_place<T>(p, line, run % p.runs, width, i % width, tile[i]);
    }
}

/* An entry's new rank is its old one plus the number that precede it in the neighbouring run. */
template <class T, class Word> __global__ void gt_sort_merge(gt_sort_arguments p) {
    GT_KERNEL_START
    gt_long held = min(p.wanted, p.width), slots = min(p.length, p.runs * held);
    GT_FOR_EACH(i, p.lines * slots) {
        gt_long line = i / slots, slot = i % slots, run = slot / held, rank = slot % held;
        if (rank >= gt_run_size(p, run, p.width))
            continue;
        const gt_entry<Word> *entries = (const gt_entry<Word> *)p.from + line * p.pitch;
        gt_entry<Word> entry = entries[slot];
        gt_long low = 0, high = gt_run_size(p, run ^ 1, p.width);
        while (low < high) {
            gt_long middle = (low + high) / 2;
            if (gt_precedes(entries[(run ^ 1) * held + middle], entry))
                low = middle + 1;
            else
                high = middle;
        }
        gt_place<T>(p, line, run / 2, 2 * p.width, rank + low, entry);
    }
}
