/* A stable sort of lines. Short lines are ranked by counting. Others get a radix sort, from the
 * lowest byte of the keys up: within a block if they fit its tile, or else in passes over memory.
 */
#include "kernels/cuda/sort.cuh"

static_assert(GT_BLOCK == GT_DIGITS, "thread d of a block keeps the accounts of digit d");

/* A block takes as many whole lines as it has threads for. */
template <class T, class Word> __global__ void gt_sort_short(gt_sort_arguments p) {
    GT_KERNEL_START
    __shared__ Word keys[GT_BLOCK];
    int count = (int)p.count, lines = GT_BLOCK / count, i = threadIdx.x % count;
    gt_line<T, Word> line(p, (gt_long)blockIdx.x * lines + threadIdx.x / count);
    bool inside = threadIdx.x / count < lines && line.line < p.lines;
    gt_entry<Word> own = inside ? line.read(i) : gt_entry<Word>{};
    keys[threadIdx.x] = own.key;
    __syncthreads();
    if (!inside)
        return;
    int rank = 0;
    _Pragma("unroll 8") for (int j = 0; j < count; j++) {
        Word other = keys[threadIdx.x - i + j];
        rank += other < own.key || (other == own.key && j < i);
    }
    line.write(rank, own);
}

/* The sum over the block's threads before this one. */
template <class Count> GT_INLINE Count gt_sum_before(Count count) {
    __shared__ Count warps[GT_BLOCK / 32];
    Count sum = gt_warp_running_sum(count);
    __syncthreads();
    if (threadIdx.x % 32 == 31)
        warps[threadIdx.x / 32] = sum;
    __syncthreads();
    GT_UNROLL for (int w = 0; w < GT_BLOCK / 32; w++) sum += w < threadIdx.x / 32 ? warps[w] : 0;
    return sum - count;
}

/* ITEMS entries for each thread. A warp holds consecutive ones, 32 at a time. */
template <class Word, int ITEMS> struct gt_tile {
    static constexpr int SIZE = GT_BLOCK * ITEMS, WARPS = GT_BLOCK / 32;
    gt_entry<Word> dealt[SIZE];
    unsigned short counts[WARPS][GT_DIGITS];

    GT_INLINE int position(int item) {
        return (threadIdx.x / 32 * ITEMS + item) * 32 + threadIdx.x % 32;
    }

    /* Places past the line's end get the last key, and so stay last. */
    template <class Line>
    GT_INLINE void read(const Line &line, gt_long first, gt_entry<Word> *held) {
        GT_UNROLL for (int i = 0; i < ITEMS; i++) held[i] = first + position(i) < line.p.count
                                                                ? line.read(first + position(i))
                                                                : gt_entry<Word>{~(Word)0, 0};
    }

    /* Puts the entries in `dealt`, in the order of one byte. Thread d learns where those with digit
     * d start (x), and how many they are (y). */
    uint2 deal(const gt_entry<Word> *held, int byte) {
        GT_UNROLL for (int w = 0; w < WARPS; w++) counts[w][threadIdx.x] = 0;
        __syncthreads();
        unsigned short *ours = counts[threadIdx.x / 32], ranks[ITEMS];
        GT_UNROLL for (int i = 0; i < ITEMS; i++) {
            unsigned digit = gt_digit(held[i].key, byte), alike = ~0U;
            GT_UNROLL for (int bit = 0; bit < 8; bit++) {
                bool set = digit >> bit & 1;
                alike &= __ballot_sync(~0U, set) ^ (set ? 0 : ~0U);
            }
            ranks[i] = ours[digit] + __popc(alike & gt_lanes_before());
            __syncwarp();
            if (alike >> threadIdx.x % 32 == 1) /* the last of them */
                ours[digit] = ranks[i] + 1;
            __syncwarp();
        }
        __syncthreads();
        unsigned before[WARPS], total = 0;
        GT_UNROLL for (int w = 0; w < WARPS; w++) {
            before[w] = total;
            total += counts[w][threadIdx.x];
        }
        unsigned start = gt_sum_before(total);
        GT_UNROLL for (int w = 0; w < WARPS; w++) counts[w][threadIdx.x] = start + before[w];
        __syncthreads();
        GT_UNROLL for (int i = 0; i < ITEMS; i++)
            dealt[ours[gt_digit(held[i].key, byte)] + ranks[i]] = held[i];
        __syncthreads();
        return make_uint2(start, total);
    }
};

/* A block for each line. */
template <class T, class Word, int ITEMS>
__global__ void __launch_bounds__(GT_BLOCK, 3) gt_sort_tile(gt_sort_arguments p) {
    GT_KERNEL_START
    __shared__ gt_tile<Word, ITEMS> tile;
    gt_line<T, Word> line(p, blockIdx.x);
    gt_entry<Word> held[ITEMS];
    tile.read(line, 0, held);
    _Pragma("unroll 1") for (int byte = 0; byte < sizeof(T); byte++) {
        tile.deal(held, byte);
        GT_UNROLL for (int i = 0; i < ITEMS; i++) held[i] = tile.dealt[tile.position(i)];
    }
    _Pragma("unroll 2") for (int i = threadIdx.x; i < p.count; i += GT_BLOCK)
        line.write(i, tile.dealt[i]);
}

/* ---- One pass over long lines. A block takes each part. `counts` has parts + 1 words for each
 * line and digit: how many are in each part, which become how many are before it, and in all. ----
 */

template <class Word>
GT_INLINE Word *gt_counts_of(const gt_sort_arguments &p, gt_long line, int digit) {
    return (Word *)p.counts + (line * GT_DIGITS + digit) * (p.parts + 1);
}

template <class T, class Word> __global__ void gt_count_digits(gt_sort_arguments p) {
    GT_KERNEL_START
    constexpr int AHEAD = 8;
    __shared__ unsigned counts[GT_DIGITS];
    gt_line<T, Word> line(p, blockIdx.x / p.parts);
    gt_long part = blockIdx.x % p.parts, end = min(p.count, (part + 1) * p.span);
    counts[threadIdx.x] = 0;
    __syncthreads();
    for (gt_long i = part * p.span + threadIdx.x; i < end; i += AHEAD * GT_BLOCK) {
        Word keys[AHEAD];
        GT_UNROLL for (int a = 0; a < AHEAD; a++) keys[a] =
            line.read(min(i + a * GT_BLOCK, end - 1)).key;
        GT_UNROLL for (int a = 0; a < AHEAD; a++) if (i + a * GT_BLOCK < end)
            atomicAdd(&counts[gt_digit(keys[a], p.phase)], 1);
    }
    __syncthreads();
    gt_counts_of<Word>(p, line.line, threadIdx.x)[part] = counts[threadIdx.x];
}

/* A warp for each line and digit. */
template <class Word> __global__ void gt_sum_digits(gt_sort_arguments p) {
    GT_KERNEL_START
    gt_long warp = ((gt_long)blockIdx.x * GT_BLOCK + threadIdx.x) / 32;
    Word *counts = gt_counts_of<Word>(p, warp / GT_DIGITS, warp % GT_DIGITS), carry = 0;
    for (int first = 0; first <= p.parts; first += 32) {
        int part = first + threadIdx.x % 32;
        Word own = part < p.parts ? counts[part] : 0, sum = carry + gt_warp_running_sum(own);
        if (part <= p.parts)
            counts[part] = sum - own;
        carry = __shfl_sync(~0U, sum, 31);
    }
}

template <class T, class Word, int ITEMS>
__global__ void __launch_bounds__(GT_BLOCK, 3) gt_deal_digits(gt_sort_arguments p) {
    GT_KERNEL_START
    __shared__ gt_tile<Word, ITEMS> tile;
    __shared__ Word shifts[GT_DIGITS]; /* from a place in the tile to one in the line */
    gt_line<T, Word> line(p, blockIdx.x / p.parts);
    gt_long part = blockIdx.x % p.parts, end = min(p.count, (part + 1) * p.span);
    const Word *counts = gt_counts_of<Word>(p, line.line, threadIdx.x);
    Word next = gt_sum_before(counts[p.parts]) + counts[part];
    for (gt_long first = part * p.span; first < end; first += tile.SIZE) {
        gt_entry<Word> held[ITEMS];
        tile.read(line, first, held);
        uint2 pile = tile.deal(held, p.phase);
        shifts[threadIdx.x] = next - pile.x;
        next += pile.y;
        __syncthreads();
        int count = (int)min((gt_long)tile.SIZE, end - first);
        _Pragma("unroll 4") for (int i = threadIdx.x; i < count; i += GT_BLOCK) {
            gt_entry<Word> entry = tile.dealt[i];
            line.write((Word)(shifts[gt_digit(entry.key, p.phase)] + i), entry);
        }
    }
}

/* Gives the last entry of a sorted line's first longest run. A block takes each line. */
template <class T, class Word> __global__ void gt_longest_run(gt_sort_arguments p) {
    GT_KERNEL_START
    gt_line<T, Word> line(p, blockIdx.x);
    gt_long longest = 0, last = 0;
    for (gt_long i = threadIdx.x; i < p.count; i += GT_BLOCK) {
        Word key = line.read(i).key;
        if ((i + 1 < p.count && line.read(i + 1).key == key) || i < longest ||
            line.read(i - longest).key != key)
            continue;
        gt_long low = 0, high = i - longest;
        while (low < high) {
            gt_long middle = (low + high) / 2;
            if (line.read(middle).key < key)
                low = middle + 1;
            else
                high = middle;
        }
        longest = i - low + 1;
        last = i;
    }
    bool leads = longest == gt_across<gt_by_max, GT_BLOCK>(longest);
    last = gt_across<gt_by_min, GT_BLOCK>(leads ? last : p.count);
    if (threadIdx.x == 0)
        line.give(0, line.read(last));
}
