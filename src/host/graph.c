/* Graphs of host-backed devices. */
#include "host/graph.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    gt_task *tasks;
    gt_view (*views)[GT_MAX_OPERANDS];
} kept_step;

struct gt_graph {
    int count;
    int order[GT_MAX_STEPS];
    gt_step steps[GT_MAX_STEPS];
    kept_step kept[GT_MAX_STEPS];
};

unsigned gt_host_frozen(gt_lane *lane, const gt_task *task) {
    (void)lane;
    return task->kind == GT_OP_GEMM || task->kind == GT_OP_DENSE ? ~0U : 0;
}

bool gt_host_patch(gt_lane *lane, gt_graph *graph, int index, const gt_step *step) {
    (void)lane;
    const kept_step *kept = &graph->kept[index];
    for (int t = 0; t < step->count; t++) {
        const gt_task *task = &step->tasks[t];
        kept->tasks[t] = *task;
        kept->tasks[t].arg =
            memcpy(kept->views[t], task->arg,
                   (size_t)gt_op_infos[task->kind].operand_count * sizeof(gt_view));
    }
    return true;
}

/* The latest step whose dependencies have run goes first: the order least like the recorded one. */
static void choose_order(gt_graph *graph) {
    int depth[GT_MAX_STEPS] = {0}, placed = 0;
    for (int i = 0; i < graph->count; i++)
        for (int j = 0; j < i; j++)
            if (depth[j] >= depth[i] && gt_steps_conflict(&graph->steps[j], &graph->steps[i]))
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
        kept_step *kept = &graph->kept[i];
        kept->tasks = malloc((size_t)steps[i].count * sizeof *kept->tasks);
        kept->views = malloc((size_t)steps[i].count * sizeof *kept->views);
        if (!kept->tasks || !kept->views) {
            gt_host_forget(lane, graph);
            return false;
        }
        graph->steps[i] = (gt_step){kept->tasks, steps[i].count};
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
    for (int i = 0; i < graph->count; i++) {
        free(graph->kept[i].tasks);
        free(graph->kept[i].views);
    }
    free(graph);
}
