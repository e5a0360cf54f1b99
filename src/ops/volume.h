/* 3-D convolution. Nothing is resized, since a transposed layer chooses its own output's size. */
#ifndef GT_OPS_VOLUME_H
#define GT_OPS_VOLUME_H

#include "ops/check.h"

/* Named as in the forward pass. x and y are both CxTxHxW or both batches, and the filters are
 * KxCxTxHxW. The settings are the strides, paddings and dilations, each for T, H and W. */
typedef struct {
    const gt_tensor *y, *x, *filters;
    const int64_t *settings;
} gt_volume_conv_args;

/* Overwrites y. The bias may be NULL. */
gt_status gt_volume_conv(gt_context *ctx, const gt_volume_conv_args *args, const gt_tensor *bias);

/* Overwrites x with its gradient, given that of y. */
gt_status gt_volume_conv_grad_input(gt_context *ctx, const gt_volume_conv_args *args);

/* Adds their gradient to the filters, given that of y; and likewise to dbias, which may be NULL. */
gt_status gt_volume_conv_grad_weight(gt_context *ctx, const gt_volume_conv_args *args,
                                     const gt_tensor *dbias, gt_scalar scale);

#endif
