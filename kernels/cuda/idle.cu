/* Holds a stream back while the host queues what is to be timed. */
#include "kernels/cuda/common.cuh"

__global__ void gt_idle(gt_long cycles) {
    GT_KERNEL_START
    for (gt_long start = clock64(); clock64() - start < cycles;) {
    }
}
