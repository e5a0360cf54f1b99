/* Joining and cutting channels, as element-wise copies. */
#include "door/channels.h"

#include "queue/queue.h"

/* Some channels of a batch, as a matrix with a row for each pixel. */
static gt_view channels_of(const gt_view *image, int64_t first, int64_t count) {
    int64_t all = image->size[1], pixels = image->count / all, size = gt_dtype_size(image->type);
    gt_view view = *image;
    view.offset += first * size;
    view.data += first * size;
    view.count = pixels * count;
    view.bytes = ((pixels - 1) * all + count) * size;
    view.dim = 2;
    view.size[0] = pixels, view.size[1] = count;
    view.stride[0] = all, view.stride[1] = 1;
    gt_view_collapse(&view);
    return view;
}

gt_status gt_channels_append(gt_lane *lane, const gt_task *task) {
    const gt_view *out = &task->channels->out;
    int64_t start = -task->n[0]; /* where in the result the part's first channel would be */
    for (int i = 1; i <= GT_MAX_JOINED && task->arg[i].data; start += task->arg[i++].size[1]) {
        const gt_view *part = &task->arg[i];
        int64_t begin = GT_MAX(start, 0), end = GT_MIN(start + part->size[1], out->size[1]);
        if (begin >= end)
            continue;
        gt_view views[1 + GT_MAX_INPUTS] = {channels_of(out, begin, end - begin),
                                            channels_of(part, begin - start, end - begin)};
        gt_task copy = {GT_OP_POINTWISE,
                        task->name,
                        {views},
                        .n = {GT_PW_COPY, gt_dtype_math(out->type)},
                        .scope = task->scope};
        GT_TRY(gt_queue_append(lane, &copy));
    }
    return GT_OK;
}
