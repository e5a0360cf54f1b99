/* What a back end implements. The CPU, host-backed devices and CUDA each fill in one table. */
#ifndef GT_CORE_BACKEND_H
#define GT_CORE_BACKEND_H

#include "core/linalg.h"
#include "core/step.h"

typedef struct gt_backend gt_backend;
typedef struct gt_graph gt_graph; /* a recorded list of steps */
typedef struct gt_queue gt_queue;

enum { GT_MAX_DEVICES = 64, GT_MAX_STREAMS = 1024, GT_MAX_STEPS = 256 };

/* Shared by all the contexts of a process, and alive until it ends. */
struct gt_device {
    const gt_backend *backend;
    int index;                         /* 0 is the CPU; Cuda devices count from 1 */
    _Atomic int64_t bytes, peak_bytes; /* in live blocks */
    /* The most that blocks may hold, or 0. Set before the first lane opens. */
    _Atomic int64_t cap;
    _Atomic int lanes_behind; /* see gt_lane */
    void *state;
};

/* One context's use of one device. A back end makes it the first member of its own state. */
struct gt_lane {
    gt_context *ctx;
    gt_device *device;
    gt_queue *queue; /* NULL on the CPU, where ops run at once */
    /* Steps that use freed memory are still to be launched (queue/backlog.h). */
    bool behind;
    gt_block *mailbox;   /* a few bytes that kernels write and the host reads after `wait` */
    int stream;          /* as Lua numbers it; 0 is the default one */
    uint64_t stream_key; /* tells the current stream from all others in the process */
    bool many_streams;   /* a stream other than the default one has been used */
    uint64_t revision;   /* rises when its back end no longer takes a fusion that it did */
    int64_t collect_at;  /* the device's bytes at which the door next collects garbage */
};

typedef struct {
    int64_t free_bytes, total;
    int64_t cached; /* kept for reuse: neither free nor in a block */
} gt_memory;

/* Receives a device's properties one by one: text if `text` is set, otherwise a number. */
typedef void gt_property_sink(void *data, const char *key, const char *text, int64_t number);

typedef enum { GT_UPLOAD, GT_UPLOAD_ASYNC, GT_DOWNLOAD, GT_DOWNLOAD_ASYNC } gt_direction;

/* In gt_backend.frozen: the anchor's scalars, and the operands of the step's other tasks. */
#define GT_FROZEN_SCALARS (1U << 31)
#define GT_FROZEN_FUSED (1U << 30)

struct gt_backend {
    const char *name;
    /* Creates no context on the device. */
    gt_status (*describe)(gt_context *ctx, gt_device *device, gt_property_sink *sink, void *data);
    gt_status (*open)(gt_context *ctx, gt_device *device, gt_lane **out);
    void (*close)(gt_lane *lane);

    /* Sets data, bytes (at least those asked for), release and owner. GT_ENOMEM needs no message.
     */
    gt_status (*allocate)(gt_lane *lane, int64_t bytes, bool pinned_host, gt_block *block);
    /* Gives cached memory back, and if asked the workspaces, which outdates the graphs. */
    void (*trim)(gt_lane *lane, bool workspaces);
    gt_status (*memory)(gt_lane *lane, gt_memory *out);

    /* In stream order. Host memory may be reused on return, except in the ASYNC directions. */
    gt_status (*transfer)(gt_lane *lane, gt_direction direction, void *to, const void *from,
                          int64_t bytes);
    /* Ordered after, and before, the work of both lanes. */
    gt_status (*copy_across)(gt_lane *to_lane, void *to, gt_lane *from_lane, const void *from,
                             int64_t bytes);

    /* A task that is not supported runs on the CPU, with its operands copied there and back. */
    bool (*supports)(gt_op_kind kind);
    /* Whether a recurrence is best run as one op for all its steps. NULL means always. */
    bool (*takes_sequence)(gt_lane *lane, gt_dtype type, int64_t batch, int64_t units, int gates);
    /* For the plan: what it takes around each anchor, ending in a row of zeros; and whether it can
     * run a program, which it must for any single task. NULL means always. */
    const gt_fusion *fusions;
    bool (*accepts)(gt_lane *lane, const gt_program *program);
    /* For the door: the operands, as bits, that it takes with any strides. May be NULL. */
    unsigned (*any_strides)(const gt_op *op);
    gt_status (*launch)(gt_lane *lane, const gt_step *step);
    /* Starts to make the kernels and plans that these steps lack. Returns whether any are under
     * way, and launches had better be put off while it is shown more steps. May be NULL. */
    bool (*prepare)(gt_lane *lane, const gt_step *steps, int count);
    /* Tells it that these steps will now be launched one by one, in order. May be NULL. */
    void (*foresee)(gt_lane *lane, const gt_step *steps, int count);
    /* Waits for a stream, or for all with -1, and reports what kernels have found wrong. */
    gt_status (*wait)(gt_lane *lane, int stream);

    /* The anchor's operands, as bits, whose addresses a graph cannot change once it is recorded. */
    unsigned (*frozen)(gt_lane *lane, const gt_step *step);
    /* These three return false when they cannot; nothing has run then. */
    bool (*record)(gt_lane *lane, const gt_step *steps, int count, gt_graph **out);
    bool (*patch)(gt_lane *lane, gt_graph *graph, int index, const gt_step *step);
    bool (*replay)(gt_lane *lane, gt_graph *graph);
    void (*forget)(gt_lane *lane, gt_graph *graph);

    /* Linear algebra, in stream order. *info is LAPACK's. A GPU has it if its libraries load. */
    bool (*has_routines)(void);
    gt_status (*run_routine)(gt_lane *lane, const gt_routine_call *call, int *info);

    /* For the profiler: `mark` notes the time before step `index`, as `record` does for each step
     * while profiling, and `elapsed` waits and gives the seconds from that mark to the next. */
    void (*mark)(gt_lane *lane, int index);
    double (*elapsed)(gt_lane *lane, int index);

    gt_status (*use_stream)(gt_lane *lane, int stream);
    void *(*native_stream)(gt_lane *lane);
    /* An event is the point that `stream` has reached. Any lane's stream may wait for it. */
    gt_status (*event_record)(gt_lane *lane, int stream, void **event);
    gt_status (*event_wait)(gt_lane *lane, int stream, void *event);
    gt_status (*event_finish)(gt_lane *lane,
                              void *event); /* the host waits; NULL if never needed */
    void (*event_free)(void *event);
    /* Sets access from `lane` to the memory of `peer` if change is 0 or 1; reports the state. */
    gt_status (*peer_access)(gt_lane *lane, gt_lane *peer, int change, bool *enabled);

    /* For memory that is shared with other code. All three are NULL where it is the host's. */
    bool (*reaches)(gt_lane *lane, const char *data, int64_t bytes);
    void (*drain)(gt_device *device);        /* waits for all work on it, whoever launched it */
    int (*ordinal)(const gt_device *device); /* CUDA's number for it */
};

/* The back end's account of the lane's device, as its cap makes it appear. */
gt_status gt_lane_memory(gt_lane *lane, gt_memory *out);

/* One attempt to allocate, which launches and collects nothing; GT_ENOMEM comes with no message.
 * `device` is the lane's, or the CPU for host memory that is page-locked for the lane's. */
gt_status gt_block_create(gt_lane *lane, gt_device *device, int64_t bytes, bool late,
                          gt_block **out);

#endif
