/* Layer normalisation on the CPU. */
#include <stdlib.h>
#include <string.h>

#include "cpu/kernels.h"

#define GT_TEMPLATE "kernels/cpu/layer_norm.h"
#include "cpu/both_reals.h"

/* Rows are summed in this many runs whatever the count of threads, so that results repeat. */
enum { RUNS = 16 };

static gt_status backward(gt_context *ctx, const gt_task *task) {
    const gt_view *x = &task->layer_norm_grad->input;
    int64_t columns = task->n[0], rows = x->count / columns, runs = GT_MIN(RUNS, rows);
    double *sums;
    GT_TRY(gt_cpu_scratch(ctx, runs * 2 * columns * (int64_t)sizeof *sums, &sums));
    memset(sums, 0, (size_t)(runs * 2 * columns) * sizeof *sums);
#pragma omp parallel for schedule(static) if (x->count >= GT_PARALLEL)
    for (int64_t run = 0; run < runs; run++)
        for (int64_t row = rows * run / runs; row < rows * (run + 1) / runs; row++)
            GT_BY_TYPE(x->type, retrace_row)(task, row, sums + run * 2 * columns);
    const int places[] = {GT_PLACE(layer_norm_grad, grad_weight),
                          GT_PLACE(layer_norm_grad, grad_bias)};
    for (int part = 0; part < 2; part++) {
        const gt_view *out = &task->arg[places[part]];
        for (int64_t i = 0; out->data && i < columns; i++) {
            char *at = out->data + i * gt_dtype_size(out->type);
            double sum = task->fresh >> places[part] & 1 ? 0 : gt_element_load(out->type, at).value;
            for (int64_t run = 0; run < runs; run++)
                sum += task->k[1].value * sums[(run * 2 + part) * columns + i];
            gt_element_store(out->type, at, gt_real(sum));
        }
    }
    free(sums);
    return GT_OK;
}

gt_status gt_cpu_layer_norm(gt_context *ctx, const gt_task *task) {
    if (task->kind == GT_OP_LAYER_NORM_GRAD)
        return backward(ctx, task);
    const gt_view *x = &task->layer_norm->input;
#pragma omp parallel for schedule(static) if (x->count >= GT_PARALLEL)
    for (int64_t row = 0; row < x->count / task->n[0]; row++)
        GT_BY_TYPE(x->type, normalise_row)(task, row);
    return GT_OK;
}
