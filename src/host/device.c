/* Host-backed devices as a back end. Cuda tensors on them pass the same door, queue and plan as on
 * a GPU. A step runs as it is launched, so streams and events have nothing to order. */
#include "host/device.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/cpu.h"
#include "cpu/launch.h"
#include "cpu/memory.h"
#include "host/graph.h"
#include "host/interpreter.h"

typedef struct {
    gt_lane base;
    gt_block mailbox;
    _Alignas(16) char mail[16];
    /* Like a GPU, a host-backed device tells of a bad index or label at the next wait. */
    gt_status fault;
    char fault_message[512];
    double marks[GT_MAX_STEPS + 1];
} host_lane;

static gt_status describe(gt_context *ctx, gt_device *device, gt_property_sink *sink, void *data) {
    (void)ctx;
    gt_memory host;
    char text[64];
    GT_TRY(gt_cpu_memory(NULL, &host));
    snprintf(text, sizeof text, "host-backed device %d", device->index);
    sink(data, "name", text, 0);
    snprintf(text, sizeof text, "host-%d", device->index);
    sink(data, "uuid", text, 0);
    sink(data, "pciAddress", "none", 0);
    sink(data, "major", NULL, 0);
    sink(data, "minor", NULL, 0);
    sink(data, "totalGlobalMem", NULL, host.total);
    sink(data, "multiProcessorCount", NULL, gt_cpu_cores());
    return GT_OK;
}

static gt_status open_lane(gt_context *ctx, gt_device *device, gt_lane **out) {
    host_lane *lane = calloc(1, sizeof *lane);
    if (!lane)
        return gt_fail(ctx, GT_ENOMEM, "out of host memory");
    lane->mailbox = (gt_block){.references = 1, .data = lane->mail, .device = device};
    lane->base = (gt_lane){.ctx = ctx, .device = device, .mailbox = &lane->mailbox};
    *out = &lane->base;
    return GT_OK;
}

static void close_lane(gt_lane *lane) { free(lane); }

static gt_status wait_for(gt_lane *base, int stream) {
    (void)stream;
    host_lane *lane = (host_lane *)base;
    gt_status fault = lane->fault;
    lane->fault = GT_OK;
    return fault == GT_OK ? GT_OK : gt_fail(base->ctx, fault, "%s", lane->fault_message);
}

static gt_status transfer(gt_lane *lane, gt_direction direction, void *to, const void *from,
                          int64_t bytes) {
    if (direction == GT_DOWNLOAD)
        GT_TRY(wait_for(lane, lane->stream));
    memcpy(to, from, (size_t)bytes);
    return GT_OK;
}

static gt_status copy_across(gt_lane *to_lane, void *to, gt_lane *from_lane, const void *from,
                             int64_t bytes) {
    (void)from_lane;
    return transfer(to_lane, GT_UPLOAD, to, from, bytes);
}

static gt_status launch_deferred(gt_lane *base, const gt_step *step) {
    host_lane *lane = (host_lane *)base;
    gt_status status = gt_host_interpret(base->ctx, step);
    if (status != GT_OK && lane->fault == GT_OK) {
        lane->fault = status;
        snprintf(lane->fault_message, sizeof lane->fault_message, "%.500s", base->ctx->error);
    }
    return GT_OK;
}

static void mark(gt_lane *lane, int index) { ((host_lane *)lane)->marks[index] = gt_now(); }

static double elapsed(gt_lane *lane, int index) {
    const double *marks = ((host_lane *)lane)->marks;
    return marks[index + 1] - marks[index];
}

static bool replay(gt_lane *lane, gt_graph *graph) {
    int count = gt_host_graph_length(graph);
    double *marks = ((host_lane *)lane)->marks;
    for (int turn = 0, index; turn < count; turn++) {
        double start = gt_now();
        (void)launch_deferred(lane, gt_host_graph_step(graph, turn, &index));
        marks[index + 1] = gt_now() - start;
    }
    marks[0] = 0;
    for (int i = 0; i < count; i++)
        marks[i + 1] += marks[i];
    return true;
}

static gt_status use_stream(gt_lane *lane, int stream) {
    lane->stream = stream;
    lane->many_streams |= stream != 0;
    return GT_OK;
}

static void *native_stream(gt_lane *lane) {
    (void)lane;
    return NULL;
}

static gt_status event_record(gt_lane *lane, int stream, void **event) {
    (void)lane, (void)stream;
    *event = NULL;
    return GT_OK;
}

static gt_status event_wait(gt_lane *lane, int stream, void *event) {
    (void)lane, (void)stream, (void)event;
    return GT_OK;
}

static void event_free(void *event) { (void)event; }

static gt_status peer_access(gt_lane *lane, gt_lane *peer, int change, bool *enabled) {
    (void)lane, (void)peer, (void)change;
    *enabled = true; /* one address space */
    return GT_OK;
}

/* Like a GPU, a host-backed device takes large recurrences step by step. */
static bool takes_sequence(gt_lane *lane, gt_dtype type, int64_t batch, int64_t units, int gates) {
    (void)lane, (void)batch;
    return units * units * gates * gt_dtype_size(gt_dtype_math(type)) <= 256 << 10;
}

static const gt_backend host_backend = {
    .name = "host",
    .describe = describe,
    .open = open_lane,
    .close = close_lane,
    .allocate = gt_host_allocate,
    .trim = gt_host_trim,
    .memory = gt_cpu_memory,
    .transfer = transfer,
    .copy_across = copy_across,
    .supports = gt_cpu_supports,
    .takes_sequence = takes_sequence,
    .fusions = gt_host_fusions,
    .any_strides = gt_op_first_layer_operands,
    .launch = launch_deferred,
    .wait = wait_for,
    .frozen = gt_host_frozen,
    .record = gt_host_record,
    .patch = gt_host_patch,
    .replay = replay,
    .forget = gt_host_forget,
    .mark = mark,
    .elapsed = elapsed,
    .use_stream = use_stream,
    .native_stream = native_stream,
    .event_record = event_record,
    .event_wait = event_wait,
    .event_free = event_free,
    .peer_access = peer_access,
};

static gt_device devices[GT_MAX_DEVICES + 1];

static void set_up(void) {
    for (int i = 1; i <= GT_MAX_DEVICES; i++)
        devices[i] = (gt_device){.backend = &host_backend, .index = i};
}

gt_device *gt_host_device(int index) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    return &devices[index];
}
