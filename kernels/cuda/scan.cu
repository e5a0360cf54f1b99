/* Running sums and products. With FIND the sum counts non-zero elements, and each of those writes
 * its subscripts where the count says. GROUP is one thread, a warp or a block. A thread takes RUN
 * neighbouring elements at a time, PACK in one access, which spares most of the wide arithmetic and
 * keeps several loads in flight. `out` may be `in`. */
#include "kernels/cuda/common.cuh"
#include "kernels/cuda/lines.h"

/* Writes the subscripts of `count` elements, which lie at `offsets` from `first`, to the rows from
 * `row` on. Neighbouring threads write neighbouring numbers. */
template <class Index, int GROUP>
GT_INLINE void gt_write_subscripts(const gt_scan_arguments &p, gt_long row, Index first,
                                   const unsigned char *offsets, unsigned count) {
    unsigned dims = p.dims;
    for (unsigned i = threadIdx.x % GROUP; i < count * dims; i += GROUP) {
        unsigned found = i / dims, d = i - found * dims;
        Index subscript = first + offsets[found];
        for (unsigned later = dims - 1; later > d; later--)
            subscript /= (Index)p.sizes[later];
        ((gt_long *)p.out)[row * dims + i] =
            (gt_long)(d ? subscript % (Index)p.sizes[d] : subscript) + 1;
    }
}

/* Moves `carry` past one total from each warp of the block, and returns it as it was before this
 * thread's warp. Calls take the two halves of the shared memory in turn, to save a barrier. */
template <class By, class Wide> GT_INLINE Wide gt_pass_warps(Wide &carry, Wide total, int half) {
    __shared__ Wide totals[2][GT_BLOCK / 32];
    if (threadIdx.x % 32 == 0)
        totals[half][threadIdx.x / 32] = total;
    __syncthreads();
    Wide before = carry;
    GT_UNROLL for (int warp = 0; warp < GT_BLOCK / 32; warp++) {
        before = warp == threadIdx.x / 32 ? carry : before;
        carry = By::of(carry, totals[half][warp]);
    }
    return before;
}

/* Stores the first `count` elements of a warp's runs. They change hands in shared memory, so that
 * each access of the warp fills whole sectors: parts of sectors take several times as long. */
template <int PACK, class T, int RUN>
GT_INLINE void gt_store_runs(T *out, const gt_pack<T, RUN> &run, gt_long count) {
    using word = typename gt_word<sizeof(T) * PACK>::type;
    __shared__ gt_pack<T, RUN> runs[GT_BLOCK];
    int lane = threadIdx.x % 32;
    gt_store(runs[threadIdx.x].at, run);
    __syncwarp();
    GT_UNROLL for (int i = 0; i < RUN; i += PACK) {
        int at = 32 * i + lane * PACK;
        if (at < count) /* the compiler would split a plain store into its elements */
            __stwb((word *)(out + at), ((const word *)&runs[threadIdx.x - lane])[at / PACK]);
    }
    __syncwarp();
}

template <class T, class Wide, class By, int GROUP, int PACK, bool FIND>
__global__ void __launch_bounds__(GT_BLOCK) gt_scan(gt_scan_arguments p) {
    GT_KERNEL_START
    constexpr int RUN = GT_SCAN_RUN, TILE = GROUP * RUN, LANES = GROUP < 32 ? GROUP : 32;
    gt_long group = ((gt_long)blockIdx.x * blockDim.x + threadIdx.x) / GROUP;
    if (group >= p.groups)
        return;
    int member = threadIdx.x % GROUP, lane = threadIdx.x % LANES;
    gt_long inner = GROUP > 1 ? 1 : p.inner, part = group / inner % p.parts;
    gt_long start = group / inner / p.parts * p.length * inner + group % inner;
    gt_long begin = part * p.span, end = min(p.length, begin + p.span);
    /* Totals are taken from the end, which leaves the start in the cache for the pass that follows.
     */
    gt_long first = p.out ? begin : begin + (end - begin - 1) / TILE * TILE;
    int step = p.out ? TILE : -TILE;
    auto count_from = [&](gt_long tile) { /* of this thread's elements; 0 or less for none */
                                          return tile < begin ? 0
                                                              : (int)min((gt_long)RUN,
                                                                         end - tile - member * RUN);
    };
    gt_loaded<T, PACK> coming[RUN / PACK] = {};
    auto fetch = [&](gt_long tile) {
        GT_UNROLL for (int i = 0; i < RUN; i += PACK) if (i < count_from(tile)) coming[i / PACK]
            .load((const T *)p.in + start + (tile + member * RUN + i) * inner);
    };
    fetch(first);

    Wide *totals = (Wide *)p.totals, none = By::template none<Wide>(), carry = none;
    if (p.out && part > 0 && GROUP == 1) {
        carry = totals[group - inner];
    } else if (p.out && part > 0) {
        for (int earlier = member; earlier < part; earlier += GROUP)
            carry = By::of(carry, totals[group - part + earlier]);
        carry = gt_across<By, GROUP>(carry);
    }
    for (int half = 0; first >= begin && first < end; first += step, half ^= 1) {
        int inside = count_from(first);
        Wide own[RUN];
        GT_UNROLL for (int i = 0; i < RUN; i++) {
            T x = coming[i / PACK].at[i % PACK];
            own[i] = i >= inside ? none : FIND ? (Wide)(gt_open(x) != 0) : gt_as<Wide>(x);
            own[i] = i ? By::of(own[i - 1], own[i]) : own[i];
        }
        fetch(first + step);
        if (!p.out) { /* only the part's total is wanted */
            carry = By::of(carry, own[RUN - 1]);
            continue;
        }
        /* Within the warp: the total of the earlier threads, and that of all. */
        Wide ahead = none, total = own[RUN - 1];
        if constexpr (LANES > 1) {
            GT_UNROLL for (int apart = 1; apart < LANES; apart *= 2) {
                Wide earlier = __shfl_up_sync(~0U, total, apart);
                total = lane >= apart ? By::of(earlier, total) : total;
            }
            Wide earlier = __shfl_up_sync(~0U, total, 1);
            ahead = lane ? earlier : none;
            total = __shfl_sync(~0U, total, LANES - 1);
        }
        Wide before_warp = carry;
        if constexpr (GROUP > LANES)
            before_warp = gt_pass_warps<By>(carry, total, half);
        else
            carry = By::of(carry, total);
        if constexpr (FIND) {
            __shared__ unsigned char all_offsets[GT_BLOCK * RUN];
            unsigned char *offsets = all_offsets + (threadIdx.x - lane) * RUN;
            GT_UNROLL for (int i = 0; i < RUN; i++) if (own[i] != (i ? own[i - 1] : 0))
                offsets[ahead + own[i] - 1] = lane * RUN + i;
            if (LANES > 1)
                __syncwarp();
            unsigned count = (unsigned)max(0LL, min((gt_long)total, p.room - before_warp));
            gt_long from = first + (member - lane) * RUN;
            if (p.length >> 32)
                gt_write_subscripts<gt_ulong, LANES>(p, before_warp, from, offsets, count);
            else
                gt_write_subscripts<unsigned, LANES>(p, before_warp, from, offsets, count);
            if (LANES > 1)
                __syncwarp();
        } else {
            Wide before = LANES > 1 ? By::of(before_warp, ahead) : before_warp;
            gt_pack<T, RUN> run;
            GT_UNROLL for (int i = 0; i < RUN; i++) run.at[i] = gt_as<T>(By::of(before, own[i]));
            gt_long from = first + (member - lane) * RUN;
            T *out = (T *)p.out + start + from * inner;
            if constexpr (LANES > 1)
                gt_store_runs<PACK>(out, run, end - from);
            else
                GT_UNROLL for (int i = 0; i < RUN; i += PACK) if (i < inside)
                    gt_store(out + i * inner, gt_load<PACK>(&run.at[i]));
        }
    }
    if (p.out)
        return;
    carry = gt_across<By, GROUP>(carry);
    if (member == 0)
        totals[group] = carry;
}
