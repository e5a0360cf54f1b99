/* Padding images on the CPU. */
#include <string.h>

#include "cpu/kernels.h"

#define GT_TEMPLATE "kernels/cpu/pad.h"
#include "cpu/both_reals.h"

/* Elements of any type are moved as bytes: the middle of the row at once, the edges one by one. */
static void pad_row(char *to, const char *from, int64_t size, int mode, gt_pad_side across) {
    for (int place = 0, run; place < across.padded; place += run) {
        int at = gt_pad_source(mode, across, place);
        bool inside = at >= 0 && at == place - across.before;
        run = inside ? GT_MIN(across.plain - at, across.padded - place) : 1;
        if (at < 0)
            memset(to + place * size, 0, (size_t)size);
        else
            memcpy(to + place * size, from + at * size, (size_t)(run * size));
    }
}

gt_status gt_cpu_pad(gt_context *ctx, const gt_task *task) {
    (void)ctx;
    const gt_view *y = &task->pad->output, *x = &task->pad->input;
    gt_pad_side down = gt_task_pad_side(task, 0), across = gt_task_pad_side(task, 1);
    int mode = (int)task->n[2];
    int64_t size = gt_dtype_size(y->type), lines = y->count / across.padded;
#pragma omp parallel for schedule(static) if (y->count >= GT_PARALLEL)
    for (int64_t line = 0; line < lines; line++) {
        int row = gt_pad_source(mode, down, (int)(line % down.padded));
        int64_t source = line / down.padded * down.plain + row;
        char *to = y->data + line * across.padded * size;
        if (row < 0)
            memset(to, 0, (size_t)(across.padded * size));
        else
            pad_row(to, x->data + source * across.plain * size, size, mode, across);
    }
    return GT_OK;
}

gt_status gt_cpu_pad_grad(gt_context *ctx, const gt_task *task) {
    (void)ctx;
    const gt_view *dx = &task->pad_grad->grad_input, *dy = &task->pad_grad->grad_output;
    gt_pad_side down = gt_task_pad_side(task, 0), across = gt_task_pad_side(task, 1);
#pragma omp parallel for schedule(static) if (dx->count >= GT_PARALLEL)
    for (int64_t plane = 0; plane < dx->size[0] * dx->size[1]; plane++)
        GT_BY_TYPE(dx->type, fold_plane)(dx->data, dy->data, plane, (int)task->n[2], down, across);
    return GT_OK;
}
