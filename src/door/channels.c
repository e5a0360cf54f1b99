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

/* Finds the latest tasks' results, if those are all the columns of `whole`. Returns how many. */
static int find_parts(const gt_lane *lane, const gt_view *whole, gt_view *parts) {
    int64_t size = gt_dtype_size(whole->type), end = 0;
    for (int count = 0; count < GT_MAX_JOINED; count++) {
        const gt_task *task = gt_queue_latest(lane, count);
        const gt_view *part = task && task->kind == GT_OP_POINTWISE ? &task->pointwise->out : NULL;
        if (!part || part->block != whole->block || part->type != whole->type || part->dim != 2 ||
            part->stride[1] != 1 || part->size[0] * part->stride[0] != whole->count ||
            (count > 0 && part->stride[0] != parts->stride[0]))
            return 0;
        end = (count ? end : part->stride[0]) - part->size[1];
        if (part->offset != whole->offset + end * size)
            return 0;
        parts[count] = *part;
        if (end == 0)
            return count + 1;
    }
    return 0;
}

gt_status gt_channels_follow(gt_lane *lane, gt_task *task) {
    const gt_view *out = &task->pointwise->out, *a = &task->pointwise->a;
    bool in_place = a->data && !task->pointwise->b.data && a->block == out->block &&
                    a->offset == out->offset && gt_view_is_flat(out) && gt_view_is_flat(a) &&
                    !(gt_formula_of(task->n)->flags & (GT_POSITIONAL | GT_NOISY));
    gt_view parts[GT_MAX_JOINED];
    int count = in_place ? find_parts(lane, out, parts) : 0;
    for (int i = count - 1; i >= 0; i--) {
        gt_view views[1 + GT_MAX_INPUTS] = {parts[i], parts[i]};
        gt_task own = *task;
        own.arg = views;
        GT_TRY(gt_queue_append(lane, &own));
    }
    return count ? GT_OK : gt_queue_append(lane, task);
}
