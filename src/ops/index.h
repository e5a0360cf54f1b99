/* Selecting and placing elements by index, and joining tensors. Indices count from 1. One that is
 * out of range is an error: at once on the CPU, at the next wait on a Cuda device. A Cuda op takes
 * its indices from the host too. */
#ifndef GT_OPS_INDEX_H
#define GT_OPS_INDEX_H

#include "ops/check.h"

typedef enum { GT_PLACE_COPY, GT_PLACE_ADD, GT_PLACE_FILL } gt_placement;

/* The slices of `source` along dim that the vector `index` names. */
gt_status gt_index_select(gt_context *ctx, const char *name, gt_tensor *out,
                          const gt_tensor *source, int64_t dim, const gt_tensor *index);

/* Writes those slices of t. `value` is what to fill with, or the factor of what is added. */
gt_status gt_index_place(gt_context *ctx, const char *name, gt_placement how, const gt_tensor *t,
                         int64_t dim, const gt_tensor *index, const gt_tensor *source,
                         gt_scalar value);

/* With an index for each element. gt_scatter fills with `value` if source is NULL. */
gt_status gt_gather(gt_context *ctx, gt_tensor *out, const gt_tensor *source, int64_t dim,
                    const gt_tensor *index);
gt_status gt_scatter(gt_context *ctx, const gt_tensor *t, int64_t dim, const gt_tensor *index,
                     const gt_tensor *source, bool add, gt_scalar value);

/* Joins along dim, or along the last dimension if it is -1. Empty parts are skipped, and missing
 * trailing dimensions count as 1. */
gt_status gt_cat(gt_context *ctx, gt_tensor *out, const gt_tensor *parts, int count, int64_t dim);

#endif
