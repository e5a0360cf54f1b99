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

/* Queues a ReLU together with its signs, if it is worth having them. Returns whether it did. */
bool gt_signs_push(gt_lane *lane, const gt_task *task);

/* For an element-wise task that is about to be queued, before the recipes of its inputs are
 * revived. If it makes the task read signs, it returns their block, and else NULL. The caller
 * releases that once the task is queued, as their tensor may let go of them before. */
gt_block *gt_signs_apply(const gt_lane *lane, gt_task *task);

#endif
