/* Giving storages and tensors their memory. */
#include "door/memory.h"

#include <inttypes.h>
#include <stdlib.h>

#include "door/life.h"
#include "door/scale.h"
#include "door/submit.h"
#include "door/tags.h"
#include "queue/room.h"

gt_status gt_block_allocate(gt_context *ctx, gt_device *device, gt_device *pinned, int64_t bytes,
                            gt_block **out) {
    gt_lane *lane;
    GT_TRY(gt_lane_for(ctx, pinned ? pinned : device, &lane));
    return gt_room_allocate(lane, device, bytes, out);
}

/* Copies bytes as they lie, so that the storage's tags stay true. What has been taken back stays
 * so. */
static gt_status move_elements(gt_context *ctx, const gt_storage *storage, gt_block *block,
                               int64_t count) {
    int64_t first = 0, size = gt_dtype_size(storage->type);
    const gt_life *life = count ? &storage->block->life : NULL;
    if (block && life && (life->partial || life->state == GT_TAKEN)) {
        first = life->state == GT_TAKEN ? count : GT_MIN(count, life->written_begin / size);
        count = life->state == GT_TAKEN ? count : GT_MIN(count, life->written_end / size);
        block->life.partial = true;
        block->life.why_taken = life->why_taken;
        if (first == count)
            gt_block_drop_memory(block);
    }
    gt_storage old = {
        .type = storage->type, .size = count, .device = storage->device, .stand_in = true};
    gt_storage grown = old;
    old.block = storage->block;
    grown.block = block;
    grown.escaped = storage->escaped;
    gt_tensor from = gt_storage_span(&old, first, count - first);
    gt_tensor to = gt_storage_span(&grown, first, count - first);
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
    if (gt_life_is_taken(storage))
        gt_tags_drop(storage, 0, storage->size);
    if (size < storage->size)
        GT_TRY(gt_tags_cut(ctx, storage, size, storage->size));
    gt_block *block = NULL;
    if (size > 0)
        GT_TRY(gt_block_allocate(ctx, storage->device, storage->pinned,
                                 size * gt_dtype_size(storage->type), &block));
    if (block && storage->escaped)
        block->life.bytes = 0; /* other threads may have the storage, so it cannot be managed */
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
    storage->taken_size = 0;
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

gt_status gt_tensor_make_passing(gt_lane *lane, gt_tensor *t, int dim, const int64_t *size,
                                 const int64_t *stride) {
    if (!lane->queue)
        return gt_tensor_resize_on(lane->ctx, t, lane->device, dim, size, stride);
    GT_TRY(gt_tensor_set_shape(lane->ctx, t, dim, size, stride));
    GT_TRY(gt_storage_create(lane->ctx, t->type, lane->device, &t->storage));
    t->storage->size = gt_tensor_extent(t);
    t->storage->block =
        gt_block_promise(lane->device, lane->stream_key, t->storage->size * gt_dtype_size(t->type));
    if (t->storage->block)
        return GT_OK;
    gt_tensor_clear(t);
    return gt_fail(lane->ctx, GT_ENOMEM, "out of host memory");
}

gt_status gt_tensor_create(gt_context *ctx, gt_tensor *t, gt_dtype type, gt_device *device, int dim,
                           const int64_t *size) {
    gt_tensor_init(t, type, device->index > 0);
    return gt_tensor_resize_on(ctx, t, device, dim, size, NULL);
}
