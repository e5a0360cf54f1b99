/* Signs: where a ReLU gave zero, at one bit an element.
 *
 * That is all that its gradient needs of its input or its result. If the input came from one tensor
 * it is made again for free (derivations.h), but a residual sum came from two, and would cost the
 * backward pass a trip to memory of its own. So the pass that rectifies such a sum also stores its
 * signs, and the gradient gets those in place of either tensor, for as long as that is unchanged.
 * Signs are only ever a hint: nothing depends on them being kept. */
#ifndef GT_QUEUE_SIGNS_H
#define GT_QUEUE_SIGNS_H

#include "core/context.h"

/* For an element-wise task that has just been queued. */
void gt_signs_note(gt_lane *lane);

/* For one that is about to be, before the recipes of its inputs are revived. May make it read
 * signs. */
void gt_signs_apply(const gt_lane *lane, gt_task *task);

#endif
