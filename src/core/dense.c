/* A matrix product that ends in an element-wise op, and how to do it in two parts. */
#include "core/dense.h"

#include <string.h>

void gt_dense_split(gt_dense_parts *parts, const gt_task *task) {
    static const gt_formula formulas[] = {[GT_END_RESIDUAL] = GT_PW_ADD,
                                          [GT_END_GELU] = GT_PW_GELU_TANH,
                                          [GT_END_GELU_GRAD] = GT_PW_GELU_TANH_GRAD};
    memcpy(parts->matrices, task->arg, sizeof parts->matrices);
    if (task->n[0] == GT_END_GELU)
        parts->matrices[0] = task->arg[GT_DENSE_RAW];
    parts->product = (gt_task){GT_OP_GEMM, task->name, parts->matrices, .k = {task->k[0]}, 1};
    memset(parts->elements, 0, sizeof parts->elements);
    parts->elements[0] = task->arg[0];
    parts->elements[1] = parts->matrices[0];
    parts->elements[2] = task->arg[GT_DENSE_OTHER];
    for (int i = 0; parts->elements[i].data; i++)
        gt_view_collapse(&parts->elements[i]);
    parts->ending = (gt_task){GT_OP_POINTWISE, task->name, parts->elements,
                              .n = {formulas[task->n[0]], gt_dtype_math(task->arg[0].type)}};
}
