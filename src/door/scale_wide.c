/* Ops that get a scaled gradient and are not known to be linear, such as the backward formula of a
 * script's own layer. Their results may be as tiny as their input, so they are computed in float
 * and then measured. That waits, so it is done only where rounding to true halves would cost much.
 */
#include "core/custom.h"
#include "door/memory.h"
#include "door/scale.h"
#include "door/scale_pass.h"
#include "door/scale_ranges.h"
#include "door/scale_rules.h"
#include "door/submit.h"

/* Up to this exponent, which an ordinary classifier's batch gives, true halves do well enough. */
enum { HARMLESS = 8 };

/* Whether the op works just as well if all its halves become floats. A script has sized the launch
 * of a raw kernel, or any shared memory, for the type that it gave. */
static bool takes_floats(const gt_op *op) {
    gt_linearity rule;
    if (op->kind == GT_OP_POINTWISE)
        return op->pointwise.out->type == GT_F16 && !(gt_formula_of(op->n)->flags & GT_COMPARES) &&
               !gt_op_linearity(op, &rule);
    if (!gt_kind_is_custom(op->kind))
        return false;
    const gt_custom *custom = (const gt_custom *)(intptr_t)op->n[GT_CUSTOM_ADDRESS];
    for (int i = 0; i < custom->parameter_count; i++)
        if (!custom->parameters[i].generic && custom->parameters[i].type == GT_F16)
            return false;
    return !custom->raw && op->n[GT_CUSTOM_TYPE] == GT_F16 && op->n[GT_CUSTOM_SHARED] == 0;
}

static bool reads_tiny_values(const gt_op *op) {
    for (int i = 0; i < gt_op_infos[op->kind].operand_count; i++) {
        const gt_tensor *t = op->arg[i];
        if (!t || t->dim == 0 || !t->storage->scales || gt_operand_access(op->kind, i) == GT_WRITE)
            continue;
        int64_t until;
        int exponent = gt_scales_at(t->storage, t->offset, &until);
        if (gt_exponent_scales(exponent) && exponent > HARMLESS)
            return true;
    }
    return false;
}

static gt_status submit_in_float(gt_context *ctx, const gt_op *op, gt_tensor *floats) {
    gt_op wide = *op;
    bool custom = gt_kind_is_custom(op->kind);
    int count = custom ? gt_op_infos[op->kind].operand_count : 1; /* formulas mix types freely */
    if (custom)
        wide.n[GT_CUSTOM_TYPE] = GT_F32;
    for (int i = 0; i < count; i++) {
        const gt_tensor *t = op->arg[i];
        if (!t || t->type != GT_F16)
            continue;
        GT_TRY(gt_tensor_create(ctx, &floats[i], GT_F32, t->storage->device, t->dim, t->size));
        GT_TRY(gt_scale_assign(ctx, &floats[i], GT_SCALE_SOURCE));
        if (gt_operand_access(op->kind, i) != GT_WRITE)
            GT_TRY(gt_submit_copy(ctx, &floats[i], t));
        wide.arg[i] = &floats[i];
    }
    GT_TRY(gt_submit(ctx, &wide));
    for (int i = 0; i < count; i++)
        if (wide.arg[i] != op->arg[i] && gt_operand_access(op->kind, i) != GT_READ)
            GT_TRY(gt_submit_copy(ctx, op->arg[i], &floats[i]));
    return GT_OK;
}

gt_status gt_scale_widen(gt_context *ctx, const gt_op *op, bool *done) {
    *done = reads_tiny_values(op) && takes_floats(op);
    if (!*done)
        return GT_OK;
    gt_tensor floats[GT_MAX_OPERANDS] = {0};
    gt_status status = submit_in_float(ctx, op, floats);
    for (int i = 0; i < GT_MAX_OPERANDS; i++)
        gt_tensor_clear(&floats[i]);
    return status;
}
