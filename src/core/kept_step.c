/* Copying a step with all that it points to. */
#include "core/kept_step.h"

#include <stdlib.h>

typedef struct {
    gt_task task;
    gt_view views[GT_MAX_OPERANDS];
} kept_member;

struct gt_step_parts {
    gt_program programs[2];
    kept_member members[]; /* and after them the touches */
};

gt_step_parts *gt_step_parts_for(const gt_step *step) {
    return malloc(sizeof(gt_step_parts) + (size_t)step->count * sizeof(kept_member) +
                  (size_t)step->touch_count * sizeof(gt_touch));
}

static const gt_task *kept_task(const gt_step_parts *parts, const gt_step *step,
                                const gt_task *task) {
    int t = 0;
    while (step->members[t] != task)
        t++;
    return &parts->members[t].task;
}

static const gt_view *kept_view(const gt_step_parts *parts, const gt_step *step,
                                const gt_view *view) {
    int t = step->count - 1;
    while (step->members[t]->arg > view) /* they lie in the order of their tasks */
        t--;
    return &parts->members[t].views[view - step->members[t]->arg];
}

static const gt_program *keep_program(gt_program *copy, const gt_step_parts *parts,
                                      const gt_step *step, const gt_program *program) {
    if (!program)
        return NULL;
    *copy = *program;
    for (int v = 0; v < copy->value_count; v++)
        copy->values[v].view = kept_view(parts, step, copy->values[v].view);
    for (int i = 0; i < copy->instruction_count; i++)
        copy->instructions[i].task = kept_task(parts, step, copy->instructions[i].task);
    for (int i = 0; i < copy->tail_count; i++)
        copy->tails[i].task = kept_task(parts, step, copy->tails[i].task);
    return copy;
}

gt_step gt_step_keep(gt_step_parts *parts, const gt_step *step) {
    for (int t = 0; t < step->count; t++) {
        const gt_task *task = step->members[t];
        kept_member *kept = &parts->members[t];
        kept->task = *task;
        kept->task.arg = memcpy(kept->views, task->arg,
                                (size_t)gt_op_infos[task->kind].operand_count * sizeof(gt_view));
    }
    gt_step copy = *step;
    copy.touches = (gt_touch *)&parts->members[step->count];
    for (int i = 0; i < step->touch_count; i++)
        copy.touches[i] =
            (gt_touch){kept_view(parts, step, step->touches[i].view), step->touches[i].how};
    copy.task = kept_task(parts, step, step->task);
    copy.program = keep_program(&parts->programs[0], parts, step, step->program);
    copy.prologue = keep_program(&parts->programs[1], parts, step, step->prologue);
    copy.members = NULL;
    return copy;
}
