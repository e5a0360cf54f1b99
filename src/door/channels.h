/* Joining and cutting the channels of images that are held channels-last.
 *
 * GT_OP_CHANNELS has no kernel. It is one op at the door, so that its result is tagged and claimed
 * whole, and goes to the queue as one element-wise copy for each part. The plan can then have a
 * layer write straight into its share of a join, and read its gradient from there. */
#ifndef GT_DOOR_CHANNELS_H
#define GT_DOOR_CHANNELS_H

#include "core/context.h"

enum { GT_MAX_JOINED = 9 }; /* the images that the op has operands for */

/* Takes the place of gt_queue_append. */
gt_status gt_channels_append(gt_lane *lane, const gt_task *task);

/* Likewise for an element-wise task. One that works in place on what has just been joined, such as
 * an activation, goes part by part too, and so needs no pass of its own. */
gt_status gt_channels_follow(gt_lane *lane, gt_task *task);

#endif
