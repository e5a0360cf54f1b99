/* Element-wise ops. */
#include "ops/pointwise.h"

#include <math.h>
#include <string.h>

#include "door/life.h"
#include "door/scale.h"
#include "door/tags.h"
#include "door/transfer.h"
#include "door/watch.h"
#include "ops/channels.h"
#include "ops/reduce.h"

static gt_status check_divisor(gt_context *ctx, const char *name, const gt_tensor *last, int inputs,
                               gt_scalar k0) {
    bool zero = inputs == 1 && k0.whole == 0;
    if (inputs > 1) {
        gt_scalar others;
        GT_TRY(gt_reduce(ctx, name, GT_RED_COUNT_OTHER, last, NULL, gt_whole(0), &others));
        zero = others.whole != gt_tensor_count(last);
    }
    if (zero)
        return gt_fail(ctx, GT_EINVAL, "%s: integer division by zero in a %s", name,
                       gt_type_text(last).text);
    return GT_OK;
}

static gt_status check_operands(gt_context *ctx, const char *name, int flags, const gt_tensor *out,
                                const gt_tensor *const *inputs, int count) {
    const gt_tensor *first = inputs[0];
    if (flags & GT_FLOATING)
        GT_TRY(gt_check_floating(ctx, name, first));
    if (flags & GT_INTEGRAL && gt_dtype_is_floating(first->type))
        return gt_fail(ctx, GT_EINVAL, "%s: expected an integer tensor, got a %s", name,
                       gt_type_text(first).text);
    for (int i = 1; i < count; i++) {
        GT_TRY(gt_check_alike(ctx, name, first, inputs[i]));
        GT_TRY(gt_check_same_count(ctx, name, first, inputs[i]));
    }
    if (out == first)
        return GT_OK;
    return flags & GT_COMPARES && out->type == GT_U8 ? gt_check_beside(ctx, name, first, out)
                                                     : gt_check_alike(ctx, name, out, first);
}

/* cutorch updates each element of an expanded tensor once, and where a mask differs among the
 * element's repeats, one of them counts. This narrows such an update to the last repeat. */
static bool narrow_to_last_repeat(const gt_op *op, gt_tensor *out, gt_tensor *mask) {
    const gt_tensor *t = op->pointwise.out;
    if (!t->cuda || op->pointwise.a != t || gt_tensor_is_contiguous(t))
        return false;
    bool masked = op->n[0] == GT_PW_WHERE_SCALAR, repeats = false;
    if (masked && !gt_tensor_same_shape(t, op->pointwise.b))
        return false;
    for (int i = GT_PLACE(pointwise, b) + masked; i <= GT_MAX_INPUTS; i++)
        if (op->arg[i])
            return false;
    *out = *t;
    *mask = *(masked ? op->pointwise.b : t);
    for (int d = 0; d < t->dim; d++) {
        if (t->stride[d] != 0 || t->size[d] == 1)
            continue;
        mask->offset += (t->size[d] - 1) * mask->stride[d];
        out->size[d] = mask->size[d] = 1;
        repeats = true;
    }
    return repeats;
}

/* Adding to a gradient that is still tagged as zeros is writing it, and leaves the rest unwritten.
 */
static void skip_zeros(gt_op *op) {
    gt_pointwise_operands *p = &op->pointwise;
    gt_frame frame;
    if ((op->n[0] != GT_PW_ADD && op->n[0] != GT_PW_ADD_SCALED) || p->out != p->a || !p->a->cuda ||
        p->a->dim == 0 || gt_life_is_taken(p->a->storage) ||
        gt_tags_holding(p->a, &frame) != GT_HELD_ZEROS)
        return;
    op->n[0] = op->n[0] == GT_PW_ADD ? GT_PW_COPY : GT_PW_MUL_SCALAR;
    p->a = p->b;
    p->b = NULL;
}

static gt_status submit(gt_context *ctx, gt_op *op) {
    gt_tensor out, mask;
    skip_zeros(op);
    if (!narrow_to_last_repeat(op, &out, &mask))
        return gt_submit(ctx, op);
    gt_op once = *op;
    once.pointwise.out = once.pointwise.a = &out;
    once.pointwise.b = op->pointwise.b ? &mask : NULL;
    return gt_submit(ctx, &once);
}

/* Resizing the result must not change an input: one that is the result goes on as `before`. */
static gt_status take_inputs(gt_context *ctx, gt_op *op, gt_tensor *out,
                             const gt_tensor *const *inputs, int count, gt_tensor *before) {
    for (int i = 0; i < count; i++)
        op->arg[i + 1] = i > 0 && inputs[i] == out ? memcpy(before, out, sizeof *out) : inputs[i];
    return gt_result_resize_as(ctx, out, inputs[0]);
}

gt_status gt_pointwise(gt_context *ctx, const char *name, gt_formula formula, gt_tensor *out,
                       const gt_tensor *const *inputs, int input_count, const gt_scalar *k) {
    if (formula == GT_PW_FILL)
        return gt_fill(ctx, out, k[0]);
    int flags = gt_formulas[formula].flags;
    gt_dtype type = inputs[0]->type;
    GT_TRY(check_operands(ctx, name, flags, out, inputs, input_count));
    gt_op op = gt_pointwise_op(name, formula, gt_dtype_math(type), out);
    memcpy(op.k, k, GT_FORMULA_SCALARS * sizeof *k);
    if (flags & GT_DIVIDES && !gt_dtype_is_floating(type))
        GT_TRY(check_divisor(ctx, name, inputs[input_count - 1], input_count, k[0]));
    /* So that fill(0.1):eq(0.1) holds. A scaled gradient has finer values than a half. */
    if (flags & GT_COMPARES && gt_dtype_is_half(type) && !gt_scale_applies(inputs[0])) {
        uint16_t rounded;
        gt_element_store(type, &rounded, op.k[0]);
        op.k[0] = gt_element_load(type, &rounded);
    }
    gt_tensor before;
    GT_TRY(take_inputs(ctx, &op, out, inputs, input_count, &before));
    return submit(ctx, &op);
}

gt_status gt_pointwise_custom(gt_context *ctx, const gt_custom_formula *formula, gt_tensor *out,
                              const gt_tensor *const *inputs, int input_count, const gt_scalar *k) {
    const char *name = formula->info.name;
    GT_TRY(check_operands(ctx, name, GT_FLOATING, out, inputs, input_count));
    gt_op op = gt_pointwise_op(name, GT_PW_CUSTOM, gt_dtype_math(out->type), out);
    op.n[2] = (intptr_t)formula;
    memcpy(op.k, k, sizeof op.k);
    gt_tensor before;
    GT_TRY(take_inputs(ctx, &op, out, inputs, input_count, &before));
    return submit(ctx, &op);
}

gt_status gt_apply(gt_context *ctx, const char *name, gt_formula formula, const gt_tensor *out,
                   const gt_tensor *a, const gt_tensor *b, gt_scalar k0) {
    gt_op op = gt_pointwise_op(name, formula, gt_dtype_math((a ? a : out)->type), out);
    op.pointwise.a = a;
    op.pointwise.b = b;
    op.k[0] = k0;
    return submit(ctx, &op);
}

gt_status gt_fill(gt_context *ctx, const gt_tensor *t, gt_scalar value) {
    bool zero = value.value == 0 && !signbit(value.value), later = false;
    if (zero && t->cuda && t->dim > 0) {
        GT_TRY(gt_tensor_check_bounds(ctx, "zero", t));
        GT_TRY(gt_watch_before_write(ctx, t));
        GT_TRY(gt_life_admit(ctx, "zero", t, false, true));
        GT_TRY(gt_tags_prepare(ctx, t, &later));
    }
    if (!later)
        return gt_apply(ctx, zero ? "zero" : "fill", GT_PW_FILL, t, NULL, NULL, value);
    /* Only noted: the first accumulation into the range can then overwrite it instead. */
    int64_t end = t->offset + gt_tensor_count(t);
    GT_TRY(gt_tags_cut(ctx, t->storage, t->offset, end));
    gt_tags_drop(t->storage, t->offset, end);
    gt_tags_add(t, (gt_frame){0});
    gt_life_note_zeros(t);
    return gt_scale_blanked(ctx, t);
}

gt_status gt_copy(gt_context *ctx, const gt_tensor *to, const gt_tensor *from, bool async) {
    GT_TRY(gt_check_same_count(ctx, "copy", to, from));
    bool done = gt_tensor_same_view(to, from);
    gt_frame frame;
    if (!done && from->dim > 0 && gt_tags_holding(from, &frame) == GT_HELD_ZEROS &&
        !gt_life_is_taken(from->storage) && to->storage->device == from->storage->device &&
        gt_tensor_is_contiguous(to))
        return gt_fill(ctx, to, gt_whole(0)); /* and neither needs memory yet */
    if (!done && from->cuda)
        GT_TRY(gt_try_copy_channels(ctx, to, from, &done));
    return done ? GT_OK : gt_transfer(ctx, to, from, async);
}

gt_status gt_ramp(gt_context *ctx, gt_tensor *out, int64_t count, gt_scalar start, gt_scalar step) {
    if (gt_tensor_count(out) != count)
        GT_TRY(gt_tensor_resize_on(ctx, out, NULL, 1, &count, NULL));
    bool whole = !gt_dtype_is_floating(out->type) && (double)start.whole == start.value &&
                 (double)step.whole == step.value;
    gt_op op = gt_pointwise_op("range", GT_PW_RAMP, whole ? GT_I64 : GT_F64, out);
    op.k[0] = start;
    op.k[1] = step;
    return gt_submit(ctx, &op);
}

gt_status gt_check_mask(gt_context *ctx, const char *name, const gt_tensor *t,
                        const gt_tensor *mask) {
    if (mask->type != GT_U8 && !(mask->cuda && mask->type == t->type))
        return gt_fail(ctx, GT_EINVAL, "%s: expected a %s as mask, got a %s", name,
                       gt_class_text(GT_U8, t->cuda, "Tensor").text, gt_type_text(mask).text);
    GT_TRY(gt_check_same_count(ctx, name, t, mask));
    if (mask->cuda || mask->dim == 0) /* as in cutorch, which does not wait to look */
        return gt_check_beside(ctx, name, t, mask);
    gt_scalar largest;
    GT_TRY(gt_reduce(ctx, name, GT_RED_MAX, mask, NULL, gt_whole(0), &largest));
    if (largest.whole > 1)
        return gt_fail(ctx, GT_EINVAL, "%s: expected a mask of zeros and ones, got one holding %d",
                       name, (int)largest.whole);
    return GT_OK;
}

gt_status gt_masked_fill(gt_context *ctx, const gt_tensor *t, const gt_tensor *mask,
                         gt_scalar value) {
    GT_TRY(gt_check_mask(ctx, "maskedFill", t, mask));
    GT_TEMPORARY(holder);
    gt_tensor beside = *mask;
    if (t->cuda != mask->cuda)
        GT_TRY(gt_as_dense(ctx, &beside, &holder, mask, mask->type, gt_tensor_device(t)));
    return gt_apply(ctx, "maskedFill", GT_PW_WHERE_SCALAR, t, t, &beside, value);
}
