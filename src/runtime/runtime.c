/* A context's life, its devices and its lanes. */
#include "runtime/runtime.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cpu/cpu.h"
#include "host/device.h"
#include "queue/profile.h"
#include "queue/queue.h"
#include "system/location.h"

gt_context *gt_context_create(void) {
    gt_context *ctx = calloc(1, sizeof *ctx);
    if (!ctx)
        return NULL;
    ctx->settings = (gt_settings){.queue = true,
                                  .fusion = true,
                                  .replay = true,
                                  .layout = true,
                                  .tf32_layers = true,
                                  .tune = true,
                                  .large = 1 << 19};
    ctx->devices[0] = gt_cpu_device();
    ctx->current_device = 1;
    gt_seed_all(ctx, gt_fresh_seed());
    return ctx;
}

void gt_context_destroy(gt_context *ctx) {
    ctx->collect = NULL;
    (void)gt_wait_all(ctx); /* nobody is left to tell */
    for (int i = 0; i <= GT_MAX_DEVICES; i++) {
        gt_lane *lane = ctx->lanes[i];
        if (!lane)
            continue;
        gt_queue_destroy(lane);
        lane->device->backend->close(lane);
    }
    gt_profile_stop(ctx);
    free(ctx);
}

void gt_seed_all(gt_context *ctx, uint64_t seed) {
    gt_generator_seed(&ctx->generator, seed);
    for (int i = 1; i <= GT_MAX_DEVICES; i++)
        ctx->counters[i] = (gt_counter){.seed = seed};
}

gt_status gt_use_host_devices(gt_context *ctx, int count) {
    if (count < 1 || count > GT_MAX_DEVICES)
        return gt_fail(ctx, GT_EINVAL, "expected 1 to %d host-backed devices, got %d",
                       GT_MAX_DEVICES, count);
    if (ctx->device_count && count != ctx->host_devices)
        return gt_fail(ctx, GT_EINVAL, "the Cuda devices have already been chosen");
    ctx->host_devices = ctx->device_count = count;
    for (int i = 1; i <= count; i++)
        ctx->devices[i] = gt_host_device(i);
    return GT_OK;
}

gt_status gt_cuda_symbol(gt_context *ctx, const char *name, void **out) {
    static const char way_out[] = "Run on the CPU, or pass --device host to keep Cuda tensors in "
                                  "host memory.";
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/libgtrun_cuda.so", gt_locate()->home);
    /* Never closed: devices, and blocks that other contexts hold, point into it. */
    void *library = dlopen(path, RTLD_NOW | RTLD_NODELETE);
    if (!library) {
        const char *why = dlerror();
        if (strncmp(why, path, strlen(path)) == 0 && strstr(why, "No such file"))
            return gt_fail(ctx, GT_EDEVICE,
                           "no usable GPU: this gtrun was built without CUDA (%s is missing). "
                           "Run `make cuda all` in its source folder. %s",
                           path, way_out);
        return gt_fail(ctx, GT_EDEVICE,
                       "no usable GPU: a CUDA library could not be loaded (%s). Add its folder to "
                       "LD_LIBRARY_PATH. %s",
                       why, way_out);
    }
    *out = dlsym(library, name);
    return *out ? GT_OK : gt_fail(ctx, GT_EDEVICE, "%s lacks %s: rebuild gtrun", path, name);
}

gt_status gt_discover(gt_context *ctx) {
    if (ctx->device_count)
        return GT_OK;
    gt_status (*discover)(gt_context *);
    GT_TRY(gt_cuda_symbol(ctx, "gt_cuda_discover", (void **)&discover));
    return discover(ctx);
}

gt_status gt_cuda_device(gt_context *ctx, int64_t index, gt_device **out) {
    GT_TRY(gt_discover(ctx));
    if (index >= 1 && index <= ctx->device_count) {
        *out = ctx->devices[index];
        return GT_OK;
    }
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    char why[400];
    if (ctx->host_devices)
        snprintf(why, sizeof why, "--device host:%d", ctx->host_devices);
    else if (visible)
        snprintf(why, sizeof why,
                 "CUDA_VISIBLE_DEVICES=\"%.200s\"; its entries are renumbered from 1", visible);
    else
        snprintf(why, sizeof why, "CUDA_VISIBLE_DEVICES is not set");
    return gt_fail(ctx, GT_EINVAL,
                   "there is no device %" PRId64 ": the valid range is 1 to %d (%s)", index,
                   ctx->device_count, why);
}

gt_status gt_default_device(gt_context *ctx, bool cuda, gt_device **out) {
    *out = ctx->devices[0];
    return cuda ? gt_cuda_device(ctx, ctx->current_device, out) : GT_OK;
}

/* GTRUN_DEVICE_MEMORY is a whole number and a unit, as in 4G or 1500MiB. */
static gt_status read_cap(gt_context *ctx, gt_device *device) {
    static const char *const units[] = {"M", "MB", "MiB", "G", "GB", "GiB"};
    const char *text = getenv("GTRUN_DEVICE_MEMORY");
    if (!text || !*text)
        return GT_OK;
    char *unit;
    int64_t amount = strtoll(text, &unit, 10);
    for (int i = 0; i < GT_COUNT(units) && amount > 0 && amount <= INT32_MAX; i++) {
        if (strcasecmp(unit, units[i]) == 0) {
            device->cap = amount << (*units[i] == 'G' ? 30 : 20);
            return GT_OK;
        }
    }
    return gt_fail(ctx, GT_EINVAL,
                   "GTRUN_DEVICE_MEMORY: expected a whole number of M or G, such as 1500M or 4G, "
                   "got \"%.100s\"",
                   text);
}

gt_status gt_lane_open(gt_context *ctx, gt_device *device, gt_lane **out) {
    if (device->index > 0) {
        GT_TRY(gt_discover(ctx));
        GT_TRY(read_cap(ctx, device));
    }
    if (ctx->devices[device->index] != device)
        return gt_fail(ctx, GT_EINVAL,
                       "the tensor is on a device that this Lua state does not use");
    gt_lane *lane;
    GT_TRY(device->backend->open(ctx, device, &lane));
    gt_status status = device->index > 0 ? gt_queue_create(lane) : GT_OK;
    if (status == GT_OK && device->index > 0)
        status = device->backend->use_stream(lane, ctx->current_stream);
    if (status != GT_OK) {
        gt_queue_destroy(lane);
        device->backend->close(lane);
        return status;
    }
    *out = ctx->lanes[device->index] = lane;
    return GT_OK;
}

gt_status gt_flush_all(gt_context *ctx) {
    for (int i = 1; i <= ctx->device_count; i++)
        if (ctx->lanes[i])
            GT_TRY(gt_queue_flush(ctx->lanes[i]));
    return GT_OK;
}

gt_status gt_wait(gt_lane *lane, int stream) {
    if (!lane->queue)
        return GT_OK;
    GT_TRY(gt_queue_flush(lane));
    gt_queue_note_idle(lane);
    lane->ctx->bytes_at_wait = lane->ctx->counts.bytes;
    return lane->device->backend->wait(lane, stream);
}

gt_status gt_wait_all(gt_context *ctx) {
    gt_status status = GT_OK;
    for (int i = 1; i <= ctx->device_count; i++) {
        gt_status waited = ctx->lanes[i] ? gt_wait(ctx->lanes[i], -1) : GT_OK;
        status = waited == GT_OK ? status : waited;
    }
    return status;
}

gt_status gt_set_stream(gt_context *ctx, int stream) {
    GT_TRY(gt_flush_all(ctx));
    for (int i = 1; i <= ctx->device_count; i++)
        if (ctx->lanes[i])
            GT_TRY(ctx->devices[i]->backend->use_stream(ctx->lanes[i], stream));
    ctx->current_stream = stream;
    return GT_OK;
}
