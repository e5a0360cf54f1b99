/* Graphs of host-backed devices. Like a GPU's, one runs the arguments it recorded or was patched
 * with, in any order that its dependencies allow, so that faults in replay show without a GPU. */
#ifndef GT_HOST_GRAPH_H
#define GT_HOST_GRAPH_H

#include "core/backend.h"

unsigned gt_host_frozen(gt_lane *lane, const gt_step *step);
bool gt_host_record(gt_lane *lane, const gt_step *steps, int count, gt_graph **out);
bool gt_host_patch(gt_lane *lane, gt_graph *graph, int index, const gt_step *step);
void gt_host_forget(gt_lane *lane, gt_graph *graph);

int gt_host_graph_length(const gt_graph *graph);

/* The step to run at `turn`, and its place among those recorded. */
const gt_step *gt_host_graph_step(const gt_graph *graph, int turn, int *index);

#endif
