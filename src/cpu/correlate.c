/* conv2, xcorr2, conv3 and xcorr3 on the CPU: valid cross-correlation of volumes, row by row. */
#include <string.h>

#include "cpu/kernels.h"

/* Adds one row of taps, which are `step` apart, over one row of the input. */
#define ROW(name, Type)                                                                            \
    GT_VECTORISED static void name(void *out, int64_t width, const void *in, const void *taps,     \
                                   int64_t count, int64_t step) {                                  \
        for (int64_t j = 0; j < count; j++) {                                                      \
            const Type tap = ((const Type *)taps)[j * step];                                       \
            _Pragma("omp simd") for (int64_t i = 0; i < width; i++)((Type *)out)[i] +=             \
                tap * ((const Type *)in)[i + j];                                                   \
        }                                                                                          \
    }
ROW(add_reals, double)
ROW(add_wholes, gt_long)

enum { ELEMENT = 8 };

static void correlate_row(const gt_task *task, int64_t row) {
    const gt_view *out = &task->correlate->out, *in = &task->correlate->in,
                  *kernel = &task->correlate->kernel;
    int64_t y = row % out->size[2], z = row / out->size[2] % out->size[1];
    int64_t plane = row / out->size[2] / out->size[1], sources = kernel->size[1];
    int64_t height = kernel->size[3], width = kernel->size[4], rows = kernel->size[2] * height;
    bool flip = task->n[0], paired = task->n[1];
    char *to = out->data + row * out->size[3] * ELEMENT;
    memset(to, 0, (size_t)out->size[3] * ELEMENT);
    for (int64_t source = 0; source < sources; source++) {
        for (int64_t r = 0; r < rows; r++) {
            int64_t slice = (paired ? plane : source) * in->size[1] + z + r / height;
            int64_t from = (slice * in->size[2] + y + r % height) * in->size[3];
            int64_t tap = (plane * sources + source) * rows * width +
                          (flip ? (rows - r) * width - 1 : r * width);
            (out->type == GT_F64 ? add_reals
                                 : add_wholes)(to, out->size[3], in->data + from * ELEMENT,
                                               kernel->data + tap * ELEMENT, width, flip ? -1 : 1);
        }
    }
}

gt_status gt_cpu_correlate(gt_context *ctx, const gt_task *task) {
    (void)ctx;
    const gt_view *out = &task->correlate->out;
    int64_t rows = out->count / out->size[3], taps = task->correlate->kernel.count / out->size[0];
#pragma omp parallel for schedule(static) if (out->count >= GT_PARALLEL / taps)
    for (int64_t row = 0; row < rows; row++)
        correlate_row(task, row);
    return GT_OK;
}
