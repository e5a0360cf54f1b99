/* The door: every operation passes gt_submit, which turns an op on tensors into a task on views.
 *
 * Callers check types and shapes, and know nothing of devices. Back ends run tasks, and know
 * nothing of scripts. These invariants are what each of the two may count on.
 *
 *  1. The result is what separate tensors would give. An input that a result would clobber is
 * copied first; only an element-wise op runs in place, on the very same view. No result overlaps
 * itself.
 *  2. All of a task's operands lie on one device, inside their storages.
 *  3. Each lies as its row of core/ops.def promises. One that does not is replaced by a copy, which
 *     is written back if it is a result. So a back end never converts a layout.
 *  4. Scripts never see how a value is held: channels-last or as unwritten zeros (tags.h), scaled
 *     (scale.h), or as a recipe (life.h). Any access that does not pass the door must go through
 *     transfer.h, which undoes all of those.
 *  5. The door recurses, since copies and conversions are ops too. They are queued before the op
 * that wanted them, and nothing about the op is recorded in a storage until all of them have been.
 *  6. It never waits for a device. On the CPU a task runs at once, and on a Cuda device it is
 * queued, unless other code has the address of one of its operands. */
#ifndef GT_DOOR_SUBMIT_H
#define GT_DOOR_SUBMIT_H

#include "core/context.h"

/* Checks devices, bounds and overlap, brings the operands to the layouts of core/ops.def, and runs
 * the op (CPU) or queues it. Does not wait for the device. Does nothing if arg[0] is empty. */
gt_status gt_submit(gt_context *ctx, const gt_op *op);

/* An element-wise op that still lacks its inputs and scalars. */
static inline gt_op gt_pointwise_op(const char *name, gt_formula formula, gt_dtype math,
                                    const gt_tensor *out) {
    return (gt_op){.kind = GT_OP_POINTWISE, .name = name, .arg = {out}, .n = {formula, math}};
}

/* Equal counts on one device; the types may differ. */
gt_status gt_submit_copy(gt_context *ctx, const gt_tensor *to, const gt_tensor *from);

/* The same, for a result whose bytes are then used as they lie: it never inherits a tag. */
gt_status gt_submit_plain_copy(gt_context *ctx, const gt_tensor *to, const gt_tensor *from);

/* The error for operands on two devices. */
gt_status gt_fail_devices(gt_context *ctx, const char *op, const gt_tensor *a, const gt_tensor *b);

#endif
