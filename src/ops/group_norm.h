/* Group normalisation of a batch of any rank from 2 up, whose second dimension is the channels. */
#ifndef GT_OPS_GROUP_NORM_H
#define GT_OPS_GROUP_NORM_H

#include "ops/check.h"

typedef struct {
    int64_t groups;
    gt_tensor *table; /* of kernels/norm.h: forward makes it, and backward needs it */
    const gt_tensor *weight, *bias, *dweight, *dbias; /* each may be NULL */
} gt_group_norm_layer;

gt_status gt_group_norm(gt_context *ctx, const gt_group_norm_layer *layer, gt_tensor *y,
                        const gt_tensor *x, gt_scalar epsilon);

/* Adds `scale` times their gradients to dweight and dbias. dx may be NULL. */
gt_status gt_group_norm_grad(gt_context *ctx, const gt_group_norm_layer *layer, gt_tensor *dx,
                             const gt_tensor *x, const gt_tensor *dy, gt_scalar scale);

#endif
