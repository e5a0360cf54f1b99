/* Finding the cards, and saying plainly why one cannot be used. Only gt_gpu_open touches a card. */
#include <cublasLt.h>
#include <cudnn.h>
#include <dlfcn.h>
#include <limits.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/compile.h"
#include "cuda/lane.h"
#include "system/disk_cache.h"

#define WAY_OUT "To run anyway, pass --device host, which keeps Cuda tensors in host memory."

static pthread_mutex_t discovery_lock = PTHREAD_MUTEX_INITIALIZER;
static gt_gpu gpus[GT_MAX_DEVICES];
static int gpu_count;

/* The oldest compute capability that the loaded libraries serve, and the one that sets it. */
static int oldest_capability(gt_text *why) {
    int oldest, newest, major = 0, minor = 0;
    gt_compiler_range(&oldest, &newest);
    nvrtcVersion(&major, &minor);
    size_t dnn = cudnnGetVersion();
    int dnn_oldest = dnn >= 91100 ? 75 : 50; /* cuDNN has no call that tells */
    if (dnn_oldest > oldest)
        snprintf(why->text, sizeof why->text, "cuDNN %zu.%zu", dnn / 10000, dnn / 100 % 100);
    else
        snprintf(why->text, sizeof why->text, "NVRTC %d.%d", major, minor);
    return GT_MAX(oldest, dnn_oldest);
}

static void judge(gt_gpu *gpu, int error) {
    const gt_card *card = &gpu->card;
    gt_text limit;
    int index = gpu->base.index, oldest = oldest_capability(&limit);
    if (error != cudaSuccess)
        snprintf(gpu->problem, sizeof gpu->problem, "device %d does not answer: %s (error %d).",
                 index, cudaGetErrorString((cudaError_t)error), error);
    else if (card->capability < oldest)
        snprintf(
            gpu->problem, sizeof gpu->problem,
            "device %d, %s, is too old: it has compute capability %d.%d, and %s needs at least "
            "%d.%d. %s",
            index, card->name, card->capability / 10, card->capability % 10, limit.text,
            oldest / 10, oldest % 10,
            card->capability >= 50
                ? "A gtrun built against CUDA 12 and cuDNN 9.10 or older serves it."
                : "No CUDA that gtrun builds with serves it.");
    else if (card->mode == GT_MODE_PROHIBITED)
        snprintf(gpu->problem, sizeof gpu->problem,
                 "device %d, %s, is in prohibited compute mode, so no program may use it. An "
                 "administrator can change that with nvidia-smi -c.",
                 index, card->name);
}

static gt_status fail_count(gt_context *ctx, int error) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible && (error == cudaErrorNoDevice || error == cudaErrorInvalidDevice))
        return gt_fail(
            ctx, GT_EDEVICE,
            "no usable GPU: no device is visible, as CUDA_VISIBLE_DEVICES=\"%.200s\" %s. "
            "It takes distinct numbers from 0, or UUIDs from nvidia-smi -L; unset it to "
            "see every card. " WAY_OUT,
            visible,
            !*visible                    ? "hides them all"
            : error == cudaErrorNoDevice ? "does not start with a card of this machine"
                                         : "is not a valid list");
    if (error == cudaErrorNoDevice)
        return gt_fail(ctx, GT_EDEVICE,
                       "no usable GPU: the NVIDIA driver is installed, but no device is visible. "
                       "Check nvidia-smi; a container must be started with its GPUs. " WAY_OUT);
    if (error == cudaErrorStubLibrary)
        return gt_fail(ctx, GT_EDEVICE,
                       "no usable GPU: the toolkit's stub libcuda was loaded in place of a driver. "
                       "Take the stubs folder out of LD_LIBRARY_PATH. " WAY_OUT);
    return gt_fail(
        ctx, GT_EDEVICE,
        "no usable GPU: the NVIDIA driver did not start: %s (error %d). A driver that was "
        "updated needs a reboot. " WAY_OUT,
        cudaGetErrorString((cudaError_t)error), error);
}

static gt_status find_cards(gt_context *ctx) {
    int driver = gt_cuda_probe.driver_version(), count = 0, major = CUDART_VERSION / 1000;
    if (driver == 0)
        return gt_fail(
            ctx, GT_EDEVICE,
            "no usable GPU: no NVIDIA driver is installed (libcuda.so.1 was not found). " WAY_OUT);
    if (driver / 1000 < major)
        return gt_fail(
            ctx, GT_EDEVICE,
            "no usable GPU: the NVIDIA driver is too old: it supports CUDA %d.%d, and this "
            "gtrun was built for CUDA %d, which needs driver %s or later. " WAY_OUT,
            driver / 1000, driver % 1000 / 10, major, major >= 13 ? "580" : "525");
    int error = gt_cuda_probe.count(&count);
    if (error != cudaSuccess || count < 1)
        return fail_count(ctx, error != cudaSuccess ? error : cudaErrorNoDevice);
    /* For testing on one card: the first one appears this many times, as separate contexts. */
    const char *split = getenv("GTRUN_SPLIT_GPU");
    long copies = split ? strtol(split, NULL, 10) : 0;
    gpu_count = (int)GT_MIN(GT_MAX_DEVICES, copies > 1 ? copies : count);
    for (int i = 0; i < gpu_count; i++) {
        gt_gpu *gpu = &gpus[i];
        gpu->base = (gt_device){.backend = &gt_cuda_backend, .index = i + 1};
        gpu->ordinal = copies > 1 ? 0 : i;
        gpu->extra = gpu->ordinal != i;
        pthread_mutex_init(&gpu->lock, NULL);
        pthread_mutex_init(&gpu->recording, NULL);
        judge(gpu, gt_cuda_probe.card(gpu->ordinal, &gpu->card));
    }
    return GT_OK;
}

gt_status gt_cuda_discover(gt_context *ctx) {
    pthread_mutex_lock(&discovery_lock);
    gt_status status = gpu_count ? GT_OK : find_cards(ctx);
    pthread_mutex_unlock(&discovery_lock);
    GT_TRY(status);
    bool usable = false;
    for (int i = 0; i < gpu_count; i++)
        usable |= !gpus[i].problem[0];
    if (!usable) {
        gt_set_error(ctx, "no usable GPU:");
        for (int i = 0; i < GT_MIN(gpu_count, 4); i++)
            gt_set_error(ctx, "%s %s", ctx->error, gpus[i].problem);
        return gt_fail(ctx, GT_EDEVICE, "%s " WAY_OUT, ctx->error);
    }
    for (int i = 0; i < gpu_count; i++)
        ctx->devices[i + 1] = &gpus[i].base;
    ctx->device_count = gpu_count;
    return GT_OK;
}

gt_status gt_gpu_open(gt_context *ctx, gt_gpu *gpu) {
    const char *other = gpu_count > 1 ? "Choose another with cutorch.setDevice. " : "";
    if (gpu->problem[0])
        return gt_fail(ctx, GT_EDEVICE, "%s %s" WAY_OUT, gpu->problem, other);
    pthread_mutex_lock(&gpu->lock);
    void *context = gpu->context;
    int error = context ? cudaSuccess : gt_cuda_probe.open(gpu->ordinal, gpu->extra, &context);
    if (error == cudaSuccess && !gpu->context) {
        gt_gpu_open_pool(gpu);
        gpu->context = context;
    }
    pthread_mutex_unlock(&gpu->lock);
    if (error == cudaSuccess)
        return GT_OK;
    (void)cudaGetLastError();
    const char *why = cudaGetErrorString((cudaError_t)error);
    if (error == cudaErrorMemoryAllocation)
        why = "it is full: other programs hold so much of its memory that no context fits";
    else if (error == cudaErrorDevicesUnavailable && gpu->card.mode == GT_MODE_EXCLUSIVE)
        why = "it is in exclusive compute mode, and another process is using it";
    else if (error == cudaErrorDevicesUnavailable)
        why = "it is busy with other programs' kernels or memory";
    return gt_fail(
        ctx, GT_EDEVICE,
        "device %d, %s (PCI %s), cannot be used: %s (error %d). nvidia-smi shows who has "
        "it. %s" WAY_OUT,
        gpu->base.index, gpu->card.name, gpu->card.pci_address, why, error, other);
}

gt_status gt_cuda_describe(gt_context *ctx, gt_device *device, gt_property_sink *sink, void *data) {
    static const char *const modes[] = {"default", "exclusive", "prohibited"};
    static const struct {
        const char *name;
        enum cudaDeviceAttr attribute;
    } attributes[] = {
        {"canMapHostMemory", cudaDevAttrCanMapHostMemory},
        {"clockRate", cudaDevAttrClockRate},
        {"deviceOverlap", cudaDevAttrGpuOverlap},
        {"integrated", cudaDevAttrIntegrated},
        {"kernelExecTimeoutEnabled", cudaDevAttrKernelExecTimeout},
        {"l2CacheSize", cudaDevAttrL2CacheSize},
        {"maxThreadsPerBlock", cudaDevAttrMaxThreadsPerBlock},
        {"memPitch", cudaDevAttrMaxPitch},
        {"pciBusID", cudaDevAttrPciBusId},
        {"pciDeviceID", cudaDevAttrPciDeviceId},
        {"pciDomainID", cudaDevAttrPciDomainId},
        {"regsPerBlock", cudaDevAttrMaxRegistersPerBlock},
        {"sharedMemPerBlock", cudaDevAttrMaxSharedMemoryPerBlock},
        {"textureAlignment", cudaDevAttrTextureAlignment},
        {"totalConstMem", cudaDevAttrTotalConstantMemory},
        {"warpSize", cudaDevAttrWarpSize},
    };
    (void)ctx;
    const gt_gpu *gpu = (const gt_gpu *)device;
    const gt_card *card = &gpu->card;
    sink(data, "name", card->name, 0);
    sink(data, "uuid", card->uuid, 0);
    sink(data, "pciAddress", card->pci_address, 0);
    sink(data, "computeMode", modes[card->mode], 0);
    sink(data, "major", NULL, card->capability / 10);
    sink(data, "minor", NULL, card->capability % 10);
    sink(data, "totalGlobalMem", NULL, card->memory);
    sink(data, "multiProcessorCount", NULL, card->multiprocessors);
    sink(data, "sharedMemPerBlockOptin", NULL, card->shared_bytes);
    if (gpu->problem[0])
        sink(data, "problem", gpu->problem, 0);
    int value = gpu->context != NULL;
    unsigned flags;
    if (!gpu->extra && gt_driver_load())
        gt_driver.primary_state(gpu->ordinal, &flags, &value);
    sink(data, "hasContext", NULL, value);
    for (int i = 0; i < GT_COUNT(attributes); i++)
        if (cudaDeviceGetAttribute(&value, attributes[i].attribute, gpu->ordinal) == cudaSuccess)
            sink(data, attributes[i].name, NULL, value);
    (void)cudaGetLastError();
    return GT_OK;
}

static void report_library(gt_property_sink *sink, void *data, const char *name, void *symbol,
                           size_t major, size_t minor) {
    char text[64];
    snprintf(text, sizeof text, "%zu.%zu", major, minor);
    sink(data, name, text, 0);
    Dl_info file;
    snprintf(text, sizeof text, "%sFile", name);
    if (symbol && dladdr(symbol, &file))
        sink(data, text, file.dli_fname, 0);
}

void gt_cuda_report(gt_property_sink *sink, void *data) {
    int driver = gt_cuda_probe.driver_version(), major = 0, minor = 0, oldest, newest;
    if (driver)
        report_library(sink, data, "driver",
                       gt_driver_load() ? (void *)gt_driver.set_context : NULL,
                       (size_t)driver / 1000, (size_t)driver % 1000 / 10);
    int runtime = CUDART_VERSION;
    (void)cudaRuntimeGetVersion(&runtime);
    report_library(sink, data, "runtime", (void *)cudaGetDeviceCount, (size_t)runtime / 1000,
                   (size_t)runtime % 1000 / 10);
    nvrtcVersion(&major, &minor);
    report_library(sink, data, "nvrtc", (void *)nvrtcVersion, (size_t)major, (size_t)minor);
    size_t blas = cublasLtGetVersion(), dnn = cudnnGetVersion();
    report_library(sink, data, "cublasLt", (void *)cublasLtCreate, blas / 10000, blas / 100 % 100);
    report_library(sink, data, "cudnn", (void *)cudnnCreate, dnn / 10000, dnn / 100 % 100);
    gt_text why;
    gt_compiler_range(&oldest, &newest);
    oldest = oldest_capability(&why);
    report_library(sink, data, "minCapability", NULL, (size_t)oldest / 10, (size_t)oldest % 10);
    report_library(sink, data, "maxCapability", NULL, (size_t)newest / 10, (size_t)newest % 10);
    char folder[PATH_MAX];
    if (gt_cache_folder(folder, sizeof folder))
        sink(data, "cacheFolder", folder, 0);
}
