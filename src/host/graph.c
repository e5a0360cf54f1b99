/* Graphs of host-backed devices. */
#include "host/graph.h"

#include <stdlib.h>
#include <string.h>

/* A step with copies of all that it points to. */
typedef struct {
    gt_program programs[2];
    gt_touch *touches;
    gt_task *tasks;
    gt_view (*views)[GT_MAX_OPERANDS];
} kept_step;

struct gt_graph {
    int count;
    int order[GT_MAX_STEPS];
    gt_step steps[GT_MAX_STEPS];
    kept_step kept[];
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

static const gt_task *kept_task(const kept_step *kept, const gt_step *step, const gt_task *task) {
    int t = 0;
    while (step->members[t] != task)
        t++;
    return &kept->tasks[t];
}

static const gt_view *kept_view(const kept_step *kept, const gt_step *step, const gt_view *view) {
    int t = step->count - 1;
    while (step->members[t]->arg > view) /* they lie in the order of their tasks */
        t--;
    return &kept->views[t][view - step->members[t]->arg];
}

static const gt_program *keep_program(gt_program *copy, const kept_step *kept, const gt_step *step,
                                      const gt_program *program) {
    if (!program)
        return NULL;
    *copy = *program;
    for (int v = 0; v < copy->value_count; v++)
        copy->values[v].view = kept_view(kept, step, copy->values[v].view);
    for (int i = 0; i < copy->instruction_count; i++)
        copy->instructions[i].task = kept_task(kept, step, copy->instructions[i].task);
    for (int i = 0; i < copy->tail_count; i++)
        copy->tails[i].task = kept_task(kept, step, copy->tails[i].task);
    return copy;
}

bool gt_host_patch(gt_lane *lane, gt_graph *graph, int index, const gt_step *step) {
    (void)lane;
    kept_step *kept = &graph->kept[index];
    for (int t = 0; t < step->count; t++) {
        const gt_task *task = step->members[t];
        kept->tasks[t] = *task;
        kept->tasks[t].arg =
            memcpy(kept->views[t], task->arg,
                   (size_t)gt_op_infos[task->kind].operand_count * sizeof(gt_view));
    }
    for (int i = 0; i < step->touch_count; i++)
        kept->touches[i] =
            (gt_touch){kept_view(kept, step, step->touches[i].view), step->touches[i].how};
    gt_step *copy = &graph->steps[index];
    *copy = *step;
    copy->task = kept_task(kept, step, step->task);
    copy->program = keep_program(&kept->programs[0], kept, step, step->program);
    copy->prologue = keep_program(&kept->programs[1], kept, step, step->prologue);
    copy->members = NULL;
    copy->touches = kept->touches;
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
    gt_graph *graph = calloc(1, sizeof *graph + (size_t)count * sizeof *graph->kept);
    if (!graph)
        return false;
    graph->count = count;
    for (int i = 0; i < count; i++) {
        kept_step *kept = &graph->kept[i];
        kept->tasks = malloc((size_t)steps[i].count * sizeof *kept->tasks);
        kept->views = malloc((size_t)steps[i].count * sizeof *kept->views);
        kept->touches = malloc((size_t)steps[i].touch_count * sizeof *kept->touches);
        if (!kept->tasks || !kept->views || !kept->touches) {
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
    for (int i = 0; i < graph->count; i++) {
        free(graph->kept[i].tasks);
        free(graph->kept[i].views);
        free(graph->kept[i].touches);
    }
    free(graph);
}
