/* Graphs of host-backed devices. */
#include "host/graph.h"

#include <stdlib.h>

#include "core/kept_step.h"

struct gt_graph {
    int count;
    int order[GT_MAX_STEPS];
    gt_step steps[GT_MAX_STEPS];
    gt_step_parts *parts[GT_MAX_STEPS];
};

/* As on a GPU, where a library runs these. */
unsigned gt_host_frozen(gt_lane *lane, const gt_step *step) {
    (void)lane;
    switch (step->task->kind) {
    case GT_OP_GEMM:
    case GT_OP_ATTENTION_GRAD:
        return ~0U;
    case GT_OP_CONV:
    case GT_OP_CONV_GRAD_INPUT:
    case GT_OP_CONV_GRAD_WEIGHT:
        return gt_task_geometry(step->task).in_c < GT_FEW_CHANNELS ? 0 : ~GT_FROZEN_SCALARS;
    default:
        return 0;
    }
}

bool gt_host_patch(gt_lane *lane, gt_graph *graph, int index, const gt_step *step) {
    (void)lane;
    graph->steps[index] = gt_step_keep(graph->parts[index], step);
    return true;
}

/* The latest step whose dependencies have run goes first: the order least like the recorded one. */
static void choose_order(gt_graph *graph) {
    int depth[GT_MAX_STEPS] = {0}, placed = 0;
    for (int i = 0; i < graph->count; i++)
        for (int j = 0; j < i; j++)
            if (depth[j] >= depth[i] && gt_steps_conflict(&graph->steps[j], &graph->steps[i], true))
                depth[i] = depth[j] + 1;
    for (int level = 0; placed < graph->count; level++)
        for (int i = graph->count - 1; i >= 0; i--)
            if (depth[i] == level)
                graph->order[placed++] = i;
}

bool gt_host_record(gt_lane *lane, const gt_step *steps, int count, gt_graph **out) {
    gt_graph *graph = calloc(1, sizeof *graph);
    if (!graph)
        return false;
    graph->count = count;
    for (int i = 0; i < count; i++) {
        if (!(graph->parts[i] = gt_step_parts_for(&steps[i]))) {
            gt_host_forget(lane, graph);
            return false;
        }
        gt_host_patch(lane, graph, i, &steps[i]);
    }
    choose_order(graph);
    *out = graph;
    return true;
}

int gt_host_graph_length(const gt_graph *graph) { return graph->count; }

const gt_step *gt_host_graph_step(const gt_graph *graph, int turn, int *index) {
    *index = graph->order[turn];
    return &graph->steps[*index];
}

void gt_host_forget(gt_lane *lane, gt_graph *graph) {
    (void)lane;
    for (int i = 0; i < graph->count; i++)
        free(graph->parts[i]);
    free(graph);
}
