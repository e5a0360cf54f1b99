/* Scaled gradients: how half-precision training is right with no loss scaler.
 *
 * A mean over a million pixels gives gradients near 1e-8, which a half cannot hold. So a range of a
 * storage may carry an exponent e, and its elements are then 2^e times what scripts see. A
 * criterion starts the scale, the backward pass hands it on, and the gradients of parameters divide
 * it out.
 *
 * Invariants:
 *   1. A script never sees the scale. An op that is linear in a scaled operand passes the exponent
 * on (scale_rules.h); any other op, and any read by the host, gets true values.
 *   2. Reading leaves the range scaled, so looking at a gradient does not change the training. Only
 *      foreign code that takes the address, or an update that is not linear, settles it in place.
 *   3. An exponent is also a promise of room: the stored elements are far below half's largest. So
 *      where exponents meet the lowest wins, unless a look at the elements shows that it has room
 * to rise. That look waits for the device; a plain backward pass never needs it.
 *   4. Exponents are multiples of GT_SCALE_STEP, so that few occur, and graphs and plans are
 * reused.
 *   5. Only halves, and floats made from them, are scaled, and never memory that others can reach.
 *
 * This is a pass of its own in front of the door. While it runs, the door sees stored values. */
#ifndef GT_DOOR_SCALE_H
#define GT_DOOR_SCALE_H

#include "core/context.h"

/* ---- For criteria and optimisers ---- */

/* The exponent for a gradient whose elements are `factor` times slopes of about `slope`. */
int gt_scale_for(double factor, double slope);

/* Declares that t was computed 2^exponent times too large. */
gt_status gt_scale_declare(gt_context *ctx, const gt_tensor *t, int exponent);

/* Before t is rewritten part by part: what it holds is dead, and must not limit the parts' scale.
 */
gt_status gt_scale_forget(gt_context *ctx, const gt_tensor *t);

/* From now on t's storage has this role. */
gt_status gt_scale_assign(gt_context *ctx, const gt_tensor *t, gt_scale_role role);

/* ---- Hooks: whatever reads or writes elements calls one of these ---- */

/* A program that has only floats never enters the pass. */
static inline bool gt_scale_wants(const gt_context *ctx, const gt_op *op) {
    return (ctx->scaling.begun || ctx->scaling.masters || ctx->scaling.sweeping ||
            op->arg[0]->type == GT_F16) &&
           !ctx->scaling.inside;
}

/* Restates the op for the stored values, hands it to gt_submit, and notes its results' exponent.
 * Before that, door/master.h may take it over. */
gt_status gt_scale_submit(gt_context *ctx, const gt_op *op);

/* Copies between devices if a scale travels too, and then sets *done. */
gt_status gt_scale_transfer(gt_context *ctx, const gt_tensor *to, const gt_tensor *from,
                            bool *done);

/* Whether an element must be read by gt_scale_get, and written by an op. */
static inline bool gt_scale_hides(const gt_context *ctx, const gt_storage *storage) {
    return storage->scales && !ctx->scaling.inside;
}

/* Whether any of t, or of what lies between its elements, is stored with a scale. */
bool gt_scale_applies(const gt_tensor *t);

/* The true value of an element, with all its digits. */
gt_status gt_scale_get(gt_context *ctx, gt_storage *storage, int64_t position, gt_scalar *out);

/* Before a range is read or updated by its address: makes its elements the true values. */
gt_status gt_scale_settle(gt_context *ctx, gt_storage *storage, int64_t begin, int64_t end);

/* After a contiguous tensor was overwritten by its address. */
gt_status gt_scale_overwritten(gt_context *ctx, const gt_tensor *t);

/* After a contiguous Cuda tensor became zeros, or dead, without an op. */
gt_status gt_scale_blanked(gt_context *ctx, const gt_tensor *t);

/* After a storage that had `before` elements was resized. */
gt_status gt_scale_resized(gt_context *ctx, gt_storage *storage, int64_t before);

#endif
