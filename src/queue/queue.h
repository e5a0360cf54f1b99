/* The queue of one lane: tasks wait here, and leave as one segment that is fused and launched.
 * Where it is cut depends only on the ops themselves, so that a loop's segments repeat. */
#ifndef GT_QUEUE_QUEUE_H
#define GT_QUEUE_QUEUE_H

#include "core/context.h"

gt_status gt_queue_create(gt_lane *lane);
void gt_queue_destroy(gt_lane *lane);

/* Room for the next task and its views. May launch the tasks before it. */
gt_status gt_queue_reserve(gt_lane *lane, gt_op_kind kind, gt_task **out);

/* Takes the reserved task, once it is filled in, and holds its memory. */
gt_status gt_queue_append(gt_lane *lane, bool launch_now);

/* Launches the tasks and does not wait. If one fails the others still run. */
gt_status gt_queue_flush(gt_lane *lane);

/* Memory that the queue may come to hold counts towards its next launch. */
void gt_queue_note_allocation(gt_lane *lane, int64_t bytes);

/* The host has waited for the device, which now has nothing to do. */
void gt_queue_note_idle(gt_lane *lane);

static inline void gt_block_note_stream(gt_block *block, const gt_lane *lane) {
    if (block->stream != lane->stream_key)
        block->many_streams = true;
}

#endif
