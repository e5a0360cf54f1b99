/* The fourth pass: writes a group's tasks as a program. It starts from what is stored or summed,
 * and pulls in whatever that needs, so a member that nothing in the step wants is left out. */
#include <string.h>

#include "plan/draft.h"

enum { UNSEEN = -1, FAILED = -2 };

typedef struct {
    const gt_draft *draft;
    const gt_group *group; /* NULL for a prologue */
    bool trial;
    gt_program *program;
    int8_t first_value[GT_MAX_STEPS]; /* that each task yields */
} builder;

static int add_task(builder *b, int t);

static int value_of(builder *b, const gt_contact *read) {
    const gt_contact *source = read->source;
    bool own = source && b->group && gt_set_has(&b->group->members, source->task);
    if (!own && (!source || source->stored || b->trial))
        return gt_program_value(b->program, &b->draft->tasks[read->task], read->operand, GT_LOADED);
    int first = add_task(b, source->task);
    bool second = b->draft->tasks[source->task].kind == GT_OP_ARG_EXTREME &&
                  source->operand == GT_PLACE(arg_extreme, indices);
    return first < 0 ? -1 : first + second;
}

/* Returns the task's first value, 0 for a tail, or FAILED. */
static int add_task(builder *b, int t) {
    if (b->first_value[t] != UNSEEN)
        return b->first_value[t];
    int inputs[GT_MAX_OPERANDS] = {0};
    GT_EACH_CONTACT (read, b->draft, t)
        if (read->is_value && read->reads && (inputs[read->operand] = value_of(b, read)) < 0)
            return FAILED;
    int first = b->program->value_count, next = first;
    if (!gt_program_add(b->program, &b->draft->tasks[t], inputs))
        return FAILED;
    GT_EACH_CONTACT (write, b->draft, t)
        if (write->is_value && write->writes)
            b->program->values[next++].stored = write->stored || b->trial;
    return b->first_value[t] = (int8_t)(next > first ? first : 0);
}

static bool is_wanted(const builder *b, int t) {
    GT_EACH_CONTACT (write, b->draft, t)
        if (write->writes && (write->stored || b->trial))
            return true;
    return false;
}

static bool is_accepted(const builder *b, int anchor, const gt_fusion *row) {
    gt_lane *lane = b->draft->lane;
    const gt_backend *backend = lane->device->backend;
    return (!backend->accepts || backend->accepts(lane, b->program)) &&
           (!row || !row->applies || row->applies(lane, &b->draft->tasks[anchor], b->program));
}

bool gt_plan_program(const gt_draft *draft, const gt_group *group, bool trial, gt_program *out) {
    builder b = {draft, group, trial, out};
    memset(b.first_value, UNSEEN, (size_t)draft->count);
    gt_program_start(out, group->count, group->columns, group->by_rows);
    if (group->anchor >= 0) {
        int operand = group->epilogue->operand;
        int value = gt_program_value(out, &draft->tasks[group->anchor], operand, GT_ANCHORED);
        out->values[value].stored = draft->contacts[group->anchor][operand].stored;
        b.first_value[group->anchor] = (int8_t)value;
    }
    GT_EACH_IN (t, &group->members)
        if (t != group->anchor && is_wanted(&b, t) && add_task(&b, t) < 0)
            return false;
    return is_accepted(&b, group->anchor, group->epilogue);
}

bool gt_plan_prologue(const gt_draft *draft, const gt_contact *input, gt_program *out) {
    builder b = {draft, NULL, false, out};
    memset(b.first_value, UNSEEN, (size_t)draft->count);
    gt_program_start(out, input->view->count, input->view->size[1], false);
    if ((out->result = value_of(&b, input)) < 0)
        return false;
    int tensors = 0;
    for (int v = 0; v < out->value_count; v++) {
        const gt_value *value = &out->values[v];
        if (value->origin == GT_LOADED && !gt_view_is_row(value->view, out->columns))
            tensors += value->flat ? 1 : 2;
    }
    return tensors == 1 && is_accepted(&b, input->task, gt_prologue_for(draft, input));
}
