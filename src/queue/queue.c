/* The queue of one lane. */
#include "queue/queue.h"

#include <stdlib.h>
#include <string.h>

#include "queue/profile.h"
#include "queue/replay.h"

/* From SOFT_LIMIT tasks on, the queue is cut where that costs no fusion. */
enum { SOFT_LIMIT = 64, HARD_LIMIT = GT_MAX_STEPS, HELD_BYTES = 512 << 20 };
/* After a wait the device is idle, so it is started as soon as tasks that touch this much memory
 * will keep it busy while the script queues the rest. */
enum { HEAD_START_BYTES = 512 << 20 };

struct gt_queue {
    int count, view_count;
    int ahead; /* tasks that had a head start; they still count, so that later cuts stay put */
    int64_t allocated, touched;
    bool flushing, idle;
    gt_replay_cache *cache;
    gt_task tasks[HARD_LIMIT];
    gt_view views[HARD_LIMIT * GT_MAX_OPERANDS];
};

gt_status gt_queue_create(gt_lane *lane) {
    lane->queue = calloc(1, sizeof *lane->queue);
    if (!lane->queue || !(lane->queue->cache = gt_replay_create()))
        return gt_fail(lane->ctx, GT_ENOMEM, "out of host memory");
    return GT_OK;
}

void gt_queue_destroy(gt_lane *lane) {
    if (lane->queue && lane->queue->cache)
        gt_replay_destroy(lane, lane->queue->cache);
    free(lane->queue);
    lane->queue = NULL;
}

void gt_queue_note_allocation(gt_lane *lane, int64_t bytes) {
    if (lane->queue)
        lane->queue->allocated += bytes;
}

void gt_queue_note_idle(gt_lane *lane) { lane->queue->idle = true; }

gt_status gt_queue_reserve(gt_lane *lane, gt_op_kind kind, gt_task **out) {
    gt_queue *queue = lane->queue;
    if (queue->flushing)
        return gt_fail(lane->ctx, GT_EINVAL, "a finalizer cannot use Cuda tensors during a launch");
    bool heavy = gt_op_infos[kind].flags & GT_OP_HEAVY;
    int count = queue->ahead + queue->count;
    if (count >= (heavy ? SOFT_LIMIT : HARD_LIMIT)) {
        GT_TRY(gt_queue_flush(lane));
    } else if (heavy && queue->idle && queue->touched >= HEAD_START_BYTES) {
        GT_TRY(gt_queue_flush(lane));
        queue->ahead = count;
    }
    *out = &queue->tasks[queue->count];
    (*out)->arg = &queue->views[queue->view_count];
    return GT_OK;
}

gt_status gt_queue_append(gt_lane *lane, bool launch_now) {
    gt_queue *queue = lane->queue;
    const gt_task *task = &queue->tasks[queue->count++];
    for (int i = 0; i < gt_op_infos[task->kind].operand_count; i++) {
        const gt_view *view = &queue->views[queue->view_count++];
        if (view->data) {
            queue->touched += view->bytes;
            gt_block_retain(view->block);
            gt_block_note_stream(view->block, lane);
        }
    }
    if (lane->ctx->settings.fusion)
        gt_tasks_gather(queue->tasks, queue->count);
    return launch_now || queue->allocated > HELD_BYTES ? gt_queue_flush(lane) : GT_OK;
}

static gt_status launch_each(gt_lane *lane, const gt_step *steps, int count) {
    gt_context *ctx = lane->ctx;
    const gt_backend *backend = lane->device->backend;
    gt_status first = GT_OK;
    char message[sizeof ctx->error];
    if (backend->foresee)
        backend->foresee(lane, steps, count);
    for (int i = 0; i < count; i++) {
        if (ctx->profile)
            backend->mark(lane, i);
        gt_status status = backend->launch(lane, &steps[i]);
        if (status != GT_OK && first == GT_OK) {
            first = status;
            memcpy(message, ctx->error, sizeof message);
        }
    }
    if (ctx->profile)
        backend->mark(lane, count);
    return first == GT_OK ? GT_OK : gt_fail(ctx, first, "%s", message);
}

static gt_status launch_segment(gt_lane *lane) {
    gt_context *ctx = lane->ctx;
    gt_queue *queue = lane->queue;
    gt_step steps[GT_MAX_STEPS];
    gt_segment *segment = NULL;
    if (ctx->settings.replay && queue->count > 1)
        segment = gt_replay_find(lane, queue->cache, queue->tasks, queue->count);
    int count = segment ? gt_replay_steps(segment, queue->tasks, steps) : 0;
    for (int done = count ? queue->count : 0; done < queue->count; done += steps[count++].count) {
        const gt_task *next = &queue->tasks[done];
        steps[count] =
            (gt_step){next, ctx->settings.fusion ? gt_step_length(next, queue->count - done) : 1};
    }
    bool replayed = segment && gt_replay_launch(lane, segment, steps, count);
    gt_status status = replayed ? GT_OK : launch_each(lane, steps, count);

    ctx->counts.segments++;
    ctx->counts.tasks += queue->count;
    ctx->counts.steps += count;
    ctx->counts.replays += replayed;
    ctx->counts.replayed_steps += replayed ? count : 0;
    for (int i = 0; i < count; i++)
        ctx->counts.fused_tasks += steps[i].count > 1 ? steps[i].count : 0;
    if (ctx->profile && status == GT_OK)
        gt_profile_segment(lane, steps, count, replayed);
    return status;
}

gt_status gt_queue_flush(gt_lane *lane) {
    gt_queue *queue = lane->queue;
    if (!queue || queue->count == 0 || queue->flushing)
        return GT_OK;
    queue->flushing = true;
    gt_status status = launch_segment(lane);
    for (int i = 0; i < queue->view_count; i++)
        if (queue->views[i].data)
            gt_block_release(queue->views[i].block);
    queue->count = queue->view_count = queue->ahead = 0;
    queue->allocated = queue->touched = 0;
    queue->flushing = queue->idle = false;
    return status;
}
