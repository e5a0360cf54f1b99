/* Weighted sampling on the CPU. */
#include <string.h>

#include "cpu/kernels.h"
#include "kernels/sum_tree.h"

static void build_tree(const gt_view *weights, double *tree, int64_t leaves) {
    for (int64_t first = 0; first < weights->count; first += GT_CHUNK) {
        int count = (int)GT_MIN(GT_CHUNK, weights->count - first);
        gt_chunk buffer;
        memcpy(tree + leaves + first, gt_cpu_load(weights, first, count, GT_F64, &buffer),
               (size_t)count * sizeof *tree);
    }
    for (int64_t i = weights->count; i < leaves; i++)
        tree[leaves + i] = 0;
    for (int64_t node = leaves - 1; node >= 1; node--)
        tree[node] = tree[2 * node] + tree[2 * node + 1];
}

gt_status gt_cpu_multinomial(gt_context *ctx, const gt_task *task) {
    (void)ctx;
    int64_t rows = task->n[1], classes = task->n[2], samples = task->n[3], leaves = task->n[4];
    int64_t *out = (int64_t *)task->multinomial->out.data;
    const double *units = (const double *)task->multinomial->uniforms.data;
#pragma omp parallel for schedule(static) if (rows > 1 &&                                          \
                                              task->multinomial->weights.count >= GT_PARALLEL)
    for (int64_t row = 0; row < rows; row++) {
        double *tree = (double *)task->multinomial->trees.data + row * 2 * leaves;
        gt_view weights = gt_cpu_span(&task->multinomial->weights, row * classes, classes);
        build_tree(&weights, tree, leaves);
        for (int64_t i = row * samples; i < (row + 1) * samples; i++) {
            out[i] = gt_tree_find(tree, leaves, units[i]) + 1;
            if (!task->n[0])
                gt_tree_remove(tree, leaves, out[i] - 1);
        }
    }
    return GT_OK;
}
