/* Weighted sampling, with a block for each row of weights. */
#include "kernels/cuda/common.cuh"
#include "kernels/sum_tree.h"

__global__ void gt_multinomial(gt_long *out, double *trees, gt_vector weights, const double *units,
                               gt_long replacement, gt_long classes, gt_long samples,
                               gt_long leaves) {
    GT_KERNEL_START
    gt_long row = blockIdx.x;
    double *tree = trees + row * 2 * leaves;
    for (gt_long i = threadIdx.x; i < leaves; i += blockDim.x)
        tree[leaves + i] = i < classes ? gt_get(weights, row * classes + i) : 0;
    __syncthreads();
    for (gt_long level = leaves / 2; level >= 1; level /= 2) {
        for (gt_long node = level + threadIdx.x; node < 2 * level; node += blockDim.x)
            tree[node] = tree[2 * node] + tree[2 * node + 1];
        __syncthreads();
    }
    /* Without replacement each draw depends on the one before, so one thread makes them all. */
    unsigned drawers = replacement ? blockDim.x : 1;
    for (gt_long i = threadIdx.x; threadIdx.x < drawers && i < samples; i += drawers) {
        gt_long drawn = gt_tree_find(tree, leaves, units[row * samples + i]);
        out[row * samples + i] = drawn + 1;
        if (!replacement)
            gt_tree_remove(tree, leaves, drawn);
    }
}
