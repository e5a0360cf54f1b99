/* Scratch memory for steps, and what launchers do when a card is nearly full.
 *
 * A launch cannot collect garbage, so a launcher that is refused memory takes a leaner way: a plan
 * with less workspace, and in the end a plain kernel. That never lasts. Each direct launch asks
 * again, and a graph that was recorded with a refusal goes stale once there is room. */
#ifndef GT_CUDA_WORKSPACE_H
#define GT_CUDA_WORKSPACE_H

#include "cuda/lane.h"

/* Scratch memory for the step in hand, aligned to 256 bytes. A second call may move it, and one
 * that fails may lose it. The status is GT_ENOMEM if there is no room, or none inside a graph. */
gt_status gt_cuda_workspace(gt_cuda_lane *lane, int64_t bytes, char **out);
/* The same for timing candidates, whose needs are then forgotten. */
gt_status gt_cuda_trial_workspace(gt_cuda_lane *lane, int64_t bytes, char **out);

/* Before a recording: sizes the stream's first workspace to the most that its steps have needed.
 * The others are small, and serve the steps that fit them. Returns how many the graph may use,
 * which is one if memory is scarce. */
int gt_cuda_share_workspaces(gt_cuda_lane *lane);

/* The bytes that could be allocated now, from the cache or from the driver. */
int64_t gt_cuda_room(gt_cuda_lane *lane);

enum { GT_PLANNING_ROOM = 256 << 20 }; /* a plan's kernels fit in this many times over */

/* The libraries load kernels as they plan and as they first run, and then fail alike for lack of
 * memory and for a problem that they cannot do. So before planning, call this. It empties the cache
 * if the driver is short, and returns 0 if a failure can be believed, or else the room at which to
 * plan again. A choice that was made with too little room is not for the disk cache either. */
int64_t gt_cuda_before_planning(gt_cuda_lane *lane);
/* Whether that time has come. Inside a graph it has not, and the graph goes stale when it does. */
bool gt_cuda_may_plan_again(gt_cuda_lane *lane, int64_t room);

/* Tells the user, once for each kind of op, that `library` did not take the task and why. */
void gt_cuda_warn_of_plain_kernel(gt_cuda_lane *lane, const gt_task *task, const char *library);

#endif
