/* Choosing cuDNN's plan for a graph: from memory, from disk, or by timing its suggestions. */
#include <stdlib.h>
#include <string.h>

#include "cuda/dnn_graph.h"
#include "cuda/kernel.h"
#include "system/disk_cache.h"

static void destroy_plan(void *value) {
    gt_dnn_plan *plan = value;
    for (int i = 0; i < plan->candidates; i++)
        cudnnBackendDestroyDescriptor(plan->others[i]);
    plan->candidates = 0;
    plan->handle = NULL;
    plan->workspace_bytes = 0;
}

void gt_cuda_close_dnn(gt_cuda_lane *lane) {
    gt_table_clear(&lane->dnn_plans, destroy_plan);
    if (lane->dnn)
        cudnnDestroy(lane->dnn);
    for (int i = 0; i < GT_MAX_WORKERS; i++)
        if (lane->setup.dnn[i])
            cudnnDestroy(lane->setup.dnn[i]);
}

static void save(const gt_dnn_plan *plan) {
    size_t size;
    char *text = plan->retry_room ? NULL : gt_dnn_save(plan->handle, &size);
    if (text)
        gt_cache_write(plan->key, text, size);
    free(text);
}

static bool has_handle(void **handle) {
    if (!*handle && cudnnCreate((cudnnHandle_t *)handle) != CUDNN_STATUS_SUCCESS)
        *handle = NULL;
    return *handle != NULL;
}

/* Gives an empty plan its candidates, from disk or from cuDNN's suggestions. */
static void fill(cudnnHandle_t handle, const gt_settings *settings, const gt_dnn_request *request,
                 gt_dnn_plan *plan) {
    memcpy(plan->key, request->key, sizeof plan->key);
    size_t size;
    char *saved = request->wanted > 1 || request->compiles ? gt_cache_read(plan->key, &size) : NULL;
    bool loaded = saved && (plan->others[0] = gt_dnn_load(handle, saved, size, plan->other_bytes));
    free(saved);
    if (loaded)
        plan->candidates = 1;
    else
        gt_dnn_suggest(handle, settings, request, plan);
    plan->handle = plan->candidates ? plan->others[0] : NULL;
    if (!loaded && request->compiles && plan->candidates == 1)
        save(plan);
    for (int i = 0; i < plan->candidates; i++)
        plan->workspace_bytes = GT_MAX(plan->workspace_bytes, plan->other_bytes[i]);
}

typedef struct {
    gt_job base;
    gt_cuda_lane *lane;
    gt_settings settings;
    gt_dnn_request request;
    gt_dnn_plan plan;
    max_align_t problem[];
} planning;

/* With little memory free, that is left to the step, which can make room and knows when to retry.
 */
static void run_planning(gt_job *base, int worker) {
    planning *job = (planning *)base;
    void **handle = &job->lane->setup.dnn[worker];
    size_t free_bytes = 0, total;
    gt_driver.set_context(job->lane->gpu->context);
    if (cudaMemGetInfo(&free_bytes, &total) == cudaSuccess &&
        free_bytes >= (size_t)4 * GT_PLANNING_ROOM && has_handle(handle))
        fill(*handle, &job->settings, &job->request, &job->plan);
}

static void discard_planning(gt_job *job) { destroy_plan(&((planning *)job)->plan); }

static void plan_ahead(gt_cuda_lane *lane, const gt_dnn_request *request) {
    bool wanted = request->problem_bytes && !gt_crew_has(lane->setup.crew, request->key);
    planning *job = wanted ? malloc(sizeof *job + request->problem_bytes) : NULL;
    if (!job)
        return;
    *job = (planning){{job->request.key, run_planning, discard_planning},
                      lane,
                      lane->base.ctx->settings,
                      *request};
    job->request.problem = memcpy(job->problem, request->problem, request->problem_bytes);
    gt_crew_add(&lane->setup.crew, &job->base);
}

gt_status gt_dnn_find(gt_cuda_lane *lane, const gt_dnn_request *request, gt_dnn_plan **out) {
    static gt_dnn_plan none, stand_in = {.handle = &stand_in};
    *out = &none;
    if (lane->mode == GT_COMPILING)
        return GT_OK;
    gt_dnn_plan *plan = gt_table_get(&lane->dnn_plans, request->key);
    if (plan && (plan->handle || !gt_cuda_may_plan_again(lane, plan->retry_room))) {
        *out = plan;
        return GT_OK;
    }
    if (lane->setup.previewing) {
        plan_ahead(lane, request);
        *out = &stand_in;
        return GT_OK;
    }
    if (lane->mode != GT_DIRECT)
        return gt_fail(lane->base.ctx, GT_EDEVICE, "cuDNN cannot plan inside a graph");
    int64_t retry_room = gt_cuda_before_planning(lane);
    if (!has_handle(&lane->dnn)) {
        lane->short_of_memory = retry_room > 0;
        return GT_OK;
    }
    if (!plan && gt_table_is_full(&lane->dnn_plans)) {
        GT_TRY(gt_cuda_retire(lane));
        gt_table_clear(&lane->dnn_plans, destroy_plan);
    }
    if (!plan && !(plan = gt_table_add(&lane->dnn_plans, request->key, sizeof *plan)))
        return gt_fail(lane->base.ctx, GT_ENOMEM, "out of host memory");
    destroy_plan(plan);
    plan->retry_room = retry_room;
    planning *job = (planning *)gt_crew_claim(lane->setup.crew, request->key);
    if (job && job->plan.key[0]) {
        *plan = job->plan;
        job->plan.candidates = 0;
    } else {
        fill(lane->dnn, &lane->base.ctx->settings, request, plan);
    }
    lane->short_of_memory |= !plan->handle && retry_room;
    *out = plan;
    return GT_OK;
}

typedef struct {
    gt_cuda_lane *lane;
    void *plan, *workspace;
    const gt_dnn_pointers *pointers;
} trial;

static bool execute(void *data) {
    const trial *t = data;
    return gt_dnn_execute(t->lane->dnn, t->plan, t->pointers, t->workspace);
}

static void keep_fastest(trial t, gt_dnn_plan *plan) {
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
    if (best_time < GT_FAILED_SECONDS)
        save(plan);
}

bool gt_dnn_run(gt_cuda_lane *lane, gt_dnn_plan *plan, const gt_dnn_pointers *pointers,
                void *workspace) {
    if (lane->mode == GT_PATCHING)
        return true;
    if (cudnnSetStream(lane->dnn, lane->stream) != CUDNN_STATUS_SUCCESS)
        return false;
    trial t = {lane, plan->handle, workspace, pointers};
    if (plan->candidates > 1 && lane->mode == GT_DIRECT) {
        keep_fastest(t, plan);
        t.plan = plan->handle;
    }
    if (execute(&t))
        return true;
    (void)cudaGetLastError();
    if (lane->mode == GT_DIRECT) { /* so that a graph takes the same way */
        plan->handle = NULL;
        plan->retry_room = gt_cuda_before_planning(lane);
        lane->short_of_memory |= plan->retry_room > 0;
    }
    return false;
}
