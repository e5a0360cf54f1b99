/* Float copies of 16-bit tensors, in which additions too small for 16 bits still add up. */
#include "door/master.h"

#include <stdlib.h>
#include <string.h>

#include "door/memory.h"
#include "door/scale.h"
#include "door/submit.h"
#include "kernels/update.h"

/* A sum's terms are counted for each tensor in its storage, by a hash of where the tensor starts.
 * Two that collide only reach the limit sooner. */
enum { COUNTER_BITS = 10, COUNTERS = 1 << COUNTER_BITS };

/* Gives the storage a new float copy of a range, which takes over what the last one holds. */
static gt_status add_master(gt_context *ctx, gt_storage *storage, int64_t begin, int64_t count) {
    GT_TEMPORARY(made);
    gt_tensor rounded = gt_storage_span(storage, begin, count);
    GT_TRY(gt_tensor_create(ctx, &made, GT_F32, storage->device, 1, &count));
    GT_TRY(gt_scale_assign(ctx, &made, GT_SCALE_NEVER));
    GT_TRY(gt_submit_copy(ctx, &made, &rounded));
    gt_storage *last = storage->master;
    if (last && last->device == storage->device && last->master_begin + last->size <= count) {
        gt_tensor from = gt_storage_span(last, 0, last->size);
        gt_tensor to = gt_storage_span(made.storage, last->master_begin, last->size);
        GT_TRY(gt_submit_copy(ctx, &to, &from));
    }
    /* Threads may share the parameters, so a copy that another could be using is kept. */
    made.storage->master_begin = begin;
    made.storage->master = atomic_exchange(&storage->master, made.storage);
    gt_storage_retain(made.storage);
    return GT_OK;
}

gt_status gt_master_of(gt_context *ctx, const gt_tensor *t, gt_tensor *master) {
    if (!gt_dtype_is_half(t->type) || t->dim == 0)
        return gt_fail(ctx, GT_EINVAL, "master: expected 16-bit parameters, got a %s %s",
                       gt_shape_text(t).text, gt_type_text(t).text);
    GT_TRY(gt_tensor_check_bounds(ctx, "master", t));
    gt_storage *storage = t->storage;
    const gt_storage *copy = storage->master;
    int64_t begin = t->offset, count = gt_tensor_extent(t);
    if (!copy)
        GT_TRY(add_master(ctx, storage, begin, count));
    else if (copy->device != storage->device || begin < copy->master_begin ||
             begin + count > copy->master_begin + copy->size)
        GT_TRY(add_master(ctx, storage, 0, storage->size));
    *master = *t;
    master->type = GT_F32;
    master->storage = storage->master;
    master->offset -= master->storage->master_begin;
    return GT_OK;
}

gt_status gt_master_assign(gt_context *ctx, const gt_tensor *t, gt_master_role role) {
    gt_storage *storage = t->storage;
    if (!storage || !gt_dtype_is_half(storage->type) || storage->master_role >= role)
        return GT_OK;
    if (role == GT_MASTER_OF_SUMS && !(storage->terms = calloc(COUNTERS, sizeof *storage->terms)))
        return gt_fail(ctx, GT_ENOMEM, "out of host memory");
    storage->master_role = role;
    ctx->scaling.masters = true;
    return GT_OK;
}

void gt_master_zeroed(const gt_tensor *t) {
    gt_storage *storage = t->storage;
    if (storage->has_terms)
        memset(storage->terms, 0, COUNTERS * sizeof *storage->terms);
    storage->has_terms = false;
}

static bool adds_to(const gt_op *op, int i) {
    if (op->kind == GT_OP_SCATTER)
        return i == GT_PLACE(scatter, out) && op->n[1];
    if (op->kind != GT_OP_POINTWISE)
        return gt_operand_access(op->kind, i) == GT_ADD && !op->overwrite;
    gt_formula formula = (gt_formula)op->n[0];
    return (formula == GT_PW_ADD || formula == GT_PW_SUB || formula == GT_PW_ADD_SCALED ||
            formula == GT_PW_SUB_SCALED || formula == GT_PW_ADD_PRODUCT ||
            formula == GT_PW_ADD_QUOTIENT) &&
           gt_tensor_same_view(op->pointwise.out, op->pointwise.a);
}

static uint16_t *counter_of(const gt_tensor *sum) {
    return &sum->storage->terms[(uint64_t)sum->offset * 0x9E3779B97F4A7C15U >> (64 - COUNTER_BITS)];
}

/* Counts a term, and tells whether it must go through the float copy. */
static gt_status count_term(gt_context *ctx, const gt_tensor *sum, bool *needs_copy) {
    gt_storage *storage = sum->storage;
    *needs_copy = storage->master_role == GT_MASTER_OF_PARAMETERS;
    if (*needs_copy)
        return GT_OK;
    /* A sixteenth of the count of equal terms at which the sum would stop growing. */
    int limit = storage->type == GT_BF16 ? 16 : 128;
    uint16_t *terms = counter_of(sum);
    storage->has_terms = true;
    *needs_copy = *terms >= limit;
    if (*terms > limit || (*terms)++ < limit)
        return GT_OK;
    gt_tensor master; /* which still holds the last sum */
    GT_TRY(gt_master_of(ctx, sum, &master));
    return gt_submit_copy(ctx, &master, sum);
}

static bool is_zero_fill(const gt_op *op) {
    return op->kind == GT_OP_POINTWISE && op->n[0] == GT_PW_FILL && op->k[0].value == 0;
}

/* Through *wanted, the operands that the op must add to by way of their float copies. */
static gt_status find_sums(gt_context *ctx, const gt_op *op, unsigned *wanted) {
    for (int i = 0; i < gt_op_infos[op->kind].operand_count; i++) {
        const gt_tensor *t = op->arg[i];
        if (gt_operand_access(op->kind, i) == GT_READ || !t || t->dim == 0 ||
            t->storage->master_role == GT_MASTER_NONE || op->kind == GT_OP_UPDATE)
            continue;
        bool needs_copy = false;
        if (!adds_to(op, i)) {
            if (is_zero_fill(op) || 2 * gt_tensor_count(t) > t->storage->size)
                gt_master_zeroed(t);
            else if (t->storage->has_terms)
                *counter_of(t) = 0;
        } else if (!gt_scale_applies(t) && !gt_tensor_overlaps_itself(t)) {
            GT_TRY(count_term(ctx, t, &needs_copy));
        }
        *wanted |= (unsigned)needs_copy << i;
    }
    return GT_OK;
}

/* sum += factor * term, as a step of plain gradient descent. */
static gt_status add_in_float(gt_context *ctx, const char *name, const gt_tensor *sum,
                              const gt_tensor *term, double factor) {
    gt_tensor master;
    GT_TRY(gt_master_of(ctx, sum, &master));
    gt_op step = {GT_OP_UPDATE, name,
                  .update = {.parameters = sum, .master = &master, .gradient = term},
                  .n = {GT_RULE_SGD}, .k = {gt_real(-factor)}};
    step.k[GT_UPDATE_LOSS_SCALE] = gt_whole(1);
    return gt_submit(ctx, &step);
}

/* The op adds to zeros of its own instead, which are then added to the sums. */
static gt_status submit_apart(gt_context *ctx, const gt_op *op, unsigned wanted, gt_tensor *terms) {
    gt_op apart = *op;
    double factor = 1;
    for (int i = 0; wanted >> i; i++) {
        const gt_tensor *sum = op->arg[i];
        if (!(wanted & 1U << i))
            continue;
        GT_TRY(
            gt_tensor_create(ctx, &terms[i], sum->type, sum->storage->device, sum->dim, sum->size));
        gt_op zero = gt_pointwise_op(op->name, GT_PW_FILL, GT_F32, &terms[i]);
        GT_TRY(gt_submit(ctx, &zero));
        apart.arg[i] = &terms[i];
    }
    if (op->kind == GT_OP_POINTWISE) {
        apart.pointwise.a = apart.pointwise.out;
        if (op->n[0] == GT_PW_ADD_SCALED || op->n[0] == GT_PW_SUB_SCALED) {
            factor = op->k[0].value; /* a learning rate would take the term below half's range */
            apart.k[0] = gt_whole(1);
        }
    }
    GT_TRY(gt_submit(ctx, &apart));
    for (int i = 0; wanted >> i; i++)
        if (wanted & 1U << i)
            GT_TRY(add_in_float(ctx, op->name, op->arg[i], &terms[i], factor));
    return GT_OK;
}

gt_status gt_master_submit(gt_context *ctx, const gt_op *op, bool *done) {
    unsigned wanted = 0;
    GT_TRY(find_sums(ctx, op, &wanted));
    *done = wanted != 0;
    if (!*done)
        return GT_OK;
    gt_tensor terms[GT_MAX_OPERANDS] = {0};
    gt_status status = submit_apart(ctx, op, wanted, terms);
    for (int i = 0; i < GT_MAX_OPERANDS; i++)
        gt_tensor_clear(&terms[i]);
    return status;
}
