/* Recognising matrix-vector products. */
#include "core/matvec.h"

bool gt_task_matvec(const gt_task *task, int most, gt_matvec *out) {
    const gt_view *c = &task->gemm->c, *a = &task->gemm->a, *b = &task->gemm->b;
    if (c->dim != 2 || gt_dtype_math(c->type) != GT_F32 || a->stride[1] != 1 || b->stride[0] != 1)
        return false;
    bool in_rows = c->size[0] <= c->size[1]; /* the vectors are a's rows, and not b's columns */
    if (c->size[!in_rows] > most || (task->gemm->bias.data && !in_rows))
        return false;
    *out = (gt_matvec){.type = c->type,
                       .result = c->data,
                       .matrix = in_rows ? b->data : a->data,
                       .vectors = in_rows ? a->data : b->data,
                       .bias = task->gemm->bias.data,
                       .count = c->size[!in_rows],
                       .rows = c->size[in_rows],
                       .columns = a->size[1],
                       .matrix_stride = in_rows ? b->stride[1] : a->stride[0],
                       .vector_stride = in_rows ? a->stride[0] : b->stride[1],
                       .result_stride = {c->stride[!in_rows], c->stride[in_rows]},
                       .alpha = task->k[0].value,
                       .adds = !task->fresh};
    out->vector_stride *= out->count > 1;
    return true;
}
