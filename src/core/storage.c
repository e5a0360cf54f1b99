/* Memory blocks, and the storages that give them a type and a device. */
#include "core/storage.h"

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

gt_status gt_block_create(gt_lane *lane, gt_device *device, int64_t bytes, gt_block **out) {
    gt_block *block =
        !device->cap || bytes <= device->cap - device->bytes ? malloc(sizeof *block) : NULL;
    if (!block)
        return GT_ENOMEM;
    *block = (gt_block){.references = 1, .device = device, .stream = lane->stream_key};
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
    atomic_fetch_sub_explicit(&block->device->bytes, block->bytes, memory_order_relaxed);
    block->release(block);
}

gt_status gt_storage_create(gt_context *ctx, gt_dtype type, gt_device *device, gt_storage **out) {
    gt_storage *storage = malloc(sizeof *storage);
    if (!storage)
        return gt_fail(ctx, GT_ENOMEM, "out of host memory");
    *storage = (gt_storage){.references = 1, .type = type, .device = device};
    *out = storage;
    return GT_OK;
}

static void release_window(gt_block *block) {
    gt_block_release(block->owner);
    free(block);
}

gt_status gt_storage_borrow(gt_context *ctx, gt_storage *storage, gt_storage *base, char *data,
                            int64_t size) {
    gt_block *block = malloc(sizeof *block);
    if (!block)
        return gt_fail(ctx, GT_ENOMEM, "out of host memory");
    *block = (gt_block){1, data, 0, base->device, release_window, base->block, 0, false};
    gt_block_retain(base->block);
    base->block->many_streams = true;
    storage->block = block;
    storage->size = size;
    storage->device = base->device;
    storage->escaped = storage->fixed = base->escaped = base->fixed = true;
    return GT_OK;
}

void gt_aligned_remove(gt_aligned **link) {
    gt_aligned *copy = *link;
    *link = copy->next;
    gt_storage_release(copy->storage);
    free(copy);
}

void gt_storage_release(gt_storage *storage) {
    if (!storage || atomic_fetch_sub_explicit(&storage->references, 1, memory_order_acq_rel) != 1)
        return;
    gt_block_release(storage->block);
    free(storage->tags);
    free(storage->scales);
    free(storage->terms);
    gt_storage_release(storage->master);
    while (storage->aligned)
        gt_aligned_remove(&storage->aligned);
    free(storage);
}
