/* Normalising each row of a tensor by its own statistics. */
#ifndef GT_OPS_LAYER_NORM_H
#define GT_OPS_LAYER_NORM_H

#include "ops/check.h"

typedef struct {
    int64_t columns; /* a row is this many consecutive elements */
    bool centred;    /* else a row is only divided by its root mean square */
    gt_scalar epsilon;
    const gt_tensor *weight, *bias, *dweight, *dbias; /* by column; each may be NULL */
} gt_layer_norm_layer;

gt_status gt_layer_norm(gt_context *ctx, const gt_layer_norm_layer *layer, gt_tensor *y,
                        const gt_tensor *x);

/* Works the statistics out again, so it needs no forward pass. dx may be NULL.
 * `scale` is on what is added to dweight and dbias. */
gt_status gt_layer_norm_grad(gt_context *ctx, const gt_layer_norm_layer *layer, gt_tensor *dx,
                             const gt_tensor *x, const gt_tensor *dy, gt_scalar scale);

#endif
