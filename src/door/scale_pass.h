/* The pass that restates an op for scaled operands. Private to the scale's files. */
#ifndef GT_DOOR_SCALE_PASS_H
#define GT_DOOR_SCALE_PASS_H

#include "core/context.h"

/* The bits by which a gradient may be scaled because it was multiplied by a factor below 1. */
double gt_scale_gain(double factor);

/* The exponent with which an op on true values starts a scale, which is nearly always 0. */
gt_status gt_scale_origin(gt_context *ctx, const gt_op *op, int *exponent);

/* Before the pass: does the op in float if its results need that, and then sets *done. */
gt_status gt_scale_widen(gt_context *ctx, const gt_op *op, bool *done);

/* gt_scale_submit, once the context is inside the pass. */
gt_status gt_scale_pass(gt_context *ctx, const gt_op *op);

#endif
