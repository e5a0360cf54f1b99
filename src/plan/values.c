/* The first pass: links each read to the write whose value it takes, and finds the dead tasks. */
#include <stdlib.h>

#include "plan/draft.h"

/* Two column ranges of one matrix, such as the gates of a recurrent cell, interleave in memory. */
static bool are_separate_columns(const gt_view *a, const gt_view *b) {
    if (a->dim != 2 || b->dim != 2 || a->type != b->type || a->stride[1] != 1 ||
        b->stride[1] != 1 || a->stride[0] != b->stride[0] || a->stride[0] == 0)
        return false;
    int64_t row = a->stride[0], gap = (b->offset - a->offset) / gt_dtype_size(a->type) % row;
    gap += gap < 0 ? row : 0;
    return gap >= a->size[1] && gap + b->size[1] <= row;
}

bool gt_contacts_overlap(const gt_contact *a, const gt_contact *b) {
    return gt_views_overlap(a->view, b->view) && !are_separate_columns(a->view, b->view);
}

static bool start_alike(const gt_contact *a, const gt_contact *b) {
    return a->view->offset == b->view->offset && a->view->type == b->view->type;
}

bool gt_contacts_match(const gt_contact *a, const gt_contact *b) {
    if (!start_alike(a, b) || a->view->count != b->view->count)
        return false;
    if (a->flat || b->flat)
        return a->flat && b->flat;
    return a->is_value && b->is_value && gt_views_walk_alike(a->view, b->view);
}

bool gt_contact_spreads(const gt_contact *spread, const gt_contact *rows) {
    const gt_view *view = spread->view;
    if (!spread->is_value || spread->flat || !rows->flat || !start_alike(spread, rows) ||
        view->stride[view->dim - 1] != 0)
        return false;
    return view->dim == 1
               ? rows->view->count == 1
               : view->dim == 2 && view->stride[0] == 1 && view->size[0] == rows->view->count;
}

/* Whether the write leaves nothing of what `other` touches. */
static bool covers(const gt_contact *write, const gt_contact *other) {
    const gt_view *a = write->view, *b = other->view;
    if (write->reads)
        return false;
    return gt_contacts_match(write, other) || (gt_view_is_gapless(a) && a->offset <= b->offset &&
                                               b->offset + b->bytes <= a->offset + a->bytes);
}

/* An image is walked as the door lays it out, channels-last; anything else row by row. */
static bool is_flat(const gt_task *task, int operand) {
    const gt_view *view = &task->arg[operand];
    static const int channels_last[] = {0, 2, 3, 1};
    bool image = gt_operand_layout(task->kind, operand) == GT_IMAGE && view->dim == 4;
    int64_t expected = 1;
    for (int i = view->dim - 1; i >= 0; i--) {
        int d = image ? channels_last[i] : i;
        if (view->size[d] != 1 && view->stride[d] != expected)
            return false;
        expected *= view->size[d];
    }
    return true;
}

static void add_contacts(gt_draft *draft, int t, gt_contact **latest) {
    const gt_task *task = &draft->tasks[t];
    unsigned values = gt_task_values(task);
    for (int writing = 0; writing <= 1; writing++) {
        for (int i = 0; i < gt_op_infos[task->kind].operand_count; i++) {
            if (!task->arg[i].data || gt_task_writes(task, i) != writing)
                continue;
            gt_contact *contact = &draft->contacts[t][i];
            gt_contact **last = &latest[draft->segment->block_of[t][i]];
            *contact = (gt_contact){.view = &task->arg[i],
                                    .task = t,
                                    .operand = i,
                                    .earlier = *last,
                                    .reads = gt_task_reads(task, i),
                                    .writes = writing,
                                    .flat = is_flat(task, i),
                                    .is_value = values & 1U << i};
            if (*last)
                (*last)->later = contact;
            *last = contact;
        }
    }
}

/* Before a later contact, or with NULL by the end of the segment. */
static bool is_overwritten(const gt_contact *write, const gt_contact *before) {
    for (const gt_contact *other = write->later; other != before; other = other->later)
        if (other->writes && other->task != write->task && covers(other, write))
            return true;
    return false;
}

/* Links a read to its value. Failing that, all the writes that it may see are stored. */
static void find_source(gt_contact *read) {
    bool nearest = !read->writes;
    for (gt_contact *write = read->earlier; write; write = write->earlier) {
        if (!write->writes || write->task == read->task || !gt_contacts_overlap(write, read))
            continue;
        if (nearest && !write->reads &&
            (gt_contacts_match(write, read) || gt_contact_spreads(read, write))) {
            read->source = write;
            write->readers++;
            return;
        }
        write->stored |= !is_overwritten(write, read);
        if (covers(write, read))
            return;
        nearest = false;
    }
}

/* Backwards, so that the reads of a dead task keep nothing alive. */
static void trace_task(gt_draft *draft, int t) {
    gt_part part = gt_task_part(&draft->tasks[t]);
    /* Other tasks may report a bad index, which is an effect of its own. */
    bool live = part != GT_ELEMENT_WISE && part != GT_ALONG_ROWS;
    GT_EACH_CONTACT (write, draft, t) {
        if (!write->writes)
            continue;
        write->visible = !gt_block_dies(write->view->block) && !is_overwritten(write, NULL);
        live |= write->visible || write->stored || write->readers;
    }
    if (!live)
        return;
    gt_set_add(&draft->live, t);
    GT_EACH_CONTACT (read, draft, t)
        if (read->reads)
            find_source(read);
}

static void unlink_contact(gt_contact *contact) {
    if (contact->earlier)
        contact->earlier->later = contact->later;
    if (contact->later)
        contact->later->earlier = contact->earlier;
}

bool gt_plan_number_values(gt_draft *draft) {
    gt_contact **latest = calloc((size_t)draft->segment->block_count, sizeof(gt_contact *));
    if (!latest)
        return false;
    for (int t = 0; t < draft->count; t++)
        add_contacts(draft, t, latest);
    free(latest);
    for (int t = draft->count - 1; t >= 0; t--) {
        if (draft->lane->ctx->settings.fusion) {
            trace_task(draft, t);
            continue;
        }
        gt_set_add(&draft->live, t);
        GT_EACH_CONTACT (contact, draft, t)
            contact->stored = contact->visible = contact->writes;
    }
    for (int t = 0; t < draft->count; t++)
        GT_EACH_CONTACT (contact, draft, t)
            if (!gt_set_has(&draft->live, t))
                unlink_contact(contact);
    return true;
}
