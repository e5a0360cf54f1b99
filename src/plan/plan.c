/* Runs the passes, and writes their outcome down as steps. */
#include <stdlib.h>
#include <string.h>

#include "plan/draft.h"

/* ---- Programs that fit ---- */

static bool has_program(const gt_group *group) { return group->anchor < 0 || group->epilogue; }

static bool is_group(const gt_group *group) { return gt_set_next(&group->members, 0) >= 0; }

/* Stores what the task would have had to compute again. Returns whether there was any. */
static bool store_inputs(gt_draft *draft, int t) {
    bool any = false;
    GT_EACH_CONTACT (read, draft, t)
        if (read->source && !read->source->stored &&
            draft->group_of[read->source->task] != draft->group_of[t])
            any = read->source->stored = true;
    return any;
}

/* A group fitted when it was formed, so one that no longer does has taken on too much since. */
static bool relieve_groups(gt_draft *draft) {
    bool any = false;
    gt_program program;
    for (const gt_group *group = draft->groups; group < draft->groups + draft->count; group++) {
        if (!is_group(group))
            continue;
        const gt_contact *input = gt_prologue_input(draft, group);
        if (input && !gt_plan_prologue(draft, input, &group->feeder, &program))
            any |= store_inputs(draft, group->anchor);
        if (has_program(group) && !gt_plan_program(draft, group, false, &program))
            GT_EACH_IN (t, &group->members)
                any |= t != group->anchor && store_inputs(draft, t);
    }
    return any;
}

/* ---- Steps ---- */

typedef struct {
    gt_draft *draft;
    gt_plan *plan;
    gt_set written; /* groups */
    /* Of the step in hand: */
    gt_set members;
    gt_touch touches[2 * GT_MAX_VALUES + (2 + 2 * GT_MAX_TAILS) * GT_MAX_OPERANDS];
    int touch_count;
} writer;

static void *copy_of(const void *data, size_t bytes) {
    void *copy = malloc(bytes ? bytes : 1);
    return copy ? memcpy(copy, data, bytes) : NULL;
}

static gt_span *span_of(const writer *w, int t, int operand) {
    return &w->plan->spans[w->draft->segment->block_of[t][operand]];
}

static void touch(writer *w, const gt_task *task, const gt_view *view, int how) {
    gt_span *span = span_of(w, (int)(task - w->draft->tasks), (int)(view - task->arg));
    span->last = (int16_t)w->plan->step_count;
    if (span->first < 0)
        span->first = span->last;
    span->needs_memory |= how != GT_TOUCH_DROPPED;
    w->touches[w->touch_count++] = (gt_touch){view, how};
}

/* The operands that a task's own kernel reaches for. */
static void touch_operands(writer *w, const gt_task *task, unsigned skipped) {
    gt_set_add(&w->members, (int)(task - w->draft->tasks));
    for (int i = 0; i < gt_op_infos[task->kind].operand_count; i++) {
        if (!task->arg[i].data || skipped & 1U << i)
            continue;
        if (gt_task_reads(task, i))
            touch(w, task, &task->arg[i], GT_TOUCH_READ);
        if (gt_task_writes(task, i))
            touch(w, task, &task->arg[i], GT_TOUCH_WRITE);
    }
}

static const gt_contact *contact_of(const writer *w, const gt_view *view) {
    const gt_task *tasks = w->draft->tasks;
    int t = w->draft->count - 1;
    while (tasks[t].arg > view) /* the queue keeps views in the order of their tasks */
        t--;
    return &w->draft->contacts[t][view - tasks[t].arg];
}

/* Whether the range of an unstored value is free to hold anything: it is not, while it holds what
 * some value is made from, as after an op in place. */
static bool is_void(const gt_draft *draft, const gt_contact *write) {
    if (write->remade || write->view->block->life.uses)
        return false;
    for (const gt_contact *other = write->earlier; other; other = other->earlier)
        if (other->reads && draft->contacts[other->task][0].remade &&
            gt_contacts_overlap(other, write))
            return false;
    return true;
}

static void touch_program(writer *w, const gt_program *program) {
    for (int v = 0; v < program->value_count; v++) {
        const gt_value *value = &program->values[v];
        const gt_contact *contact = contact_of(w, value->view);
        const gt_task *task = &w->draft->tasks[contact->task];
        if (value->origin == GT_LOADED)
            touch(w, task, value->view, GT_TOUCH_READ);
        else if (value->stored)
            touch(w, task, value->view, GT_TOUCH_WRITE);
        else if (is_void(w->draft, contact))
            touch(w, task, value->view, GT_TOUCH_DROPPED);
        if (value->origin != GT_LOADED)
            gt_set_add(&w->members, contact->task);
    }
    for (int i = 0; i < program->tail_count; i++)
        touch_operands(w, program->tails[i].task, gt_task_values(program->tails[i].task));
}

static bool add_program(writer *w, const gt_program *program, const gt_program **out) {
    touch_program(w, program);
    return (*out = copy_of(program, sizeof *program)) != NULL;
}

static bool finish_step(writer *w, gt_step *step) {
    const gt_task *members[GT_MAX_STEPS] = {0};
    GT_EACH_IN (t, &w->members)
        members[step->count++] = &w->draft->tasks[t];
    if (!step->anchored)
        step->task = members[0];
    step->touch_count = w->touch_count;
    step->touches = copy_of(w->touches, (size_t)w->touch_count * sizeof *w->touches);
    step->members = copy_of(members, (size_t)step->count * sizeof(gt_task *));
    return step->touches && step->members;
}

static bool write_step(writer *w, const gt_group *group) {
    gt_step *step = &w->plan->steps[w->plan->step_count];
    gt_program program;
    w->members = (gt_set){0};
    w->touch_count = 0;
    bool good = true;
    unsigned fused = 0;
    if (has_program(group)) {
        gt_plan_program(w->draft, group, false, &program);
        if (gt_program_is_idle(&program))
            return true;
        good = add_program(w, &program, &step->program);
        fused = group->epilogue ? 1U << group->epilogue->operand : 0;
    }
    if (group->anchor >= 0) {
        const gt_contact *input = gt_prologue_input(w->draft, group);
        step->anchored = true;
        step->any_epilogue = group->epilogue && group->epilogue->form == GT_EPILOGUE_ANY;
        step->task = &w->draft->tasks[group->anchor];
        if (input) {
            gt_plan_prologue(w->draft, input, &group->feeder, &program);
            good &= add_program(w, &program, &step->prologue);
            step->prologue_operand = input->operand;
            fused |= 1U << input->operand;
        }
        touch_operands(w, step->task, fused);
    }
    good &= finish_step(w, step);
    w->plan->step_count++;
    w->plan->fused_tasks += step->count > 1 ? step->count : 0;
    w->plan->bytes += good ? gt_step_bytes(step) : 0;
    return good;
}

static bool write_with_forerunners(writer *w, int index) {
    const gt_group *group = &w->draft->groups[index];
    if (gt_set_has(&w->written, index))
        return true;
    gt_set_add(&w->written, index);
    GT_EACH_IN (t, &group->after)
        if (!write_with_forerunners(w, w->draft->group_of[t]))
            return false;
    return write_step(w, group);
}

static void write_fate(writer *w, int t) {
    const gt_contact *out = &w->draft->contacts[t][0];
    gt_plan *plan = w->plan;
    if (!out->view || !out->writes)
        return;
    plan->fates[t] = out->postponed ? GT_POSTPONED : out->stored ? GT_STORED : GT_DONE;
    GT_EACH_CONTACT (contact, w->draft, t)
        span_of(w, t, contact->operand)->kept |= out->postponed;
    plan->deriving_count += gt_plan_derive(w->draft, out, &plan->derivings[plan->deriving_count]);
}

/* A step runs where its last task stood, unless an earlier step needs it. */
static bool write_plan(gt_draft *draft, gt_plan *plan) {
    writer w = {draft, plan};
    for (int b = 0; b < draft->segment->block_count; b++)
        plan->spans[b].first = plan->spans[b].last = -1;
    GT_EACH_IN (t, &draft->live) {
        int index = draft->group_of[t];
        if (gt_set_next(&draft->groups[index].members, t + 1) < 0 &&
            !write_with_forerunners(&w, index))
            return false;
        write_fate(&w, t);
    }
    return true;
}

gt_plan *gt_plan_make(gt_lane *lane, const gt_segment *segment) {
    size_t count = (size_t)segment->count;
    gt_draft draft = {lane,
                      segment,
                      segment->tasks,
                      segment->count,
                      .groups = calloc(count, sizeof *draft.groups),
                      .contacts = calloc(count, sizeof *draft.contacts)};
    gt_plan *plan = calloc(1, sizeof *plan);
    bool good = plan && draft.groups && draft.contacts &&
                (plan->steps = calloc(count, sizeof *plan->steps)) &&
                (plan->derivings = calloc(count, sizeof *plan->derivings)) &&
                (plan->spans = calloc((size_t)segment->block_count, sizeof *plan->spans)) &&
                gt_plan_number_values(&draft);
    if (good) {
        gt_plan_group(&draft);
        do
            gt_plan_choose_stores(&draft);
        while (relieve_groups(&draft));
        gt_plan_feed(&draft);
        good = write_plan(&draft, plan);
    }
    free(draft.groups);
    free(draft.contacts);
    if (!good)
        gt_plan_free(plan);
    return good ? plan : NULL;
}

void gt_plan_free(gt_plan *plan) {
    if (!plan)
        return;
    for (int i = 0; i < plan->step_count; i++) {
        free((void *)plan->steps[i].program);
        free((void *)plan->steps[i].prologue);
        free((void *)plan->steps[i].members);
        free(plan->steps[i].touches);
    }
    free(plan->steps);
    free(plan->derivings);
    free(plan->spans);
    free(plan);
}
