/* Recognises a segment that has been planned before. Two segments are the same if their ops, types,
 * shapes, strides, alignment and pattern of aliasing are, and all else that a plan depends on. */
#ifndef GT_QUEUE_SEGMENTS_H
#define GT_QUEUE_SEGMENTS_H

#include "queue/state.h"

typedef struct {
    gt_plan *plan;
    uint64_t serial; /* no other plan of the lane's has had it */
} gt_known_plan;

void gt_segments_open(gt_lane *lane);

/* Numbers the blocks of the queue's segment, and finds or makes its plan. */
gt_status gt_segments_plan(gt_lane *lane, const gt_known_plan **out);

/* A block's number in that segment, or -1. */
int gt_segments_number_of(const gt_queue *queue, const gt_block *block);

#endif
