/* The first launch of a kernel or a shape: compiling, planning and tuning.
 *
 * When a step first misses a kernel or a plan, the rest of its segment is previewed. That calls the
 * launchers as for patching, so nothing runs, and hands all else that is missing to a crew of
 * threads. The steps then find their kernels and plans ready, or under way. The crew ends with the
 * segment, and a segment that misses nothing pays nothing. */
#include <string.h>

#include "cuda/lane.h"

void gt_cuda_foresee(gt_lane *base, const gt_step *steps, int count) {
    gt_setup *setup = &((gt_cuda_lane *)base)->setup;
    gt_crew_dismiss(&setup->crew);
    setup->first = steps;
    setup->end = steps + count;
    setup->previewed = false;
}

static void preview(gt_cuda_lane *lane) {
    gt_setup *setup = &lane->setup;
    gt_context *ctx = lane->base.ctx;
    char error[sizeof ctx->error];
    bool short_of_memory = lane->short_of_memory;
    memcpy(error, ctx->error, sizeof error);
    lane->mode = GT_PATCHING;
    setup->previewing = setup->previewed = true;
    for (const gt_step *step = setup->step; step < setup->end; step++)
        (void)gt_cuda_launch(&lane->base, step); /* a real fault comes again at its launch */
    setup->previewing = false;
    lane->mode = GT_DIRECT;
    lane->short_of_memory = short_of_memory;
    memcpy(ctx->error, error, sizeof error);
}

void gt_cuda_start_setup(gt_cuda_lane *lane) {
    gt_setup *setup = &lane->setup;
    if (!setup->step || setup->started)
        return;
    if (lane->base.ctx->profile) /* so that the device idles for just as long as this takes */
        (void)cudaStreamSynchronize(lane->stream);
    setup->started = gt_now();
    if (!setup->previewed)
        preview(lane);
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
    if (step + 1 == setup->end) {
        gt_crew_dismiss(&setup->crew);
        setup->first = setup->end = NULL;
    }
    return status;
}

double gt_cuda_running_time(gt_lane *base, int index) {
    double *apart = &((gt_cuda_lane *)base)->setup.seconds[index];
    double seconds = gt_cuda_elapsed(base, index) - *apart;
    *apart = 0;
    return GT_MAX(seconds, 0);
}
