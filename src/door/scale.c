/* Scaled gradients: the ways in to the pass. scale.h has the invariants. */
#include "door/scale.h"

#include <math.h>
#include <string.h>

#include "door/master.h"
#include "door/memory.h"
#include "door/scale_pass.h"
#include "door/scale_ranges.h"
#include "door/submit.h"
#include "door/transfer.h"

static void leave(gt_context **ctx) { (*ctx)->scaling.inside = false; }

/* Until the end of the block, ops and transfers see stored values. */
#define ENTER_PASS(ctx)                                                                            \
    gt_context *entered __attribute__((cleanup(leave))) = (ctx);                                   \
    entered->scaling.inside = true

int gt_scale_for(double factor, double slope) {
    return gt_exponent_below(gt_scale_gain(factor) - log2(slope));
}

gt_status gt_scale_declare(gt_context *ctx, const gt_tensor *t, int exponent) {
    if (t->dim == 0 || exponent == 0)
        return GT_OK;
    GT_TRY(gt_tensor_check_bounds(ctx, "scale", t));
    if (!gt_scales_allowed(t->storage) || !gt_tensor_is_contiguous(t))
        return gt_scales_shift(ctx, t, t, -exponent);
    ENTER_PASS(ctx);
    int old;
    GT_TRY(gt_scales_unify(ctx, gt_stretch_of(t), &old));
    return old == GT_SCALE_BLANK ? GT_OK : gt_scales_note(ctx, gt_stretch_of(t), old + exponent);
}

gt_status gt_scale_assign(gt_context *ctx, const gt_tensor *t, gt_scale_role role) {
    if (!t->storage || t->storage->scale_role == GT_SCALE_NEVER)
        return GT_OK;
    if (role == GT_SCALE_SOURCE && t->type != GT_F32 && t->type != GT_F64)
        return GT_OK;
    if (role == GT_SCALE_NEVER)
        GT_TRY(gt_scale_settle(ctx, t->storage, 0, t->storage->size));
    t->storage->scale_role = role;
    return GT_OK;
}

gt_status gt_scale_submit(gt_context *ctx, const gt_op *op) {
    bool done = false;
    ctx->scaling.half_ops += op->arg[0]->type == GT_F16;
    if (ctx->scaling.masters)
        GT_TRY(gt_master_submit(ctx, op, &done));
    if (!done && ctx->scaling.begun)
        GT_TRY(gt_scale_widen(ctx, op, &done));
    if (done)
        return GT_OK;
    ENTER_PASS(ctx);
    return gt_scale_pass(ctx, op);
}

/* The exponent that a copy would have. */
static gt_status exponent_of_copy(gt_context *ctx, const gt_tensor *to, const gt_tensor *from,
                                  int *exponent) {
    ENTER_PASS(ctx);
    GT_TRY(gt_scales_unify(ctx, gt_stretch_of(from), exponent));
    gt_op copy = gt_pointwise_op("copy", GT_PW_COPY, gt_dtype_math(from->type), to);
    copy.pointwise.a = from;
    return *exponent == 0 ? gt_scale_origin(ctx, &copy, exponent) : GT_OK;
}

gt_status gt_scale_transfer(gt_context *ctx, const gt_tensor *to, const gt_tensor *from,
                            bool *done) {
    int exponent = 0;
    if (!ctx->scaling.inside)
        GT_TRY(exponent_of_copy(ctx, to, from, &exponent));
    *done = gt_exponent_scales(exponent);
    if (!*done)
        return GT_OK;
    /* The stored values travel between two tensors of our own, and the exponent follows them. */
    GT_TEMPORARY(sent);
    GT_TEMPORARY(received);
    gt_dtype wire = to->type == GT_F16 ? GT_F16 : from->type;
    int64_t count = gt_tensor_count(to);
    GT_TRY(gt_tensor_create(ctx, &sent, wire, from->storage->device, 1, &count));
    GT_TRY(gt_tensor_create(ctx, &received, wire, to->storage->device, 1, &count));
    GT_TRY(gt_submit_copy(ctx, &sent, from));
    {
        ENTER_PASS(ctx);
        GT_TRY(gt_scales_unify(ctx, gt_stretch_of(&sent), &exponent));
        GT_TRY(gt_transfer(ctx, &received, &sent, false));
        GT_TRY(gt_scales_note(ctx, gt_stretch_of(&received), exponent));
    }
    return gt_submit_copy(ctx, to, &received);
}

bool gt_scale_applies(const gt_tensor *t) {
    for (int64_t at = t->offset, end = at + gt_tensor_extent(t); at < end;)
        if (gt_exponent_scales(gt_scales_at(t->storage, at, &at)))
            return true;
    return false;
}

gt_status gt_scale_get(gt_context *ctx, gt_storage *storage, int64_t position, gt_scalar *out) {
    ENTER_PASS(ctx);
    int64_t until;
    int exponent = gt_scales_at(storage, position, &until);
    GT_TRY(gt_element_get(ctx, storage, position, out));
    if (gt_exponent_scales(exponent))
        *out = gt_real(ldexp(out->value, -exponent));
    return GT_OK;
}

gt_status gt_scale_settle(gt_context *ctx, gt_storage *storage, int64_t begin, int64_t end) {
    if (!gt_scale_hides(ctx, storage))
        return GT_OK;
    ENTER_PASS(ctx);
    return gt_scales_change(ctx, (gt_stretch){storage, begin, end}, 0);
}

gt_status gt_scale_overwritten(gt_context *ctx, const gt_tensor *t) {
    return gt_scale_hides(ctx, t->storage) ? gt_scales_note(ctx, gt_stretch_of(t), 0) : GT_OK;
}

gt_status gt_scale_blanked(gt_context *ctx, const gt_tensor *t) {
    gt_stretch all;
    gt_master_zeroed(t);
    /* Zeros are right under whatever exponent is there, so the note may be left out. */
    if (!ctx->scaling.begun || ctx->scaling.inside || gt_scales_crowded(t->storage, &all))
        return GT_OK;
    return gt_scales_note(ctx, gt_stretch_of(t), GT_SCALE_BLANK);
}

gt_status gt_scale_forget(gt_context *ctx, const gt_tensor *t) {
    if (!ctx->scaling.begun || ctx->scaling.inside || t->type != GT_F16 || t->dim == 0 ||
        !gt_tensor_is_contiguous(t) || !gt_scales_allowed(t->storage))
        return GT_OK;
    GT_TRY(gt_tensor_check_bounds(ctx, "scale", t));
    if (t->cuda)
        return gt_scale_blanked(ctx, t);
    memset(gt_storage_address(t->storage, t->offset), 0,
           (size_t)gt_tensor_count(t) * sizeof(uint16_t));
    return gt_scale_overwritten(ctx, t);
}

gt_status gt_scale_resized(gt_context *ctx, gt_storage *storage, int64_t before) {
    GT_TRY(gt_scales_note(ctx, (gt_stretch){storage, GT_MIN(storage->size, before), INT64_MAX}, 0));
    if (storage->size < before)
        return GT_OK;
    gt_tensor added = gt_storage_span(storage, before, storage->size - before);
    return gt_scale_forget(ctx, &added);
}
