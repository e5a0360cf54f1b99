/* Liveness at the door. */
#include "door/life.h"

#include "door/tags.h"
#include "queue/binding.h"
#include "queue/recipes.h"
#include "queue/room.h"
#include "runtime/runtime.h"

enum { WORTH_FREEING = 8192 }; /* elements of a storage on the CPU */

static gt_view span_of(const gt_tensor *t) {
    int64_t size = gt_dtype_size(t->type), count = gt_tensor_extent(t);
    return (gt_view){.block = t->storage->block,
                     .offset = t->offset * size,
                     .count = gt_tensor_count(t),
                     .bytes = count * size,
                     .type = t->type};
}

/* A block of the same size, which the storage's history passes on to. */
static gt_status make_successor(gt_lane *lane, const gt_block *old, gt_block **out) {
    if (!(*out = gt_block_promise(lane->device, lane->stream_key, old->life.bytes)))
        return gt_fail(lane->ctx, GT_ENOMEM, "out of host memory");
    (*out)->life.store_count = old->life.store_count;
    (*out)->life.why_taken = old->life.why_taken;
    return GT_OK;
}

static gt_status start_afresh(gt_context *ctx, gt_storage *storage) {
    gt_lane *lane;
    gt_block *block;
    GT_TRY(gt_lane_for(ctx, storage->device, &lane));
    GT_TRY(make_successor(lane, storage->block, &block));
    block->life.partial = true;
    gt_block_release(storage->block);
    storage->block = block;
    gt_tags_drop(storage, 0, storage->size);
    return GT_OK;
}

gt_status gt_life_review(gt_context *ctx, const char *op, const gt_tensor *t, bool reads,
                         bool writes) {
    gt_storage *storage = t->storage;
    if (storage->block->life.state == GT_TAKEN && !reads && !storage->stand_in)
        GT_TRY(start_afresh(ctx, storage));
    gt_life *life = &storage->block->life;
    gt_view span = span_of(t);
    int64_t begin = span.offset, end = begin + span.bytes;
    if (life->state == GT_TAKEN ||
        (life->partial && reads && (begin < life->written_begin || end > life->written_end)))
        return gt_fail_taken(ctx, op, t, life->why_taken);
    if (life->state == GT_SPENT) { /* somebody still has a use for it */
        life->state = GT_LIVE;
        gt_block_unlist(storage->block);
    }
    if (life->partial && writes) {
        life->written_begin = life->written_end ? GT_MIN(life->written_begin, begin) : begin;
        life->written_end = GT_MAX(life->written_end, end);
        life->partial = life->written_begin > 0 || life->written_end < life->bytes;
    }
    return GT_OK;
}

/* One spare block is all that a storage keeps. Recipes that hold it for longer are run instead. */
static bool may_move_on(const gt_lane *lane, const gt_storage *storage, const gt_view *view) {
    const gt_block *block = view->block, *previous = block->life.previous;
    return storage && !storage->stand_in && view->bytes == block->life.bytes &&
           view->count * gt_dtype_size(view->type) == view->bytes && !block->many_streams &&
           block->stream == lane->stream_key && !(previous && previous->life.uses);
}

gt_status gt_life_claim(gt_lane *lane, gt_storage *storage, gt_view *view, bool writes) {
    gt_block *block = view->block, *heir;
    if (!block->life.uses) {
        const gt_block *spare = block->life.previous;
        if (storage && spare && !spare->life.uses && gt_block_has_memory(block))
            gt_block_drop_previous(block); /* no recipe needed it this time round */
        return GT_OK;
    }
    if (!writes || !may_move_on(lane, storage, view))
        return gt_recipes_revive(lane, view, writes);
    GT_TRY(make_successor(lane, block, &heir));
    storage->block = view->block = heir;
    gt_room_bequeath(lane, block, heir);
    return GT_OK;
}

void gt_life_note_zeros(const gt_tensor *t) {
    gt_block *block = t->storage->block;
    if (gt_block_is_managed(block) && !block->life.used && span_of(t).bytes == block->life.bytes)
        gt_block_drop_memory(block);
}

gt_status gt_life_reach(gt_context *ctx, const char *op, const gt_tensor *t, bool reads,
                        bool writes) {
    gt_lane *lane;
    GT_TRY(gt_lane_for(ctx, t->storage->device, &lane));
    GT_TRY(gt_life_admit(ctx, op, t, reads, writes));
    gt_view view = span_of(t);
    GT_TRY(gt_life_claim(lane, writes && !reads ? t->storage : NULL, &view, writes));
    gt_block *block = view.block;
    bool managed = gt_block_is_managed(block);
    if (managed) {
        block->life.in_hand = true;
        block->life.version += writes;
    }
    gt_status status = gt_queue_flush(lane);
    if (managed)
        block->life.in_hand = false;
    GT_TRY(status);
    GT_TRY(gt_bind_now(lane, block));
    gt_block_note_use(block, lane);
    return GT_OK;
}

void gt_life_abandon(gt_context *ctx, gt_storage *storage) {
    gt_block *block = storage->block;
    if (!gt_block_is_managed(block))
        return;
    gt_block_drop_previous(block);
    gt_block_drop_signs(block);
    block->life.bytes = 0;
    block->life.partial = false;
    gt_room_sweep(ctx->lanes[storage->device->index]);
}

/* Ops on the CPU run at once, and many reach for a storage's memory directly. So there it shrinks
 * to nothing, which they all check for, and a layer's usual resize makes it grow again. */
static void take_on_cpu(const gt_context *ctx, gt_storage *storage, const char *why) {
    if (storage->pinned || storage->size < GT_MIN(WORTH_FREEING, ctx->settings.large))
        return;
    gt_block_release(storage->block);
    storage->block = NULL;
    storage->taken_size = storage->size;
    storage->size = 0;
    storage->why_taken = why;
}

gt_status gt_life_spend(gt_context *ctx, gt_storage *storage, const char *why) {
    if (!storage->block || storage->escaped || storage->fixed)
        return GT_OK;
    if (storage->device->index == 0) {
        if (why)
            take_on_cpu(ctx, storage, why);
        return GT_OK;
    }
    gt_lane *lane;
    GT_TRY(gt_lane_for(ctx, storage->device, &lane));
    if (!gt_block_is_managed(storage->block))
        return GT_OK;
    if (why)
        gt_room_take(lane, storage->block, why);
    else if (storage->size >= ctx->settings.large)
        gt_room_spend(lane, storage->block);
    return GT_OK;
}

bool gt_life_is_taken(const gt_storage *storage) {
    return storage->block ? storage->block->life.state == GT_TAKEN : storage->taken_size > 0;
}
