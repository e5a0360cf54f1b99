/* The fourth pass: moves a program into the kernel of an anchor that reads its result.
 *
 * The result is stored all the same, as others want it: the gradient of a batch normalisation is
 * read for the gradients of both a convolution's input and its filters. But the first of them has
 * it in registers, which saves a launch and a pass over memory. Such a program *feeds* the anchor.
 *
 * A kernel's threads share out its input and its result differently. So unlike the parts of one
 * program, a feeder and the rest of its step may share no memory that either of them writes. */
#include "plan/draft.h"

static bool views_meet(const gt_view *a, const gt_view *b) {
    return a->block == b->block && gt_views_overlap(a, b);
}

/* Whether an access by another part of the step would race with the program. */
static bool races(const gt_program *program, const gt_view *view, bool writes) {
    for (const gt_value *value = program->values; value < program->values + program->value_count;
         value++)
        if ((value->stored || (writes && value->origin == GT_LOADED)) &&
            views_meet(value->view, view))
            return true;
    for (int t = 0; t < program->tail_count; t++) {
        const gt_task *tail = program->tails[t].task;
        for (int i = 0; i < gt_op_infos[tail->kind].operand_count; i++)
            if (tail->arg[i].data && !(gt_task_values(tail) & 1U << i) &&
                (writes || gt_task_writes(tail, i)) && views_meet(&tail->arg[i], view))
                return true;
    }
    return false;
}

/* Programs may also load what they need to compute the values of other groups again. */
static bool is_clear_of(const gt_draft *draft, const gt_program *feeder, const gt_contact *input) {
    const gt_group *group = &draft->groups[draft->group_of[input->task]];
    GT_EACH_IN (t, &group->members)
        GT_EACH_CONTACT (contact, draft, t)
            if (contact != input && races(feeder, contact->view, contact->writes))
                return false;
    gt_program epilogue;
    if (!group->epilogue)
        return true;
    if (!gt_plan_program(draft, group, false, &epilogue) || gt_program_is_idle(&epilogue))
        return false;
    for (int v = 0; v < epilogue.value_count; v++)
        if (epilogue.values[v].origin == GT_LOADED && races(feeder, epilogue.values[v].view, false))
            return false;
    return true;
}

static void try_feeding(gt_draft *draft, gt_group *group, const gt_contact *input) {
    const gt_fusion *row = gt_prologue_for(draft, input);
    if (!row || row->form != GT_PROLOGUE_STORING || !gt_contacts_match(input, input->source))
        return;
    gt_group *feeder = &draft->groups[draft->group_of[input->source->task]];
    gt_program program;
    if (feeder->anchor >= 0 || feeder->by_rows || feeder->count != input->view->count ||
        (feeder->columns && feeder->columns != input->view->size[1]) ||
        gt_group_has_total(draft, feeder) || gt_group_is_between(draft, feeder, group) ||
        !gt_plan_prologue(draft, input, &feeder->members, &program) ||
        !is_clear_of(draft, &program, input))
        return;
    group->fed = input;
    group->feeder = feeder->members;
    gt_group_absorb(draft, group, feeder);
}

void gt_plan_feed(gt_draft *draft) {
    GT_EACH_IN (t, &draft->live) {
        gt_group *group = &draft->groups[draft->group_of[t]];
        if (group->anchor != t || gt_prologue_input(draft, group))
            continue;
        GT_EACH_CONTACT (read, draft, t)
            if (read->source && !group->fed)
                try_feeding(draft, group, read);
    }
}
