/* Weighted sampling from a binary tree of sums, for the CPU and the GPU.
 *
 * Node 1 is the root, node i has the children 2i and 2i + 1, and the weights are the `leaves` nodes
 * from `leaves` on, a power of two. Sums are always made afresh and never by subtraction, so a
 * weight of zero is never drawn. */
#ifndef GT_KERNELS_SUM_TREE_H
#define GT_KERNELS_SUM_TREE_H

#include "kernels/numeric.h"

/* The weight, counted from 0, whose share of the interval [0, 1) holds `unit`. */
GT_INLINE gt_long gt_tree_find(const double *tree, gt_long leaves, double unit) {
    double target = unit * tree[1];
    gt_long node = 1;
    while (node < leaves) {
        node *= 2;
        if (target >= tree[node] && tree[node + 1] > 0)
            target -= tree[node++];
    }
    return node - leaves;
}

GT_INLINE void gt_tree_remove(double *tree, gt_long leaves, gt_long weight) {
    tree[leaves + weight] = 0;
    for (gt_long node = (leaves + weight) / 2; node >= 1; node /= 2)
        tree[node] = tree[2 * node] + tree[2 * node + 1];
}

#endif
