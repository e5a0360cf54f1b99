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

/* The CPU's steps come from no plan. */
static int64_t step_bytes(const gt_step *step) {
    const gt_task *task = step->task;
    int64_t bytes = gt_step_bytes(step);
    for (int i = 0; !step->touches && i < gt_op_infos[task->kind].operand_count; i++)
        if (task->arg[i].data)
            bytes +=
                gt_view_traffic(&task->arg[i]) * (gt_task_reads(task, i) + gt_task_writes(task, i));
    return bytes;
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
        .scope = (step->anchored ? step->task : step->members[step->count - 1])->scope,
        .tasks = step->count,
        .replayed = replayed};
    for (int i = 0; i < step->count; i++) {
        size_t used = strlen(entry->name);
        snprintf(entry->name + used, sizeof entry->name - used, "%s%s", i ? "+" : "",
                 (step->members ? step->members[i] : step->task)->name);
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
