/* A lane's life, its streams and its transfers: the back end's table. */
#include "cuda/lane.h"

#include <stdio.h>
#include <stdlib.h>

#include "cuda/kernel.h"
#include "cuda/libraries.h"

enum { MAILBOX_BYTES = 128 };

/* Errors after which a context accepts no more work. */
static bool is_fatal(int error) {
    static const int fatal[] = {214, 220, 226, 700, 702, 710, 714, 715,
                                716, 717, 718, 719, 721, 810, 911};
    for (int i = 0; i < GT_COUNT(fatal); i++)
        if (error == fatal[i])
            return true;
    return false;
}

gt_status gt_cuda_fail(gt_cuda_lane *lane, int error, const char *doing) {
    gt_gpu *gpu = lane->gpu;
    gt_context *ctx = lane->base.ctx;
    (void)cudaGetLastError();
    gt_set_error(ctx, "device %d (%.100s) failed while %s: %s (error %d)", gpu->base.index,
                 gpu->card.name, doing, cudaGetErrorString((cudaError_t)error), error);
    if (!is_fatal(error))
        return error == cudaErrorMemoryAllocation ? GT_ENOMEM : GT_EDEVICE;
    gt_set_error(
        ctx,
        "%s. The device cannot be used again until the process restarts; CPU tensors still "
        "work. CUDA_LAUNCH_BLOCKING=1 with --no-queue shows which op did it.",
        ctx->error);
    pthread_mutex_lock(&gpu->lock);
    if (!gpu->broken[0])
        snprintf(gpu->broken, sizeof gpu->broken, "%.511s", ctx->error);
    pthread_mutex_unlock(&gpu->lock);
    return GT_EDEVICE;
}

gt_status gt_cuda_enter(gt_cuda_lane *lane) {
    if (lane->mode == GT_COMPILING)
        return GT_OK;
    if (lane->gpu->broken[0])
        return gt_fail(lane->base.ctx, GT_EDEVICE, "%s", lane->gpu->broken);
    GT_CUDA_TRY(lane, gt_driver.set_context(lane->gpu->context), "switching to it");
    return GT_OK;
}

gt_status gt_cuda_retire(gt_cuda_lane *lane) {
    if (lane->mode != GT_DIRECT)
        return gt_fail(lane->base.ctx, GT_EDEVICE, "a cache filled while a graph was recorded");
    GT_CUDA_TRY(lane, gt_gpu_synchronize(lane->gpu), "running kernels");
    lane->generation++;
    return GT_OK;
}

static gt_status stream_at(gt_cuda_lane *lane, int number, cudaStream_t *out) {
    static _Atomic uint64_t keys;
    gt_stream *stream = &lane->streams[number];
    GT_TRY(gt_cuda_enter(lane));
    if (!stream->handle) {
        GT_CUDA_TRY(lane, cudaStreamCreateWithFlags(&stream->handle, cudaStreamNonBlocking),
                    "creating a stream");
        stream->key = ++keys;
    }
    *out = stream->handle;
    return GT_OK;
}

static gt_status use_stream(gt_lane *base, int number) {
    gt_cuda_lane *lane = (gt_cuda_lane *)base;
    GT_TRY(stream_at(lane, number, &lane->stream));
    base->stream = number;
    base->stream_key = lane->streams[number].key;
    base->many_streams |= number != 0;
    return GT_OK;
}

static void close_lane(gt_lane *base) {
    gt_cuda_lane *lane = (gt_cuda_lane *)base;
    gt_driver.set_context(lane->gpu->context);
    for (gt_stream *stream = lane->streams; stream < lane->streams + GT_MAX_STREAMS; stream++) {
        if (!stream->handle)
            continue;
        (void)cudaStreamSynchronize(stream->handle);
        gt_cuda_drop_workspaces(lane, stream);
        gt_pool_disown(&lane->gpu->pool, stream->key);
        gt_pool_disown(&lane->gpu->pool, stream->key | GT_APART);
        (void)cudaStreamDestroy(stream->handle);
    }
    for (int i = 0; i < GT_COUNT(lane->marks) && lane->marks[i]; i++)
        (void)cudaEventDestroy(lane->marks[i]);
    gt_crew_dismiss(&lane->setup.crew);
    gt_cuda_close_blas(lane);
    gt_cuda_close_dnn(lane);
    gt_cuda_close_solver(lane);
    gt_cuda_close_kernels(lane);
    gt_table_clear(&lane->verdicts, NULL);
    (void)cudaFreeHost(lane->mailbox.data);
    free(lane);
}

static gt_status open_mailbox(gt_cuda_lane *lane) {
    void *shared;
    GT_TRY(gt_cuda_enter(lane));
    GT_CUDA_TRY(lane, cudaHostAlloc(&shared, MAILBOX_BYTES + sizeof(gt_fault), cudaHostAllocMapped),
                "allocating page-locked memory");
    lane->mailbox = (gt_block){.references = 1, .data = shared, .device = lane->base.device};
    lane->fault = (gt_fault *)(lane->mailbox.data + MAILBOX_BYTES);
    *lane->fault = (gt_fault){0};
    return GT_OK;
}

static gt_status open_lane(gt_context *ctx, gt_device *device, gt_lane **out) {
    GT_TRY(gt_gpu_open(ctx, (gt_gpu *)device));
    gt_cuda_lane *lane = calloc(1, sizeof *lane);
    if (!lane)
        return gt_fail(ctx, GT_ENOMEM, "out of host memory");
    lane->base = (gt_lane){.ctx = ctx, .device = device, .mailbox = &lane->mailbox};
    lane->gpu = (gt_gpu *)device;
    gt_status status = open_mailbox(lane);
    if (status == GT_OK)
        *out = &lane->base;
    else
        free(lane);
    return status;
}

static gt_status wait_for(gt_lane *base, int number) {
    gt_cuda_lane *lane = (gt_cuda_lane *)base;
    GT_TRY(gt_cuda_enter(lane));
    if (number < 0 && base->many_streams)
        GT_CUDA_TRY(lane, gt_gpu_synchronize(lane->gpu), "running kernels");
    else if (lane->streams[GT_MAX(number, 0)].handle)
        GT_CUDA_TRY(lane, cudaStreamSynchronize(lane->streams[GT_MAX(number, 0)].handle),
                    "running kernels");
    if (!lane->fault->raised)
        return GT_OK;
    GT_CUDA_TRY(lane, gt_gpu_synchronize(lane->gpu),
                "running kernels"); /* another stream may be writing it */
    gt_fault fault = *lane->fault;
    lane->fault->raised = 0;
    return gt_fail_index(base->ctx, fault.op, fault.what, fault.value, fault.limit);
}

static gt_status transfer(gt_lane *base, gt_direction direction, void *to, const void *from,
                          int64_t bytes) {
    gt_cuda_lane *lane = (gt_cuda_lane *)base;
    bool up = direction == GT_UPLOAD || direction == GT_UPLOAD_ASYNC;
    /* No result of a faulty op may reach the host. */
    GT_TRY(direction == GT_DOWNLOAD ? wait_for(base, base->stream) : gt_cuda_enter(lane));
    GT_CUDA_TRY(lane,
                cudaMemcpyAsync(to, from, (size_t)bytes,
                                up ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost, lane->stream),
                "copying");
    /* The driver has already staged an upload from memory that is not page-locked. */
    struct cudaPointerAttributes source = {.type = cudaMemoryTypeHost};
    if (direction == GT_UPLOAD)
        (void)cudaPointerGetAttributes(&source, from);
    if (direction == GT_DOWNLOAD ||
        (direction == GT_UPLOAD && source.type != cudaMemoryTypeUnregistered))
        GT_CUDA_TRY(lane, cudaStreamSynchronize(lane->stream), "copying");
    return GT_OK;
}

static void event_free(void *event) { (void)cudaEventDestroy(event); }

static gt_status event_record(gt_lane *base, int number, void **event) {
    gt_cuda_lane *lane = (gt_cuda_lane *)base;
    cudaStream_t stream = NULL;
    GT_TRY(stream_at(lane, number, &stream));
    GT_CUDA_TRY(lane, cudaEventCreateWithFlags((cudaEvent_t *)event, cudaEventDisableTiming),
                "creating an event");
    GT_CUDA_TRY(lane, cudaEventRecord(*event, stream), "recording an event");
    return GT_OK;
}

static gt_status event_wait(gt_lane *base, int number, void *event) {
    gt_cuda_lane *lane = (gt_cuda_lane *)base;
    cudaStream_t stream = NULL;
    GT_TRY(stream_at(lane, number, &stream));
    GT_CUDA_TRY(lane, cudaStreamWaitEvent(stream, event, 0), "waiting for an event");
    return GT_OK;
}

static gt_status event_finish(gt_lane *base, void *event) {
    gt_cuda_lane *lane = (gt_cuda_lane *)base;
    GT_TRY(gt_cuda_enter(lane));
    GT_CUDA_TRY(lane, cudaEventSynchronize(event), "waiting for an event");
    return GT_OK;
}

static gt_status order_after(gt_lane *later, gt_lane *earlier) {
    void *event = NULL;
    gt_status status = event_record(earlier, earlier->stream, &event);
    if (status == GT_OK)
        status = event_wait(later, later->stream, event);
    if (event)
        event_free(event);
    return status;
}

static gt_status copy_across(gt_lane *to_lane, void *to, gt_lane *from_lane, const void *from,
                             int64_t bytes) {
    gt_cuda_lane *target = (gt_cuda_lane *)to_lane, *source = (gt_cuda_lane *)from_lane;
    GT_TRY(order_after(to_lane, from_lane));
    GT_CUDA_TRY(target,
                gt_driver.copy_peer((CUdeviceptr)to, target->gpu->context, (CUdeviceptr)from,
                                    source->gpu->context, (size_t)bytes, target->stream),
                "copying from another device");
    return order_after(from_lane, to_lane);
}

static gt_status peer_access(gt_lane *base, gt_lane *other, int change, bool *enabled) {
    gt_cuda_lane *lane = (gt_cuda_lane *)base;
    gt_gpu *gpu = lane->gpu, *peer = ((gt_cuda_lane *)other)->gpu;
    uint64_t bit = UINT64_C(1) << (peer->base.index - 1);
    *enabled = gpu == peer || gpu->peers & bit;
    if (change < 0 || gpu == peer || change == *enabled)
        return GT_OK;
    GT_TRY(gt_cuda_enter(lane));
    if (gpu->ordinal != peer->ordinal) /* contexts on one card always reach each other */
        GT_CUDA_TRY(lane,
                    change ? gt_driver.enable_peer(peer->context, 0)
                           : gt_driver.disable_peer(peer->context),
                    "changing peer access");
    if (change && gpu->ordinal != peer->ordinal && !gt_gpu_admit(peer, gpu))
        return gt_fail(base->ctx, GT_EDEVICE, "device %d cannot reach the memory of device %d",
                       gpu->base.index, peer->base.index);
    pthread_mutex_lock(&gpu->lock);
    gpu->peers ^= bit;
    pthread_mutex_unlock(&gpu->lock);
    *enabled = change;
    return GT_OK;
}

static void *native_stream(gt_lane *base) {
    gt_cuda_lane *lane = (gt_cuda_lane *)base;
    (void)gt_cuda_enter(lane); /* a broken device fails the caller's own next call */
    return lane->stream;
}

const gt_backend gt_cuda_backend = {
    .name = "cuda",
    .describe = gt_cuda_describe,
    .open = open_lane,
    .close = close_lane,
    .allocate = gt_cuda_allocate,
    .trim = gt_cuda_trim,
    .memory = gt_cuda_memory,
    .transfer = transfer,
    .copy_across = copy_across,
    .supports = gt_cuda_supports,
    .fusions = gt_cuda_fusions,
    .accepts = gt_cuda_accepts,
    .any_strides = gt_cuda_any_strides,
    .takes_sequence = gt_cuda_takes_sequence,
    .launch = gt_cuda_launch_directly,
    .prepare = gt_cuda_prepare,
    .foresee = gt_cuda_foresee,
    .wait = wait_for,
    .frozen = gt_cuda_frozen,
    .record = gt_cuda_record,
    .patch = gt_cuda_patch,
    .replay = gt_cuda_replay,
    .forget = gt_cuda_forget,
    .has_routines = gt_cuda_has_routines,
    .run_routine = gt_cuda_run_routine,
    .mark = gt_cuda_mark,
    .elapsed = gt_cuda_running_time,
    .use_stream = use_stream,
    .native_stream = native_stream,
    .event_record = event_record,
    .event_wait = event_wait,
    .event_finish = event_finish,
    .event_free = event_free,
    .peer_access = peer_access,
    .reaches = gt_cuda_reaches,
    .drain = gt_cuda_drain,
    .ordinal = gt_cuda_ordinal,
};
