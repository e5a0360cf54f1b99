/* The second pass: gathers tasks into steps.
 *
 * Each task starts as a group of its own, which is then merged with all that it can be: first with
 * an anchor whose result it takes, then with the groups that give it a value or read what it reads.
 * A merge never looks at positions, only at the dependencies between groups. */
#include "plan/draft.h"

static gt_group *group_of(const gt_draft *draft, int task) {
    return &draft->groups[draft->group_of[task]];
}

static bool sets_meet(const gt_set *a, const gt_set *b) {
    for (int w = 0; w < GT_SET_WORDS; w++)
        if (a->words[w] & b->words[w])
            return true;
    return false;
}

/* ---- A task's own group ---- */

/* Whether the contact can be a program's value: its task's, or the result that an epilogue takes.
 */
static bool may_be_value(const gt_draft *draft, const gt_contact *contact) {
    if (contact->is_value || !contact->flat || contact->reads)
        return contact->is_value;
    for (const gt_fusion *row = draft->lane->device->backend->fusions; row->anchor; row++)
        if (row->anchor == draft->tasks[contact->task].kind && !gt_form_is_prologue(row->form) &&
            row->operand == contact->operand)
            return true;
    return false;
}

/* Whether one pass keeps the two in order, as one thread, or one row's threads, does both. */
static bool stay_in_order(const gt_draft *draft, const gt_contact *earlier,
                          const gt_contact *later) {
    return may_be_value(draft, earlier) && later->is_value &&
           (gt_contacts_match(earlier, later) || gt_contact_spreads(earlier, later) ||
            gt_contact_spreads(later, earlier));
}

static void start_group(gt_draft *draft, int t) {
    const gt_task *task = &draft->tasks[t];
    gt_group *group = &draft->groups[t];
    gt_part part = gt_task_part(task);
    draft->group_of[t] = (int16_t)t;
    *group = (gt_group){.anchor = part == GT_NO_PART ? t : -1, .by_rows = part == GT_ALONG_ROWS};
    gt_set_add(&group->members, t);
    if (part != GT_NO_PART) {
        group->count = gt_task_count(task);
        group->columns = gt_task_columns(task);
    }
    GT_EACH_CONTACT (contact, draft, t) {
        for (const gt_contact *other = contact->earlier; other; other = other->earlier) {
            if (other->task == t || !(other->writes || contact->writes) ||
                !gt_contacts_overlap(other, contact))
                continue;
            gt_set_join(&group->after, &group_of(draft, other->task)->after);
            gt_set_join(&group->after, &group_of(draft, other->task)->members);
            if (!stay_in_order(draft, other, contact))
                gt_set_add(&group->apart, other->task);
        }
    }
}

/* ---- Merging ---- */

bool gt_group_is_between(const gt_draft *draft, const gt_group *first, const gt_group *second) {
    GT_EACH_IN (t, &second->after) {
        const gt_group *third = group_of(draft, t);
        if (third != first && third != second && sets_meet(&third->after, &first->members))
            return true;
    }
    return false;
}

/* Tasks walk either all the elements or, beside a reduction along rows, one for each row. */
static bool agree_on_shape(const gt_group *a, const gt_group *b, gt_group *merged) {
    const gt_group *larger = a->count >= b->count ? a : b, *smaller = larger == a ? b : a;
    merged->count = larger->count;
    merged->columns = larger->columns ? larger->columns : smaller->columns;
    merged->by_rows = a->by_rows || b->by_rows;
    if (a->count == b->count)
        return !a->columns || !b->columns || a->columns == b->columns;
    return larger->by_rows && !smaller->columns && smaller->anchor < 0 &&
           smaller->count * larger->columns == larger->count;
}

bool gt_group_has_total(const gt_draft *draft, const gt_group *group) {
    GT_EACH_IN (t, &group->members)
        if (draft->tasks[t].kind == GT_OP_REDUCE_ALL)
            return true;
    return false;
}

static void join_sets(gt_group *a, const gt_group *b) {
    gt_set_join(&a->members, &b->members);
    gt_set_join(&a->after, &b->after);
    gt_set_join(&a->apart, &b->apart);
}

void gt_group_absorb(gt_draft *draft, gt_group *a, gt_group *b) {
    join_sets(a, b);
    GT_EACH_IN (t, &b->members)
        draft->group_of[t] = (int16_t)(a - draft->groups);
    b->members = (gt_set){0};
    /* What followed either now follows both, and all that they follow. */
    for (gt_group *other = draft->groups; other < draft->groups + draft->count; other++) {
        if (other == a || !sets_meet(&other->after, &a->members))
            continue;
        gt_set_join(&other->after, &a->after);
        gt_set_join(&other->after, &a->members);
    }
}

/* `a` is the one with the anchor, if either has one; `row` is its epilogue's. */
static bool try_merge(gt_draft *draft, gt_group *a, gt_group *b, const gt_fusion *row) {
    if (a == b || b->anchor >= 0 || sets_meet(&a->apart, &b->members) ||
        sets_meet(&b->apart, &a->members))
        return false;
    gt_group merged = *a;
    merged.epilogue = row;
    join_sets(&merged, b);
    gt_program program;
    if (!agree_on_shape(a, b, &merged) || (row && merged.by_rows) ||
        (gt_group_has_total(draft, &merged) && (merged.columns || row)) ||
        gt_group_is_between(draft, a, b) || gt_group_is_between(draft, b, a) ||
        !gt_plan_program(draft, &merged, true, &program))
        return false;
    *a = merged;
    gt_group_absorb(draft, a, b);
    return true;
}

static bool is_open(const gt_group *group) {
    return group->anchor < 0 || (group->epilogue && group->epilogue->form == GT_EPILOGUE_ANY);
}

static bool merge_programs(gt_draft *draft, gt_group *a, gt_group *b) {
    gt_group *first = b->anchor >= 0 ? b : a, *second = first == a ? b : a;
    return is_open(a) && is_open(b) && try_merge(draft, first, second, first->epilogue);
}

/* ---- Epilogues and prologues ---- */

static bool fits_row(const gt_draft *draft, const gt_fusion *row, const gt_contact *read) {
    const gt_contact *result = read->source;
    const gt_task *task = &draft->tasks[read->task];
    if (row->anchor != draft->tasks[result->task].kind || row->operand != result->operand ||
        gt_form_is_prologue(row->form))
        return false;
    if (row->form == GT_EPILOGUE_ANY)
        return true;
    if (row->kind != task->kind || !(row->inputs & 1U << read->operand) ||
        (task->kind == GT_OP_POINTWISE && task->n[0] != row->formula))
        return false;
    GT_EACH_CONTACT (other, draft, read->task) /* a library takes whole tensors of one type */
        if (other->is_value && (!other->flat || other->view->type != result->view->type))
            return false;
    return row->result != GT_RESULT_DROPPED ||
           (result->readers == 1 && !result->visible && !result->stored);
}

static void join_anchor(gt_draft *draft, const gt_contact *read) {
    gt_contact *result = read->source;
    gt_group *anchor = group_of(draft, result->task), *own = group_of(draft, read->task);
    if (anchor->anchor != result->task || anchor->epilogue || !result->flat || !read->flat)
        return;
    const gt_view *view = result->view;
    bool image = gt_operand_layout(draft->tasks[result->task].kind, result->operand) == GT_IMAGE;
    anchor->count = view->count;
    for (const gt_fusion *row = draft->lane->device->backend->fusions; row->anchor; row++) {
        anchor->columns = row->form == GT_EPILOGUE_ANY ? view->size[image ? 1 : view->dim - 1] : 0;
        if (!fits_row(draft, row, read) || !try_merge(draft, anchor, own, row))
            continue;
        if (row->form == GT_EPILOGUE_ONE) { /* the kernel stores these, wanted or not */
            result->stored |= row->result == GT_RESULT_STORED;
            GT_EACH_CONTACT (write, draft, read->task)
                write->stored |= write->writes;
        }
        return;
    }
}

const gt_fusion *gt_prologue_for(const gt_draft *draft, const gt_contact *input) {
    const gt_task *task = &draft->tasks[input->task];
    for (const gt_fusion *row = draft->lane->device->backend->fusions; row->anchor; row++)
        if (row->anchor == task->kind && gt_form_is_prologue(row->form) &&
            row->operand == input->operand && input->flat &&
            (!row->applies || row->applies(draft->lane, task, NULL)))
            return row;
    return NULL;
}

/* ---- The pass ---- */

/* The nearest earlier task that reads the same large tensor in the same way, or -1. */
static int fellow_reader(const gt_draft *draft, const gt_contact *read) {
    if (!gt_is_large(draft, read->view))
        return -1;
    for (const gt_contact *other = read->earlier; other && other != read->source;
         other = other->earlier)
        if (other->task != read->task && other->is_value && !other->writes &&
            gt_contacts_match(other, read))
            return other->task;
    return -1;
}

static void place_task(gt_draft *draft, int t, int before) {
    GT_EACH_CONTACT (read, draft, t)
        if (read->source)
            join_anchor(draft, read);
    GT_EACH_CONTACT (read, draft, t)
        if (read->source)
            merge_programs(draft, group_of(draft, read->source->task), group_of(draft, t));
    GT_EACH_CONTACT (read, draft, t) {
        int fellow = read->is_value && read->reads ? fellow_reader(draft, read) : -1;
        if (fellow >= 0)
            merge_programs(draft, group_of(draft, fellow), group_of(draft, t));
    }
    /* Small tasks cost their launch and nothing else, so neighbours share one if they can. */
    gt_group *own = group_of(draft, t);
    if (before >= 0 && own->count < draft->lane->ctx->settings.large &&
        group_of(draft, before)->anchor < 0)
        merge_programs(draft, group_of(draft, before), own);
}

void gt_plan_group(gt_draft *draft) {
    int before = -1;
    GT_EACH_IN (t, &draft->live) {
        start_group(draft, t);
        if (draft->lane->ctx->settings.fusion && draft->groups[t].anchor < 0)
            place_task(draft, t, before);
        before = t;
    }
}
