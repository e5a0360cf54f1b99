/* Runs a plan that repeats as a recorded graph. */
#include "queue/graphs.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_GRAPHS = 512,  /* a recurrent net unrolled over 50 clones has about 150 */
    MAX_FAILURES = 10, /* each doubles the sightings until the next attempt to record */
};

typedef struct {
    int sightings, failures;
    gt_graph *graph;
    uint64_t *variables; /* of each step in turn, as the graph has them now */
} known_graph;

static void drop_graph(void *value, void *data) {
    known_graph *known = value;
    gt_lane *lane = data;
    if (known->graph)
        lane->device->backend->forget(lane, known->graph);
    free(known->variables);
    known->graph = NULL;
    known->variables = NULL;
}

void gt_graphs_open(gt_lane *lane) {
    lane->queue->graphs = (gt_memo){sizeof(known_graph), MAX_GRAPHS, drop_graph, lane};
}

static uint64_t *write_frozen(gt_lane *lane, uint64_t *word, const gt_step *step) {
    unsigned frozen = step->anchored ? lane->device->backend->frozen(lane, step) : 0;
    const gt_task *anchor = step->task;
    for (int i = 0; frozen && i < step->touch_count; i++) {
        const gt_view *view = step->touches[i].view;
        bool own =
            view >= anchor->arg && view < anchor->arg + gt_op_infos[anchor->kind].operand_count;
        if (step->touches[i].how != GT_TOUCH_DROPPED &&
            frozen & (own ? 1U << (view - anchor->arg) : GT_FROZEN_FUSED))
            *word++ = (uintptr_t)view->data;
    }
    for (int i = 0; frozen & GT_FROZEN_SCALARS && i < GT_MAX_SCALARS; i++)
        memcpy(word++, &anchor->k[i].value, sizeof *word);
    return word;
}

static known_graph *find_graph(gt_lane *lane, const gt_known_plan *known,
                               const gt_binding *binding) {
    gt_queue *queue = lane->queue;
    uint64_t *word = queue->key;
    *word++ = known->serial;
    *word++ = (uint64_t)lane->stream << 1 | (uint64_t)(lane->ctx->profile != NULL);
    /* A graph's steps wait for those whose memory they touched when it was recorded. */
    for (const gt_loan *loan = binding->loans; loan < binding->loans + binding->loan_count;
         loan++) {
        int shared = loan->donor ? gt_segments_number_of(queue, loan->donor) : loan->bin;
        if (shared < 0)
            continue;
        *word++ = (uint64_t)loan->block << 32 | (uint64_t)shared << 1 | (loan->donor != NULL);
        *word++ = (uint64_t)loan->start;
    }
    for (int i = 0; i < known->plan->step_count; i++)
        word = write_frozen(lane, word, &known->plan->steps[i]);
    return gt_memo_find(&queue->graphs, queue->key, (size_t)(word - queue->key));
}

/* ---- What may differ between two launches: addresses, scalars, and the names in messages ---- */

enum { TASK_WORDS = 1 + sizeof(gt_scalar) * GT_MAX_SCALARS / sizeof(uint64_t) };

static size_t variable_count(const gt_step *step) {
    return (size_t)step->touch_count + (size_t)step->count * TASK_WORDS;
}

/* Notes the step's variables, and says whether they have changed. */
static bool update_variables(uint64_t *word, const gt_step *step) {
    bool changed = false;
    for (int i = 0; i < step->touch_count; i++, word++) {
        changed |= *word != (uintptr_t)step->touches[i].view->data;
        *word = (uintptr_t)step->touches[i].view->data;
    }
    for (int i = 0; i < step->count; i++, word += TASK_WORDS) {
        const gt_task *task = step->members[i];
        changed |= *word != (uintptr_t)task->name ||
                   memcmp(word + 1, (const char *)task->k, sizeof task->k) != 0;
        *word = (uintptr_t)task->name;
        memcpy(word + 1, task->k, sizeof task->k);
    }
    return changed;
}

static bool record(gt_lane *lane, known_graph *known, const gt_plan *plan) {
    size_t words = 1;
    for (int i = 0; i < plan->step_count; i++)
        words += variable_count(&plan->steps[i]);
    uint64_t *word = known->variables = calloc(words, sizeof *word);
    if (!word || !lane->device->backend->record(lane, plan->steps, plan->step_count, &known->graph))
        return false;
    for (int i = 0; i < plan->step_count; word += variable_count(&plan->steps[i++]))
        update_variables(word, &plan->steps[i]);
    lane->ctx->counts.records++;
    return true;
}

static bool patch_and_launch(gt_lane *lane, const known_graph *known, const gt_plan *plan) {
    const gt_backend *backend = lane->device->backend;
    uint64_t *word = known->variables;
    for (int i = 0; i < plan->step_count; word += variable_count(&plan->steps[i++])) {
        if (!update_variables(word, &plan->steps[i]))
            continue;
        if (!backend->patch(lane, known->graph, i, &plan->steps[i]))
            return false;
        lane->ctx->counts.patches++;
    }
    return backend->replay(lane, known->graph);
}

bool gt_graphs_launch(gt_lane *lane, const gt_known_plan *known_plan, const gt_binding *binding) {
    const gt_plan *plan = known_plan->plan;
    bool worth = lane->ctx->settings.replay && plan->step_count > 1;
    known_graph *known = worth ? find_graph(lane, known_plan, binding) : NULL;
    if (!known || (known->sightings += known->sightings < 2) < 2 || lane->behind)
        return false;
    if (known->graph && patch_and_launch(lane, known, plan))
        return true;
    drop_graph(known, lane); /* it may have gone stale, as when a workspace moves */
    if (record(lane, known, plan) && patch_and_launch(lane, known, plan)) {
        known->failures = 0;
        return true;
    }
    drop_graph(known, lane);
    /* The cause may pass, as a lack of memory does. */
    known->failures += known->failures < MAX_FAILURES;
    known->sightings = 2 - (1 << known->failures);
    return false;
}
