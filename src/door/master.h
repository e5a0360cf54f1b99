/* Float copies of 16-bit tensors, in which additions too small for 16 bits still add up.
 *
 * A copy belongs to a storage, so every optimiser and every view finds the same one. Scripts may
 * write the 16-bit elements at any time: one that no longer equals its rounded copy is taken anew
 * (GT_OP_UPDATE does that), so no write needs to know of the copy.
 *
 * Optimisers ask for it. The door also uses it by itself for an op that adds into
 *   - parameters, as a script's own update does; or
 *   - a sum, such as a gradient, once so many terms have gone in since it was zeroed that rounding
 *     after each would show. An ordinary step never gets that far, and pays nothing. */
#ifndef GT_DOOR_MASTER_H
#define GT_DOOR_MASTER_H

#include "core/context.h"

/* A borrowed view of the float copy. It is made on first use: of just this tensor, and of the whole
 * storage once another part needs it. */
gt_status gt_master_of(gt_context *ctx, const gt_tensor *t, gt_tensor *master);

/* From now on t's storage has this role, if it has 16 bits. */
gt_status gt_master_assign(gt_context *ctx, const gt_tensor *t, gt_master_role role);

/* Does the op through the float copy if it needs that, and then sets *done. */
gt_status gt_master_submit(gt_context *ctx, const gt_op *op, bool *done);

/* After t was zeroed without an op. */
void gt_master_zeroed(const gt_tensor *t);

#endif
