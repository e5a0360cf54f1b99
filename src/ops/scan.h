/* Running sums and products, and selection by mask. The size of a selection depends on the data,
 * so those calls wait for the device. */
#ifndef GT_OPS_SCAN_H
#define GT_OPS_SCAN_H

#include "ops/check.h"

/* The running total is kept in double, or in 64 bits. */
gt_status gt_scan(gt_context *ctx, const char *name, bool product, gt_tensor *out,
                  const gt_tensor *in, int64_t dim);

/* A row of subscripts for each element that is not zero. */
gt_status gt_nonzero(gt_context *ctx, gt_tensor *out, const gt_tensor *in);

/* The elements where the mask is set, as a vector. */
gt_status gt_masked_select(gt_context *ctx, gt_tensor *out, const gt_tensor *in,
                           const gt_tensor *mask);

/* Overwrites the elements where the mask is set with the first elements of `source`. */
gt_status gt_masked_copy(gt_context *ctx, const gt_tensor *t, const gt_tensor *mask,
                         const gt_tensor *source);

#endif
