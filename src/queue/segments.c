/* Recognises a segment that has been planned before. */
#include "queue/segments.h"

#include <string.h>

enum { MAX_PLANS = 512 };

static void drop_plan(void *value, void *data) {
    (void)data;
    gt_plan_free(((gt_known_plan *)value)->plan);
}

void gt_segments_open(gt_lane *lane) {
    lane->queue->plans = (gt_memo){sizeof(gt_known_plan), MAX_PLANS, drop_plan};
}

/* The block's slot, or the free one where it would go. */
static size_t slot_of(const gt_queue *queue, const gt_block *block) {
    size_t at = ((uintptr_t)block * UINT64_C(0x9E3779B97F4A7C15) >> 40) % GT_BLOCK_SLOTS;
    while (queue->slots[at].stamp == queue->stamp && queue->slots[at].block != block)
        at = (at + 1) % GT_BLOCK_SLOTS;
    return at;
}

int gt_segments_number_of(const gt_queue *queue, const gt_block *block) {
    const gt_block_slot *slot = &queue->slots[slot_of(queue, block)];
    return slot->stamp == queue->stamp ? slot->number : -1;
}

/* Blocks are numbered as they first appear, and views are placed relative to that appearance: a
 * batch that slides along a data set is then the same segment every time. */
static const gt_block_slot *number_block(gt_queue *queue, const gt_view *view) {
    gt_block_slot *slot = &queue->slots[slot_of(queue, view->block)];
    if (slot->stamp != queue->stamp) {
        *slot =
            (gt_block_slot){view->block, view->offset, queue->stamp, queue->segment.block_count};
        queue->segment.blocks[queue->segment.block_count++] = view->block;
    }
    return slot;
}

/* Keys are compared on every launch, so they are kept short: a size shares a word with its stride
 * where both fit, and absent operands and trailing zeros are left out. */
static uint64_t *write_view(uint64_t *word, const gt_view *view, const gt_block_slot *slot) {
    uint64_t any = 0;
    for (int d = 0; d < view->dim; d++)
        any |= (uint64_t)view->size[d] | (uint64_t)view->stride[d];
    bool wide = any > UINT32_MAX;
    *word++ = (uint64_t)view->dim | (uint64_t)view->type << 8 |
              (uint64_t)((uintptr_t)view->data % 16) << 16 |
              (uint64_t)view->block->life.state << 20 |
              (uint64_t)(view->block->life.uses != NULL) << 24 |
              (uint64_t)gt_block_is_managed(view->block) << 25 | (uint64_t)wide << 26 |
              (uint64_t)(view->offset != slot->first_offset) << 27 |
              (uint64_t)gt_view_packing(view) << 28 | (uint64_t)slot->number << 32;
    if (view->offset != slot->first_offset)
        *word++ = (uint64_t)(view->offset - slot->first_offset);
    for (int d = 0; d < view->dim; d++) {
        *word++ = (uint64_t)view->size[d] | (wide ? 0 : (uint64_t)view->stride[d] << 32);
        if (wide)
            *word++ = (uint64_t)view->stride[d];
    }
    return word;
}

static uint64_t *write_task(gt_lane *lane, uint64_t *word, int t) {
    enum { INTEGER_COUNT = 34, OPERAND_BITS = 42 };
    _Static_assert(OPERAND_BITS + GT_MAX_OPERANDS <= 64, "a task's bits must fit one word");
    gt_queue *queue = lane->queue;
    const gt_task *task = &queue->tasks[t];
    uint64_t *first = word++, bits = (uint64_t)task->kind | (uint64_t)task->fresh << 16 |
                                     (uint64_t)task->revived << 32 |
                                     (uint64_t)gt_task_may_wait(lane, task) << 33;
    int integers = GT_MAX_INTEGERS;
    while (integers > 0 && task->n[integers - 1] == 0)
        integers--;
    bits |= (uint64_t)integers << INTEGER_COUNT;
    memcpy(word, task->n, sizeof task->n);
    word += integers;
    for (int i = 0; i < gt_op_infos[task->kind].operand_count; i++) {
        if (!task->arg[i].data)
            continue;
        const gt_block_slot *slot = number_block(queue, &task->arg[i]);
        queue->segment.block_of[t][i] = (int16_t)slot->number;
        word = write_view(word, &task->arg[i], slot);
        bits |= UINT64_C(1) << (OPERAND_BITS + i);
    }
    *first = bits;
    return word;
}

gt_status gt_segments_plan(gt_lane *lane, const gt_known_plan **out) {
    gt_queue *queue = lane->queue;
    const gt_settings *settings = &lane->ctx->settings;
    uint64_t *word = queue->key;
    *word++ = (uint64_t)settings->fusion | (uint64_t)settings->tf32 << 1 |
              (uint64_t)settings->deterministic << 2 | (uint64_t)settings->tune << 3 |
              (uint64_t)queue->segment.may_postpone << 4 | (uint64_t)settings->tf32_layers << 5 |
              lane->revision << 8;
    *word++ = (uint64_t)settings->large;
    queue->stamp++;
    queue->segment.block_count = 0;
    for (int t = 0; t < queue->segment.count; t++)
        word = write_task(lane, word, t);
    gt_known_plan *known = gt_memo_find(&queue->plans, queue->key, (size_t)(word - queue->key));
    if (known && !known->plan)
        *known = (gt_known_plan){gt_plan_make(lane, &queue->segment), ++queue->plan_serial};
    *out = known;
    return known && known->plan ? GT_OK : gt_fail(lane->ctx, GT_ENOMEM, "out of host memory");
}
