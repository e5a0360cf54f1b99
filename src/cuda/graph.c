/* Recording steps as a CUDA graph. A step waits only for the earlier ones that touch its memory, so
 * that a layer's weight gradient runs beside the rest of the backward pass. */
#include <stdlib.h>
#include <string.h>

#include "cuda/kernel.h"

/* A step has two points that others may wait for: its end, and before that the end of its bulk. */
enum { MAX_EXITS = 8, POINTS = 2 * GT_MAX_STEPS, WORDS = POINTS / 64 };

static int bulk_of(int step) { return 2 * step; }
static int end_of(int step) { return 2 * step + 1; }

typedef struct {
    CUgraphNode node;
    CUfunction function;
} kernel_node;

typedef struct recorder recorder;

struct gt_graph {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    uint64_t generation;
    int64_t awaited_room; /* see gt_cuda_lane */
    kernel_node *kernels; /* our own, in the order they were launched */
    int kernel_count, kernel_room;
    recorder *recorder; /* while it is being recorded */
    int next, end;      /* those that the step being patched has left */
    struct {
        int first_kernel, workspace;
    } steps[GT_MAX_STEPS + 1];
};

typedef struct {
    uint64_t ancestors[WORDS]; /* points, itself among them */
    CUgraphNode exits[MAX_EXITS];
    size_t exit_count;
} point;

/* What a step still touches after its bulk. */
typedef struct {
    gt_touch touches[GT_MAX_LATE_VIEWS];
    int count; /* -1 if its bulk is all of it */
} remainder_of_step;

struct recorder {
    point points[POINTS];
    remainder_of_step remainders[GT_MAX_STEPS];
    int workspaces, last_user[GT_WORKSPACES];
    /* Of the step in hand: */
    int current;
    uint64_t ancestors[WORDS];
    CUgraphNode waits[POINTS * MAX_EXITS];
    size_t wait_count;
};

static bool last_nodes(gt_cuda_lane *lane, const CUgraphNode **nodes, size_t *count) {
    CUstreamCaptureStatus status;
    return gt_driver.capture_info(lane->stream, &status, NULL, NULL, nodes, count) ==
               CUDA_SUCCESS &&
           status == CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

gt_status gt_graph_note_kernel(gt_cuda_lane *lane, CUfunction function) {
    gt_graph *graph = lane->graph;
    const CUgraphNode *nodes;
    size_t count;
    if (graph->kernel_count == graph->kernel_room) {
        kernel_node *more =
            realloc(graph->kernels, (size_t)(graph->kernel_room + 128) * sizeof *more);
        if (!more)
            return gt_fail(lane->base.ctx, GT_ENOMEM, "out of host memory");
        graph->kernels = more;
        graph->kernel_room += 128;
    }
    if (!last_nodes(lane, &nodes, &count) || count != 1)
        return gt_fail(lane->base.ctx, GT_EDEVICE, "a kernel's node could not be found");
    graph->kernels[graph->kernel_count++] = (kernel_node){nodes[0], function};
    return GT_OK;
}

gt_status gt_graph_patch_kernel(gt_cuda_lane *lane, const CUDA_KERNEL_NODE_PARAMS *launch) {
    gt_graph *graph = lane->graph;
    if (graph->next == graph->end || graph->kernels[graph->next].function != launch->func)
        return gt_fail(lane->base.ctx, GT_EDEVICE, "a step no longer launches what was recorded");
    GT_CUDA_TRY(
        lane, gt_driver.patch_kernel(graph->executable, graph->kernels[graph->next++].node, launch),
        "patching a graph");
    return GT_OK;
}

/* ---- What the step in hand waits for ---- */

/* The end of step -1 comes before everything. */
static bool follows(const recorder *r, int at) {
    return at < 0 || r->ancestors[at / 64] >> at % 64 & 1;
}

static void wait_for(recorder *r, int at) {
    if (follows(r, at))
        return;
    const point *other = &r->points[at];
    for (int w = 0; w < WORDS; w++)
        r->ancestors[w] |= other->ancestors[w];
    memcpy(r->waits + r->wait_count, other->exits, other->exit_count * sizeof(CUgraphNode));
    r->wait_count += other->exit_count;
}

static void wait_for_conflicts(recorder *r, const gt_step *steps) {
    const gt_step *step = &steps[r->current];
    for (int j = r->current - 1; j >= 0; j--) {
        if (follows(r, end_of(j)) || !gt_steps_conflict(&steps[j], step, false))
            continue;
        remainder_of_step *late = &r->remainders[j];
        gt_step rest = {.touches = late->touches, .touch_count = late->count};
        wait_for(r,
                 late->count < 0 || gt_steps_conflict(&rest, step, false) ? end_of(j) : bulk_of(j));
    }
}

/* Notes that the launches so far have brought the step in hand to a point. */
static bool reach(gt_cuda_lane *lane, recorder *r, int at) {
    point *reached = &r->points[at];
    const CUgraphNode *exits;
    if (!last_nodes(lane, &exits, &reached->exit_count) || reached->exit_count > MAX_EXITS)
        return false;
    for (size_t e = 0; e < reached->exit_count; e++)
        reached->exits[e] = exits[e];
    r->ancestors[at / 64] |= UINT64_C(1) << at % 64;
    memcpy(reached->ancestors, r->ancestors, sizeof r->ancestors);
    return true;
}

void gt_graph_end_bulk(gt_cuda_lane *lane, const gt_view *const *late, int count) {
    recorder *r = lane->mode == GT_RECORDING ? lane->graph->recorder : NULL;
    if (!r || !reach(lane, r, bulk_of(r->current)))
        return;
    remainder_of_step *rest = &r->remainders[r->current];
    for (rest->count = 0; rest->count < count; rest->count++)
        rest->touches[rest->count] = (gt_touch){late[rest->count], GT_TOUCH_WRITE};
}

/* Prefers the workspace last used by a step that this one follows anyway, else the idlest. The
 * first is left to the steps that turn out not to fit another. */
static int choose_workspace(recorder *r) {
    int best = r->workspaces > 1;
    for (int i = best + 1; i < r->workspaces; i++) {
        bool free_now = follows(r, end_of(r->last_user[i])),
             best_free = follows(r, end_of(r->last_user[best]));
        bool later = r->last_user[i] > r->last_user[best];
        if (free_now != best_free ? free_now : free_now == later)
            best = i;
    }
    wait_for(r, end_of(r->last_user[best]));
    r->last_user[best] = r->current;
    return best;
}

/* Patching retraces this, since the workspaces keep their sizes for as long as the graph holds. */
gt_status gt_graph_use_first_workspace(gt_cuda_lane *lane) {
    recorder *r = lane->graph->recorder;
    lane->workspace = 0;
    if (!r)
        return GT_OK;
    r->wait_count = 0;
    wait_for(r, end_of(r->last_user[0]));
    r->last_user[0] = r->current;
    if (r->wait_count)
        GT_CUDA_TRY(lane,
                    gt_driver.set_dependencies(lane->stream, r->waits, r->wait_count,
                                               CU_STREAM_ADD_CAPTURE_DEPENDENCIES),
                    "recording a graph");
    return GT_OK;
}

/* ---- Recording, patching and replaying ---- */

static bool capture_steps(gt_cuda_lane *lane, recorder *r, const gt_step *steps, int count) {
    gt_graph *graph = lane->graph;
    bool timed = lane->base.ctx->profile != NULL; /* then one after another, between marks */
    for (int i = 0; i < GT_WORKSPACES; i++)
        r->last_user[i] = -1;
    for (int i = 0; i < count; i++) {
        r->current = i;
        r->wait_count = 0;
        r->remainders[i].count = -1;
        memset(r->ancestors, 0, sizeof r->ancestors);
        if (!timed)
            wait_for_conflicts(r, steps);
        lane->workspace = !timed && gt_cuda_uses_workspace(&steps[i]) ? choose_workspace(r) : 0;
        graph->steps[i].workspace = lane->workspace;
        if (timed)
            gt_cuda_mark(&lane->base, i);
        else if (gt_driver.set_dependencies(lane->stream, r->waits, r->wait_count,
                                            CU_STREAM_SET_CAPTURE_DEPENDENCIES) != CUDA_SUCCESS)
            return false;
        if (gt_cuda_launch(&lane->base, &steps[i]) != GT_OK || !reach(lane, r, end_of(i)))
            return false;
        graph->steps[i + 1].first_kernel = graph->kernel_count;
    }
    if (timed)
        gt_cuda_mark(&lane->base, count);
    return true;
}

static void leave(gt_cuda_lane *lane) {
    lane->mode = GT_DIRECT;
    lane->graph = NULL;
    lane->workspace = 0;
}

bool gt_cuda_record(gt_lane *base, const gt_step *steps, int count, gt_graph **out) {
    gt_cuda_lane *lane = (gt_cuda_lane *)base;
    if (gt_cuda_enter(lane) != GT_OK)
        return false;
    int workspaces = gt_cuda_share_workspaces(lane);
    gt_graph *graph = calloc(1, sizeof *graph);
    recorder *r = calloc(1, sizeof *r);
    pthread_mutex_lock(&lane->gpu->recording);
    bool good = graph && r &&
                cudaStreamBeginCapture(lane->stream, cudaStreamCaptureModeRelaxed) == cudaSuccess;
    if (good) {
        lane->mode = GT_RECORDING;
        lane->graph = graph;
        graph->generation = lane->generation;
        graph->recorder = r;
        r->workspaces = workspaces;
        lane->awaited_room = 0;
        good = capture_steps(lane, r, steps, count);
        graph->recorder = NULL;
        graph->awaited_room = lane->awaited_room;
        good &= cudaStreamEndCapture(lane->stream, &graph->graph) == cudaSuccess;
        leave(lane);
    }
    pthread_mutex_unlock(&lane->gpu->recording);
    free(r);
    if (good && cudaGraphInstantiateWithFlags(&graph->executable, graph->graph, 0) == cudaSuccess) {
        *out = graph;
        return true;
    }
    if (graph)
        gt_cuda_forget(base, graph);
    (void)cudaGetLastError();
    return false;
}

bool gt_cuda_patch(gt_lane *base, gt_graph *graph, int index, const gt_step *step) {
    gt_cuda_lane *lane = (gt_cuda_lane *)base;
    if (graph->generation != lane->generation)
        return false;
    lane->mode = GT_PATCHING;
    lane->graph = graph;
    lane->workspace = graph->steps[index].workspace;
    graph->next = graph->steps[index].first_kernel;
    graph->end = graph->steps[index + 1].first_kernel;
    bool good = gt_cuda_launch(base, step) == GT_OK && graph->next == graph->end;
    leave(lane);
    return good;
}

bool gt_cuda_replay(gt_lane *base, gt_graph *graph) {
    gt_cuda_lane *lane = (gt_cuda_lane *)base;
    return graph->generation == lane->generation && gt_cuda_enter(lane) == GT_OK &&
           (!graph->awaited_room || gt_cuda_room(lane) < graph->awaited_room) &&
           cudaGraphLaunch(graph->executable, lane->stream) == cudaSuccess;
}

void gt_cuda_forget(gt_lane *base, gt_graph *graph) {
    gt_driver.set_context(((gt_cuda_lane *)base)->gpu->context);
    if (graph->executable)
        (void)cudaGraphExecDestroy(graph->executable); /* one that is running finishes first */
    if (graph->graph)
        (void)cudaGraphDestroy(graph->graph);
    free(graph->kernels);
    free(graph);
}

void gt_cuda_mark(gt_lane *base, int index) {
    gt_cuda_lane *lane = (gt_cuda_lane *)base;
    if (gt_cuda_enter(lane) != GT_OK ||
        (!lane->marks[index] && cudaEventCreate(&lane->marks[index]) != cudaSuccess))
        return;
    (void)cudaEventRecordWithFlags(lane->marks[index], lane->stream,
                                   lane->mode == GT_RECORDING ? cudaEventRecordExternal : 0);
}

double gt_cuda_elapsed(gt_lane *base, int index) {
    gt_cuda_lane *lane = (gt_cuda_lane *)base;
    float milliseconds = 0;
    if (gt_cuda_enter(lane) == GT_OK && cudaStreamSynchronize(lane->stream) == cudaSuccess)
        (void)cudaEventElapsedTime(&milliseconds, lane->marks[index], lane->marks[index + 1]);
    return milliseconds * 1e-3;
}
