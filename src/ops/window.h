/* Convolution and pooling over images: CxHxW, or a batch of them. `window` holds the integers of
 * gt_window (core/op.h). */
#ifndef GT_OPS_WINDOW_H
#define GT_OPS_WINDOW_H

#include "ops/check.h"

/* The weights are K x C/groups x H x W, or that with its last three dimensions joined. */
gt_status gt_conv(gt_context *ctx, const int64_t *window, gt_tensor *y, const gt_tensor *x,
                  const gt_tensor *weight, const gt_tensor *bias);
/* x gives only its shape. */
gt_status gt_conv_grad_input(gt_context *ctx, const int64_t *window, gt_tensor *dx,
                             const gt_tensor *x, const gt_tensor *dy, const gt_tensor *weight);
gt_status gt_conv_grad_weight(gt_context *ctx, const int64_t *window, const gt_tensor *dweight,
                              const gt_tensor *dbias, const gt_tensor *x, const gt_tensor *dy,
                              gt_scalar scale);

/* dbias += scale * (dy added up over each channel). */
gt_status gt_bias_grad(gt_context *ctx, const gt_tensor *dbias, const gt_tensor *dy,
                       gt_scalar scale);

/* `choice` is NULL for averages. For max pooling it holds each winner's place in its window, from
 * 0: bytes if the window has at most 256 places, otherwise ints. */
gt_status gt_pool(gt_context *ctx, const int64_t *window, bool round_up, gt_tensor *y,
                  gt_tensor *choice, const gt_tensor *x);
gt_status gt_pool_grad(gt_context *ctx, const int64_t *window, bool round_up, gt_tensor *dx,
                       const gt_tensor *choice, const gt_tensor *x, const gt_tensor *dy);

#endif
