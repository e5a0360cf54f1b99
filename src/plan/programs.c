/* The last pass: writes a group's tasks as a program. It starts from what is stored or summed,
 * and pulls in whatever that needs, so a member that nothing in the step wants is left out. */
#include <string.h>

#include "plan/draft.h"

enum { UNSEEN = -1, FAILED = -2 };

typedef struct {
    const gt_draft *draft;
    gt_set own; /* the tasks whose results it has in registers, stored or not */
    bool trial;
    gt_program *program;
    int8_t first_value[GT_MAX_STEPS]; /* that each task yields */
} builder;

static int add_task(builder *b, int t);

static int value_of(builder *b, const gt_contact *read) {
    const gt_contact *source = read->source;
    bool own = source && gt_set_has(&b->own, source->task);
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

static bool add_wanted_tasks(builder *b) {
    GT_EACH_IN (t, &b->own)
        if (is_wanted(b, t) && add_task(b, t) < 0)
            return false;
    return true;
}

static bool is_accepted(const builder *b, int anchor, const gt_fusion *row) {
    gt_lane *lane = b->draft->lane;
    const gt_backend *backend = lane->device->backend;
    return (!backend->accepts || backend->accepts(lane, b->program)) &&
           (!row || !row->applies || row->applies(lane, &b->draft->tasks[anchor], b->program));
}

bool gt_plan_program(const gt_draft *draft, const gt_group *group, bool trial, gt_program *out) {
    builder b = {draft, group->members, trial, out};
    gt_set_remove(&b.own, &group->feeder);
    memset(b.first_value, UNSEEN, (size_t)draft->count);
    gt_program_start(out, group->count, group->columns, group->by_rows);
    if (group->anchor >= 0) {
        int operand = group->epilogue->operand;
        int value = gt_program_value(out, &draft->tasks[group->anchor], operand, GT_ANCHORED);
        out->values[value].stored = draft->contacts[group->anchor][operand].stored;
        b.first_value[group->anchor] = (int8_t)value;
    }
    return add_wanted_tasks(&b) && is_accepted(&b, group->anchor, group->epilogue);
}

const gt_contact *gt_prologue_input(const gt_draft *draft, const gt_group *group) {
    if (group->anchor < 0 || group->fed)
        return group->fed;
    GT_EACH_CONTACT (read, draft, group->anchor)
        if (read->source && !read->source->stored)
            return read;
    return NULL;
}

static bool loads_one_tensor(const gt_program *program) {
    int tensors = 0;
    for (int v = 0; v < program->value_count; v++) {
        const gt_value *value = &program->values[v];
        if (value->origin == GT_LOADED && !gt_view_is_row(value->view, program->columns))
            tensors += value->flat ? 1 : 2;
    }
    return tensors == 1;
}

bool gt_plan_prologue(const gt_draft *draft, const gt_contact *input, const gt_set *feeder,
                      gt_program *out) {
    builder b = {draft, *feeder, false, out};
    const gt_fusion *row = gt_prologue_for(draft, input);
    memset(b.first_value, UNSEEN, (size_t)draft->count);
    gt_program_start(out, input->view->count, input->view->size[1], false);
    return add_wanted_tasks(&b) && (out->result = value_of(&b, input)) >= 0 &&
           (row->form == GT_PROLOGUE_STORING || loads_one_tensor(out)) &&
           is_accepted(&b, input->task, row);
}
