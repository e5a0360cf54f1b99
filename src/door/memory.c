/* Giving storages and tensors their memory. */
#include "door/memory.h"

#include <inttypes.h>
#include <stdlib.h>

#include "door/scale.h"
#include "door/submit.h"
#include "door/tags.h"
#include "queue/queue.h"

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

/* A launch may need scratch memory, and cannot collect. So garbage is never left to take more than
 * half of the room that a device had after the last collection. */
static gt_status leave_room_for_launches(gt_lane *lane, int64_t bytes) {
    gt_context *ctx = lane->ctx;
    if (lane->device->bytes + bytes <= lane->collect_at)
        return GT_OK;
    if (lane->collect_at && ctx->collect)
        ctx->collect(ctx->collect_data);
    gt_memory memory;
    GT_TRY(gt_lane_memory(lane, &memory));
    int64_t room = memory.free_bytes + memory.cached;
    if (bytes <= room)
        lane->collect_at = lane->device->bytes + bytes + (room - bytes) / 2;
    return GT_OK;
}

/* Each remedy costs more than the one before it. */
static gt_status allocate_or_make_room(gt_lane *lane, gt_device *device, int64_t bytes,
                                       gt_block **out) {
    gt_context *ctx = lane->ctx;
    gt_status status = gt_block_create(lane, device, bytes, out);
    if (status != GT_ENOMEM)
        return status;
    GT_TRY(gt_flush_all(ctx));
    if (ctx->collect)
        ctx->collect(ctx->collect_data);
    status = gt_block_create(lane, device, bytes, out);
    for (int workspaces = 0; workspaces <= 1 && status == GT_ENOMEM; workspaces++) {
        lane->device->backend->trim(lane, workspaces);
        status = gt_block_create(lane, device, bytes, out);
    }
    return status == GT_ENOMEM ? out_of_memory(lane, device, bytes) : status;
}

gt_status gt_block_allocate(gt_context *ctx, gt_device *device, gt_device *pinned, int64_t bytes,
                            gt_block **out) {
    gt_lane *lane;
    GT_TRY(gt_lane_for(ctx, pinned ? pinned : device, &lane));
    if (device->index > 0)
        GT_TRY(leave_room_for_launches(lane, bytes));
    GT_TRY(allocate_or_make_room(lane, device, bytes, out));
    ctx->allocated = true;
    gt_queue_note_allocation(lane, (*out)->bytes);
    return GT_OK;
}

/* Copies bytes as they lie, so that the storage's tags stay true. */
static gt_status move_elements(gt_context *ctx, const gt_storage *storage, gt_block *block,
                               int64_t count) {
    gt_storage old = {.type = storage->type, .size = count, .device = storage->device};
    gt_storage grown = old;
    old.block = storage->block;
    grown.block = block;
    grown.escaped = storage->escaped;
    gt_tensor from = gt_storage_span(&old, 0, count), to = gt_storage_span(&grown, 0, count);
    return gt_submit_copy(ctx, &to, &from);
}

gt_status gt_storage_resize(gt_context *ctx, gt_storage *storage, int64_t size) {
    if (size == storage->size)
        return GT_OK;
    if (size < 0 || size > INT64_MAX / 32)
        return gt_fail(ctx, GT_EINVAL, "a storage cannot have %" PRId64 " elements", size);
    if (storage->fixed)
        return gt_fail(ctx, GT_EINVAL,
                       "a storage over borrowed memory cannot be resized from %" PRId64
                       " to %" PRId64 " elements",
                       storage->size, size);
    if (size < storage->size)
        GT_TRY(gt_tags_cut(ctx, storage, size, storage->size));
    gt_block *block = NULL;
    if (size > 0)
        GT_TRY(gt_block_allocate(ctx, storage->device, storage->pinned,
                                 size * gt_dtype_size(storage->type), &block));
    gt_status status = move_elements(ctx, storage, block, GT_MIN(size, storage->size));
    if (status != GT_OK) {
        gt_block_release(block);
        return status;
    }
    if (size < storage->size)
        gt_tags_drop(storage, size, storage->size);
    gt_block_release(storage->block);
    int64_t before = storage->size;
    storage->block = block;
    storage->size = size;
    return gt_scale_resized(ctx, storage, before);
}

gt_status gt_tensor_resize_on(gt_context *ctx, gt_tensor *t, gt_device *device, int dim,
                              const int64_t *size, const int64_t *stride) {
    bool same = !stride && gt_tensor_has_shape(t, dim, size);
    if (same && (dim == 0 || (t->storage && t->offset + gt_tensor_extent(t) <= t->storage->size)))
        return GT_OK;
    gt_tensor next = *t;
    if (!same)
        GT_TRY(gt_tensor_set_shape(ctx, &next, dim, size, stride));
    int64_t needed = next.offset + gt_tensor_extent(&next);
    if (next.dim > 0 && (!t->storage || needed > t->storage->size)) {
        if (!device && !gt_tensor_device(t))
            GT_TRY(gt_default_device(ctx, t->cuda, &device));
        if (!t->storage)
            GT_TRY(gt_storage_create(ctx, t->type, device, &next.storage));
        else if (!t->storage->block)
            t->storage->device = device;
        gt_status status = gt_storage_resize(ctx, next.storage, needed);
        if (status != GT_OK) {
            if (!t->storage)
                gt_storage_release(next.storage);
            return status;
        }
    }
    *t = next;
    return GT_OK;
}

gt_status gt_tensor_create(gt_context *ctx, gt_tensor *t, gt_dtype type, gt_device *device, int dim,
                           const int64_t *size) {
    gt_tensor_init(t, type, device->index > 0);
    return gt_tensor_resize_on(ctx, t, device, dim, size, NULL);
}
