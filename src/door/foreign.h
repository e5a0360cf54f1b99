/* Tensors over memory that other code owns. */
#ifndef GT_DOOR_FOREIGN_H
#define GT_DOOR_FOREIGN_H

#include "core/context.h"
#include "gtrun/embed.h"

/* Makes an empty tensor, of the buffer's type and side, a view of the buffer. Waits for all that
 * anybody has launched on its device. A buffer with no elements is released at once. */
gt_status gt_tensor_wrap(gt_context *ctx, const char *op, gt_tensor *t, const gtrun_buffer *buffer);

/* Releases the buffer behind t now, which leaves its storage empty. */
gt_status gt_tensor_unwrap(gt_context *ctx, const char *op, const gt_tensor *t);

/* Waits for all work on the device, whoever launched it. Needs no context. */
static inline void gt_device_drain(gt_device *device) {
    if (device->backend->drain)
        device->backend->drain(device);
}

#endif
