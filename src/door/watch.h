/* Watches: keeping a tensor's present values for later, without copying them unless they change.
 *
 * A watch starts as a view of the tensor. Just before an op would write there, the door queues a
 * copy, and the watch holds that from then on. Nothing waits for the device. Writes through an
 * address, or by another context, are not seen. */
#ifndef GT_DOOR_WATCH_H
#define GT_DOOR_WATCH_H

#include "core/context.h"

typedef struct gt_watch {
    gt_tensor held;
    struct gt_watch *next, **link; /* in the context's list, while it is watching */
} gt_watch;

/* For a watch that is all zeros, and a tensor that has elements. */
void gt_watch_start(gt_context *ctx, gt_watch *watch, const gt_tensor *t);

/* The watch keeps what it holds, which if that is still a view shows any later write. */
void gt_watch_stop(gt_watch *watch);

static inline bool gt_is_watched(const gt_context *ctx, const gt_storage *storage) {
    const gt_watch *watch = ctx->watches;
    while (watch && watch->held.storage != storage)
        watch = watch->next;
    return watch;
}

gt_status gt_watch_rescue(gt_context *ctx, const gt_tensor *written);

/* To be called before anything else is done towards a write. */
static inline gt_status gt_watch_before_write(gt_context *ctx, const gt_tensor *t) {
    return gt_is_watched(ctx, t->storage) ? gt_watch_rescue(ctx, t) : GT_OK;
}

#endif
