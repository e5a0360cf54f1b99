/* The real answers to discovery's questions, and the driver's entry points. */
#include "cuda/probe.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "cuda/driver.h"

gt_driver_calls gt_driver;
static bool driver_loaded;

static void load_driver(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NODELETE);
    driver_loaded = library != NULL;
#define LOOK_UP(field, symbol, ...)                                                                \
    driver_loaded = driver_loaded && (*(void **)&gt_driver.field = dlsym(library, symbol));
    GT_DRIVER_CALLS(LOOK_UP)
}

bool gt_driver_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_driver);
    return driver_loaded;
}

static int driver_version(void) {
    int version = 0;
    return cudaDriverGetVersion(&version) == cudaSuccess ? version : 0;
}

static int count(int *out) { return (int)cudaGetDeviceCount(out); }

static int card(int ordinal, gt_card *out) {
    struct cudaDeviceProp properties;
    int mode = cudaComputeModeDefault;
    cudaError_t error = cudaGetDeviceProperties(&properties, ordinal);
    if (error == cudaSuccess)
        error = cudaDeviceGetAttribute(&mode, cudaDevAttrComputeMode, ordinal);
    if (error != cudaSuccess)
        return (int)error;
    *out = (gt_card){.capability = properties.major * 10 + properties.minor,
                     .mode = mode == cudaComputeModeDefault      ? GT_MODE_SHARED
                             : mode == cudaComputeModeProhibited ? GT_MODE_PROHIBITED
                                                                 : GT_MODE_EXCLUSIVE,
                     .memory = (int64_t)properties.totalGlobalMem,
                     .multiprocessors = properties.multiProcessorCount,
                     .shared_bytes = (int)properties.sharedMemPerBlockOptin};
    snprintf(out->name, sizeof out->name, "%s", properties.name);
    snprintf(out->pci_address, sizeof out->pci_address, "%08X:%02X:%02X.0", properties.pciDomainID,
             properties.pciBusID, properties.pciDeviceID);
    char *at = out->uuid + sprintf(out->uuid, "GPU");
    for (int i = 0; i < 16; i++)
        at += sprintf(at, i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-%02x" : "%02x",
                      (unsigned char)properties.uuid.bytes[i]);
    return cudaSuccess;
}

static int open_context(int ordinal, bool extra, void **context) {
    if (!gt_driver_load())
        return cudaErrorInsufficientDriver;
    if (extra)
        return (int)gt_driver.create_context((CUcontext *)context, 0, ordinal);
    cudaError_t error = cudaSetDevice(ordinal);
    return error != cudaSuccess ? (int)error : (int)gt_driver.get_context((CUcontext *)context);
}

gt_probe gt_cuda_probe = {driver_version, count, card, open_context};
