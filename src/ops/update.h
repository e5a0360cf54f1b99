/* An optimiser's step, in one pass over the parameters. */
#ifndef GT_OPS_UPDATE_H
#define GT_OPS_UPDATE_H

#include "ops/check.h"

/* `tensors` are the operands of GT_OP_UPDATE (core/ops.def), and k its GT_MAX_SCALARS scalars
 * (kernels/update.h). Parameters and gradient have one type. The others are float, or double for
 * doubles, and 16-bit parameters need a master copy. */
gt_status gt_update(gt_context *ctx, int64_t rule, int64_t flags, const gt_tensor *const *tensors,
                    const gt_scalar *k);

/* Scales the gradient down to a 2-norm of `limit`, and leaves the norm it had in `norm`. */
gt_status gt_clip_norm(gt_context *ctx, gt_tensor *norm, const gt_tensor *gradient,
                       gt_scalar limit);

#endif
