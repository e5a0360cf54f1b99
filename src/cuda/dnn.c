/* Choosing cuDNN's plan for a convolution: from memory, from disk, or by timing its suggestions. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/disk_cache.h"
#include "cuda/dnn_graph.h"
#include "cuda/kernel.h"

/* Below this many multiplications, every engine takes about as long as a launch. */
#define WORTH_TUNING 0x1p24
#define SMALL_PROBLEM 0x1p31

typedef struct {
    char text[512];
} plan_key;

/* How many of cuDNN's suggestions to time. They rank small problems worst, and those are quick. */
static int candidates_for(const gt_cuda_lane *lane, const gt_geometry *g) {
    const gt_settings *settings = &lane->base.ctx->settings;
    double work =
        (double)g->images * g->out_h * g->out_w * g->out_c * g->in_c * g->kernel_h * g->kernel_w;
    if (!settings->tune || settings->deterministic || work < WORTH_TUNING)
        return 1;
    return work < SMALL_PROBLEM ? GT_MAX_CANDIDATES : 6;
}

static plan_key key_of(const gt_cuda_lane *lane, const gt_conv_problem *problem, int64_t limit) {
    const gt_geometry *g = &problem->geometry;
    const gt_settings *settings = &lane->base.ctx->settings;
    plan_key key;
    snprintf(key.text, sizeof key.text,
             "cudnn %zu %.100s %s %s%s%s x %lld,%d,%d,%d w %d,%d,%d s %d,%d p %d,%d d %d,%d g %d "
             "%d%d%d %lld",
             cudnnGetVersion(), lane->gpu->card.name, gt_dtypes[problem->type].name,
             gt_op_infos[problem->kind].name, problem->bias ? "+bias" : "",
             problem->relu   ? "+relu"
             : problem->sums ? "+sums"
                             : "",
             g->images, g->in_c, g->in_h, g->in_w, g->out_c, g->kernel_h, g->kernel_w, g->stride_h,
             g->stride_w, g->pad_h, g->pad_w, g->dilation_h, g->dilation_w, g->groups,
             settings->tf32 && problem->type == GT_F32, settings->deterministic,
             candidates_for(lane, g), (long long)limit);
    return key;
}

static void destroy_plan(void *value) {
    gt_conv_plan *plan = value;
    for (int i = 0; i < plan->candidates; i++)
        cudnnBackendDestroyDescriptor(plan->others[i]);
}

void gt_cuda_close_dnn(gt_cuda_lane *lane) {
    gt_table_clear(&lane->convolutions, destroy_plan);
    if (lane->dnn)
        cudnnDestroy(lane->dnn);
}

gt_status gt_dnn_plan(gt_cuda_lane *lane, const gt_conv_problem *problem, int64_t limit,
                      gt_conv_plan **out) {
    static gt_conv_plan none;
    *out = &none;
    if (lane->mode == GT_COMPILING)
        return GT_OK;
    plan_key key = key_of(lane, problem, limit);
    gt_conv_plan *plan = gt_table_get(&lane->convolutions, key.text);
    if (plan) {
        *out = plan;
        return GT_OK;
    }
    if (lane->mode != GT_DIRECT)
        return gt_fail(lane->base.ctx, GT_EDEVICE,
                       "a convolution cannot be planned inside a graph");
    if (!lane->dnn && cudnnCreate((cudnnHandle_t *)&lane->dnn) != CUDNN_STATUS_SUCCESS) {
        lane->dnn = NULL; /* the card may be too full for it just now */
        return GT_OK;
    }
    if (gt_table_is_full(&lane->convolutions)) {
        GT_TRY(gt_cuda_retire(lane));
        gt_table_clear(&lane->convolutions, destroy_plan);
    }
    if (!(plan = gt_table_add(&lane->convolutions, key.text, sizeof *plan)))
        return gt_fail(lane->base.ctx, GT_ENOMEM, "out of host memory");
    int wanted = candidates_for(lane, &problem->geometry);
    size_t size;
    char *saved = wanted > 1 ? gt_cache_read(key.text, &size) : NULL;
    if (saved && (plan->others[0] = gt_dnn_load(lane->dnn, saved, size, plan->other_bytes)))
        plan->candidates = 1;
    else
        plan->candidates = gt_dnn_suggest(lane->dnn, &lane->base.ctx->settings, problem, limit,
                                          wanted, plan->others, plan->other_bytes);
    free(saved);
    plan->handle = plan->candidates ? plan->others[0] : NULL;
    for (int i = 0; i < plan->candidates; i++)
        plan->workspace_bytes = GT_MAX(plan->workspace_bytes, plan->other_bytes[i]);
    *out = plan;
    return GT_OK;
}

typedef struct {
    gt_cuda_lane *lane;
    void *plan, *workspace;
    const gt_conv_pointers *pointers;
} trial;

static bool execute(void *data) {
    const trial *t = data;
    return gt_dnn_execute(t->lane->dnn, t->plan, t->pointers, t->workspace);
}

static void keep_fastest(trial t, gt_conv_plan *plan, const char *key) {
    int best = 0;
    double best_time = 0;
    for (int i = 0; i < plan->candidates; i++) {
        t.plan = plan->others[i];
        double seconds = gt_cuda_time(t.lane, execute, &t);
        if (i == 0 || seconds < best_time) {
            best = i;
            best_time = seconds;
        }
    }
    for (int i = 0; i < plan->candidates; i++)
        if (i != best)
            cudnnBackendDestroyDescriptor(plan->others[i]);
    plan->handle = plan->others[0] = plan->others[best];
    plan->workspace_bytes = plan->other_bytes[best];
    plan->candidates = 1;
    size_t size;
    char *text = best_time < 1e9 ? gt_dnn_save(plan->handle, &size) : NULL;
    if (text)
        gt_cache_write(key, text, size);
    free(text);
}

bool gt_dnn_run(gt_cuda_lane *lane, const gt_conv_problem *problem, int64_t limit,
                gt_conv_plan *plan, const gt_conv_pointers *pointers, void *workspace) {
    if (lane->mode == GT_PATCHING)
        return true;
    if (cudnnSetStream(lane->dnn, lane->stream) != CUDNN_STATUS_SUCCESS)
        return false;
    trial t = {lane, plan->handle, workspace, pointers};
    if (plan->candidates > 1 && lane->mode == GT_DIRECT) {
        keep_fastest(t, plan, key_of(lane, problem, limit).text);
        t.plan = plan->handle;
    }
    if (execute(&t))
        return true;
    (void)cudaGetLastError();
    return false;
}
