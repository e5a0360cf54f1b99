/* Runs a plan that repeats as a recorded graph. A graph belongs to a plan, a stream, the addresses
 * and scalars that the back end calls frozen, and the way in which blocks share memory. Whatever
 * else differs from one launch to the next is patched into it. */
#ifndef GT_QUEUE_GRAPHS_H
#define GT_QUEUE_GRAPHS_H

#include "queue/binding.h"
#include "queue/segments.h"

void gt_graphs_open(gt_lane *lane);

/* The graph is recorded the second time it is wanted. If this returns false nothing has run. */
bool gt_graphs_launch(gt_lane *lane, const gt_known_plan *known, const gt_binding *binding);

#endif
