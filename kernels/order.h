/* The order that sorting uses, as unsigned keys: NaN is above every number, and -0 equals 0. */
#ifndef GT_KERNELS_ORDER_H
#define GT_KERNELS_ORDER_H

#include "kernels/numeric.h"

GT_INLINE gt_ulong gt_whole_key(gt_long x) { return (gt_ulong)x ^ 1ULL << 63; }

GT_INLINE unsigned gt_float_key(float x) {
    unsigned bits = x == 0 ? 0 : gt_float_to_bits(x);
    return x != x ? ~0U : bits >> 31 ? ~bits : bits | 1U << 31;
}

GT_INLINE gt_ulong gt_double_key(double x) {
    union {
        double number;
        gt_ulong bits;
    } value;
    value.number = x;
    gt_ulong bits = x == 0 ? 0 : value.bits;
    return x != x ? ~0ULL : bits >> 63 ? ~bits : bits | 1ULL << 63;
}

#endif
