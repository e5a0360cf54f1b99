/* The CUDA back end's state: one gt_gpu for each device, and one lane for each context using it. */
#ifndef GT_CUDA_LANE_H
#define GT_CUDA_LANE_H

#include <cuda_runtime_api.h>
#include <pthread.h>

#include "core/context.h"
#include "core/pool.h"
#include "cuda/crew.h"
#include "cuda/driver.h"
#include "cuda/probe.h"
#include "cuda/table.h"
#include "kernels/cuda/arguments.h"

typedef struct {
    gt_device base;
    int ordinal; /* CUDA's number */
    bool extra;  /* a second context on a card, standing in for another card */
    gt_card card;
    char problem[640]; /* why it cannot be used, or empty */
    gt_pool pool;
    _Atomic uint64_t visitors; /* the cards that may reach the pool's memory, as bits by ordinal */
    /* Held while a stream records a graph, and to wait for the whole device, which CUDA refuses
     * to do meanwhile, whichever thread asks. */
    pthread_mutex_t recording;
    pthread_mutex_t lock; /* guards the rest */
    CUcontext context;
    char broken[512]; /* the first error that the context did not survive */
    uint64_t peers;   /* devices whose memory it may reach, as bits */

} gt_gpu;

/* Steps of a graph that run side by side need separate workspaces. */
enum { GT_WORKSPACES = 4 };

typedef struct {
    cudaStream_t handle;
    uint64_t key;
    gt_block *workspaces[GT_WORKSPACES];
    int64_t workspace_bytes;           /* the most that a step has needed, trials aside */
    int64_t failed_bytes, failed_room; /* the last request that found no place, and the room then */
} gt_stream;

typedef enum {
    GT_DIRECT,
    GT_RECORDING, /* launches become nodes of a graph; nothing may wait or allocate */
    GT_PATCHING,  /* own kernels update their nodes; library calls must be skipped */
    GT_COMPILING, /* with no card: own kernels are compiled and not launched */
} gt_launch_mode;

/* See setup.c. */
typedef struct {
    const gt_step *first, *step, *end; /* of the segment in hand; `step` only during its launch */
    bool previewing, previewed;
    gt_crew *crew;
    void *dnn[GT_MAX_WORKERS];    /* a handle is for one thread at a time */
    double started;               /* when the step first missed something, or 0 */
    double seconds[GT_MAX_STEPS]; /* from then on, for the profiler to leave out */
} gt_setup;

typedef struct {
    gt_lane base;
    gt_gpu *gpu;
    cudaStream_t stream; /* the current one */
    gt_launch_mode mode;
    gt_graph *graph;      /* being recorded or patched */
    int workspace;        /* which of the stream's the step in hand uses */
    uint64_t generation;  /* rises when something that graphs point at goes away */
    bool short_of_memory; /* the step in hand has been refused some */
    int64_t awaited_room; /* with this much, the graph being recorded might be faster; or 0 */
    bool warned[GT_OP_COUNT][2]; /* of a plain kernel, by kind and by short_of_memory */
    gt_setup setup;
    gt_block mailbox;
    gt_fault *fault; /* in host memory that kernels can write */
    gt_table kernels, products, dnn_plans, verdicts;
    void *blas, *dnn; /* the libraries' handles, made on first use */
    struct {
        void *handle, *jacobi, *blas;
    } solver;
    cudaEvent_t marks[GT_MAX_STEPS + 1];
    gt_stream streams[GT_MAX_STREAMS];
} gt_cuda_lane;

extern const gt_backend gt_cuda_backend;

/* NULL for a host-backed device's lane, whose kernels the specs only compile. */
static inline const gt_card *gt_cuda_card(const gt_lane *lane) {
    bool on_gpu = lane->device && lane->device->backend == &gt_cuda_backend;
    return on_gpu ? &((const gt_cuda_lane *)lane)->gpu->card : NULL;
}

/* Makes the lane's context current, which every entry into the back end does first. */
gt_status gt_cuda_enter(gt_cuda_lane *lane);

/* For a cudaError_t or CUresult. `doing` completes "while ...". */
gt_status gt_cuda_fail(gt_cuda_lane *lane, int error, const char *doing);

#define GT_CUDA_TRY(lane, call, doing)                                                             \
    do {                                                                                           \
        int gt_error = (int)(call);                                                                \
        if (gt_error != 0)                                                                         \
            return gt_cuda_fail(lane, gt_error, doing);                                            \
    } while (0)

/* Before a table of kernels or plans is emptied: waits, and outdates the graphs. */
gt_status gt_cuda_retire(gt_cuda_lane *lane);

/* ---- discover.c ---- */

gt_status gt_cuda_discover(gt_context *ctx);
void gt_cuda_report(gt_property_sink *sink, void *data);
gt_status gt_cuda_describe(gt_context *ctx, gt_device *device, gt_property_sink *sink, void *data);
/* Creates the device's context if it has none, or says why that cannot be done. */
gt_status gt_gpu_open(gt_context *ctx, gt_gpu *gpu);

/* ---- allocator.c ---- */

/* Added to a stream's key, for the arenas of what a backlog's launches allocate for themselves. */
#define GT_APART (UINT64_C(1) << 63)

gt_status gt_cuda_allocate(gt_lane *base, int64_t bytes, bool pinned_host, gt_block *block);
void gt_cuda_trim(gt_lane *base, bool workspaces);
gt_status gt_cuda_memory(gt_lane *base, gt_memory *out);
void gt_gpu_open_pool(gt_gpu *gpu);
/* Lets another card's kernels reach this one's memory. */
bool gt_gpu_admit(gt_gpu *gpu, const gt_gpu *visitor);
/* Waits for all of the device's streams. Nothing else may call cudaDeviceSynchronize. */
cudaError_t gt_gpu_synchronize(gt_gpu *gpu);

/* ---- workspace.c ---- */

void gt_cuda_drop_workspaces(gt_cuda_lane *lane, gt_stream *stream);

/* ---- foreign.c ---- */

bool gt_cuda_reaches(gt_lane *base, const char *data, int64_t bytes);
void gt_cuda_drain(gt_device *device);
int gt_cuda_ordinal(const gt_device *device);

/* ---- graph.c ---- */

bool gt_cuda_record(gt_lane *base, const gt_step *steps, int count, gt_graph **out);
bool gt_cuda_patch(gt_lane *base, gt_graph *graph, int index, const gt_step *step);
bool gt_cuda_replay(gt_lane *base, gt_graph *graph);
void gt_cuda_forget(gt_lane *base, gt_graph *graph);
void gt_cuda_mark(gt_lane *base, int index);
double gt_cuda_elapsed(gt_lane *base, int index);
gt_status gt_graph_note_kernel(gt_cuda_lane *lane, CUfunction function);
/* Says that the rest of the step in hand only adds up sums, and touches nothing but its workspace
 * and these views. So most of the steps that follow need not wait for it. */
enum { GT_MAX_LATE_VIEWS = GT_MAX_TAILS * GT_MAX_OPERANDS };
void gt_graph_end_bulk(gt_cuda_lane *lane, const gt_view *const *late, int count);
/* For a step in a graph that does not fit the workspace that it was given. */
gt_status gt_graph_use_first_workspace(gt_cuda_lane *lane);
gt_status gt_graph_patch_kernel(gt_cuda_lane *lane, const CUDA_KERNEL_NODE_PARAMS *launch);

/* ---- setup.c ---- */

bool gt_cuda_prepare(gt_lane *base, const gt_step *steps, int count);
void gt_cuda_foresee(gt_lane *base, const gt_step *steps, int count);
gt_status gt_cuda_launch_directly(gt_lane *base, const gt_step *step);
double gt_cuda_running_time(gt_lane *base, int index);
/* The step in hand is about to compile, plan or tune. */
void gt_cuda_start_setup(gt_cuda_lane *lane);

/* ---- solver.c ---- */

bool gt_cuda_has_routines(void);
gt_status gt_cuda_run_routine(gt_lane *base, const gt_routine_call *call, int *info);
void gt_cuda_close_solver(gt_cuda_lane *lane);

/* ---- recur.c ---- */

bool gt_cuda_takes_sequence(gt_lane *base, gt_dtype type, int64_t batch, int64_t units, int gates);

/* ---- fusions.c, schedule.c and conv.c ---- */

extern const gt_fusion gt_cuda_fusions[];
bool gt_cuda_accepts(gt_lane *lane, const gt_program *program);
unsigned gt_cuda_any_strides(const gt_op *op);

/* ---- launch.c ---- */

bool gt_cuda_supports(gt_op_kind kind);
gt_status gt_cuda_launch(gt_lane *base, const gt_step *step);
unsigned gt_cuda_frozen(gt_lane *base, const gt_step *step);
bool gt_cuda_uses_workspace(const gt_step *step);

#endif
