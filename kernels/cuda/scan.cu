/* Running sums and products. With FIND the sum counts non-zero elements, and each of those writes
 * its subscripts where the count says. GROUP is one thread or a warp. A thread takes RUN
 * neighbouring elements at a time, PACK in one access, which spares most of the wide arithmetic and
 * keeps several loads in flight. `out` may be `in`. */
#include "kernels/cuda/common.cuh"
#include "kernels/cuda/lines.h"

template <class Index>
GT_INLINE void gt_write_subscripts(const gt_scan_arguments &p, gt_long row, Index place) {
    gt_long *out = (gt_long *)p.out + row * p.dims;
    for (int d = p.dims - 1; d > 0; place /= (Index)p.sizes[d--])
        out[d] = place % (Index)p.sizes[d] + 1;
    out[0] = (gt_long)place + 1;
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
    for (gt_long first = part * p.span; first < end; first += GROUP * RUN) {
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
        Wide total = own[RUN - 1], before = carry;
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
            unsigned found = 0;
            GT_UNROLL for (int i = 0; i < RUN; i++) found |= (own[i] != (i ? own[i - 1] : 0)) << i;
            for (; found && before < p.room; found &= found - 1, before++) {
                if (p.length >> 32)
                    gt_write_subscripts<gt_ulong>(p, before, at + __ffs(found) - 1);
                else
                    gt_write_subscripts<unsigned>(p, before, at + __ffs(found) - 1);
            }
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
