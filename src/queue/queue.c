/* The queue of one lane. */
#include <stdlib.h>
#include <string.h>

#include "queue/backlog.h"
#include "queue/binding.h"
#include "queue/derivations.h"
#include "queue/graphs.h"
#include "queue/profile.h"
#include "queue/recipes.h"
#include "queue/room.h"
#include "queue/segments.h"
#include "queue/signs.h"

enum {
    /* From so many tasks on, the queue is cut where that costs no fusion. The first segment is
     * short, since the device waits for it. */
    FIRST_CUT = 64,
    LATER_CUT = 160,
    PATIENCE = 16, /* more tasks, while looking for a good place */
    LAST_CUT = GT_MAX_STEPS - 16,
    /* Tasks keep the memory of tensors that the script has dropped. */
    HELD_BYTES = 512 << 20,
    HELD_BLOCKS = 8,
    /* After a wait the device is idle, and gets head starts until it has work in hand. Time is
     * reckoned by the memory that tasks touch, as a clock would move the cuts from turn to turn. */
    TASK_BYTES = 16 << 20,       /* what a device gets through while the script queues a task */
    HEAD_START_BYTES = 64 << 20, /* worth a launch at a good place */
    LAST_START_BYTES = 1 << 30,  /* and at any other */
    STARTING_TASKS = FIRST_CUT + LATER_CUT,
};

gt_status gt_queue_create(gt_lane *lane) {
    gt_queue *queue = lane->queue = calloc(1, sizeof *lane->queue);
    if (!queue)
        return gt_fail(lane->ctx, GT_ENOMEM, "out of host memory");
    queue->segment.tasks = queue->tasks;
    gt_segments_open(lane);
    gt_graphs_open(lane);
    return GT_OK;
}

void gt_queue_destroy(gt_lane *lane) {
    gt_queue *queue = lane->queue;
    if (!queue)
        return;
    gt_recipes_clear(lane);
    gt_derivations_clear(lane);
    while (queue->spent)
        gt_block_unlist(queue->spent);
    gt_memo_clear(&queue->graphs);
    gt_memo_clear(&queue->plans);
    free(queue);
    lane->queue = NULL;
}

void gt_queue_note_allocation(gt_lane *lane, int64_t bytes) {
    if (!lane->queue)
        return;
    lane->queue->allocated += bytes;
    lane->queue->allocations++;
}

void gt_queue_note_idle(gt_lane *lane) { lane->queue->start = (gt_start){STARTING_TASKS}; }

/* ---- Taking tasks ---- */

static gt_status end_segment(gt_lane *lane, bool may_postpone);

/* After an element-wise task, no product still waits for its epilogue. But a 1x1 convolution to
 * fewer channels gains much by taking that task as its prologue. And a task that writes the next
 * one's result, as when that has just grown, may well be dead. */
static bool is_between_layers(const gt_queue *queue, const gt_op *next) {
    int count = queue->segment.count;
    if (count == 0 || queue->tasks[count - 1].kind != GT_OP_POINTWISE)
        return false;
    const gt_view *written = &queue->tasks[count - 1].pointwise->out;
    bool one_by_one = (next->kind == GT_OP_CONV || next->kind == GT_OP_CONV_GRAD_INPUT) &&
                      gt_window_is_one_by_one(next->n);
    return written->block != next->arg[0]->storage->block &&
           (!one_by_one || gt_tensor_count(next->arg[0]) >= written->count);
}

/* A bias's gradient follows the input's, and is best summed in the pass before both. So where the
 * last convolution had a bias, a cut that can wait does so until after the next one's. */
static bool loses_no_fusion(const gt_queue *queue, const gt_op *next) {
    bool convolves = next->kind == GT_OP_CONV_GRAD_INPUT || next->kind == GT_OP_CONV_GRAD_WEIGHT;
    return convolves && queue->sums_biases ? next->kind == GT_OP_CONV_GRAD_WEIGHT
                                           : is_between_layers(queue, next);
}

gt_status gt_queue_consider_cut(gt_lane *lane, const gt_op *next) {
    gt_queue *queue = lane->queue;
    gt_op_kind kind = next->kind;
    if (queue->flushing)
        return gt_fail(lane->ctx, GT_EINVAL, "a finalizer cannot use Cuda tensors during a launch");
    int queued = queue->segment.count, count = queue->ahead + queued;
    int limit = queue->running ? LATER_CUT : FIRST_CUT;
    bool heavy = gt_op_infos[kind].flags & GT_OP_HEAVY;
    if (kind == GT_OP_CONV_GRAD_WEIGHT && queued > 0)
        queue->sums_biases = queue->tasks[queued - 1].kind == GT_OP_CHANNEL_SUM;
    bool good = heavy && loses_no_fusion(queue, next);
    bool holds = queue->allocated > HELD_BYTES && (heavy || queue->allocations >= HELD_BLOCKS);
    bool due = holds || count >= (good ? limit : heavy ? limit + PATIENCE : LAST_CUT);
    gt_start start = {GT_MAX(queue->start.tasks_left - queued, 0),
                      queue->start.lead - (int64_t)queued * TASK_BYTES};
    /* A head start is at least half as long as all before it, which keeps them few. */
    bool grown = 2 * queued >= STARTING_TASKS - queue->start.tasks_left;
    bool starves =
        heavy && start.tasks_left > 0 && start.lead <= 0 && grown &&
        queue->touched >= (is_between_layers(queue, next) ? HEAD_START_BYTES : LAST_START_BYTES);
    if (!due && !starves)
        return GT_OK;
    start.lead = GT_MAX(start.lead, 0) + queue->touched;
    bool running = due || queue->running;
    GT_TRY(queued ? end_segment(lane, true) : GT_OK);
    GT_TRY(gt_backlog_may_wait(lane) ? GT_OK : gt_backlog_launch(lane));
    queue->start = start;
    queue->running = running;
    queue->ahead = due ? 0 : count;
    return GT_OK;
}

void gt_queue_push(gt_lane *lane, const gt_task *task) {
    gt_queue *queue = lane->queue;
    gt_task *kept = &queue->tasks[queue->segment.count++];
    *kept = *task;
    kept->arg = &queue->views[queue->view_count];
    kept->sequence = task->revived ? task->sequence : ++queue->sequence;
    for (int i = 0; i < gt_op_infos[task->kind].operand_count; i++) {
        gt_view *view = &queue->views[queue->view_count++];
        view->data = NULL;
        if (!task->arg[i].data)
            continue;
        gt_view_assign(view, &task->arg[i]);
        gt_block *block = view->block;
        view->data = block->data + view->offset;
        queue->touched += view->bytes;
        gt_block_retain(block);
        gt_block_note_use(block, lane);
        if (gt_block_is_managed(block)) {
            block->life.queued++;
            block->life.version += gt_task_writes(task, i);
        }
    }
}

gt_status gt_queue_append(gt_lane *lane, gt_task *task) {
    if (lane->queue->segment.count == GT_MAX_STEPS)
        GT_TRY(gt_queue_launch(lane, false));
    gt_block *stand_ins[GT_MAX_OPERANDS];
    int count = task->kind == GT_OP_POINTWISE ? gt_derivations_apply(lane, task, stand_ins) : 0;
    if (task->kind != GT_OP_POINTWISE || !gt_signs_push(lane, task))
        gt_queue_push(lane, task);
    for (int i = 0; i < count; i++)
        gt_block_release(stand_ins[i]);
    return GT_OK;
}

const gt_task *gt_queue_latest(const gt_lane *lane, int followers) {
    int place = lane->queue->segment.count - 1 - followers;
    return place < 0 ? NULL : &lane->queue->tasks[place];
}

/* ---- Launching them ---- */

/* Whether the step lacks memory, or depends on one of the steps that did. */
static bool is_stranded(const gt_step *step, const gt_step *const *stranded, int count) {
    for (int i = 0; i < step->touch_count; i++)
        if (step->touches[i].how != GT_TOUCH_DROPPED && step->touches[i].view->data >= GT_NO_MEMORY)
            return true;
    for (int i = 0; i < count; i++)
        if (gt_steps_conflict(stranded[i], step, false))
            return true;
    return false;
}

/* `first` is what became of binding. The first failure is the one that is reported. */
static gt_status launch_each(gt_lane *lane, const gt_plan *plan, gt_status first) {
    gt_context *ctx = lane->ctx;
    const gt_backend *backend = lane->device->backend;
    const gt_step *stranded[GT_MAX_STEPS];
    int stranded_count = 0;
    bool lacking = first != GT_OK;
    char message[sizeof ctx->error];
    if (lacking)
        memcpy(message, ctx->error, sizeof message);
    else if (backend->foresee)
        backend->foresee(lane, plan->steps, plan->step_count);
    for (int i = 0; i < plan->step_count; i++) {
        if (ctx->profile)
            backend->mark(lane, i);
        if (lacking && is_stranded(&plan->steps[i], stranded, stranded_count)) {
            stranded[stranded_count++] = &plan->steps[i];
            continue;
        }
        gt_status status = backend->launch(lane, &plan->steps[i]);
        if (status != GT_OK && first == GT_OK) {
            first = status;
            memcpy(message, ctx->error, sizeof message);
        }
    }
    if (ctx->profile)
        backend->mark(lane, plan->step_count);
    return first == GT_OK ? GT_OK : gt_fail(ctx, first, "%s", message);
}

static void count_launch(gt_lane *lane, const gt_plan *plan, bool replayed) {
    gt_counts *counts = &lane->ctx->counts;
    counts->segments++;
    counts->tasks += lane->queue->segment.count;
    counts->steps += plan->step_count;
    counts->replays += replayed;
    counts->replayed_steps += replayed ? plan->step_count : 0;
    counts->fused_tasks += plan->fused_tasks;
    counts->bytes += plan->bytes;
}

static gt_status launch_segment(gt_lane *lane) {
    gt_binding binding;
    const gt_known_plan *known;
    uint64_t old_plans = lane->queue->plan_serial;
    GT_TRY(gt_segments_plan(lane, &known));
    if (gt_room_is_short(lane, gt_binding_need(lane, known->plan)) && gt_room_take_queued(lane))
        GT_TRY(gt_segments_plan(lane, &known));
    gt_status status = gt_bind(lane, known->plan, &binding);
    if (status == GT_ENOMEM && gt_room_take_queued(lane)) { /* which the plan can then do without */
        gt_unbind(&binding);
        GT_TRY(gt_segments_plan(lane, &known));
        status = gt_bind(lane, known->plan, &binding);
    }
    const gt_plan *plan = known->plan;
    gt_binding_commit(lane, plan, &binding);
    bool replayed = status == GT_OK && gt_graphs_launch(lane, known, &binding);
    if (!replayed && !(status == GT_OK && gt_backlog_take(lane, plan, known->serial > old_plans))) {
        gt_status earlier = gt_backlog_launch(lane);
        status = launch_each(lane, plan, earlier == GT_OK ? status : earlier);
    }
    count_launch(lane, plan, replayed);
    if (lane->ctx->profile && status == GT_OK)
        gt_profile_segment(lane, plan->steps, plan->step_count, replayed);
    gt_unbind(&binding);
    gt_status adopted = gt_recipes_adopt(lane, plan);
    if (status == GT_OK)
        gt_derivations_adopt(lane, plan);
    return status == GT_OK ? adopted : status;
}

/* Launches the tasks, or adds them to the backlog. */
static gt_status end_segment(gt_lane *lane, bool may_postpone) {
    gt_queue *queue = lane->queue;
    queue->flushing = true;
    queue->segment.may_postpone = may_postpone && queue->recipe_count < GT_MANY_RECIPES;
    gt_status status = queue->segment.count ? launch_segment(lane) : GT_OK;
    for (int i = 0; i < queue->view_count; i++) {
        gt_block *block = queue->views[i].data ? queue->views[i].block : NULL;
        if (block && gt_block_is_managed(block) && --block->life.queued == 0)
            gt_recipes_prune(lane, block);
        gt_block_release(block);
    }
    queue->segment.count = queue->view_count = queue->ahead = queue->allocations = 0;
    queue->allocated = queue->touched = 0;
    queue->flushing = queue->running = false;
    queue->start.tasks_left = 0;
    gt_room_sweep(lane);
    return status;
}

gt_status gt_queue_launch(gt_lane *lane, bool may_postpone) {
    gt_status status = end_segment(lane, may_postpone), earlier = gt_backlog_launch(lane);
    return earlier == GT_OK ? status : earlier;
}

gt_status gt_queue_flush(gt_lane *lane) {
    const gt_queue *queue = lane->queue;
    return !queue || queue->segment.count == 0 || queue->flushing ? gt_backlog_launch(lane)
                                                                  : gt_queue_launch(lane, true);
}
