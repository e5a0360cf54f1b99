/* Aligned copies of weights that lie misaligned in the flat parameters. */
#include "door/aligned.h"

#include <stdlib.h>

#include "door/memory.h"
#include "door/submit.h"

enum { KEPT_BYTES = 512 << 20 }; /* for one storage */

/* The place for a weight's copy: NULL if there is no room. Copies that it overlaps give way. */
static gt_aligned *place_for(gt_storage *storage, gt_aligned wanted) {
    int64_t kept = wanted.end - wanted.begin;
    for (gt_aligned **link = &storage->aligned; *link;) {
        gt_aligned *copy = *link;
        if (copy->begin == wanted.begin && copy->end == wanted.end &&
            copy->columns == wanted.columns)
            return copy;
        if (copy->begin < wanted.end && wanted.begin < copy->end) {
            gt_aligned_remove(link);
        } else {
            kept += copy->end - copy->begin;
            link = &copy->next;
        }
    }
    gt_aligned *copy =
        kept * gt_dtype_size(storage->type) <= KEPT_BYTES ? malloc(sizeof *copy) : NULL;
    if (copy) {
        *copy = wanted;
        copy->next = storage->aligned;
        storage->aligned = copy;
    }
    return copy;
}

gt_status gt_aligned_weight(gt_context *ctx, gt_tensor *weight) {
    gt_storage *storage = weight->storage;
    int64_t end = weight->offset + gt_tensor_count(weight), columns = weight->size[weight->dim - 1];
    if (!weight->cuda || !ctx->settings.layout || storage->escaped || end > storage->size ||
        !gt_tensor_is_contiguous(weight) ||
        (uintptr_t)gt_storage_address(storage, weight->offset) % GT_VECTOR_BYTES == 0)
        return GT_OK;
    gt_lane *lane;
    GT_TRY(gt_lane_for(ctx, storage->device, &lane));
    gt_aligned *copy = place_for(storage, (gt_aligned){.begin = weight->offset,
                                                       .end = end,
                                                       .columns = columns,
                                                       .stream = lane->stream_key});
    /* The script knows nothing of the copy, so it cannot order another stream after it. */
    if (!copy || copy->stream != lane->stream_key)
        return GT_OK;

    int64_t unit = GT_VECTOR_BYTES / gt_dtype_size(weight->type);
    gt_tensor view = *weight;
    view.offset = 0;
    view.stride[0] = GT_CEIL_DIV(columns, unit) * unit;
    view.stride[view.dim - 1] = 1;
    if (!copy->storage) {
        gt_tensor made;
        gt_tensor_init(&made, view.type, true);
        GT_TRY(gt_tensor_resize_on(ctx, &made, storage->device, view.dim, view.size, view.stride));
        copy->storage = made.storage;
    }
    view.storage = copy->storage;
    if (!copy->current) {
        GT_TRY(gt_submit_copy(ctx, &view, weight));
        copy->current = true;
        ctx->counts.copies++;
    }
    *weight = view;
    return GT_OK;
}
