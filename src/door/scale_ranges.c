/* The exponents of a storage's ranges, and how to change them while the true values stay. */
#include "door/scale_ranges.h"

#include <math.h>
#include <stdlib.h>

#include "door/life.h"
#include "door/submit.h"
#include "door/transfer.h"

/* A measured range is scaled until its largest element is at most this. What remains up to 65504 is
 * for the sums and the growth of the backward pass. */
#define LARGEST_STORED 0x1p-4

typedef struct {
    int64_t begin, end;
    int exponent;
} range;

/* In order and disjoint, with no exponent 0, and never empty. */
struct gt_scales {
    int count;
    range list[];
};

int gt_exponent_below(double bits) {
    return bits > 0 ? (int)fmin(bits, GT_SCALE_HIGHEST) / GT_SCALE_STEP * GT_SCALE_STEP : 0;
}

bool gt_scales_allowed(const gt_storage *storage) {
    /* One with no references is a stand-in on the C stack, whose list nobody would free. */
    return (storage->type == GT_F16 || storage->type == GT_F32) && storage->references > 0 &&
           storage->scale_role != GT_SCALE_NEVER && !storage->escaped && !storage->pinned;
}

int gt_scales_at(const gt_storage *storage, int64_t position, int64_t *until) {
    const gt_scales *scales = storage->scales;
    for (int i = 0; scales && i < scales->count; i++) {
        const range *r = &scales->list[i];
        if (position < r->end) {
            *until = position < r->begin ? r->begin : r->end;
            return position < r->begin ? 0 : r->exponent;
        }
    }
    *until = INT64_MAX;
    return 0;
}

static void append(gt_scales *scales, range r) {
    if (r.begin >= r.end || r.exponent == 0)
        return;
    range *last = scales->count ? &scales->list[scales->count - 1] : NULL;
    if (last && last->end == r.begin && last->exponent == r.exponent)
        last->end = r.end;
    else
        scales->list[scales->count++] = r;
}

gt_status gt_scales_note(gt_context *ctx, gt_stretch stretch, int exponent) {
    gt_storage *storage = stretch.storage;
    if (exponent == GT_SCALE_BLANK && (storage->device->index == 0 || !gt_scales_allowed(storage)))
        exponent = 0;
    int64_t until;
    if (gt_scales_at(storage, stretch.begin, &until) == exponent && until >= stretch.end)
        return GT_OK;
    gt_scales *old = storage->scales;
    int count = old ? old->count : 0;
    gt_scales *made = malloc(sizeof *made + (size_t)(count + 2) * sizeof(range));
    if (!made)
        return gt_fail(ctx, GT_ENOMEM, "out of host memory");
    made->count = 0;
    for (int i = 0; i < count; i++) {
        range r = old->list[i];
        append(made, (range){r.begin, GT_MIN(r.end, stretch.begin), r.exponent});
    }
    append(made, (range){stretch.begin, stretch.end, exponent});
    for (int i = 0; i < count; i++) {
        range r = old->list[i];
        append(made, (range){GT_MAX(r.begin, stretch.end), r.end, r.exponent});
    }
    free(old);
    storage->scales = made->count ? made : NULL;
    if (!storage->scales)
        free(made);
    ctx->scaling.begun |= exponent != 0;
    return GT_OK;
}

bool gt_scales_crowded(gt_storage *storage, gt_stretch *all) {
    const gt_scales *scales = storage->scales;
    if (!scales || scales->count <= GT_SCALE_USUAL_RANGES)
        return false;
    *all = (gt_stretch){storage, scales->list[0].begin, scales->list[scales->count - 1].end};
    return true;
}

/* The run of one exponent that starts at `at`, as a vector. */
static gt_tensor run_at(gt_stretch stretch, int64_t at, int *exponent) {
    int64_t until;
    *exponent = gt_scales_at(stretch.storage, at, &until);
    return gt_storage_span(stretch.storage, at, GT_MIN(until, stretch.end) - at);
}

gt_status gt_scales_shift(gt_context *ctx, const gt_tensor *to, const gt_tensor *from, int shift) {
    gt_op op = gt_pointwise_op("rescale", GT_PW_MUL_SCALAR, gt_dtype_math(from->type), to);
    op.pointwise.a = from;
    op.k[0] = gt_real(ldexp(1, shift));
    return gt_submit(ctx, &op);
}

gt_status gt_scales_change(gt_context *ctx, gt_stretch stretch, int exponent) {
    for (int64_t at = stretch.begin; at < stretch.end;) {
        int old;
        gt_tensor run = run_at(stretch, at, &old);
        at += run.size[0];
        if (old != exponent && old != GT_SCALE_BLANK && exponent != GT_SCALE_BLANK &&
            !gt_life_is_taken(run.storage)) {
            gt_life_complete(run.storage); /* the run may have gaps that nothing has written */
            GT_TRY(gt_scales_shift(ctx, &run, &run, exponent - old));
        }
        GT_TRY(gt_scales_note(ctx, gt_stretch_of(&run), exponent));
    }
    return GT_OK;
}

static int exponent_for(double largest) {
    return largest == 0 ? GT_SCALE_BLANK : gt_exponent_below(log2(LARGEST_STORED / largest));
}

gt_status gt_scales_measure(gt_context *ctx, const gt_tensor *t, double factor, int wanted,
                            int *exponent) {
    /* On the CPU, the first few elements usually show that the rest need no look. */
    enum { GLANCE = 32 };
    int last = t->dim - 1;
    *exponent = 0;
    for (int i = 0; !t->cuda && i < GT_MIN(GLANCE, t->size[last]); i++) {
        const char *element = gt_storage_address(t->storage, t->offset + i * t->stride[last]);
        if (exponent_for(fabs(factor * gt_element_load(t->type, element).value)) < wanted)
            return GT_OK;
    }
    gt_mailbox mailbox;
    gt_scalar largest;
    GT_TRY(gt_mailbox_open(ctx, &mailbox, t->storage->device, GT_F64));
    GT_TRY(gt_submit(ctx, &(gt_op){GT_OP_REDUCE_ALL, "measure",
                                   .reduce = {.total = &mailbox.tensor, .a = t},
                                   .n = {GT_RED_ABS_MAX}}));
    GT_TRY(gt_mailbox_read(ctx, &mailbox, &largest));
    *exponent = exponent_for(fabs(factor) * largest.value);
    return GT_OK;
}

gt_status gt_scales_raise(gt_context *ctx, const gt_tensor *t, double factor, int top,
                          int *exponent) {
    /* One step is not worth a wait. The CPU looks all the same, since it notes no zeros. */
    if (*exponent < top - (t->cuda || *exponent > 0 ? GT_SCALE_STEP : 0)) {
        int measured;
        gt_life_complete(t->storage); /* as in gt_scales_change */
        GT_TRY(gt_scales_measure(ctx, t, factor, *exponent + 1, &measured));
        *exponent = GT_MAX(*exponent, measured);
    }
    *exponent = GT_MIN(*exponent, top);
    return GT_OK;
}

gt_status gt_scales_unify(gt_context *ctx, gt_stretch stretch, int *exponent) {
    int64_t until;
    *exponent = gt_scales_at(stretch.storage, stretch.begin, &until);
    if (until >= stretch.end)
        return GT_OK;
    int top = 0, own;
    for (int64_t at = stretch.begin; at < stretch.end; at = until) {
        own = gt_scales_at(stretch.storage, at, &until);
        top = gt_exponent_scales(own) ? GT_MAX(top, own) : top;
    }
    for (int64_t at = stretch.begin; top > 0 && at < stretch.end;) {
        gt_tensor run = run_at(stretch, at, &own);
        at += run.size[0];
        GT_TRY(gt_scales_raise(ctx, &run, own == GT_SCALE_BLANK ? 0 : ldexp(1, -own), top, &own));
        top = own;
    }
    *exponent = top;
    return gt_scales_change(ctx, stretch, top);
}
