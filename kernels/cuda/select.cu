/* Selection from long lines without sorting them. The key of the last wanted rank is found byte by
 * byte from the top, each from a count of the digits of the keys that match so far. Then the
 * entries up to that rank are copied out in the order of their places, or that one alone is the
 * result.
 *
 * The phases are: one for each byte, one that counts each warp's share of the entries, and one that
 * copies. A block that has a line to itself does them all. Blocks that share a line do one in each
 * launch, and meet in `counts`. */
#include "kernels/cuda/sort.cuh"

enum { GT_MOST_WARPS = 32 };

template <class Word> struct gt_search {
    Word prefix; /* the bytes found so far */
    Word rank;   /* from 1, among the keys that begin so */

    /* For the first warp to call. */
    template <class Count> void narrow(const Count *counts, int byte) {
        constexpr int EACH = GT_DIGITS / 32;
        Word own[EACH], sum = 0, wanted = rank;
        GT_UNROLL for (int i = 0; i < EACH; i++) sum += own[i] = counts[threadIdx.x * EACH + i];
        Word before = gt_warp_running_sum(sum) - sum;
        __syncwarp();
        GT_UNROLL for (int i = 0; i < EACH; before += own[i++]) {
            if (before < wanted && wanted <= before + own[i]) {
                prefix |= (Word)(threadIdx.x * EACH + i) << 8 * byte;
                rank = wanted - before;
            }
        }
        __syncwarp();
    }
};

/* Calls visit(place, key, whether the place is in the range) for a range, 32 places at a time. */
template <class Line, class Visit>
GT_INLINE void gt_walk_keys(const Line &line, gt_long first, gt_long end, Visit visit) {
    constexpr int AHEAD = 8;
    for (; first < end; first += 32 * AHEAD) {
        gt_long place = first + threadIdx.x % 32;
        decltype(line.key(0)) keys[AHEAD];
        GT_UNROLL for (int a = 0; a < AHEAD; a++) keys[a] = line.key(min(place + 32 * a, end - 1));
        GT_UNROLL for (int a = 0; a < AHEAD; a++)
            visit(place + 32 * a, keys[a], place + 32 * a < end);
    }
}

__global__ void gt_clear_counts(unsigned *counts, gt_long count) {
    GT_KERNEL_START
    GT_FOR_EACH(i, count) counts[i] = 0;
}

template <class T, class Word>
__global__ void __launch_bounds__(32 * GT_MOST_WARPS) gt_select(gt_sort_arguments p) {
    GT_KERNEL_START
    constexpr int BYTES = sizeof(T);
    struct tally { /* of keys, against the one that was found */
        Word below, equal;
    };
    __shared__ unsigned digits[GT_DIGITS];
    __shared__ gt_search<Word> search;
    __shared__ tally own_tallies[GT_MOST_WARPS];
    gt_line<T, Word> line(p, blockIdx.x / p.parts);
    bool alone = p.parts == 1;
    int warps = blockDim.x / 32, warp = blockIdx.x % p.parts * warps + threadIdx.x / 32;
    gt_long first = warp * p.span, end = min(p.length, first + p.span);
    Word *totals = (Word *)p.counts + line.line * BYTES * GT_DIGITS;
    tally *tallies = alone ? own_tallies
                           : (tally *)((Word *)p.counts + p.lines * BYTES * GT_DIGITS) +
                                 line.line * p.parts * warps;
    if (threadIdx.x == 0)
        search = {0, (Word)(p.skipped + p.kept)};
    __syncthreads();

    _Pragma("unroll 1") for (int phase = 0; phase < BYTES; phase++) {
        int byte = BYTES - 1 - phase;
        if (alone || phase == p.phase) {
            for (int d = threadIdx.x; d < GT_DIGITS; d += blockDim.x)
                digits[d] = 0;
            __syncthreads();
            Word prefix = search.prefix;
            gt_walk_keys(line, first, end, [&](gt_long, Word key, bool inside) {
                if (inside && (key ^ prefix) >> 8 * byte < GT_DIGITS)
                    atomicAdd(&digits[gt_digit(key, byte)], 1);
            });
            __syncthreads();
        }
        if (!alone && phase == p.phase) {
            for (int d = threadIdx.x; d < GT_DIGITS; d += blockDim.x)
                if (digits[d])
                    atomicAdd(&totals[phase * GT_DIGITS + d], (Word)digits[d]);
            return;
        }
        if (threadIdx.x < 32 && alone)
            search.narrow(digits, byte);
        else if (threadIdx.x < 32)
            search.narrow(totals + phase * GT_DIGITS, byte);
        __syncthreads();
    }

    Word found = search.prefix, ties = search.rank, below = 0, equal = 0;
    if (alone || p.phase == BYTES) {
        gt_walk_keys(line, first, end, [&](gt_long, Word key, bool inside) {
            below += inside && key < found;
            equal += inside && key == found;
        });
        tally sums = {gt_across<gt_by_sum, 32>(below), gt_across<gt_by_sum, 32>(equal)};
        if (threadIdx.x % 32 == 0)
            tallies[warp] = sums;
        if (!alone)
            return;
        __syncthreads();
    }

    if (tallies[warp].equal == 0 && (!p.to || tallies[warp].below == 0))
        return;
    below = equal = 0;
    for (int w = threadIdx.x % 32; w < warp; w += 32) {
        below += tallies[w].below;
        equal += tallies[w].equal;
    }
    below = gt_across<gt_by_sum, 32>(below);
    equal = gt_across<gt_by_sum, 32>(equal);
    gt_walk_keys(line, first, end, [&](gt_long place, Word key, bool inside) {
        unsigned lower = __ballot_sync(~0U, inside && key < found),
                 same = __ballot_sync(~0U, inside && key == found);
        Word tied = equal + __popc(same & gt_lanes_before());
        if (p.to && inside && (key < found || (key == found && tied < ties)))
            line.write(below + __popc(lower & gt_lanes_before()) + min(tied, ties),
                       {key, (Word)place});
        else if (!p.to && inside && key == found && tied == ties - 1)
            line.give(0, {key, (Word)place});
        below += __popc(lower);
        equal += __popc(same);
    });
}
