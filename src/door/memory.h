/* Giving storages and tensors their memory. */
#ifndef GT_DOOR_MEMORY_H
#define GT_DOOR_MEMORY_H

#include "runtime/runtime.h"

/* As gt_room_allocate. `pinned` asks for host memory that is page-locked for that device. */
gt_status gt_block_allocate(gt_context *ctx, gt_device *device, gt_device *pinned, int64_t bytes,
                            gt_block **out);

/* Keeps the elements that fit. New ones are not initialised. */
gt_status gt_storage_resize(gt_context *ctx, gt_storage *storage, int64_t size);

/* Torch7's resize: the same sizes keep their strides, others become contiguous; the offset stays,
 * and the storage only grows. A tensor that has no memory yet gets it on `device`, or where new
 * tensors go if that is NULL. `stride` may be NULL. On failure t is as it was. */
gt_status gt_tensor_resize_on(gt_context *ctx, gt_tensor *t, gt_device *device, int dim,
                              const int64_t *size, const int64_t *stride);

static inline gt_device *gt_tensor_device(const gt_tensor *t) {
    return t->storage && t->storage->block ? t->storage->device : 0;
}

/* Resizes a result, which if it is new goes where the operand `beside` is. */
static inline gt_status gt_result_resize(gt_context *ctx, gt_tensor *out, const gt_tensor *beside,
                                         int dim, const int64_t *size) {
    gt_device *device = out->cuda == beside->cuda ? gt_tensor_device(beside) : 0;
    return gt_tensor_resize_on(ctx, out, device, dim, size, 0);
}

static inline gt_status gt_result_resize_as(gt_context *ctx, gt_tensor *out, const gt_tensor *in) {
    return out == in ? GT_OK : gt_result_resize(ctx, out, in, in->dim, in->size);
}

/* Gives an empty tensor a storage that it will have for only an op or two. On a Cuda device that
 * gets its memory at the launch, and only for the steps that use it. `stride` may be NULL. */
gt_status gt_tensor_make_passing(gt_lane *lane, gt_tensor *t, int dim, const int64_t *size,
                                 const int64_t *stride);

/* A new contiguous tensor. Whether or not it succeeds, the caller may gt_tensor_clear it. */
gt_status gt_tensor_create(gt_context *ctx, gt_tensor *t, gt_dtype type, gt_device *device, int dim,
                           const int64_t *size);

#endif
