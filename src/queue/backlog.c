/* Setting segments aside while the back end gets ready for them. */
#include "queue/backlog.h"

#include <stdlib.h>

#include "core/kept_step.h"

enum { MOST_STEPS = 2048 }; /* at some 15 KB each */

typedef struct gt_late_segment {
    struct gt_late_segment *next;
    int count;
    gt_step_parts *parts[GT_MAX_STEPS];
    gt_step steps[];
} late_segment;

static void discard(late_segment *segment) {
    for (int i = 0; i < segment->count; i++)
        free(segment->parts[i]);
    free(segment);
}

static late_segment *keep(const gt_plan *plan) {
    late_segment *segment = calloc(1, sizeof *segment + (size_t)plan->step_count * sizeof(gt_step));
    for (int i = 0; segment && i < plan->step_count; i++) {
        if (!(segment->parts[segment->count++] = gt_step_parts_for(&plan->steps[i]))) {
            discard(segment);
            return NULL;
        }
        segment->steps[i] = gt_step_keep(segment->parts[i], &plan->steps[i]);
    }
    return segment;
}

bool gt_backlog_take(gt_lane *lane, const gt_plan *plan, bool is_new) {
    const gt_backend *backend = lane->device->backend;
    gt_backlog *backlog = &lane->queue->backlog;
    /* The profiler times each segment as it is launched. */
    if (!backend->prepare || lane->ctx->profile || !(is_new || lane->behind))
        return false;
    backlog->patient = backend->prepare(lane, plan->steps, plan->step_count);
    late_segment *segment = backlog->patient || lane->behind ? keep(plan) : NULL;
    if (!segment)
        return false;
    *(lane->behind ? &backlog->last->next : &backlog->first) = segment;
    backlog->last = segment;
    backlog->steps += plan->step_count + 1; /* a segment with none takes room too */
    lane->device->lanes_behind += !lane->behind;
    lane->behind = true;
    return true;
}

bool gt_backlog_may_wait(const gt_lane *lane) {
    return lane->queue->backlog.patient && lane->queue->backlog.steps < MOST_STEPS;
}

gt_status gt_backlog_launch(gt_lane *lane) {
    if (!lane->behind)
        return GT_OK;
    const gt_backend *backend = lane->device->backend;
    gt_context *ctx = lane->ctx;
    gt_status first = GT_OK;
    char message[sizeof ctx->error];
    for (late_segment *segment = lane->queue->backlog.first, *next; segment; segment = next) {
        if (backend->foresee)
            backend->foresee(lane, segment->steps, segment->count);
        for (int i = 0; i < segment->count; i++) {
            gt_status status = backend->launch(lane, &segment->steps[i]);
            if (status != GT_OK && first == GT_OK) {
                first = status;
                memcpy(message, ctx->error, sizeof message);
            }
        }
        next = segment->next;
        discard(segment);
    }
    lane->queue->backlog = (gt_backlog){0};
    lane->device->lanes_behind--;
    lane->behind = false;
    if (backend->foresee)
        backend->foresee(lane, NULL, 0);
    return first == GT_OK ? GT_OK : gt_fail(ctx, GT_EDEVICE, "%s", message);
}
