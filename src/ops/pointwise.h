/* Element-wise ops. Operands pair up in row-major order: their counts must agree, their shapes
 * need not, and nothing broadcasts. None of these waits for the device, except to check an integer
 * divisor. */
#ifndef GT_OPS_POINTWISE_H
#define GT_OPS_POINTWISE_H

#include "ops/check.h"

/* Checks the operands against the formula's row and resizes `out` like the first input. */
gt_status gt_pointwise(gt_context *ctx, const char *name, gt_formula formula, gt_tensor *out,
                       const gt_tensor *const *inputs, int input_count, const gt_scalar *k);

/* The same for a script's formula, with GT_MAX_SCALARS scalars. Unless the tensors are on a GPU,
 * it must have its loops. */
gt_status gt_pointwise_custom(gt_context *ctx, const gt_custom_formula *formula, gt_tensor *out,
                              const gt_tensor *const *inputs, int input_count, const gt_scalar *k);

/* For ops that have made their own checks: no resizing, and the types may differ. The arithmetic
 * is that of `a`, or of `out` when there is no input. a and b may be NULL. */
gt_status gt_apply(gt_context *ctx, const char *name, gt_formula formula, const gt_tensor *out,
                   const gt_tensor *a, const gt_tensor *b, gt_scalar k0);

gt_status gt_fill(gt_context *ctx, const gt_tensor *t, gt_scalar value);

/* Any types and devices. */
gt_status gt_copy(gt_context *ctx, const gt_tensor *to, const gt_tensor *from, bool async);

/* out = start, start + step, ...; resized to a vector unless it already has `count` elements. */
gt_status gt_ramp(gt_context *ctx, gt_tensor *out, int64_t count, gt_scalar start, gt_scalar step);

/* Refuses a mask that is not made of zeros and ones, or does not have t's count. */
gt_status gt_check_mask(gt_context *ctx, const char *name, const gt_tensor *t,
                        const gt_tensor *mask);
gt_status gt_masked_fill(gt_context *ctx, const gt_tensor *t, const gt_tensor *mask,
                         gt_scalar value);

#endif
