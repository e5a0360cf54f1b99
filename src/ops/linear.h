/* The fully connected layer. */
#ifndef GT_OPS_LINEAR_H
#define GT_OPS_LINEAR_H

#include "ops/check.h"

typedef struct {
    const gt_tensor *weight, *bias; /* outputs x inputs; the bias may be NULL */
    bool any_rank;                  /* else, as in Torch7, x is a vector or a matrix */
} gt_linear_layer;

gt_status gt_linear(gt_context *ctx, const gt_linear_layer *layer, gt_tensor *y,
                    const gt_tensor *x);

gt_status gt_linear_grad_input(gt_context *ctx, const gt_linear_layer *layer, gt_tensor *dx,
                               const gt_tensor *x, const gt_tensor *dy, gt_scalar scale);

/* Adds to the layer's tensors, which are its gradients here. */
gt_status gt_linear_grad_weight(gt_context *ctx, const gt_linear_layer *gradients,
                                const gt_tensor *x, const gt_tensor *dy, gt_scalar scale);

#endif
