/* Weighted sums and maxima over windows, on the CPU. Threads take rows of the result. */
#include "kernels/resample.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/kernels.h"

typedef struct {
    int64_t number, width; /* of its plane, and of itself */
    void *out;
    const void *plane;
    const int64_t *in;
    gt_band deep, down;
    const gt_band *across;
} gt_row;

static inline int64_t row_start(const gt_row *row, int d, int h) {
    return ((row->deep.first + d) * row->in[1] + row->down.first + h) * row->in[2];
}

#define GT_TEMPLATE "kernels/cpu/resample.h"
#include "cpu/both_reals.h"

static void run_row(const gt_task *task, int64_t index, void *room) {
    const gt_resample_views *v = task->resample;
    const int64_t *in = &task->n[GT_IN_SIDES], *out = &task->n[GT_OUT_SIDES];
    const gt_band *bands = (const gt_band *)v->bands.data;
    int64_t plane = index / out[1] / out[0], d = index / out[1] % out[0],
            h = out[0] + index % out[1];
    int64_t size = gt_dtype_size(v->input.type), first = index * out[2], pixels = v->input.size[3];
    gt_row row = {plane,
                  out[2],
                  v->output.data + first * size,
                  v->input.data + plane * pixels * size,
                  in,
                  bands[d],
                  bands[h],
                  bands + out[0] + out[1]};
    if (task->kind == GT_OP_RESAMPLE) {
        GT_BY_TYPE(v->input.type, resample_row)(&row, v->weights.data, room);
    } else if (task->kind == GT_OP_WINDOW_MAX_GRAD) {
        const int64_t *winners = (const int64_t *)task->window_max_grad->winners.data;
        GT_BY_TYPE(v->input.type, max_grad_row)(&row, winners + plane * pixels, first);
    } else {
        const int *starts = (const int *)task->window_max->starts.data;
        if (starts) {
            starts += plane * v->bands.size[0];
            row.deep.first = starts[d];
            row.down.first = starts[h];
            starts += out[0] + out[1];
        }
        GT_BY_TYPE(v->input.type, max_row)
        (&row, (int64_t *)task->window_max->winners.data + first, starts);
    }
}

gt_status gt_cpu_resample(gt_context *ctx, const gt_task *task) {
    const gt_view *y = &task->resample->output, *x = &task->resample->input;
    int64_t share = GT_CEIL_DIV(task->n[GT_IN_SIDES + 2] * gt_dtype_size(x->type), 64) * 64;
    char *room;
    GT_TRY(gt_cpu_scratch(ctx, share * omp_get_max_threads(), &room));
#pragma omp parallel for schedule(static) if (x->count + y->count >= GT_PARALLEL)
    for (int64_t row = 0; row < y->count / task->n[GT_OUT_SIDES + 2]; row++)
        run_row(task, row, room + share * omp_get_thread_num());
    free(room);
    return GT_OK;
}
