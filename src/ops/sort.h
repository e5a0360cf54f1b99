/* Ordering along a dimension. Equal elements keep their order, and NaN counts as the largest.
 * Indices count from 1. A dimension of -1 is the last. */
#ifndef GT_OPS_SORT_H
#define GT_OPS_SORT_H

#include "ops/check.h"

typedef enum {
    GT_RANK_ALL,    /* sort */
    GT_RANK_TOP,    /* the first k */
    GT_RANK_KTH,    /* the k-th alone */
    GT_RANK_MEDIAN, /* the lower of two middle ones */
    GT_RANK_MODE,   /* the smallest of the commonest, at its last place */
} gt_ranking;

gt_status gt_rank(gt_context *ctx, const char *name, gt_ranking ranking, gt_tensor *values,
                  gt_tensor *indices, const gt_tensor *in, int64_t dim, int64_t k, bool descending);

#endif
