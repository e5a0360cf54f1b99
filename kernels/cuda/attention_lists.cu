/* Writes the lists by which cuDNN finds samples that are shorter than its plan's. */
#include "kernels/cuda/common.cuh"

__global__ void gt_list_samples(gt_sample_lists lists) {
    GT_KERNEL_START
    GT_FOR_EACH(sample, lists.batch + 1) {
        if (sample < lists.batch)
            lists.counts[sample] = lists.length;
        GT_UNROLL for (int i = 0; i < sizeof lists.starts / sizeof *lists.starts; i++) {
            if (lists.starts[i])
                lists.starts[i][sample] = sample * lists.length * lists.row_stride[i];
        }
    }
}
