/* Recognises segments that repeat, and runs them as recorded graphs. */
#ifndef GT_QUEUE_REPLAY_H
#define GT_QUEUE_REPLAY_H

#include "core/context.h"

typedef struct gt_replay_cache gt_replay_cache;
typedef struct gt_segment gt_segment;

gt_replay_cache *gt_replay_create(void);
void gt_replay_destroy(gt_lane *lane, gt_replay_cache *cache);

/* The cache's entry for these tasks, new if need be; NULL if memory is short. Two segments are the
 * same if their ops, types, shapes, strides, alignment and pattern of aliasing are, and the
 * addresses and scalars that the back end calls frozen. */
gt_segment *gt_replay_find(gt_lane *lane, gt_replay_cache *cache, const gt_task *tasks, int count);

/* Splits the tasks as they were split when the segment was recorded. 0 if it has not been. */
int gt_replay_steps(const gt_segment *segment, const gt_task *tasks, gt_step *steps);

/* Launches the segment as a graph, which is recorded the second time it is seen. If it returns
 * false nothing has run. */
bool gt_replay_launch(gt_lane *lane, gt_segment *segment, const gt_step *steps, int count);

#endif
