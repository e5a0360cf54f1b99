/* Convolutions of an image's few channels, done as 1x1 convolutions of its patches. */
#include "ops/unfolded.h"

#include <string.h>

#include "ops/pointwise.h"

enum { FEWEST_TAPS = 16 }; /* with fewer, the first layers' own kernel keeps up with memory */

/* A convolution's tensors, named as in the forward pass, and those that stand in for two. */
typedef struct {
    const gt_tensor *x, *w, *y;
    gt_tensor patches, matrix;
    gt_tensor taps; /* the view of `matrix` that is shaped like w */
} unfolding;

static int64_t taps_of(const gt_tensor *w) { return w->size[1] * w->size[2] * w->size[3]; }

static bool gains(const gt_context *ctx, const gt_op *op, const unfolding *u) {
    const int64_t *n = op->n;
    return u->x->cuda && u->x->type == GT_F32 && ctx->settings.tf32_layers &&
           n[GT_GROUPS] * n[GT_DILATION_H] * n[GT_DILATION_W] == 1 &&
           u->x->size[1] < GT_FEW_CHANNELS && taps_of(u->w) >= FEWEST_TAPS &&
           taps_of(u->w) <= u->w->size[0] && gt_tensor_count(u->y) >= ctx->settings.large &&
           GT_MAX(gt_tensor_count(u->x), gt_tensor_count(u->y)) < 1 << 30;
}

static gt_status make_stand_ins(gt_context *ctx, unfolding *u) {
    const int64_t *y = u->y->size, *w = u->w->size, depth = GT_CEIL_DIV(taps_of(u->w), 4) * 4;
    gt_lane *lane;
    GT_TRY(gt_lane_for(ctx, u->x->storage->device, &lane));
    u->patches = u->matrix = (gt_tensor){.type = GT_F32, .cuda = true};
    GT_TRY(gt_tensor_make_passing(lane, &u->patches, 4, (int64_t[]){y[0], depth, y[2], y[3]},
                                  (int64_t[]){y[2] * y[3] * depth, 1, y[3] * depth, depth}));
    GT_TRY(gt_tensor_make_passing(lane, &u->matrix, 4, (int64_t[]){w[0], depth, 1, 1}, NULL));
    u->taps = u->matrix;
    memcpy(u->taps.size, w, 4 * sizeof *w);
    memcpy(u->taps.stride, (int64_t[]){depth, 1, w[3] * w[1], w[1]}, 4 * sizeof *w);
    return GT_OK;
}

static gt_status copy_filters(gt_context *ctx, const unfolding *u) {
    if (u->matrix.size[1] > taps_of(u->w))
        GT_TRY(gt_fill(ctx, &u->matrix, gt_whole(0)));
    return gt_submit_copy(ctx, &u->taps, u->w);
}

static gt_status submit_unfolded(gt_context *ctx, const gt_op *op, unfolding *u) {
    GT_TRY(make_stand_ins(ctx, u));
    gt_op product = *op, move = {GT_OP_UNFOLD, "unfold", .unfold = {&u->patches, u->x}};
    memcpy(move.n, op->n, sizeof op->n);
    memcpy(product.n, (int64_t[]){1, 1, 1, 1, 0, 0, 1, 1, 1}, (GT_GROUPS + 1) * sizeof *op->n);
    if (op->kind == GT_OP_CONV_GRAD_WEIGHT) {
        product.conv_grad_weight = (gt_conv_grad_weight_operands){&u->matrix, u->y, &u->patches};
        product.overwrite = true;
        GT_TRY(gt_submit(ctx, &move));
        GT_TRY(gt_submit(ctx, &product));
        return op->overwrite
                   ? gt_submit_copy(ctx, u->w, &u->taps)
                   : gt_apply(ctx, op->name, GT_PW_ADD, u->w, u->w, &u->taps, gt_whole(0));
    }
    GT_TRY(copy_filters(ctx, u));
    if (op->kind == GT_OP_CONV) {
        product.conv.input = &u->patches;
        product.conv.weight = &u->matrix;
        GT_TRY(gt_submit(ctx, &move));
        return gt_submit(ctx, &product);
    }
    product.conv_grad_input = (gt_conv_grad_input_operands){&u->patches, u->y, &u->matrix};
    move.kind = GT_OP_FOLD;
    move.name = "fold";
    move.fold = (gt_fold_operands){u->x, &u->patches};
    GT_TRY(gt_submit(ctx, &product));
    return gt_submit(ctx, &move);
}

gt_status gt_submit_conv(gt_context *ctx, const gt_op *op) {
    unfolding u = op->kind == GT_OP_CONV
                      ? (unfolding){op->conv.input, op->conv.weight, op->conv.output}
                  : op->kind == GT_OP_CONV_GRAD_INPUT
                      ? (unfolding){op->conv_grad_input.grad_input, op->conv_grad_input.weight,
                                    op->conv_grad_input.grad_output}
                      : (unfolding){op->conv_grad_weight.input, op->conv_grad_weight.grad_weight,
                                    op->conv_grad_weight.grad_output};
    if (!gains(ctx, op, &u))
        return gt_submit(ctx, op);
    gt_status status = submit_unfolded(ctx, op, &u);
    gt_tensor_discard(&u.patches);
    gt_tensor_discard(&u.matrix);
    return status;
}
