/* The door: every operation passes gt_submit. */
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

/* The error for operands on two devices. */
gt_status gt_fail_devices(gt_context *ctx, const char *op, const gt_tensor *a, const gt_tensor *b);

#endif
