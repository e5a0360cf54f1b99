/* Segments that have been planned and bound, and are not launched yet.
 *
 * A new model's first pass needs dozens of kernels and plans, but each of its segments shows only a
 * few. So a segment whose back end has to make some first is set aside, and the script runs on and
 * shows the next. All are then made side by side.
 *
 * Invariants
 *
 *  1. Only a cut leaves a backlog, as nobody can tell where those fall. Any other flush launches
 *     it, so its steps count as queued for all that waits for the queue.
 *  2. The steps hold no memory. Their blocks have gone back to the pool as after a launch, which is
 *     safe since the next user of that memory follows them in their stream. gt_lane.behind tells
 *     the back end that it must neither give such memory up, nor use it for itself. */
#ifndef GT_QUEUE_BACKLOG_H
#define GT_QUEUE_BACKLOG_H

#include "queue/state.h"

/* Adds the plan's steps if there is a backlog, or if the plan is new and the back end not ready for
 * it. Returns whether it did. */
bool gt_backlog_take(gt_lane *lane, const gt_plan *plan, bool is_new);

/* Whether it may be left to grow. */
bool gt_backlog_may_wait(const gt_lane *lane);

/* If a step fails the others still run, and the first failure is reported. That is never as
 * GT_ENOMEM: this may run for an allocation, whose caller would make room and hide the loss. */
gt_status gt_backlog_launch(gt_lane *lane);

#endif
