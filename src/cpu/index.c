/* Gather and scatter on the CPU. index, indexCopy, indexAdd and indexFill are these two with an
 * index that repeats along the other dimensions. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/kernels.h"

static const gt_view *index_of(const gt_task *task) {
    return task->kind == GT_OP_GATHER ? &task->gather->index : &task->scatter->index;
}

/* Checks each distinct index before anything is written. */
static gt_status check_indices(gt_context *ctx, const gt_task *task, int64_t limit) {
    gt_view index = *index_of(task);
    index.count = 1;
    for (int d = 0; d < index.dim; d++)
        index.count *= index.size[d] = index.stride[d] ? index.size[d] : 1;
    gt_view_collapse(&index);
    for (int64_t first = 0; first < index.count; first += GT_CHUNK) {
        int count = (int)GT_MIN(GT_CHUNK, index.count - first);
        gt_chunk buffer;
        const double *values = gt_cpu_load(&index, first, count, GT_F64, &buffer);
        for (int i = 0; i < count; i++)
            if (!(values[i] >= 1 && trunc(values[i]) <= (double)limit))
                return gt_fail_index(ctx, task->name, "index", values[i], limit);
    }
    return GT_OK;
}

static void copy_run(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count,
                     int64_t size) {
    if (to_step == 1 && from_step == 1) {
        memcpy(to, from, (size_t)(count * size));
        return;
    }
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_step * size, from + i * from_step * size, (size_t)size);
}

static void add_run(const gt_task *task, char *to, int64_t to_step, char *from, int64_t from_step,
                    int64_t count) {
    gt_dtype type = task->scatter->out.type, source_type = task->scatter->source.type;
    gt_view views[1 + GT_MAX_INPUTS];
    views[0] = views[1] = (gt_view){to, NULL, 0, count, 0, type, 1, {count}, {to_step}};
    views[2] = (gt_view){from, NULL, 0, count, 0, source_type, 1, {count}, {from_step}};
    views[3].data = 0;
    gt_task add = {GT_OP_POINTWISE, task->name, views, .n = {GT_PW_ADD_SCALED, gt_dtype_math(type)},
                   .k = {task->k[0]}};
    gt_cpu_pointwise(&add);
}

/* Moves the elements of row `row` of `walked`, whose partners in `picked` the index names. */
static void move_row(const gt_task *task, const gt_view *walked, const gt_view *picked,
                     int64_t row) {
    const gt_view *index = index_of(task);
    int dim = (int)task->n[0], last = walked->dim - 1;
    int64_t size = gt_dtype_size(walked->type), here = 0, there = 0, which = 0;
    for (int d = last - 1; d >= 0; row /= walked->size[d--]) {
        int64_t at = row % walked->size[d];
        here += at * walked->stride[d];
        which += at * index->stride[d];
        there += d == dim ? 0 : at * picked->stride[d];
    }
    int64_t step = dim == last ? 0 : picked->stride[last];
    int64_t run = dim != last && index->stride[last] == 0 ? walked->size[last] : 1;
    for (int64_t i = 0; i < walked->size[last]; i += run) {
        const char *entry =
            index->data + (which + i * index->stride[last]) * gt_dtype_size(index->type);
        int64_t place = gt_element_load(index->type, entry).whole - 1;
        char *near = walked->data + (here + i * walked->stride[last]) * size;
        char *far = picked->data +
                    (there + i * step + place * picked->stride[dim]) * gt_dtype_size(picked->type);
        if (task->kind == GT_OP_GATHER)
            copy_run(near, walked->stride[last], far, step, run, size);
        else if (task->n[1])
            add_run(task, far, step, near, walked->stride[last], run);
        else
            copy_run(far, step, near, walked->stride[last], run, size);
    }
}

gt_status gt_cpu_gather(gt_context *ctx, const gt_task *task) {
    const gt_view *out = &task->gather->out, *source = &task->gather->source;
    GT_TRY(check_indices(ctx, task, source->size[task->n[0]]));
    int64_t rows = out->count / out->size[out->dim - 1];
#pragma omp parallel for schedule(static) if (out->count >= GT_PARALLEL)
    for (int64_t row = 0; row < rows; row++)
        move_row(task, out, source, row);
    return GT_OK;
}

static void scatter_rows(const gt_task *task) {
    const gt_view *source = &task->scatter->source;
    for (int64_t row = 0; row < source->count / source->size[source->dim - 1]; row++)
        move_row(task, source, &task->scatter->out, row);
}

/* An index may repeat, so 16-bit elements add up in a float copy and are rounded once. */
static gt_status add_in_float(gt_context *ctx, const gt_task *task) {
    const gt_view *out = &task->scatter->out;
    gt_scatter_views views = *task->scatter;
    gt_task wide = *task;
    wide.scatter = &views;
    views.out.type = GT_F32;
    views.out.bytes = out->count * gt_dtype_size(GT_F32);
    for (int64_t d = out->dim - 1, stride = 1; d >= 0; stride *= out->size[d--])
        views.out.stride[d] = stride;
    GT_TRY(gt_cpu_scratch(ctx, views.out.bytes, &views.out.data));
    gt_cpu_copy(&views.out, out);
    scatter_rows(&wide);
    gt_cpu_copy(out, &views.out);
    free(views.out.data);
    return GT_OK;
}

gt_status gt_cpu_scatter(gt_context *ctx, const gt_task *task) {
    const gt_view *out = &task->scatter->out;
    int64_t dim = task->n[0];
    GT_TRY(check_indices(ctx, task, out->size[dim]));
    if (task->n[1] && gt_dtype_is_half(out->type) && task->scatter->source.size[dim] > 1)
        return add_in_float(ctx, task);
    scatter_rows(task);
    return GT_OK;
}
