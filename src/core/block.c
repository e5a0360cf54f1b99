/* Blocks of memory. */
#include "core/block.h"

#include <stdlib.h>

#include "core/backend.h"

gt_status gt_lane_memory(gt_lane *lane, gt_memory *out) {
    const gt_device *device = lane->device;
    GT_TRY(device->backend->memory(lane, out));
    if (device->cap) {
        out->total = GT_MIN(out->total, device->cap);
        out->free_bytes =
            GT_MIN(out->free_bytes, GT_MAX(0, device->cap - device->bytes - out->cached));
    }
    return GT_OK;
}

gt_status gt_block_create(gt_lane *lane, gt_device *device, int64_t bytes, bool late,
                          gt_block **out) {
    gt_block *block =
        !device->cap || bytes <= device->cap - device->bytes ? malloc(sizeof *block) : NULL;
    if (!block)
        return GT_ENOMEM;
    *block =
        (gt_block){.references = 1, .device = device, .stream = lane->stream_key, .late = late};
    gt_status status = lane->device->backend->allocate(lane, bytes, device != lane->device, block);
    if (status != GT_OK) {
        free(block);
        return status;
    }
    int64_t held = atomic_fetch_add(&device->bytes, block->bytes) + block->bytes;
    if (held > device->peak_bytes)
        device->peak_bytes = held;
    *out = block;
    return GT_OK;
}

void gt_block_release(gt_block *block) {
    if (!block || atomic_fetch_sub_explicit(&block->references, 1, memory_order_acq_rel) != 1)
        return;
    gt_block_unlist(block);
    gt_block_drop_previous(block);
    gt_block_drop_signs(block);
    atomic_fetch_sub_explicit(&block->device->bytes, block->bytes, memory_order_relaxed);
    block->release(block);
}

static void release_promise(gt_block *block) { free(block); }

gt_block *gt_block_promise(gt_device *device, uint64_t stream, int64_t bytes) {
    gt_block *block = malloc(sizeof *block);
    if (block)
        *block =
            (gt_block){1, GT_NO_MEMORY, 0, device, release_promise, NULL, stream, .life = {bytes}};
    return block;
}

void gt_block_move_memory(gt_block *to, gt_block *from) {
    to->data = from->data;
    to->bytes = from->bytes;
    to->release = from->release;
    to->owner = from->owner;
    to->many_streams |= from->many_streams || to->stream != from->stream;
    to->stream = from->stream;
    from->data = GT_NO_MEMORY;
    from->bytes = 0;
    from->release = release_promise;
}

void gt_block_drop_memory(gt_block *block) {
    gt_block *bearer =
        gt_block_has_memory(block) ? gt_block_promise(block->device, block->stream, 0) : NULL;
    if (bearer) { /* an allocator frees a block together with its memory */
        gt_block_move_memory(bearer, block);
        gt_block_release(bearer);
    }
}

void gt_block_list(gt_block **list, gt_block *block) {
    gt_block_unlist(block);
    block->life.next = *list;
    block->life.link = list;
    if (*list)
        (*list)->life.link = &block->life.next;
    *list = block;
}

void gt_block_unlist(gt_block *block) {
    gt_life *life = &block->life;
    if (!life->link)
        return;
    *life->link = life->next;
    if (life->next)
        life->next->life.link = life->link;
    life->link = NULL;
}

void gt_block_drop_previous(gt_block *block) {
    gt_block *previous = block->life.previous;
    if (!previous)
        return;
    block->life.previous = NULL;
    previous->life.held--;
    gt_block_release(previous);
}

void gt_block_drop_signs(gt_block *block) {
    gt_block *signs = block->life.signs.block;
    block->life.signs.block = NULL;
    gt_block_release(signs);
}
