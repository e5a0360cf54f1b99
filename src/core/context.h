/* A context: all the state of one Lua state's use of gtrun. One thread uses it at a time. */
#ifndef GT_CORE_CONTEXT_H
#define GT_CORE_CONTEXT_H

#include "core/backend.h"
#include "core/generator.h"

typedef struct gt_profile gt_profile;

typedef struct {
    bool queue, fusion, replay; /* on by default; results do not depend on them beyond rounding */
    bool layout;                /* storages may carry tags */
    bool tf32, tf32_layers;     /* for matrix products; for convolutions and recurrent layers */
    bool deterministic;
    bool tune; /* time the libraries' candidates instead of taking their first */
    /* From so many elements on, a value is bound by memory and not by its launch, and so is worth
     * making again, leaving as a recipe, or taking back. The specs lower it. */
    int64_t large;
} gt_settings;

/* The state of a Cuda device's counter-based generator. */
typedef struct {
    uint64_t seed, calls;
} gt_counter;

typedef struct {
    int64_t tasks, steps;        /* launched on Cuda devices */
    int64_t bytes;               /* that those steps read and wrote */
    int64_t fused_tasks;         /* that shared a step */
    int64_t segments, replays;   /* flushes, and those that ran as a graph */
    int64_t replayed_steps;      /* inside those graphs */
    int64_t records, patches;    /* graphs made, and steps of them changed for a replay */
    int64_t conversions, copies; /* of tagged ranges, and of operands at the door */
    double compiling, tuning;    /* seconds that the host spent on, or waiting for, each */
} gt_counts;

struct gt_context {
    gt_settings settings;
    gt_device *devices[GT_MAX_DEVICES + 1]; /* the CPU, then the Cuda devices */
    gt_lane *lanes[GT_MAX_DEVICES + 1];     /* opened on first use */
    int device_count;                       /* Cuda devices; 0 until they are discovered */
    int host_devices;                       /* above 0: Cuda devices are backed by the host */
    int current_device;                     /* where new Cuda tensors go */
    int current_stream;
    gt_generator generator;
    gt_counter counters[GT_MAX_DEVICES + 1];
    gt_counts counts;
    int64_t bytes_at_wait; /* counts.bytes when the host last waited for a device */
    struct {
        bool begun;       /* some gradient has been scaled (door/scale.h) */
        bool masters;     /* some storage has a role in door/master.h */
        bool sweeping;    /* the ops are those of gt.grad's backward sweep over halves */
        int64_t half_ops; /* submitted so far */
        bool inside;      /* the scale's pass is running */
    } scaling;
    gt_profile *profile; /* NULL unless profiling */
    uint64_t pass;       /* counts the passes through models; see bind/liveness.c */
    bool wrote_large;
    struct gt_watch *watches; /* see door/watch.h */
    int scope;                /* see gt_task */
    /* Runs the host's garbage collector in full, when memory is short. May be NULL. */
    void (*collect)(void *data);
    void *collect_data;
    bool allocated; /* since the host last cleared this, which tells it to consider collecting */
    char error[2048];
};

/* The error for an index or label that is not a whole number from 1 to limit. */
gt_status gt_fail_index(gt_context *ctx, const char *op, const char *what, double value,
                        int64_t limit);

gt_text gt_device_text(const gt_device *device); /* "the CPU", "device 2" */

/* Seconds on a clock that never goes back. */
double gt_now(void);

#endif
