/* Padding images, and joining or cutting their channels while they stay channels-last. */
#ifndef GT_OPS_PAD_H
#define GT_OPS_PAD_H

#include "ops/check.h"

/* x is an image or a batch. `margins` are top, bottom, left and right; a negative one crops. */
gt_status gt_pad(gt_context *ctx, int64_t mode, const int64_t *margins, gt_tensor *y,
                 const gt_tensor *x);
gt_status gt_pad_grad(gt_context *ctx, int64_t mode, const int64_t *margins, gt_tensor *dx,
                      const gt_tensor *x, const gt_tensor *dy);

/* These take operands that have been checked. Each sets *done if it applied, which takes images
 * that are held channels-last; otherwise the caller copies element by element. */
gt_status gt_try_join_channels(gt_context *ctx, const gt_tensor *out, const gt_tensor *parts,
                               int count, bool *done);
gt_status gt_try_copy_channels(gt_context *ctx, const gt_tensor *to, const gt_tensor *from,
                               bool *done);

#endif
