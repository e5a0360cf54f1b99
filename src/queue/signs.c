/* Signs: where a ReLU gave zero. */
#include "queue/signs.h"

#include "queue/state.h"

enum { VECTOR_BYTES = 16, WORD_BYTES = 4 };

/* A byte holds the signs of the elements that one thread of a GPU takes. */
static gt_view packed_view(gt_block *block, const gt_view *tensor) {
    int64_t bytes = tensor->bytes / VECTOR_BYTES;
    return (gt_view){block->data, block, 0, tensor->count, bytes, GT_U8, 1, {tensor->count}, {1}};
}

static bool may_have_signs(const gt_lane *lane, const gt_view *tensor) {
    const gt_block *block = tensor->block;
    return gt_view_is_flat(tensor) && tensor->offset == 0 && tensor->bytes % VECTOR_BYTES == 0 &&
           tensor->type != GT_F64 && gt_block_is_managed(block) && !block->many_streams &&
           block->stream == lane->stream_key && lane->ctx->settings.fusion;
}

static bool gives_from_two_tensors(const gt_task *task, const gt_view *result) {
    if (!task || task->kind != GT_OP_POINTWISE || task->pointwise->out.block != result->block)
        return false;
    const gt_view *a = &task->pointwise->a, *b = &task->pointwise->b;
    return a->data && b->data && (a->block != b->block || a->offset != b->offset) &&
           gt_view_is_flat(a) && gt_view_is_flat(b);
}

static void attach(const gt_view *tensor, gt_block *signs) {
    gt_life *life = &tensor->block->life;
    gt_block_retain(signs);
    gt_block_drop_signs(tensor->block);
    life->signs = (gt_signs){signs, life->version, tensor->count};
}

bool gt_signs_push(gt_lane *lane, const gt_task *relu) {
    const gt_view *in = &relu->pointwise->a, *out = &relu->pointwise->out;
    if (relu->n[0] != GT_PW_RELU || out->count < lane->ctx->settings.large ||
        !may_have_signs(lane, in) || !may_have_signs(lane, out) || in->type != out->type ||
        !gives_from_two_tensors(gt_queue_latest(lane, 0), in) ||
        lane->queue->segment.count + 2 > GT_MAX_STEPS)
        return false;
    /* Whole words, for a kernel that must set its bits atomically. */
    int64_t bytes = GT_CEIL_DIV(out->bytes / VECTOR_BYTES, WORD_BYTES) * WORD_BYTES;
    gt_block *signs = gt_block_promise(lane->device, lane->stream_key, bytes);
    if (!signs)
        return false;
    gt_view views[1 + GT_MAX_INPUTS] = {packed_view(signs, in), *in};
    gt_queue_push(lane, &(gt_task){GT_OP_POINTWISE,
                                   "signs",
                                   {views},
                                   .n = {GT_PW_LE_SCALAR, relu->n[1]},
                                   .scope = relu->scope});
    gt_queue_push(lane, relu);
    attach(in, signs);
    attach(out, signs);
    gt_block_release(signs);
    return true;
}

gt_block *gt_signs_apply(const gt_lane *lane, gt_task *task) {
    gt_view *mask = &task->pointwise->b;
    if (task->n[0] != GT_PW_THRESHOLD_GRAD || task->k[0].value != 0 || !may_have_signs(lane, mask))
        return NULL;
    const gt_signs *signs = &mask->block->life.signs;
    if (!signs->block || signs->version != mask->block->life.version ||
        signs->count != mask->count || signs->block->life.state != GT_LIVE)
        return NULL;
    *mask = packed_view(signs->block, mask);
    task->n[0] = GT_PW_WHERE_SCALAR;
    task->k[0] = (gt_scalar){0};
    gt_block_retain(signs->block);
    return signs->block;
}
