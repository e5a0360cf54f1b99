/* Tensors over memory that other code owns. gtrun does not know that code's streams, so the device
 * is drained whenever the memory changes hands. */
#include "door/foreign.h"

#include <inttypes.h>
#include <stdlib.h>

#include "runtime/runtime.h"

typedef struct {
    gt_block block;
    void (*release)(void *owner);
} foreign_block;

static void release_foreign(gt_block *block) {
    const foreign_block *foreign = (foreign_block *)block;
    if (foreign->release) {
        gt_device_drain(block->device);
        foreign->release(block->owner);
    }
    free(block);
}

/* Gives t the buffer's shape, or no dimensions if it has no elements. */
static gt_status take_shape(gt_context *ctx, const char *op, gt_tensor *t,
                            const gtrun_buffer *buffer) {
    if (buffer->dim < 1 || buffer->dim > GT_MAX_DIMS)
        return gt_fail(ctx, GT_EINVAL, "%s: expected 1 to %d dimensions, got %d", op, GT_MAX_DIMS,
                       buffer->dim);
    if (!buffer->size)
        return gt_fail(ctx, GT_EINVAL, "%s: expected sizes, got NULL", op);
    bool empty = false;
    for (int d = 0; d < buffer->dim; d++) {
        empty |= buffer->size[d] == 0;
        if (buffer->stride && buffer->stride[d] < 0 && buffer->size[d] > 1)
            return gt_fail(ctx, GT_EINVAL,
                           "%s: strides must not be negative, got %" PRId64 "; pass a copy", op,
                           buffer->stride[d]);
    }
    if (gt_tensor_set_shape(ctx, t, buffer->dim, buffer->size, buffer->stride) != GT_OK)
        return gt_fail(ctx, GT_EINVAL, "%s: %s", op, ctx->error);
    t->dim = empty ? 0 : t->dim;
    return GT_OK;
}

static gt_status check_memory(gt_context *ctx, const char *op, gt_device *device,
                              const gtrun_buffer *buffer, int64_t bytes) {
    int unit = gt_dtype_size(buffer->type);
    if (!buffer->data)
        return gt_fail(ctx, GT_EINVAL, "%s: expected the address of the elements, got NULL", op);
    if ((uintptr_t)buffer->data % (unsigned)unit != 0)
        return gt_fail(ctx, GT_EINVAL, "%s: elements of %d bytes must be aligned to %d, got %p", op,
                       unit, unit, buffer->data);
    gt_lane *lane;
    GT_TRY(gt_lane_for(ctx, device, &lane));
    if (device->backend->reaches && !device->backend->reaches(lane, buffer->data, bytes))
        return gt_fail(ctx, GT_EINVAL,
                       "%s: the %s at %p are not memory of %s; host memory is device 0", op,
                       gt_bytes_text(bytes).text, buffer->data, gt_device_text(device).text);
    return GT_OK;
}

gt_status gt_tensor_wrap(gt_context *ctx, const char *op, gt_tensor *t,
                         const gtrun_buffer *buffer) {
    gt_device *device = ctx->devices[0];
    if (buffer->device != 0)
        GT_TRY(gt_cuda_device(ctx, buffer->device, &device));
    gt_tensor view = *t;
    GT_TRY(take_shape(ctx, op, &view, buffer));
    if (view.dim == 0) {
        if (buffer->release)
            buffer->release(buffer->owner);
        return GT_OK;
    }
    int64_t size = gt_tensor_extent(&view), bytes = size * gt_dtype_size(view.type);
    GT_TRY(check_memory(ctx, op, device, buffer, bytes));
    GT_TRY(gt_storage_create(ctx, view.type, device, &view.storage));
    foreign_block *foreign = malloc(sizeof *foreign);
    if (!foreign) {
        gt_storage_release(view.storage);
        return gt_fail(ctx, GT_ENOMEM, "out of host memory");
    }
    /* Bytes that a collection would free must pace the collector, as gtrun's own do. */
    *foreign = (foreign_block){{.references = 1,
                                .data = buffer->data,
                                .bytes = buffer->release ? bytes : 0,
                                .device = device,
                                .release = release_foreign,
                                .owner = buffer->owner},
                               buffer->release};
    device->bytes += foreign->block.bytes;
    ctx->allocated = true;
    view.storage->block = &foreign->block;
    view.storage->size = size;
    view.storage->escaped = view.storage->fixed = true;
    gt_device_drain(device);
    *t = view;
    return GT_OK;
}

gt_status gt_tensor_unwrap(gt_context *ctx, const char *op, const gt_tensor *t) {
    gt_storage *storage = t->storage;
    if (!storage || !storage->block || storage->block->release != release_foreign)
        return gt_fail(ctx, GT_EINVAL, "%s: the tensor does not lie over wrapped memory", op);
    if (t->cuda)
        GT_TRY(gt_wait_all(ctx));
    if (storage->block->references > 1 && ctx->collect)
        ctx->collect(ctx->collect_data);
    if (storage->block->references > 1)
        return gt_fail(ctx, GT_EINVAL,
                       "%s: the memory is still in use, by a storage made from this one or by a "
                       "DLPack export",
                       op);
    gt_block *block = storage->block;
    storage->block = NULL;
    storage->size = 0;
    storage->fixed = false;
    gt_block_release(block);
    return GT_OK;
}
