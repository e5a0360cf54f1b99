/* Running sums and products. With FIND the sum counts non-zero elements, and each of those writes
 * its place where the count says. GROUP is one thread or a warp. `out` may be `in`. */
#include "kernels/cuda/common.cuh"
#include "kernels/cuda/lines.h"

template <class T, class Wide, class By, int GROUP, bool FIND>
__global__ void gt_scan(gt_scan_arguments p) {
    GT_KERNEL_START
    gt_long group = ((gt_long)blockIdx.x * blockDim.x + threadIdx.x) / GROUP;
    if (group >= p.groups)
        return;
    int member = threadIdx.x % GROUP;
    gt_long part = group / p.inner % p.parts, end = min(p.length, (part + 1) * p.span);
    gt_long start = group / p.inner / p.parts * p.length * p.inner + group % p.inner;
    Wide *totals = (Wide *)p.totals, none = By::template none<Wide>();
    Wide carry = p.out && part > 0 ? totals[group - p.inner] : none;
    for (gt_long first = part * p.span; first < end; first += GROUP) {
        gt_long at = start + (first + member) * p.inner;
        bool inside = first + member < end;
        Wide own = none;
        if (inside) {
            T x = ((const T *)p.in)[at];
            own = FIND ? (Wide)(gt_open(x) != 0) : gt_as<Wide>(x);
        }
        Wide total = own;
        GT_UNROLL for (int step = 1; step < GROUP; step *= 2) {
            Wide before = __shfl_up_sync(~0U, total, step);
            total = member >= step ? By::of(before, total) : total;
        }
        total = By::of(carry, total);
        if constexpr (GROUP > 1)
            carry = __shfl_sync(~0U, total, GROUP - 1);
        else
            carry = total;
        if constexpr (FIND) {
            if (p.out && own && total <= p.room)
                ((gt_long *)p.out)[total - 1] = at + 1;
        } else if (p.out && inside) {
            ((T *)p.out)[at] = gt_as<T>(total);
        }
    }
    if (!p.out && member == 0)
        totals[group] = carry;
}
