/* The first launch of a kernel or a shape: compiling, planning and tuning.
 *
 * A new segment is previewed before its launch. That calls the launchers as for patching, so
 * nothing runs, and hands all that is missing to a crew of threads. The steps then find their
 * kernels and plans ready, or under way. The rest of any other segment is previewed if one of its
 * steps misses something. The crew ends with the segment, or with the backlog that it is part of
 * (queue/backlog.h), and a known segment that misses nothing pays nothing. */
#include <string.h>

#include "cuda/kernel.h"

static void preview(gt_cuda_lane *lane, const gt_step *first, const gt_step *end) {
    gt_context *ctx = lane->base.ctx;
    char error[sizeof ctx->error];
    bool short_of_memory = lane->short_of_memory;
    memcpy(error, ctx->error, sizeof error);
    lane->mode = GT_PATCHING;
    lane->setup.previewing = lane->setup.previewed = true;
    for (const gt_step *step = first; step < end; step++)
        (void)gt_cuda_launch(&lane->base, step); /* a real fault comes again at its launch */
    lane->setup.previewing = false;
    lane->mode = GT_DIRECT;
    lane->short_of_memory = short_of_memory;
    memcpy(ctx->error, error, sizeof error);
}

/* A backlog's launches cannot trim the cache, so they must find their workspaces in free memory. */
bool gt_cuda_prepare(gt_lane *base, const gt_step *steps, int count) {
    gt_cuda_lane *lane = (gt_cuda_lane *)base;
    gt_memory memory;
    preview(lane, steps, steps + count);
    return lane->setup.crew && gt_lane_memory(base, &memory) == GT_OK &&
           memory.free_bytes >= GT_MAX(memory.total / 3, INT64_C(8) * GT_PLANNING_ROOM);
}

void gt_cuda_foresee(gt_lane *base, const gt_step *steps, int count) {
    gt_setup *setup = &((gt_cuda_lane *)base)->setup;
    if (count == 0 && !base->behind)
        gt_crew_dismiss(&setup->crew);
    setup->first = count ? steps : NULL;
    setup->end = count ? steps + count : NULL;
    setup->previewed = setup->crew != NULL;
}

void gt_cuda_start_setup(gt_cuda_lane *lane) {
    gt_setup *setup = &lane->setup;
    if (!setup->step || setup->started)
        return;
    if (lane->base.ctx->profile) /* so that the device idles for just as long as this takes */
        (void)cudaStreamSynchronize(lane->stream);
    setup->started = gt_now();
    if (!setup->previewed)
        preview(lane, setup->step, setup->end);
}

gt_status gt_cuda_launch_directly(gt_lane *base, const gt_step *step) {
    gt_setup *setup = &((gt_cuda_lane *)base)->setup;
    gt_counts *counts = &base->ctx->counts;
    if ((uintptr_t)step < (uintptr_t)setup->first || (uintptr_t)step >= (uintptr_t)setup->end)
        gt_cuda_foresee(base, step, 1);
    double compiling = counts->compiling;
    setup->step = step;
    setup->started = 0;
    gt_status status = gt_cuda_launch(base, step);
    setup->step = NULL;
    double seconds = setup->started ? gt_now() - setup->started : 0;
    counts->tuning += GT_MAX(0, seconds - (counts->compiling - compiling));
    if (base->ctx->profile)
        setup->seconds[step - setup->first] = seconds;
    if (step + 1 == setup->end)
        gt_cuda_foresee(base, NULL, 0);
    return status;
}

double gt_cuda_running_time(gt_lane *base, int index) {
    double *apart = &((gt_cuda_lane *)base)->setup.seconds[index];
    double seconds = gt_cuda_elapsed(base, index) - *apart;
    *apart = 0;
    return GT_MAX(seconds, 0);
}
