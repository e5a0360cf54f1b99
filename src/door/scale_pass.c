/* The pass that restates an op for scaled operands. It has four steps:
 *   1. find the exponent of each operand;
 *   2. choose the results' exponent: the highest that any term brings, as far as all have room;
 *   3. bring each term to it, through the term's scalar if it has one and else through a copy, and
 *      bring all other operands to true values;
 *   4. submit the op, and note the results' exponent.
 * In a plain backward pass all terms agree, so step 3 only changes scalars. */
#include "door/scale_pass.h"

#include <math.h>
#include <string.h>

#include "door/life.h"
#include "door/memory.h"
#include "door/scale.h"
#include "door/scale_ranges.h"
#include "door/scale_rules.h"
#include "door/submit.h"

typedef struct {
    gt_context *ctx;
    gt_op op; /* as restated so far */
    int count;
    gt_linearity rule; /* has neither terms nor results if the op is not linear */
    bool linear;
    unsigned
        replaced; /* operands that are overwritten whole, so that their exponent is of no use */
    int exponent[GT_MAX_OPERANDS];
    gt_stretch stretch[GT_MAX_OPERANDS]; /* the same for operands that overlap */
    unsigned copied;
    gt_tensor copy[GT_MAX_OPERANDS];
} pass;

/* Of the operands in a set, or those of them that are present. */
#define EACH_OPERAND(i, p, set)                                                                    \
    for (int i = 0; i < (p)->count; i++)                                                           \
        if ((p)->op.arg[i] && (set)&1U << i)

/* A mean's gradient is scaled up to a sum's. Beyond 1024 terms it gets only half of the further
 * bits, because a later layer may add all those terms up again. */
double gt_scale_gain(double factor) {
    enum { IN_FULL = 10 };
    double bits = -log2(fabs(factor));
    return fmin(bits, (bits + IN_FULL) / 2);
}

static double factor_of(const gt_op *op, const gt_term *term) {
    if (term->scalar == GT_NO_SCALAR)
        return 1;
    return term->divides ? 1 / op->k[term->scalar].value : op->k[term->scalar].value;
}

/* A scale starts by itself where many halves are multiplied by a tiny number, as in a script's own
 * mean, and where a wider gradient becomes half. Only a measurement shows whether there is room.
 *
 * In a backward sweep everything is a gradient, so any small factor starts one unmeasured, in
 * floats too. A loss's one-element gradient is measured only if it has got no scale that way. */
gt_status gt_scale_origin(gt_context *ctx, const gt_op *op, int *exponent) {
    enum { MANY = 1024, WORTH_STARTING = 8 };
    const double tiny = 0x1p-12;
    const gt_tensor *out = op->pointwise.out, *in = op->pointwise.a;
    bool sweeping = ctx->scaling.sweeping;
    *exponent = 0;
    if (op->kind != GT_OP_POINTWISE || (out->type != GT_F16 && !sweeping) || !in || in->dim == 0)
        return GT_OK;
    int64_t count = gt_tensor_count(out);
    bool narrows = op->n[0] == GT_PW_COPY && out->type == GT_F16 &&
                   (in->storage->scale_role == GT_SCALE_SOURCE ||
                    (sweeping && count == 1 && (in->type == GT_F32 || in->type == GT_F64)));
    double factor = op->n[0] == GT_PW_MUL_SCALAR   ? op->k[0].value
                    : op->n[0] == GT_PW_DIV_SCALAR ? 1 / op->k[0].value
                                                   : 1;
    bool shrinks =
        factor != 0 && (sweeping ? fabs(factor) < 1 : count >= MANY && fabs(factor) <= tiny);
    if (!(narrows || shrinks) || !gt_scales_allowed(out->storage) ||
        gt_stretch_of(in).end > in->storage->size)
        return GT_OK;
    int own;
    GT_TRY(gt_scales_unify(ctx, gt_stretch_of(in), &own));
    if (own == 0 && shrinks && sweeping) {
        *exponent = gt_exponent_below(gt_scale_gain(factor));
    } else if (own == 0) {
        GT_TRY(gt_scales_measure(ctx, in, factor, WORTH_STARTING, &own));
        *exponent = gt_exponent_scales(own) && own >= WORTH_STARTING ? own : 0;
    }
    return GT_OK;
}

/* ---- Step 1 ---- */

static bool is_written(const pass *p, int i) { return gt_operand_access(p->op.kind, i) != GT_READ; }

static bool is_replaced(const gt_op *op, int i) {
    gt_access access = gt_operand_access(op->kind, i);
    return (access == GT_WRITE || (access == GT_ADD && op->overwrite)) &&
           gt_tensor_extent(op->arg[i]) == gt_tensor_count(op->arg[i]);
}

static bool stretches_meet(gt_stretch a, gt_stretch b) {
    return a.storage == b.storage && a.begin < b.end && b.begin < a.end;
}

static void join_stretches(pass *p) {
    for (bool grown = true; grown;) {
        grown = false;
        EACH_OPERAND (i, p, ~p->replaced)
            EACH_OPERAND (j, p, ~p->replaced) {
                gt_stretch *own = &p->stretch[i], other = p->stretch[j];
                if (!stretches_meet(*own, other) ||
                    (own->begin <= other.begin && other.end <= own->end))
                    continue;
                *own = (gt_stretch){own->storage, GT_MIN(own->begin, other.begin),
                                    GT_MAX(own->end, other.end)};
                grown = true;
            }
    }
}

/* Brings an operand to an exponent in place, and with it those that overlap it. */
static gt_status change_in_place(pass *p, int operand, int exponent) {
    EACH_OPERAND (i, p, ~p->replaced) {
        if (stretches_meet(p->stretch[i], p->stretch[operand]))
            p->exponent[i] = exponent;
    }
    return gt_scales_change(p->ctx, p->stretch[operand], exponent);
}

static gt_status find_exponents(pass *p) {
    EACH_OPERAND (i, p, ~0U) {
        gt_stretch all;
        int common;
        if (gt_scales_crowded(p->op.arg[i]->storage, &all))
            GT_TRY(gt_scales_unify(p->ctx, all, &common));
        p->stretch[i] = gt_stretch_of(p->op.arg[i]);
        p->replaced |= (unsigned)is_replaced(&p->op, i) << i;
    }
    join_stretches(p);
    EACH_OPERAND (i, p, ~p->replaced) {
        GT_TRY(gt_scales_unify(p->ctx, p->stretch[i], &p->exponent[i]));
    }
    EACH_OPERAND (i, p, ~p->replaced & ~p->rule.results) {
        if (is_written(p, i))
            GT_TRY(change_in_place(p, i, 0));
    }
    EACH_OPERAND (i, p, p->rule.followers) {
        p->exponent[i] = p->exponent[__builtin_ctz(p->rule.terms[0].operands)];
    }
    return GT_OK;
}

/* ---- Step 2 ---- */

/* The exponent of the term's stored value. */
static int exponent_of(const pass *p, const gt_term *term) {
    int sum = 0;
    EACH_OPERAND (i, p, term->operands) {
        sum += p->exponent[i];
    }
    return GT_MIN(sum, GT_SCALE_BLANK);
}

/* The exponent that suits a term. A small scalar makes room; a large one, or a long sum, takes it.
 */
static int room_of(const pass *p, const gt_term *term) {
    enum { SHORT_SUM_BITS = 12 };
    int exponent = exponent_of(p, term);
    double factor = factor_of(&p->op, term);
    if (exponent == GT_SCALE_BLANK || term->scalar == GT_NO_SCALAR)
        return exponent;
    if (factor == 0)
        return GT_SCALE_BLANK;
    double bits = gt_scale_gain(factor) - fmax(log2((double)p->rule.summed) - SHORT_SUM_BITS, 0);
    return gt_exponent_below(exponent + trunc(bits / GT_SCALE_STEP) * GT_SCALE_STEP);
}

/* A gradient over another one, as when it is normalised, is no longer small. */
static bool divides_by_gradient(const pass *p) {
    return p->op.kind == GT_OP_POINTWISE && p->op.n[0] == GT_PW_DIV &&
           gt_exponent_scales(p->exponent[GT_PLACE(pointwise, b)]);
}

/* A mean over a wide window has no scalar, but makes room as one would. */
static int pooling_gain(const gt_op *op) {
    enum { WIDE = 256 };
    int64_t window = 0;
    if (op->kind == GT_OP_POOL_GRAD && op->n[GT_POOL_MODE] != GT_POOL_MAX &&
        op->n[GT_POOL_MODE] != GT_POOL_SUM)
        window = op->n[GT_KERNEL_H] * op->n[GT_KERNEL_W];
    else if (op->kind == GT_OP_RESAMPLE) /* the gradient of adaptive pooling */
        window =
            gt_tensor_count(op->resample.output) / GT_MAX(gt_tensor_count(op->resample.input), 1);
    return window >= WIDE ? gt_exponent_below(log2((double)window) / 2) : 0;
}

/* `top` is an exponent that the op starts, or 0. */
static gt_status choose_exponent(pass *p, int top, int *chosen) {
    const gt_term *terms = p->rule.terms, *end = terms + p->rule.term_count;
    unsigned kept = p->rule.results & ~p->replaced;
    bool blank = p->linear, allowed = p->linear && !divides_by_gradient(p), starts = top > 0;
    EACH_OPERAND (i, p, p->rule.results) {
        allowed &= gt_scales_allowed(p->op.arg[i]->storage);
    }
    for (const gt_term *term = terms; term < end; term++) {
        int exponent = exponent_of(p, term), room = room_of(p, term);
        blank &= exponent == GT_SCALE_BLANK;
        if (gt_exponent_scales(exponent))
            top = GT_MAX(top, room == GT_SCALE_BLANK ? exponent : room);
    }
    EACH_OPERAND (i, p, kept) {
        blank &= p->exponent[i] == GT_SCALE_BLANK;
        if (gt_exponent_scales(p->exponent[i]))
            top = GT_MAX(top, p->exponent[i]);
    }
    *chosen = blank ? GT_SCALE_BLANK : 0;
    if (blank || !allowed || top == 0)
        return GT_OK;

    for (const gt_term *term = terms; !starts && term < end; term++) {
        int room = room_of(p, term), first = __builtin_ctz(term->operands);
        bool measurable = term->operands == 1U << first && p->rule.summed == 0 &&
                          gt_dtype_is_floating(p->op.arg[first]->type);
        if (room < top && measurable)
            GT_TRY(gt_scales_raise(p->ctx, p->op.arg[first],
                                   ldexp(factor_of(&p->op, term), -p->exponent[first]), top,
                                   &room));
        top = GT_MIN(top, room);
    }
    EACH_OPERAND (i, p, kept) {
        gt_stretch stretch = p->stretch[i];
        gt_tensor all =
            gt_storage_span(stretch.storage, stretch.begin, stretch.end - stretch.begin);
        int room = p->exponent[i];
        if (room < top)
            GT_TRY(gt_scales_raise(p->ctx, &all, ldexp(1, -room), top, &room));
        top = GT_MIN(top, room);
    }
    *chosen = top > 0 && !kept ? GT_MIN(top + pooling_gain(&p->op), GT_SCALE_HIGHEST) : top;
    return GT_OK;
}

/* ---- Step 3 ---- */

/* Replaces an input by a copy that is 2^shift times as large, in float where the op takes that. */
static gt_status stand_in(pass *p, int i, int shift) {
    const gt_tensor *t = p->op.arg[i];
    bool widens = gt_operand_layout(p->op.kind, i) == GT_PAIRED ||
                  (p->op.kind == GT_OP_REDUCE_DIM && p->op.reduce_dim.out->type != t->type);
    p->copied |= 1U << i;
    GT_TRY(gt_tensor_create(p->ctx, &p->copy[i], widens ? gt_dtype_math(t->type) : t->type,
                            t->storage->device, t->dim, t->size));
    p->op.arg[i] = &p->copy[i];
    return gt_scales_shift(p->ctx, &p->copy[i], t, shift);
}

static void shift_scalar(gt_op *op, int place, int shift) {
    op->k[place] = gt_real(ldexp(op->k[place].value, shift));
}

/* A blank term is left alone: it is zeros, or else nothing that a script could rely on. */
static int shift_for(const pass *p, const gt_term *term, int chosen) {
    int exponent = exponent_of(p, term);
    return exponent == GT_SCALE_BLANK ? 0 : chosen - exponent;
}

static gt_status align_terms(pass *p, int chosen, unsigned *aligned) {
    int last = p->rule.term_count - 1;
    if (last >= 0 && shift_for(p, &p->rule.terms[last], chosen) != 0) {
        gt_op_expose_scalar(&p->op);
        gt_op_linearity(&p->op, &p->rule);
    }
    for (int t = 0; t <= last; t++) {
        const gt_term *term = &p->rule.terms[t];
        int shift = shift_for(p, term, chosen);
        *aligned |= term->operands;
        if (shift != 0 && term->scalar != GT_NO_SCALAR)
            shift_scalar(&p->op, term->scalar, term->divides ? -shift : shift);
        else if (shift != 0)
            GT_TRY(stand_in(p, __builtin_ctz(term->operands), shift));
    }
    return GT_OK;
}

static gt_status restate(pass *p, int chosen) {
    unsigned aligned = p->replaced;
    EACH_OPERAND (i, p, p->rule.results & ~p->replaced) {
        GT_TRY(change_in_place(p, i, chosen));
    }
    GT_TRY(align_terms(p, chosen, &aligned));
    EACH_OPERAND (i, p, ~aligned) {
        if (!is_written(p, i) && gt_exponent_scales(p->exponent[i]))
            GT_TRY(stand_in(p, i, -p->exponent[i]));
    }
    if (!gt_exponent_scales(chosen))
        return GT_OK;
    for (int place = 0; place < GT_MAX_SCALARS; place++)
        if (p->rule.limits & 1U << place)
            shift_scalar(&p->op, place, chosen);
    if (p->rule.parameter_scalar == GT_BY_HALVINGS)
        p->op.n[GT_HALVINGS] += chosen;
    else if (p->rule.parameter_scalar != GT_NO_SCALAR)
        shift_scalar(&p->op, p->rule.parameter_scalar, -chosen);
    return GT_OK;
}

/* ---- All four ---- */

static gt_status run(pass *p, int started) {
    int chosen;
    gt_linearity rule;
    p->linear = gt_op_linearity(&p->op, &rule);
    p->rule = p->linear ? rule : (gt_linearity){.parameter_scalar = GT_NO_SCALAR};
    GT_TRY(find_exponents(p));
    GT_TRY(choose_exponent(p, started, &chosen));
    GT_TRY(restate(p, chosen));
    GT_TRY(gt_submit(p->ctx, &p->op));
    EACH_OPERAND (i, p, p->replaced) {
        GT_TRY(gt_scales_note(p->ctx, p->stretch[i], p->rule.results & 1U << i ? chosen : 0));
    }
    return GT_OK;
}

/* Zeros are worth noting, so that a later sum of gradients into them needs no measurement. */
static bool makes_zeros(const gt_context *ctx, const gt_op *op) {
    return ctx->scaling.begun && op->kind == GT_OP_POINTWISE && op->n[0] == GT_PW_FILL;
}

/* What a script makes of a criterion's wide gradient, element by element, is such a gradient too.
 */
static void follow_source(const gt_op *op) {
    gt_storage *out = op->arg[0]->storage;
    if (op->kind != GT_OP_POINTWISE || out->scale_role != GT_SCALE_ORDINARY ||
        (out->type != GT_F32 && out->type != GT_F64))
        return;
    for (int i = 1; i <= GT_MAX_INPUTS && op->arg[i]; i++)
        if (op->arg[i]->storage->scale_role == GT_SCALE_SOURCE)
            out->scale_role = GT_SCALE_SOURCE;
}

/* How many elements at the start of an optimiser's gradient share an exponent, if its step can be
 * taken in parts; otherwise all. That spares a measurement, and the digits that unifying may cost.
 */
static int64_t first_part(const gt_op *op) {
    const gt_tensor *gradient = op->update.gradient;
    int64_t count = gt_tensor_count(gradient), until;
    for (int i = 0; i < gt_op_infos[GT_OP_UPDATE].operand_count; i++)
        if (op->arg[i] && !gt_tensor_is_contiguous(op->arg[i]))
            return count;
    if (!gt_scale_applies(gradient))
        return count;
    gt_scales_at(gradient->storage, gradient->offset, &until);
    return GT_MIN(count, until - gradient->offset);
}

static gt_status update_part(gt_context *ctx, const gt_op *op, int64_t first, int64_t count) {
    gt_op part = *op;
    gt_tensor spans[GT_MAX_OPERANDS];
    for (int i = 0; i < gt_op_infos[GT_OP_UPDATE].operand_count; i++) {
        if (!op->arg[i])
            continue;
        spans[i] = gt_storage_span(op->arg[i]->storage, op->arg[i]->offset + first, count);
        part.arg[i] = &spans[i];
    }
    return gt_scale_pass(ctx, &part);
}

gt_status gt_scale_pass(gt_context *ctx, const gt_op *op) {
    int count = gt_op_infos[op->kind].operand_count, started;
    const gt_device *device = op->arg[0]->storage->device;
    bool concerned = makes_zeros(ctx, op);
    for (int i = 0; i < count; i++) {
        const gt_tensor *t = op->arg[i];
        if (t && (t->dim == 0 || t->storage->device != device ||
                  gt_stretch_of(t).end > t->storage->size))
            return gt_submit(ctx, op); /* which refuses it */
        /* What was taken back is about to be replaced by new memory, or else the op will fail. */
        if (t && t->cuda && ctx->scaling.begun && gt_life_is_taken(t->storage))
            GT_TRY(
                gt_scales_note(ctx, (gt_stretch){t->storage, 0, t->storage->size}, GT_SCALE_BLANK));
        concerned |= t && t->storage->scales;
    }
    if (concerned && op->kind == GT_OP_UPDATE) {
        int64_t part = first_part(op), rest = gt_tensor_count(op->update.gradient) - part;
        if (rest > 0) {
            GT_TRY(update_part(ctx, op, 0, part));
            return update_part(ctx, op, part, rest);
        }
    }
    follow_source(op);
    GT_TRY(gt_scale_origin(ctx, op, &started));
    if (!concerned && started == 0)
        return gt_submit(ctx, op);
    pass p; /* not cleared: `copy` is large */
    p.ctx = ctx;
    p.op = *op;
    p.count = count;
    p.replaced = p.copied = 0;
    memset(p.exponent, 0, sizeof p.exponent);
    gt_status status = run(&p, started);
    EACH_OPERAND (i, &p, p.copied) {
        gt_tensor_clear(&p.copy[i]);
    }
    return status;
}
