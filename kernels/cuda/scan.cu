/* Running sums and products. With FIND the sum counts non-zero elements, and each of those writes
 * its subscripts where the count says. GROUP is one thread or a warp. A thread takes RUN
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

template <class T, class Wide, class By, int GROUP, int PACK, bool FIND>
__global__ void gt_scan(gt_scan_arguments p) {
    GT_KERNEL_START
    constexpr int RUN = GT_SCAN_RUN;
    gt_long group = ((gt_long)blockIdx.x * blockDim.x + threadIdx.x) / GROUP;
    if (group >= p.groups)
        return;
    int member = threadIdx.x % GROUP;
    gt_long inner = GROUP > 1 ? 1 : p.inner;
    gt_long part = group / inner % p.parts, end = min(p.length, (part + 1) * p.span);
    gt_long start = group / inner / p.parts * p.length * inner + group % inner;
    Wide *totals = (Wide *)p.totals, none = By::template none<Wide>();
    Wide carry = p.out && part > 0 ? totals[group - inner] : none;
    /* Totals are taken from the end, which leaves the start in the cache for the pass that follows.
     */
    gt_long begin = part * p.span, last = (end - begin - 1) / (GROUP * RUN) * (GROUP * RUN);
    for (gt_long done = 0; done <= last; done += GROUP * RUN) {
        gt_long first = begin + (p.out ? done : last - done);
        gt_long at = start + (first + member * RUN) * inner;
        int inside = (int)min((gt_long)RUN, end - first - member * RUN);
        gt_pack<T, PACK> packs[RUN / PACK] = {};
        GT_UNROLL for (int i = 0; i < RUN; i += PACK) if (i < inside) packs[i / PACK] =
            gt_load<PACK>((const T *)p.in + at + i * inner);
        Wide own[RUN];
        GT_UNROLL for (int i = 0; i < RUN; i++) {
            T x = packs[i / PACK].at[i % PACK];
            own[i] = i >= inside ? none : FIND ? (Wide)(gt_open(x) != 0) : gt_as<Wide>(x);
            own[i] = i ? By::of(own[i - 1], own[i]) : own[i];
        }
        if (!p.out) { /* only the part's total is wanted */
            carry = By::of(carry, own[RUN - 1]);
            continue;
        }
        Wide total = own[RUN - 1], before = carry, before_group = carry;
        GT_UNROLL for (int step = 1; step < GROUP; step *= 2) {
            Wide earlier = __shfl_up_sync(~0U, total, step);
            total = member >= step ? By::of(earlier, total) : total;
        }
        carry = By::of(carry, total);
        if constexpr (GROUP > 1) {
            Wide earlier = __shfl_up_sync(~0U, carry, 1);
            before = member ? earlier : before;
            carry = __shfl_sync(~0U, carry, GROUP - 1);
        }
        if constexpr (FIND) {
            __shared__ unsigned char all_offsets[GT_BLOCK * RUN];
            unsigned char *offsets = all_offsets + (threadIdx.x - member) * RUN;
            GT_UNROLL for (int i = 0; i < RUN; i++) if (own[i] != (i ? own[i - 1] : 0))
                offsets[before - before_group + own[i] - 1] = member * RUN + i;
            if (GROUP > 1)
                __syncwarp();
            unsigned count =
                (unsigned)max(0LL, min((gt_long)carry, p.room) - (gt_long)before_group);
            if (p.length >> 32)
                gt_write_subscripts<gt_ulong, GROUP>(p, before_group, first, offsets, count);
            else
                gt_write_subscripts<unsigned, GROUP>(p, before_group, first, offsets, count);
            if (GROUP > 1)
                __syncwarp();
        } else {
            GT_UNROLL for (int i = 0; i < RUN; i++) packs[i / PACK].at[i % PACK] =
                gt_as<T>(By::of(before, own[i]));
            GT_UNROLL for (int i = 0; i < RUN; i += PACK) if (i < inside)
                gt_store((T *)p.out + at + i * inner, packs[i / PACK]);
        }
    }
    carry = gt_across<By, GROUP>(carry);
    if (!p.out && member == 0)
        totals[group] = carry;
}
