/* Watches. */
#include "door/watch.h"

#include "door/life.h"
#include "door/memory.h"
#include "door/submit.h"

void gt_watch_start(gt_context *ctx, gt_watch *watch, const gt_tensor *t) {
    gt_tensor_share(&watch->held, t);
    if ((watch->next = ctx->watches))
        watch->next->link = &watch->next;
    *(watch->link = &ctx->watches) = watch;
}

void gt_watch_stop(gt_watch *watch) {
    if (watch->link && (*watch->link = watch->next))
        watch->next->link = watch->link;
    watch->link = NULL;
}

static gt_status move_to_copy(gt_context *ctx, gt_watch *watch) {
    GT_TEMPORARY(copy);
    gt_watch_stop(watch);
    const gt_storage *storage = watch->held.storage;
    if (gt_life_is_taken(storage) ||
        watch->held.offset + gt_tensor_extent(&watch->held) > storage->size)
        return GT_OK; /* nothing is left to keep */
    const gt_tensor *held = &watch->held;
    GT_TRY(gt_tensor_create(ctx, &copy, held->type, storage->device, held->dim, held->size));
    GT_TRY(gt_submit_copy(ctx, &copy, held));
    gt_tensor_share(&watch->held, &copy);
    return GT_OK;
}

gt_status gt_watch_rescue(gt_context *ctx, const gt_tensor *written) {
    if (ctx->scaling.inside || written->dim == 0) /* a change of scale keeps the true values */
        return GT_OK;
    for (gt_watch *watch = ctx->watches; watch;) {
        if (watch->held.storage != written->storage ||
            !gt_tensor_may_overlap(&watch->held, written)) {
            watch = watch->next;
            continue;
        }
        GT_TRY(move_to_copy(ctx, watch));
        watch = ctx->watches;
    }
    return GT_OK;
}
