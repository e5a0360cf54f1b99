/* Derivations: how a stored value came from one other tensor, for as long as neither changes.
 *
 * The gradient of a ReLU reads its output, and the gradient of the batch normalisation before it
 * reads the input from which that output was made. An element-wise task that is given the
 * derivation in place of the value reads one tensor either way, and the two gradients then share
 * theirs. A derivation is only ever a hint: nothing depends on one being kept. */
#ifndef GT_QUEUE_DERIVATIONS_H
#define GT_QUEUE_DERIVATIONS_H

#include "plan/plan.h"

void gt_derivations_adopt(gt_lane *lane, const gt_plan *plan);

/* Queues the derivations of an element-wise task's inputs, and points the task at their results.
 * Leaves room for the task, which must follow at once. Returns how many blocks it has put in
 * `stand_ins`, for the caller to release after that. */
int gt_derivations_apply(gt_lane *lane, gt_task *task, gt_block **stand_ins);

/* Forgets those that no longer hold, or that alone keep a block alive. */
void gt_derivations_sweep(gt_lane *lane);

void gt_derivations_clear(gt_lane *lane);

#endif
