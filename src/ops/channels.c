/* Joining and cutting channels of images that are held channels-last. */
#include "ops/channels.h"

#include "door/channels.h"
#include "door/tags.h"

static bool is_channels_last(const gt_tensor *t) {
    gt_frame frame;
    return gt_tags_holding(t, &frame) == GT_HELD_IMAGES && frame.channels == t->size[1] &&
           frame.pixels == t->size[2] * t->size[3];
}

gt_status gt_try_join_channels(gt_context *ctx, const gt_tensor *out, const gt_tensor *parts,
                               int count, bool *done) {
    *done = false;
    if (!out->cuda || out->dim != 4 || count > GT_MAX_JOINED)
        return GT_OK;
    gt_op op = {GT_OP_CHANNELS, "cat", .channels = {.out = out}};
    bool pays = false;
    for (int i = 0; i < count; i++) {
        if (parts[i].dim != 4)
            return GT_OK;
        pays |= is_channels_last(&parts[i]);
        op.arg[i + 1] = &parts[i];
    }
    *done = pays;
    return pays ? gt_submit(ctx, &op) : GT_OK;
}

gt_status gt_try_copy_channels(gt_context *ctx, const gt_tensor *to, const gt_tensor *from,
                               bool *done) {
    *done = false;
    if (from->dim != 4 || !from->storage->tags || to->type != from->type ||
        !gt_tensor_same_shape(to, from) || to->storage->device != from->storage->device ||
        !gt_tensor_is_contiguous(to))
        return GT_OK;
    /* The batch that `from` would be some channels of, if its images start where the storage does.
     */
    int64_t pixels = from->size[2] * from->size[3], image = from->stride[0];
    if (image <= from->size[1] * pixels || image % pixels || from->offset % pixels)
        return GT_OK;
    gt_tensor whole = *from;
    int64_t first = from->offset % image / pixels;
    whole.size[1] = image / pixels;
    whole.offset -= first * pixels;
    *done = first + from->size[1] <= whole.size[1] && from->stride[1] == pixels &&
            is_channels_last(&whole);
    return *done ? gt_submit(ctx, &(gt_op){GT_OP_CHANNELS, "copy",
                                           .channels = {.out = to, .image1 = &whole}, .n = {first}})
                 : GT_OK;
}
