/* Convolutions of an image's few channels, done as 1x1 convolutions of its patches.
 *
 * The libraries are several times slower than memory on these in float, and want a workspace as
 * large as the output. The patches of so few channels are smaller than that output. */
#ifndef GT_OPS_UNFOLDED_H
#define GT_OPS_UNFOLDED_H

#include "core/context.h"

/* Takes a checked CONV, CONV_GRAD_INPUT or CONV_GRAD_WEIGHT, and does it that way if it gains. */
gt_status gt_submit_conv(gt_context *ctx, const gt_op *op);

#endif
