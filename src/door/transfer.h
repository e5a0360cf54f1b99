/* Moving elements between devices, and between a device and C code on the host. */
#ifndef GT_DOOR_TRANSFER_H
#define GT_DOOR_TRANSFER_H

#include "core/context.h"

/* Copies between tensors of equal counts, on any devices and of any types. A copy to the host
 * waits for it, unless `async` is set and the host tensor is pinned. */
gt_status gt_transfer(gt_context *ctx, const gt_tensor *to, const gt_tensor *from, bool async);

/* One element, at a position in the storage. Reading from a Cuda device waits for it. */
gt_status gt_element_get(gt_context *ctx, gt_storage *storage, int64_t position, gt_scalar *out);
gt_status gt_element_set(gt_context *ctx, gt_storage *storage, int64_t position, gt_scalar value);

/* A one-element tensor that an op may write and the host then reads with no copy. It points into
 * the struct, which must stay where it is. */
typedef struct {
    gt_storage storage;
    gt_tensor tensor;
} gt_mailbox;

gt_status gt_mailbox_open(gt_context *ctx, gt_mailbox *mailbox, gt_device *device, gt_dtype type);
gt_status gt_mailbox_read(gt_context *ctx, const gt_mailbox *mailbox, gt_scalar *out);

/* The address of t's first element, in plain form and with all queued work launched. With `keep`
 * it stays good for as long as the storage is not resized, which costs the storage its tags and
 * deferral for good; otherwise only until the next op. NULL for an empty tensor. */
gt_status gt_tensor_expose(gt_context *ctx, const gt_tensor *t, bool keep, void **out);

#endif
