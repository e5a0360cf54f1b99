/* The walk through time of one layer and direction. Steps with equal batches go to the device as
 * one op if it can keep the weights at hand; otherwise each is a product and an op for the cells.
 */
#include "ops/recurrence.h"

#include "ops/blas.h"

/* Consecutive steps that have the same batch. */
typedef struct {
    int64_t steps_before, steps, batch;
    int64_t rows_before, first_row;
    bool descending; /* through time */
    bool may_join;   /* more than one step */
} stretch;

static gt_status start(gt_context *ctx, const gt_recurrence *walk, bool descending, stretch *out) {
    gt_lane *lane;
    GT_TRY(gt_lane_for(ctx, walk->h.storage->device, &lane));
    const gt_backend *backend = lane->device->backend;
    *out = (stretch){.descending = descending};
    out->may_join = !backend->takes_sequence ||
                    backend->takes_sequence(lane, walk->h.type, walk->h.size[0], walk->h.size[1],
                                            GT_CELL_GATES(walk->cell));
    return GT_OK;
}

static int64_t batch_after(const gt_recurrence *walk, const stretch *s, int64_t steps) {
    if (!walk->batch_sizes)
        return walk->h.size[0];
    return walk->batch_sizes[s->descending ? walk->steps - 1 - steps : steps];
}

static bool advance(const gt_recurrence *walk, stretch *s) {
    s->steps_before += s->steps;
    s->rows_before += s->steps * s->batch;
    if (s->steps_before == walk->steps)
        return false;
    s->batch = batch_after(walk, s, s->steps_before);
    s->steps = 1;
    while (s->may_join && s->steps_before + s->steps < walk->steps &&
           batch_after(walk, s, s->steps_before + s->steps) == s->batch)
        s->steps++;
    int64_t rows_after = walk->buffers->gates.size[0] - s->rows_before - s->steps * s->batch;
    s->first_row = s->descending ? rows_after : s->rows_before;
    return true;
}

/* An op, and the views that it points to. */
typedef struct {
    gt_op op;
    gt_tensor views[GT_RECUR_OPERANDS];
} request;

static void give(request *r, gt_recur_operand i, const gt_tensor *t, int64_t first, int64_t rows) {
    if (t->dim == 0)
        return;
    r->views[i] = gt_narrowed(t, 0, first, rows);
    r->op.arg[i] = &r->views[i];
}

/* Fills in what forward and backward have in common. */
static void prepare(request *r, gt_op_kind kind, const gt_recurrence *walk, const stretch *s,
                    const gt_tensor *y) {
    const gt_recurrence_buffers *buffers = walk->buffers;
    gt_tensor matrix = gt_reshaped(y, 2, buffers->previous.size);
    int64_t rows = s->steps * s->batch;
    r->op = (gt_op){kind, gt_op_infos[kind].name, .n = {walk->cell, s->descending}};
    give(r, GT_RECUR_H, &walk->h, 0, s->batch);
    give(r, GT_RECUR_C, &walk->c, 0, s->batch);
    give(r, GT_RECUR_Y, &matrix, s->first_row, rows);
    give(r, GT_RECUR_GATES, &buffers->gates, s->first_row, rows);
    give(r, GT_RECUR_PREVIOUS, &buffers->previous, s->first_row, rows);
    give(r, GT_RECUR_KEPT, &buffers->kept, s->first_row, rows);
}

gt_status gt_recur(gt_context *ctx, const gt_recurrence *walk, const gt_tensor *y) {
    GT_TEMPORARY(holder);
    gt_tensor turned = gt_transposed(&walk->weight, 0, 1), dense = turned;
    stretch s;
    GT_TRY(start(ctx, walk, walk->reverse, &s));
    while (advance(walk, &s)) {
        request r;
        prepare(&r, GT_OP_RECUR, walk, &s, y);
        r.op.recur.bias = &walk->bias;
        if (s.steps > 1) {
            GT_TRY(gt_as_dense(ctx, &dense, &holder, &dense, y->type, y->storage->device));
            r.op.recur.weights = &dense;
        } else {
            give(&r, GT_RECUR_PRODUCT, &walk->buffers->product, 0, s.batch);
            GT_TRY(gt_layer_gemm(ctx, "recur_product", &r.views[GT_RECUR_PRODUCT], true,
                                 gt_whole(1), &r.views[GT_RECUR_H], &turned, NULL));
        }
        GT_TRY(gt_submit(ctx, &r.op));
    }
    return GT_OK;
}

gt_status gt_recur_grad(gt_context *ctx, const gt_recurrence *walk, const gt_tensor *dy) {
    gt_recur_operand drecurrent = walk->cell == GT_CELL_GRU ? GT_RECUR_DRECURRENT : GT_RECUR_DGATES;
    stretch s;
    GT_TRY(start(ctx, walk, !walk->reverse, &s));
    while (advance(walk, &s)) {
        request r;
        prepare(&r, GT_OP_RECUR_GRAD, walk, &s, dy);
        give(&r, GT_RECUR_DGATES, &walk->buffers->dgates, s.first_row, s.steps * s.batch);
        give(&r, GT_RECUR_DRECURRENT, &walk->buffers->drecurrent, s.first_row, s.steps * s.batch);
        r.op.recur_grad.weights = s.steps > 1 ? &walk->weight : NULL;
        GT_TRY(gt_submit(ctx, &r.op));
        if (s.steps == 1)
            GT_TRY(gt_layer_gemm(ctx, "recur_product_grad", &r.views[GT_RECUR_H], false,
                                 gt_whole(1), &r.views[drecurrent], &walk->weight, NULL));
    }
    return GT_OK;
}
