/* The CPU as a back end. It has no queue: each task runs as it is submitted. */
#include <omp.h>
#include <pthread.h>
#include <stdlib.h>

#include "cpu/blas.h"
#include "cpu/cpu.h"
#include "cpu/lapack.h"
#include "cpu/launch.h"
#include "cpu/memory.h"

typedef struct {
    gt_lane base;
    gt_block mailbox;
    _Alignas(16) char mail[16];
} cpu_lane;

static gt_status open_lane(gt_context *ctx, gt_device *device, gt_lane **out) {
    cpu_lane *lane = calloc(1, sizeof *lane);
    if (!lane)
        return gt_fail(ctx, GT_ENOMEM, "out of host memory");
    lane->mailbox = (gt_block){.references = 1, .data = lane->mail, .device = device};
    lane->base = (gt_lane){.ctx = ctx, .device = device, .mailbox = &lane->mailbox};
    *out = &lane->base;
    return GT_OK;
}

static void close_lane(gt_lane *lane) { free(lane); }

static gt_status launch(gt_lane *lane, const gt_step *step) {
    return gt_cpu_run(lane->ctx, step->task);
}

static const gt_backend cpu_backend = {
    .name = "cpu",
    .open = open_lane,
    .close = close_lane,
    .allocate = gt_cpu_allocate,
    .trim = gt_cpu_trim,
    .memory = gt_cpu_memory,
    .supports = gt_cpu_supports,
    .launch = launch,
    .run_routine = gt_cpu_run_routine,
};

gt_device *gt_cpu_device(void) {
    static gt_device device = {.backend = &cpu_backend};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, gt_blas_start);
    return &device;
}

int gt_cpu_threads(void) { return omp_get_max_threads(); }
void gt_cpu_set_threads(int count) { omp_set_num_threads(count); }
int gt_cpu_cores(void) { return omp_get_num_procs(); }
