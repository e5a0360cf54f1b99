/* The queue of one lane: tasks wait here, and leave as one segment that is planned and launched.
 * Where it is cut depends only on the ops themselves, so that a loop's segments repeat. */
#ifndef GT_QUEUE_QUEUE_H
#define GT_QUEUE_QUEUE_H

#include "core/context.h"

gt_status gt_queue_create(gt_lane *lane);
void gt_queue_destroy(gt_lane *lane);

/* Launches the tasks so far, if the place before this op is a good one for a cut. */
gt_status gt_queue_consider_cut(gt_lane *lane, const gt_op *next);

/* Takes a copy of the task, and holds its memory. The recipes that it depends on must have been
 * revived since the last cut. It may change the task's inputs for others of the same values. */
gt_status gt_queue_append(gt_lane *lane, gt_task *task);

/* The queued task that so many others follow, or NULL. Good until the next is appended. */
const gt_task *gt_queue_latest(const gt_lane *lane, int followers);

/* Launches the tasks and does not wait. If one fails the others still run. */
gt_status gt_queue_flush(gt_lane *lane);

/* Memory that the queue may come to hold counts towards its next launch. */
void gt_queue_note_allocation(gt_lane *lane, int64_t bytes);

/* The host has waited for the device, which now has nothing to do. */
void gt_queue_note_idle(gt_lane *lane);

static inline void gt_block_note_use(gt_block *block, const gt_lane *lane) {
    if (block->stream != lane->stream_key)
        block->many_streams = true;
    if (gt_block_is_managed(block))
        block->life.used = true;
}

#endif
