/* What sharing device memory with other CUDA code in the process takes. */
#include "cuda/lane.h"

static bool reaches_byte(const gt_gpu *gpu, const char *address) {
    struct cudaPointerAttributes facts;
    if (cudaPointerGetAttributes(&facts, address) != cudaSuccess) {
        (void)cudaGetLastError();
        return false;
    }
    return facts.type == cudaMemoryTypeDevice
               ? facts.device == gpu->ordinal
               : facts.type != cudaMemoryTypeUnregistered && facts.devicePointer == address;
}

bool gt_cuda_reaches(gt_lane *base, const char *data, int64_t bytes) {
    gt_cuda_lane *lane = (gt_cuda_lane *)base;
    return gt_cuda_enter(lane) == GT_OK && reaches_byte(lane->gpu, data) &&
           reaches_byte(lane->gpu, data + bytes - 1);
}

/* A failure stays with the context, and the next op reports it. */
void gt_cuda_drain(gt_device *device) { (void)gt_gpu_synchronize((gt_gpu *)device); }

int gt_cuda_ordinal(const gt_device *device) { return ((const gt_gpu *)device)->ordinal; }
