/* A context's life, its devices and its lanes. */
#ifndef GT_RUNTIME_RUNTIME_H
#define GT_RUNTIME_RUNTIME_H

#include "core/context.h"

gt_context *gt_context_create(void); /* NULL if memory is short */
void gt_context_destroy(gt_context *ctx);

/* Makes Cuda tensors live on `count` host-backed devices. Only before any has been found. */
gt_status gt_use_host_devices(gt_context *ctx, int count);

/* Finds the Cuda devices, once, or says why none is usable. Opens none of them. */
gt_status gt_discover(gt_context *ctx);

/* Cuda device `index`, counted from 1. */
gt_status gt_cuda_device(gt_context *ctx, int64_t index, gt_device **out);

/* Where a new tensor goes: the CPU, or the current Cuda device. */
gt_status gt_default_device(gt_context *ctx, bool cuda, gt_device **out);

gt_status gt_lane_open(gt_context *ctx, gt_device *device, gt_lane **out);

/* The context's lane to a device, opened on first use. */
static inline gt_status gt_lane_for(gt_context *ctx, gt_device *device, gt_lane **out) {
    *out = ctx->lanes[device->index];
    return *out && (*out)->device == device ? GT_OK : gt_lane_open(ctx, device, out);
}

/* Launches what is queued, and does not wait. */
gt_status gt_flush_all(gt_context *ctx);
/* Launches what is queued and waits for one stream, or for all with -1. */
gt_status gt_wait(gt_lane *lane, int stream);
gt_status gt_wait_all(gt_context *ctx);

/* Makes `stream` the current one on every device. */
gt_status gt_set_stream(gt_context *ctx, int stream);

/* Seeds the CPU's generator and that of every Cuda device. */
void gt_seed_all(gt_context *ctx, uint64_t seed);

/* A function of the CUDA back end, which is loaded on first use. */
gt_status gt_cuda_symbol(gt_context *ctx, const char *name, void **out);

#endif
