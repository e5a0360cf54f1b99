/* Batch normalisation, and sums by channel. Channels are the second dimension of a batch. */
#ifndef GT_OPS_NORM_H
#define GT_OPS_NORM_H

#include "ops/check.h"

/* sums += scale * (x added up over all dimensions but the second). The caller checks the sizes. */
gt_status gt_channel_sum(gt_context *ctx, const gt_tensor *sums, const gt_tensor *x,
                         gt_scalar scale);

/* A layer's tensors. The vectors may be NULL, and of any floating type. */
typedef struct {
    gt_tensor *table; /* float, or double for doubles; forward fills it for backward */
    const gt_tensor *weight, *bias, *running_mean, *running_variance, *dweight, *dbias;
    bool training;
} gt_batch_norm_layer;

gt_status gt_batch_norm(gt_context *ctx, const gt_batch_norm_layer *layer, gt_tensor *y,
                        const gt_tensor *x, double epsilon, double momentum);

/* dx may be NULL. Adds into the layer's dweight and dbias where they are given. */
gt_status gt_batch_norm_grad(gt_context *ctx, const gt_batch_norm_layer *layer, gt_tensor *dx,
                             const gt_tensor *x, const gt_tensor *dy, gt_scalar scale);

#endif
