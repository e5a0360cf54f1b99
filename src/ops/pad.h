/* Padding images. */
#ifndef GT_OPS_PAD_H
#define GT_OPS_PAD_H

#include "ops/check.h"

/* x is an image or a batch. `margins` are top, bottom, left and right; a negative one crops. */
gt_status gt_pad(gt_context *ctx, int64_t mode, const int64_t *margins, gt_tensor *y,
                 const gt_tensor *x);
gt_status gt_pad_grad(gt_context *ctx, int64_t mode, const int64_t *margins, gt_tensor *dx,
                      const gt_tensor *x, const gt_tensor *dy);

#endif
