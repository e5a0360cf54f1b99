/* The third pass: chooses the values that reach memory.
 *
 * It starts from as few as could be, and stores each value that turns out to be wanted where it
 * cannot be made again, or only at a greater cost in bytes. One more store may spoil the memory
 * that another value was to be made from, so it goes round until nothing changes. */
#include "plan/draft.h"

enum {
    MOST_REPEATED = 8, /* tasks that a step does again for the sake of one value */
    MOST_LEAVES = 8,
    CHEAP_LEAVES = 2, /* a recipe that reads more is worse than a store, if it is ever run */
};

/* All that it takes to make a value from what is in memory. */
typedef struct {
    gt_set tasks;
    int task_count, leaf_count;
    bool anchored; /* one of them has a kernel of its own, so only a recipe can do it */
    const gt_contact *leaves[MOST_LEAVES]; /* the large reads, each tensor once */
} making;

/* Whether a later store touches what the contact does. */
static bool is_disturbed(const gt_contact *contact) {
    for (const gt_contact *other = contact->later; other; other = other->later)
        if (other->writes && other->stored && gt_contacts_overlap(other, contact))
            return true;
    return false;
}

static bool is_same_tensor(const gt_contact *a, const gt_contact *b) {
    return a->view->block == b->view->block && gt_contacts_match(a, b);
}

static bool add_leaf(making *m, const gt_contact *read) {
    for (int i = 0; i < m->leaf_count; i++)
        if (is_same_tensor(m->leaves[i], read))
            return true;
    if (m->leaf_count == MOST_LEAVES)
        return false;
    m->leaves[m->leaf_count++] = read;
    return true;
}

/* Whether making a read's task again means making its source again. A value for each row is
 * stored instead, as that costs little and its reduction cannot be repeated. */
static bool needs_source(const gt_contact *read) {
    return read->source && !read->source->stored && read->source->view->count == read->view->count;
}

static bool is_anchored(const gt_draft *draft, const gt_contact *write) {
    const gt_group *group = &draft->groups[draft->group_of[write->task]];
    return group->anchor == write->task && group->epilogue &&
           group->epilogue->operand == write->operand;
}

static bool trace(const gt_draft *draft, const gt_contact *value, making *m) {
    const gt_task *task = &draft->tasks[value->task];
    if (gt_set_has(&m->tasks, value->task))
        return true;
    bool anchored = is_anchored(draft, value) &&
                    draft->groups[draft->group_of[value->task]].epilogue->form == GT_EPILOGUE_ANY;
    if (!anchored && (task->kind != GT_OP_POINTWISE || gt_formula_of(task->n)->flags & GT_NOISY))
        return false;
    m->anchored |= anchored;
    gt_set_add(&m->tasks, value->task);
    m->task_count++;
    GT_EACH_CONTACT (read, draft, value->task) {
        if (read->writes)
            continue;
        if (needs_source(read)
                ? !trace(draft, read->source, m)
                : is_disturbed(read) || (gt_is_large(draft, read->view) && !add_leaf(m, read)))
            return false;
    }
    return true;
}

/* ---- Making a value again in a later step ---- */

static bool can_take(const gt_draft *draft, const gt_contact *read) {
    const gt_group *group = &draft->groups[draft->group_of[read->task]];
    if (!gt_contacts_match(read, read->source))
        return false;
    if (!read->is_value)
        return gt_prologue_for(draft, read) != NULL;
    return read->view->count == group->count &&
           !(group->epilogue && group->epilogue->form == GT_EPILOGUE_ONE);
}

static bool is_plain_copy(const gt_draft *draft, const gt_contact *read) {
    const gt_task *task = &draft->tasks[read->task];
    return task->kind == GT_OP_POINTWISE && task->n[0] == GT_PW_COPY;
}

/* Adds the other groups that read the value. False if one of them needs it in memory. */
static bool find_takers(const gt_draft *draft, const gt_contact *value, gt_set *takers) {
    int home = draft->group_of[value->task];
    for (const gt_contact *read = value->later; read; read = read->later) {
        if (read->source != value || draft->group_of[read->task] == home)
            continue;
        if (!can_take(draft, read))
            return false;
        gt_set_add(takers, draft->group_of[read->task]);
    }
    return true;
}

/* Those that take a copy of the value count too: one store could serve them all. */
static void find_takers_of_copies(const gt_draft *draft, const gt_contact *value, gt_set *takers) {
    for (const gt_contact *read = value->later; read; read = read->later) {
        const gt_contact *copy = &draft->contacts[read->task][GT_PLACE(pointwise, out)];
        if (read->source == value && is_plain_copy(draft, read) && !copy->stored) {
            find_takers(draft, copy, takers);
            find_takers_of_copies(draft, copy, takers);
        }
    }
}

static bool group_reads(const gt_draft *draft, int group, const gt_contact *leaf) {
    GT_EACH_IN (t, &draft->groups[group].members)
        GT_EACH_CONTACT (read, draft, t)
            if (read->is_value && read->reads && is_same_tensor(read, leaf))
                return true;
    return false;
}

static bool is_all_of_its_group(const gt_draft *draft, const gt_contact *value, const making *m) {
    gt_set others = draft->groups[draft->group_of[value->task]].members;
    gt_set_remove(&others, &m->tasks);
    return gt_set_next(&others, 0) < 0;
}

/* A store is written once and read by each taker. Without it they read the leaves they lack, and a
 * pass that had nothing else to do reads none. */
static bool is_cheaper_again(const gt_draft *draft, const gt_contact *value, const making *m,
                             const gt_set *takers) {
    int64_t stored = gt_view_traffic(value->view), again = 0;
    for (int i = 0; i < m->leaf_count && is_all_of_its_group(draft, value, m); i++)
        stored += gt_view_traffic(m->leaves[i]->view);
    GT_EACH_IN (group, takers) {
        if (group == draft->group_of[value->task])
            continue;
        stored += gt_view_traffic(value->view);
        for (int i = 0; i < m->leaf_count; i++)
            again +=
                group_reads(draft, group, m->leaves[i]) ? 0 : gt_view_traffic(m->leaves[i]->view);
    }
    return again < stored;
}

/* ---- Leaving a visible value as a recipe ---- */

/* A recipe keeps its inputs for a turn longer. So of the tasks with a kernel of their own, only
 * those are worth one whose result is much larger than all that they read. */
static bool expands(const gt_task *task) {
    int count = gt_op_infos[task->kind].operand_count;
    int64_t read = 0;
    for (int i = 1; i < count; i++) {
        if (task->arg[i].data && (!task->arg[i - 1].data || gt_task_writes(task, i)))
            return false;
        read += task->arg[i].data ? task->arg[i].bytes : 0;
    }
    return count <= GT_RECIPE_OPERANDS && !gt_task_reads(task, 0) &&
           3 * read <= 2 * task->arg[0].bytes;
}

bool gt_task_may_wait(const gt_lane *lane, const gt_task *task) {
    const gt_view *out = &task->arg[0];
    if (!out->data || out->count < lane->ctx->settings.large ||
        out->block->life.store_count == out->count ||
        (task->kind != GT_OP_POINTWISE && !expands(task)))
        return false;
    for (int i = 0; i < gt_op_infos[task->kind].operand_count && task->arg[i].data; i++) {
        const gt_block *block = task->arg[i].block;
        if (!gt_block_is_managed(block) || block->many_streams || block->life.in_hand)
            return false;
    }
    return true;
}

/* A second copy of what a step makes is no work of its own. Its readers often come after a cut. */
static bool is_duplicate(const gt_draft *draft, const gt_contact *value) {
    const gt_contact *source = draft->contacts[value->task][GT_PLACE(pointwise, a)].source;
    return is_plain_copy(draft, value) && source &&
           draft->group_of[source->task] == draft->group_of[value->task];
}

static bool is_worth_postponing(const gt_draft *draft, const gt_contact *value, const making *m) {
    const gt_task *task = &draft->tasks[value->task];
    if (!draft->segment->may_postpone ||
        !(value->readers || value->view->block->life.state != GT_LIVE ||
          is_duplicate(draft, value)) ||
        (task->revived && m->leaf_count > CHEAP_LEAVES))
        return false;
    /* A recipe must not keep alive the memory that its owner has given up. */
    for (int i = 0; i < m->leaf_count; i++)
        if (m->leaves[i]->view->block->life.state == GT_TAKEN)
            return false;
    GT_EACH_IN (t, &m->tasks)
        if (!gt_task_may_wait(draft->lane, &draft->tasks[t]) ||
            is_disturbed(&draft->contacts[t][0]))
            return false;
    return true;
}

/* ---- The pass ---- */

/* Notes what a making needs. Returns whether that stored anything more. */
static bool commit(gt_draft *draft, const making *m, bool postponed) {
    bool changed = false;
    GT_EACH_IN (t, &m->tasks) {
        GT_EACH_CONTACT (contact, draft, t) {
            if (contact->writes) {
                contact->remade = true;
                contact->postponed |= postponed;
            } else if (contact->source && !contact->source->stored && !needs_source(contact)) {
                changed = contact->source->stored = true;
            }
        }
    }
    return changed;
}

static bool has_other(const gt_set *groups, int group) {
    int first = gt_set_next(groups, 0);
    return first >= 0 && (first != group || gt_set_next(groups, first + 1) >= 0);
}

/* Returns whether it stored anything more. */
static bool decide(gt_draft *draft, gt_contact *value) {
    gt_set takers = {0};
    bool spared =
        (value->is_value || is_anchored(draft, value)) && find_takers(draft, value, &takers);
    if (spared && gt_set_next(&takers, 0) < 0 && !value->visible)
        return false;
    find_takers_of_copies(draft, value, &takers);
    bool repeated = has_other(&takers, draft->group_of[value->task]);
    making m = {0};
    spared = spared && value->view->count >= draft->lane->ctx->settings.large &&
             trace(draft, value, &m) &&
             (!repeated || (m.task_count <= MOST_REPEATED && !m.anchored)) &&
             (!value->visible || is_worth_postponing(draft, value, &m));
    if (spared && is_cheaper_again(draft, value, &m, &takers))
        return commit(draft, &m, value->visible);
    return value->stored = true;
}

void gt_plan_choose_stores(gt_draft *draft) {
    for (bool changed = true; changed;) {
        changed = false;
        GT_EACH_IN (t, &draft->live)
            GT_EACH_CONTACT (contact, draft, t)
                contact->remade = contact->postponed = false;
        GT_EACH_IN (t, &draft->live)
            GT_EACH_CONTACT (write, draft, t)
                if (write->writes && !write->stored)
                    changed |= decide(draft, write);
    }
}

/* Unlike a recipe, a derivation is no part of the queue's order: even a postponed write spoils it.
 */
static bool stays_readable(const gt_contact *read) {
    for (const gt_contact *other = read->later; other; other = other->later)
        if (other->writes && gt_contacts_overlap(other, read))
            return false;
    return (!read->source || read->source->stored) && gt_block_is_managed(read->view->block);
}

bool gt_plan_derive(const gt_draft *draft, const gt_contact *result, gt_deriving *out) {
    making m = {0};
    if (!result->stored || !result->visible || !result->flat || !draft->segment->may_postpone ||
        result->view->count < draft->lane->ctx->settings.large || !stays_readable(result) ||
        !trace(draft, result, &m) || m.anchored || m.task_count > GT_MAX_DERIVING ||
        m.leaf_count != 1 || !m.leaves[0]->flat || m.leaves[0]->view->bytes > result->view->bytes)
        return false;
    out->count = 0;
    GT_EACH_IN (t, &m.tasks) {
        GT_EACH_CONTACT (contact, draft, t) {
            int8_t *from = &out->from[out->count][contact->operand];
            *from = -1;
            if (contact->writes ? !contact->flat
                                : !needs_source(contact) && !stays_readable(contact))
                return false;
            for (int8_t i = 0; i < out->count && needs_source(contact); i++)
                if (out->task[i] == contact->source->task)
                    *from = i;
        }
        out->task[out->count++] = (int16_t)t;
    }
    return true;
}
