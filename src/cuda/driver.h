/* The few driver calls that the runtime API lacks, or spells differently in CUDA 12 and 13. They
 * are looked up at run time, so that the back end loads where there is no driver. */
#ifndef GT_CUDA_DRIVER_H
#define GT_CUDA_DRIVER_H

#include <cuda.h>
#include <stdbool.h>

#define GT_DRIVER_CALLS(X)                                                                         \
    X(set_context, "cuCtxSetCurrent", CUcontext)                                                   \
    X(get_context, "cuCtxGetCurrent", CUcontext *)                                                 \
    X(create_context, "cuCtxCreate_v2", CUcontext *, unsigned, CUdevice)                           \
    X(primary_state, "cuDevicePrimaryCtxGetState", CUdevice, unsigned *, int *)                    \
    X(enable_peer, "cuCtxEnablePeerAccess", CUcontext, unsigned)                                   \
    X(disable_peer, "cuCtxDisablePeerAccess", CUcontext)                                           \
    X(copy_peer, "cuMemcpyPeerAsync", CUdeviceptr, CUcontext, CUdeviceptr, CUcontext, size_t,      \
      CUstream)                                                                                    \
    X(device_attribute, "cuDeviceGetAttribute", int *, CUdevice_attribute, CUdevice)               \
    X(granularity, "cuMemGetAllocationGranularity", size_t *, const CUmemAllocationProp *,         \
      CUmemAllocationGranularity_flags)                                                            \
    X(reserve, "cuMemAddressReserve", CUdeviceptr *, size_t, size_t, CUdeviceptr,                  \
      unsigned long long)                                                                          \
    X(unreserve, "cuMemAddressFree", CUdeviceptr, size_t)                                          \
    X(create_memory, "cuMemCreate", CUmemGenericAllocationHandle *, size_t,                        \
      const CUmemAllocationProp *, unsigned long long)                                             \
    X(release_memory, "cuMemRelease", CUmemGenericAllocationHandle)                                \
    X(map, "cuMemMap", CUdeviceptr, size_t, size_t, CUmemGenericAllocationHandle,                  \
      unsigned long long)                                                                          \
    X(unmap, "cuMemUnmap", CUdeviceptr, size_t)                                                    \
    X(set_access, "cuMemSetAccess", CUdeviceptr, size_t, const CUmemAccessDesc *, size_t)          \
    X(load_module, "cuModuleLoadData", CUmodule *, const void *)                                   \
    X(unload_module, "cuModuleUnload", CUmodule)                                                   \
    X(get_function, "cuModuleGetFunction", CUfunction *, CUmodule, const char *)                   \
    X(set_attribute, "cuFuncSetAttribute", CUfunction, CUfunction_attribute, int)                  \
    X(occupancy, "cuOccupancyMaxActiveBlocksPerMultiprocessor", int *, CUfunction, int, size_t)    \
    X(launch, "cuLaunchKernelEx", const CUlaunchConfig *, CUfunction, void **, void **)            \
    X(capture_info, "cuStreamGetCaptureInfo_v2", CUstream, CUstreamCaptureStatus *, cuuint64_t *,  \
      CUgraph *, const CUgraphNode **, size_t *)                                                   \
    X(set_dependencies, "cuStreamUpdateCaptureDependencies", CUstream, CUgraphNode *, size_t,      \
      unsigned)                                                                                    \
    X(patch_kernel, "cuGraphExecKernelNodeSetParams_v2", CUgraphExec, CUgraphNode,                 \
      const CUDA_KERNEL_NODE_PARAMS *)

typedef struct {
#define GT_DRIVER_FIELD(field, symbol, ...) CUresult (*field)(__VA_ARGS__); // NOLINT
    GT_DRIVER_CALLS(GT_DRIVER_FIELD)
#undef GT_DRIVER_FIELD
} gt_driver_calls;

extern gt_driver_calls gt_driver;

/* Fills gt_driver, once. */
bool gt_driver_load(void);

#endif
