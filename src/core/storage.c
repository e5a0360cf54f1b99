/* Memory blocks, and the storages that give them a type and a device. */
#include "core/storage.h"

#include <stdlib.h>

#include "core/backend.h"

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
