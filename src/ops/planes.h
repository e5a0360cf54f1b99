/* For ops that treat each plane of a batch alike, and so are as fast in either layout. */
#ifndef GT_OPS_PLANES_H
#define GT_OPS_PLANES_H

#include "door/tags.h"

/* The channels to give images that stand for t, such that the door need not copy it: its own if it
 * is held channels-last, and otherwise 1, which makes each plane an image. */
static inline int64_t gt_channels_as_held(const gt_tensor *t, int64_t channels, int64_t pixels) {
    gt_frame frame;
    bool held = gt_tags_holding(t, &frame) == GT_HELD_IMAGES && frame.channels == channels &&
                frame.pixels == pixels;
    return held ? channels : 1;
}

static inline gt_tensor gt_as_planes(const gt_tensor *contiguous, int64_t channels,
                                     int64_t pixels) {
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no size of a tensor is 0 */
    int64_t images = gt_tensor_count(contiguous) / channels / pixels;
    return gt_reshaped(contiguous, 4, (int64_t[]){images, channels, 1, pixels});
}

#endif
