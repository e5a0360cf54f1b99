/* The gradient of a matrix of weights, wherever it lies in the flat gradient. */
#ifndef GT_OPS_WEIGHT_GRADIENT_H
#define GT_OPS_WEIGHT_GRADIENT_H

#include "ops/blas.h"

/* dweight += scale dy x, for checked matrices: dy has a column for each sample, and x a row. */
gt_status gt_add_weight_gradient(gt_context *ctx, const gt_tensor *dweight, gt_scalar scale,
                                 const gt_tensor *dy, const gt_tensor *x);

#endif
