/* The recurrence of a recurrent layer on the CPU, forward and backward. */
#include <stdlib.h>

#include "cpu/blas.h"
#include "cpu/kernels.h"
#include "cpu/vector_math.h"

#define GT_TEMPLATE "kernels/cpu/cell.h"
#include "cpu/both_reals.h"

static char *row_of(const gt_view *view, int64_t row) {
    if (!view->data || view->dim == 1)
        return view->data;
    return view->data + row * view->size[1] * gt_dtype_size(view->type);
}

static gt_matrix rows_from(const gt_view *view, int64_t row) {
    return (gt_matrix){row_of(view, row), view->size[1], 1};
}

/* The cells of the time step whose rows start at `first`. */
static void step_cells(const gt_task *task, const gt_view *arg, int64_t first) {
    const gt_view *h = &arg[GT_RECUR_H];
    bool backward = task->kind == GT_OP_RECUR_GRAD;
#pragma omp parallel for schedule(static) if (h->count >= GT_PARALLEL / 8)
    for (int64_t sample = 0; sample < h->size[0]; sample++) {
        char *row[GT_RECUR_OPERANDS];
        for (int i = 0; i < GT_RECUR_OPERANDS; i++) {
            bool state = i == GT_RECUR_H || i == GT_RECUR_C || (i == GT_RECUR_PRODUCT && !backward);
            row[i] = i == GT_RECUR_WEIGHTS ? NULL : row_of(&arg[i], sample + (state ? 0 : first));
        }
        GT_BY_TYPE(h->type, step_sample)((int)task->n[0], backward, row, h->size[1]);
    }
}

gt_status gt_cpu_recur(gt_context *ctx, const gt_task *task) {
    if (!task->recur->weights.data) {
        step_cells(task, task->arg, 0);
        return GT_OK;
    }
    gt_view arg[GT_RECUR_OPERANDS];
    for (int i = 0; i < GT_RECUR_OPERANDS; i++)
        arg[i] = task->arg[i];
    const gt_view *h = &arg[GT_RECUR_H];
    int64_t batch = h->size[0], units = h->size[1];
    int64_t rows = arg[GT_RECUR_GATES].size[0], width = arg[GT_RECUR_GATES].size[1];
    gt_matrix weights = rows_from(&arg[GT_RECUR_WEIGHTS], 0), state = rows_from(h, 0);
    bool backward = task->kind == GT_OP_RECUR_GRAD;
    gt_view *product = &arg[GT_RECUR_PRODUCT];
    const gt_view *drecurrent =
        &arg[task->n[0] == GT_CELL_GRU ? GT_RECUR_DRECURRENT : GT_RECUR_DGATES];
    if (!backward) {
        *product = arg[GT_RECUR_GATES];
        GT_TRY(gt_cpu_scratch(ctx, batch * width * gt_dtype_size(h->type), &product->data));
    }
    for (int64_t done = 0; done < rows; done += batch) {
        int64_t first = task->n[1] ? rows - batch - done : done;
        if (!backward)
            gt_cpu_multiply(h->type, batch, width, units, gt_whole(1), state, weights, false,
                            rows_from(product, 0));
        step_cells(task, arg, first);
        if (backward)
            gt_cpu_multiply(h->type, batch, units, width, gt_whole(1), rows_from(drecurrent, first),
                            weights, true, state);
    }
    if (!backward)
        free(product->data);
    return GT_OK;
}
