/* Finding memory, and taking back what is spent. */
#include "queue/room.h"

#include "queue/backlog.h"
#include "queue/derivations.h"
#include "queue/recipes.h"
#include "queue/state.h"

enum {
    TIGHT_SEGMENTS = 64,     /* after a shortage, for which spent memory is the first to go */
    SCRATCH_BYTES = 64 << 20 /* of room, or a 64th of the device, that launches can count on */
};

static const char shortage[] = "memory ran short after backward had used it for the last time. "
                               "To keep such a value, clone it while it is in use";

/* ---- Spending and taking ---- */

void gt_room_take(gt_lane *lane, gt_block *block, const char *why) {
    if (gt_block_is_released(block))
        return;
    block->life.state = GT_TAKEN;
    block->life.why_taken = why;
    gt_block_unlist(block);
    gt_block_drop_previous(block);
    gt_block_drop_signs(block);
    gt_recipes_prune(lane, block);
}

void gt_room_spend(gt_lane *lane, gt_block *block) {
    if (block->life.state != GT_LIVE)
        return;
    block->life.state = GT_SPENT;
    gt_block_list(&lane->queue->spent, block);
}

void gt_room_bequeath(gt_lane *lane, gt_block *block, gt_block *heir) {
    if (block->life.previous)
        gt_block_drop_previous(block->life.previous);
    heir->life.previous = block;
    block->life.held++;
    block->life.state = GT_REPLACED;
    gt_block_drop_signs(block);
    gt_block_list(&lane->queue->spent, block);
    gt_recipes_prune(lane, block);
}

/* Taking one block may free others in the list, so each search starts from its head. */
static bool take_spent(gt_lane *lane, bool queued) {
    gt_queue *queue = lane->queue;
    bool any = false;
    for (gt_block *block = queue->spent; block;) {
        if (block->life.state != GT_SPENT || (block->life.queued > 0) != queued) {
            block = block->life.next;
            continue;
        }
        gt_block_retain(block);
        gt_room_take(lane, block, shortage);
        gt_block_release(block);
        block = queue->spent;
        any = true;
    }
    gt_derivations_sweep(lane);
    for (gt_block *block = queue->spent; block; block = block->life.next) {
        if (block->life.state != GT_REPLACED || block->life.uses || block->life.queued)
            continue;
        any |= gt_block_has_memory(block);
        gt_block_drop_memory(block);
    }
    if (any)
        queue->tight_until = lane->ctx->counts.segments + TIGHT_SEGMENTS;
    return any;
}

/* Whether the first queued task that refers to a block overwrites all of it. */
static bool starts_afresh(const gt_queue *queue, const gt_block *block) {
    for (const gt_task *task = queue->tasks; task < queue->tasks + queue->segment.count; task++) {
        bool refers = false, afresh = true;
        for (int i = 0; i < gt_op_infos[task->kind].operand_count; i++) {
            const gt_view *view = &task->arg[i];
            if (!view->data || view->block != block)
                continue;
            refers = true;
            afresh &= !gt_task_reads(task, i) && view->bytes == block->life.bytes &&
                      gt_view_is_gapless(view);
        }
        if (refers)
            return afresh;
    }
    return false;
}

bool gt_room_take_queued(gt_lane *lane) {
    gt_queue *queue = lane->queue;
    bool any = take_spent(lane, true);
    for (int v = 0; v < queue->view_count; v++) {
        gt_block *block = queue->views[v].data ? queue->views[v].block : NULL;
        if (block && gt_block_is_managed(block) && gt_block_has_memory(block) &&
            gt_block_dies(block) && starts_afresh(queue, block)) {
            gt_block_drop_memory(block);
            any = true;
        }
    }
    return any;
}

void gt_room_sweep(gt_lane *lane) {
    if (!lane->queue || lane->queue->flushing)
        return;
    gt_derivations_sweep(lane);
    gt_recipes_sweep(lane);
}

/* ---- Allocating ---- */

static gt_status out_of_memory(gt_lane *lane, gt_device *device, int64_t bytes) {
    gt_memory memory;
    GT_TRY(device == lane->device ? gt_lane_memory(lane, &memory)
                                  : device->backend->memory(lane, &memory));
    return gt_fail(lane->ctx, GT_ENOMEM,
                   "out of memory on %s: asked for %s; tensors hold %s, and %s of %s is free%s. "
                   "Garbage and cached memory were released first. Use a smaller batch, or drop "
                   "tensors that are no longer needed.",
                   gt_device_text(device).text, gt_bytes_text(bytes).text,
                   gt_bytes_text(device->bytes).text, gt_bytes_text(memory.free_bytes).text,
                   gt_bytes_text(memory.total).text,
                   device->cap ? " under GTRUN_DEVICE_MEMORY" : "");
}

static void collect(gt_lane *lane) {
    gt_context *ctx = lane->ctx;
    if (ctx->collect)
        ctx->collect(ctx->collect_data);
    gt_room_sweep(lane);
}

static gt_status room_left(gt_lane *lane, int64_t *room, int64_t *scratch) {
    gt_memory memory;
    GT_TRY(gt_lane_memory(lane, &memory));
    *room = memory.free_bytes + memory.cached;
    *scratch = GT_MIN(GT_MAX(SCRATCH_BYTES, memory.total / 64), memory.total / 8);
    return GT_OK;
}

bool gt_room_is_short(gt_lane *lane, int64_t bytes) {
    int64_t room, scratch;
    return bytes > 0 && lane->ctx->counts.segments < lane->queue->tight_until &&
           room_left(lane, &room, &scratch) == GT_OK && bytes > room - scratch;
}

/* A launch may need scratch memory, and can neither collect nor take. So garbage is never left to
 * fill more than half of the room that a device had after the last collection, nor spent blocks
 * the last of it. */
static gt_status leave_room_for_launches(gt_lane *lane, int64_t bytes) {
    if (lane->device->bytes + bytes <= lane->collect_at)
        return GT_OK;
    GT_TRY(gt_backlog_launch(lane)); /* which cannot even trim */
    bool tight = lane->ctx->counts.segments < lane->queue->tight_until;
    if (lane->collect_at && !(tight && take_spent(lane, false)))
        collect(lane);
    int64_t room, scratch;
    GT_TRY(room_left(lane, &room, &scratch));
    if (room - bytes < scratch && take_spent(lane, false))
        GT_TRY(room_left(lane, &room, &scratch));
    if (bytes <= room)
        lane->collect_at = lane->device->bytes + bytes + (room - bytes) / 2;
    return GT_OK;
}

/* Each remedy costs more than the one before it. */
typedef enum { LAUNCH, TAKE_IF_TIGHT, COLLECT, TRIM, TAKE, TRIM_ALL, NO_REMEDY } remedy;

static gt_status apply(gt_lane *lane, remedy which) {
    gt_context *ctx = lane->ctx;
    for (int i = 1; which == LAUNCH && i <= ctx->device_count; i++)
        if (ctx->lanes[i])
            GT_TRY(gt_queue_flush(ctx->lanes[i]));
    if (lane->queue && (which == TAKE || (which == TAKE_IF_TIGHT &&
                                          ctx->counts.segments < lane->queue->tight_until)))
        take_spent(lane, false);
    if (which == COLLECT)
        collect(lane);
    if (which == TRIM || which == TRIM_ALL)
        lane->device->backend->trim(lane, which == TRIM_ALL);
    return GT_OK;
}

static gt_status allocate(gt_lane *lane, gt_device *device, int64_t bytes, bool late,
                          gt_block **out) {
    if (device->index > 0)
        GT_TRY(leave_room_for_launches(lane, bytes));
    gt_status status = gt_block_create(lane, device, bytes, late, out);
    for (remedy which = LAUNCH; status == GT_ENOMEM && which < NO_REMEDY; which++) {
        GT_TRY(apply(lane, which));
        status = gt_block_create(lane, device, bytes, late, out);
    }
    return status == GT_ENOMEM ? out_of_memory(lane, device, bytes) : status;
}

gt_status gt_room_allocate(gt_lane *lane, gt_device *device, int64_t bytes, gt_block **out) {
    GT_TRY(allocate(lane, device, bytes, false, out));
    if (device->index > 0)
        (*out)->life.bytes = bytes;
    lane->ctx->allocated = true;
    gt_queue_note_allocation(lane, (*out)->bytes);
    return GT_OK;
}

gt_status gt_room_allocate_late(gt_lane *lane, int64_t bytes, gt_block **out) {
    return allocate(lane, lane->device, bytes, true, out);
}
