/* The profiler's record of launches. */
#include "queue/profile.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

gt_status gt_profile_start(gt_context *ctx) {
    if (!ctx->profile && !(ctx->profile = calloc(1, sizeof *ctx->profile)))
        return gt_fail(ctx, GT_ENOMEM, "out of host memory");
    return GT_OK;
}

void gt_profile_stop(gt_context *ctx) {
    free(ctx->profile);
    ctx->profile = NULL;
}

static int64_t view_bytes(const gt_view *view) {
    return view->data ? GT_MIN(view->bytes, view->count * gt_dtype_size(view->type)) : 0;
}

static int64_t step_bytes(const gt_step *step) {
    const gt_task *task = step->tasks;
    int64_t bytes = 0;
    if (!gt_kind_is_programmable(task->kind)) {
        for (int i = 0; i < gt_op_infos[task->kind].operand_count; i++) {
            gt_access access = gt_operand_access(task->kind, i);
            bool twice = access == GT_UPDATE || (access == GT_ADD && !(task->fresh & 1U << i));
            bytes += view_bytes(&task->arg[i]) * (twice ? 2 : 1);
        }
        return bytes;
    }
    gt_program program;
    gt_program_build(&program, task, step->count);
    for (int s = 0; s < program.slot_count; s++)
        bytes +=
            view_bytes(&program.slots[s].view) * (program.slots[s].load + program.slots[s].store);
    return bytes + (program.head ? view_bytes(&task->arg[1]) + view_bytes(&task->arg[2]) : 0);
}

static void note(gt_lane *lane, const gt_step *step, double start, double seconds, bool replayed) {
    gt_profile *profile = lane->ctx->profile;
    if (profile->count == GT_COUNT(profile->entries)) {
        profile->dropped++;
        return;
    }
    gt_profile_entry *entry = &profile->entries[profile->count++];
    *entry = (gt_profile_entry){
        .start = start,
        .seconds = seconds,
        .bytes = step_bytes(step),
        .device = lane->device->index,
        .scope = step->tasks[step->tasks->kind == GT_OP_CONV ? 0 : step->count - 1].scope,
        .tasks = step->count,
        .replayed = replayed};
    for (int i = 0; i < step->count; i++) {
        size_t used = strlen(entry->name);
        snprintf(entry->name + used, sizeof entry->name - used, "%s%s", i ? "+" : "",
                 step->tasks[i].name);
    }
}

gt_status gt_profile_launch(gt_lane *lane, const gt_step *step) {
    double start = gt_now();
    GT_TRY(lane->device->backend->launch(lane, step));
    note(lane, step, start, gt_now() - start, false);
    return GT_OK;
}

void gt_profile_segment(gt_lane *lane, const gt_step *steps, int count, bool replayed) {
    double seconds[GT_MAX_STEPS], total = 0;
    for (int i = 0; i < count; i++)
        total += seconds[i] = lane->device->backend->elapsed(lane, i);
    double start = gt_now() - total;
    for (int i = 0; i < count; i++) {
        note(lane, &steps[i], start, seconds[i], replayed);
        start += seconds[i];
    }
}
