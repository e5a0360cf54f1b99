/* Running sums and products on the CPU, and the running count that finds non-zero elements. */
#include <string.h>

#include "cpu/kernels.h"

/* x[i] = carry[i] (+ or *) x[i], in order, so the carry may be the element before. */
#define ACCUMULATE(name, Type)                                                                     \
    static void name(bool product, Type x[], const Type carry[], int count) {                      \
        for (int i = 0; i < count; i++)                                                            \
            x[i] = product ? carry[i] * x[i] : carry[i] + x[i];                                    \
    }
ACCUMULATE(accumulate_reals, double)
ACCUMULATE(accumulate_wholes, gt_long)

static void accumulate(const gt_task *task, gt_chunk *x, int first, const gt_chunk *carry,
                       int carry_first, int count) {
    if (gt_dtype_is_floating(task->scan->out.type))
        accumulate_reals(task->n[0], x->f64 + first, carry->f64 + carry_first, count);
    else
        accumulate_wholes(task->n[0], x->i64 + first, carry->i64 + carry_first, count);
}

/* Scans `width` neighbouring columns from element `start`. Where they are all the columns there
 * are, a chunk holds as many rows as fit. */
static void scan_columns(const gt_task *task, int64_t start, int width) {
    gt_dtype wide = gt_dtype_is_floating(task->scan->out.type) ? GT_F64 : GT_I64;
    int64_t length = task->n[2], inner = task->n[3], rows = width == inner ? GT_CHUNK / width : 1;
    gt_view out = gt_cpu_span(&task->scan->out, 0, task->scan->out.count);
    gt_view in = gt_cpu_span(&task->scan->in, 0, task->scan->in.count);
    gt_chunk chunks[2];
    for (int64_t row = 0, turn = 0; row < length; row += rows, turn = !turn) {
        int count = (int)GT_MIN(rows, length - row) * width;
        gt_chunk *chunk = &chunks[turn];
        memmove(chunk, gt_cpu_load(&in, start + row * inner, count, wide, chunk),
                (size_t)count * sizeof(double));
        if (row > 0)
            accumulate(task, chunk, 0, &chunks[!turn], (int)(rows - 1) * width, width);
        accumulate(task, chunk, width, chunk, 0, count - width);
        gt_cpu_store(&out, start + row * inner, count, wide, chunk);
    }
}

gt_status gt_cpu_scan(gt_context *ctx, const gt_task *task) {
    (void)ctx;
    int64_t inner = task->n[3], across = GT_CEIL_DIV(inner, GT_CHUNK), slabs = task->n[1] * across;
#pragma omp parallel for schedule(static) if (slabs > 1 && task->scan->in.count >= GT_PARALLEL)
    for (int64_t slab = 0; slab < slabs; slab++) {
        int64_t column = slab % across * GT_CHUNK;
        scan_columns(task, slab / across * task->n[2] * inner + column,
                     (int)GT_MIN(GT_CHUNK, inner - column));
    }
    return GT_OK;
}

gt_status gt_cpu_find(gt_context *ctx, const gt_task *task) {
    (void)ctx;
    const gt_view *whole = &task->find->in, *places = &task->find->places;
    gt_view in = gt_cpu_span(whole, 0, whole->count);
    int64_t *row = (int64_t *)places->data, *end = row + places->count;
    for (int64_t first = 0; first < in.count; first += GT_CHUNK) {
        int count = (int)GT_MIN(GT_CHUNK, in.count - first);
        gt_chunk buffer;
        const double *values = gt_cpu_load(&in, first, count, GT_F64, &buffer);
        for (int i = 0; i < count && row < end; i++) {
            int64_t place = first + i;
            for (int d = whole->dim - 1; d > 0 && values[i] != 0; place /= whole->size[d--])
                row[d] = place % whole->size[d] + 1;
            row[0] = place + 1;
            row += values[i] != 0 ? whole->dim : 0;
        }
    }
    return GT_OK;
}
