/* Joining and cutting channels of images, while they stay channels-last. */
#ifndef GT_OPS_CHANNELS_H
#define GT_OPS_CHANNELS_H

#include "ops/check.h"

/* These take operands that have been checked. Each sets *done if it applied, which takes images
 * that are held channels-last; otherwise the caller copies element by element. */
gt_status gt_try_join_channels(gt_context *ctx, const gt_tensor *out, const gt_tensor *parts,
                               int count, bool *done);
gt_status gt_try_copy_channels(gt_context *ctx, const gt_tensor *to, const gt_tensor *from,
                               bool *done);

#endif
