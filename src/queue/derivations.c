/* Derivations: how a stored value came from one other tensor. */
#include "queue/derivations.h"

#include <stdlib.h>
#include <string.h>

#include "queue/state.h"

enum { OPERANDS = 1 + GT_MAX_INPUTS, OUT = GT_PLACE(pointwise, out) };

typedef struct gt_derivation {
    struct gt_derivation *next;
    gt_deriving how;
    gt_task tasks[GT_MAX_DERIVING];
    gt_view views[GT_MAX_DERIVING][OPERANDS];
    /* The blocks that it holds, as they were: the value's own, and then those that it reads. */
    int block_count;
    struct {
        gt_block *block;
        uint64_t version;
    } blocks[1 + GT_MAX_DERIVING * GT_MAX_INPUTS];
} gt_derivation;

static const gt_view *result_of(const gt_derivation *d) { return &d->views[d->how.count - 1][OUT]; }

static void hold(gt_derivation *d, gt_block *block) {
    gt_block_retain(block);
    block->life.held++;
    d->blocks[d->block_count].block = block;
    d->blocks[d->block_count++].version = block->life.version;
}

static void adopt(gt_queue *queue, const gt_deriving *how) {
    gt_derivation *d = malloc(sizeof *d);
    if (!d)
        return;
    d->next = queue->derivations;
    d->how = *how;
    d->block_count = 0;
    hold(d, queue->tasks[how->task[how->count - 1]].pointwise->out.block);
    for (int t = 0; t < how->count; t++) {
        d->tasks[t] = queue->tasks[how->task[t]];
        d->tasks[t].arg = memcpy(d->views[t], d->tasks[t].arg, sizeof d->views[t]);
        d->tasks[t].revived = false;
        for (int i = OUT + 1; i < OPERANDS && d->views[t][i].data; i++)
            if (how->from[t][i] < 0)
                hold(d, d->views[t][i].block);
    }
    queue->derivations = d->blocks[0].block->life.derivation = d;
}

void gt_derivations_adopt(gt_lane *lane, const gt_plan *plan) {
    for (int i = 0; i < plan->deriving_count; i++)
        adopt(lane->queue, &plan->derivings[i]);
}

static bool still_holds(const gt_derivation *d) {
    for (int i = 0; i < d->block_count; i++) {
        const gt_block *block = d->blocks[i].block;
        if (!gt_block_is_managed(block) || block->life.version != d->blocks[i].version ||
            block->life.state != GT_LIVE || block->many_streams)
            return false;
    }
    return d->blocks[0].block->life.derivation == d;
}

/* Queues the tasks with results of their own, which nothing outlives. Returns the last, or NULL. */
static gt_block *queue_again(gt_lane *lane, const gt_derivation *d) {
    gt_block *results[GT_MAX_DERIVING];
    int made = 0;
    for (; made < d->how.count; made++) {
        gt_view views[OPERANDS];
        gt_task task = d->tasks[made];
        task.arg = memcpy(views, task.arg, sizeof views);
        task.scope = lane->ctx->scope;
        if (!(results[made] = gt_block_promise(lane->device, lane->stream_key, views[OUT].bytes)))
            break;
        results[made]->life.state = GT_REPLACED;
        for (int i = 0; i < OPERANDS && views[i].data; i++) {
            int from = i == OUT ? made : d->how.from[made][i];
            if (from >= 0 && from <= made) {
                views[i].block = results[from];
                views[i].offset = 0;
            }
        }
        gt_queue_push(lane, &task);
    }
    gt_block *last = made > 0 && made == d->how.count ? results[--made] : NULL;
    while (made > 0)
        gt_block_release(results[--made]);
    return last;
}

int gt_derivations_apply(gt_lane *lane, gt_task *task, gt_block **stand_ins) {
    int count = 0;
    /* A copy would gain nothing, and an op in place has the value in hand. */
    for (int i = OUT + 1; task->n[0] != GT_PW_COPY && i < OPERANDS && task->arg[i].data; i++) {
        gt_view *input = &task->arg[i];
        const gt_derivation *d = input->block->life.derivation;
        if (!d || input->block == task->pointwise->out.block || !lane->ctx->settings.fusion ||
            input->block->stream != lane->stream_key || !still_holds(d) ||
            input->offset != result_of(d)->offset || !gt_views_walk_alike(input, result_of(d)) ||
            lane->queue->segment.count + d->how.count >= GT_MAX_STEPS ||
            !(stand_ins[count] = queue_again(lane, d)))
            continue;
        input->block = stand_ins[count++];
        input->offset = 0;
    }
    return count;
}

static bool is_wanted(const gt_derivation *d) {
    for (int i = 0; i < d->block_count; i++) {
        const gt_block *block = d->blocks[i].block;
        if (block->references == block->life.held + block->life.queued)
            return false;
    }
    return true;
}

static void forget(gt_derivation **link) {
    gt_derivation *d = *link;
    *link = d->next;
    if (d->blocks[0].block->life.derivation == d)
        d->blocks[0].block->life.derivation = NULL;
    for (int i = 0; i < d->block_count; i++) {
        d->blocks[i].block->life.held--;
        gt_block_release(d->blocks[i].block);
    }
    free(d);
}

void gt_derivations_sweep(gt_lane *lane) {
    for (gt_derivation **link = &lane->queue->derivations; *link;) {
        if (still_holds(*link) && is_wanted(*link))
            link = &(*link)->next;
        else
            forget(link);
    }
}

void gt_derivations_clear(gt_lane *lane) {
    while (lane->queue->derivations)
        forget(&lane->queue->derivations);
}
