/* Reading and writing any view as arrays of an arithmetic type. Every element type and every
 * stride is handled here, so that kernels need only be written for dense arrays. */
#include <stdlib.h>
#include <string.h>

#include "cpu/kernels.h"

typedef void converter(void *to, const void *from, int64_t stride, int count);

#define SAME(x) (x)
#define TO_WHOLE(x)                                                                                \
    _Generic((x), float                                                                            \
             : gt_to_whole((double)(x)), double                                                    \
             : gt_to_whole((double)(x)), default                                                   \
             : (x))
#define TO_HALF(x) gt_float_to_half((float)(x))
#define TO_BFLOAT(x) gt_float_to_bfloat((float)(x))

#define CONVERTERS_FOR(id, Element, widen, narrow, math, Math, to_math)                            \
    GT_VECTORISED static void load_##id##_##math(void *to, const void *from, int64_t stride,       \
                                                 int count) {                                      \
        const Element *in = from;                                                                  \
        if (stride == 1) {                                                                         \
            _Pragma("omp simd") for (int i = 0; i < count; i++)((Math *)to)[i] =                   \
                (Math)to_math(widen(in[i]));                                                       \
        } else if (stride == 0) {                                                                  \
            Math value = (Math)to_math(widen(*in));                                                \
            _Pragma("omp simd") for (int i = 0; i < count; i++)((Math *)to)[i] = value;            \
        } else {                                                                                   \
            for (int i = 0; i < count; i++)                                                        \
                ((Math *)to)[i] = (Math)to_math(widen(in[i * stride]));                            \
        }                                                                                          \
    }                                                                                              \
    GT_VECTORISED static void store_##id##_##math(void *to, const void *from, int64_t stride,      \
                                                  int count) {                                     \
        const Math *in = from;                                                                     \
        if (stride == 1) {                                                                         \
            _Pragma("omp simd") for (int i = 0; i < count; i++)((Element *)to)[i] =                \
                (Element)narrow(in[i]);                                                            \
        } else {                                                                                   \
            for (int i = 0; i < count; i++)                                                        \
                ((Element *)to)[i * stride] = (Element)narrow(in[i]);                              \
        }                                                                                          \
    }

#define CONVERTERS(id, Element, widen, narrow)                                                     \
    CONVERTERS_FOR(id, Element, widen, narrow, I64, gt_long, TO_WHOLE)                             \
    CONVERTERS_FOR(id, Element, widen, narrow, F32, float, SAME)                                   \
    CONVERTERS_FOR(id, Element, widen, narrow, F64, double, SAME)

#define EACH_TYPE(X)                                                                               \
    X(U8, uint8_t, SAME, TO_WHOLE)                                                                 \
    X(I8, int8_t, SAME, TO_WHOLE)                                                                  \
    X(I16, int16_t, SAME, TO_WHOLE)                                                                \
    X(I32, int32_t, SAME, TO_WHOLE)                                                                \
    X(I64, gt_long, SAME, TO_WHOLE)                                                                \
    X(F16, uint16_t, gt_half_to_float, TO_HALF)                                                    \
    X(BF16, uint16_t, gt_bfloat_to_float, TO_BFLOAT)                                               \
    X(F32, float, SAME, SAME)                                                                      \
    X(F64, double, SAME, SAME)

EACH_TYPE(CONVERTERS)

#define ROW(verb, id)                                                                              \
    [GT_##id] = {                                                                                  \
        [GT_I64] = verb##_##id##_I64, [GT_F32] = verb##_##id##_F32, [GT_F64] = verb##_##id##_F64},
#define LOAD_ROW(id, ...) ROW(load, id)
#define STORE_ROW(id, ...) ROW(store, id)
static converter *const loaders[GT_DTYPE_COUNT][GT_DTYPE_COUNT] = {EACH_TYPE(LOAD_ROW)};
static converter *const storers[GT_DTYPE_COUNT][GT_DTYPE_COUNT] = {EACH_TYPE(STORE_ROW)};

/* Converts each run of the range that lies along the last dimension. */
static void convert_runs(const gt_view *view, int64_t first, int count, gt_dtype math, char *dense,
                         bool store) {
    int last = view->dim - 1;
    int64_t at[GT_MAX_DIMS] = {0}, offset = 0;
    for (int d = last; d >= 0; d--) {
        at[d] = d ? first % view->size[d] : first;
        first = d ? first / view->size[d] : 0;
        offset += at[d] * view->stride[d];
    }
    while (count > 0) {
        int run = (int)GT_MIN(count, view->size[last] - at[last]);
        char *element = view->data + offset * gt_dtype_size(view->type);
        if (store)
            storers[view->type][math](element, dense, view->stride[last], run);
        else
            loaders[view->type][math](dense, element, view->stride[last], run);
        dense += (int64_t)run * gt_dtype_size(math);
        count -= run;
        at[last] += run;
        offset += run * view->stride[last];
        for (int d = last; d > 0 && at[d] == view->size[d]; d--) {
            offset += view->stride[d - 1] - at[d] * view->stride[d];
            at[d] = 0;
            at[d - 1]++;
        }
    }
}

const void *gt_cpu_load(const gt_view *view, int64_t first, int count, gt_dtype math,
                        gt_chunk *buffer) {
    if (view->type == math && gt_view_is_flat(view))
        return view->data + first * gt_dtype_size(math);
    convert_runs(view, first, count, math, (char *)buffer, false);
    return buffer;
}

void gt_cpu_store(const gt_view *view, int64_t first, int count, gt_dtype math,
                  const void *values) {
    convert_runs(view, first, count, math, (char *)values, true);
}

gt_view gt_cpu_span(const gt_view *dense, int64_t first, int64_t count) {
    int size = gt_dtype_size(dense->type);
    return (gt_view){dense->data + first * size,
                     dense->block,
                     0,
                     count,
                     count * size,
                     dense->type,
                     1,
                     {count},
                     {1}};
}

gt_status gt_cpu_scratch(gt_context *ctx, int64_t bytes, void *out) {
    void *memory =
        bytes < INT64_C(1) << 46 ? aligned_alloc(64, (size_t)(bytes / 64 + 1) * 64) : NULL;
    memcpy(out, &memory, sizeof memory);
    return memory ? GT_OK
                  : gt_fail(ctx, GT_ENOMEM, "out of memory on the CPU: asked for %s of work space",
                            gt_bytes_text(bytes).text);
}

void gt_cpu_copy(const gt_view *to, const gt_view *from) {
    gt_view views[1 + GT_MAX_INPUTS] = {*to, *from};
    gt_view_collapse(&views[0]);
    gt_view_collapse(&views[1]);
    gt_task task = {GT_OP_POINTWISE, "copy", views, .n = {GT_PW_COPY, gt_dtype_math(from->type)}};
    gt_cpu_pointwise(&task);
}

/* Describes a row-major stand-in for the view, or returns false if it needs none. */
static bool plan_stand_in(const gt_task *task, int i, gt_view *view) {
    gt_dtype type = view->type;
    if (gt_dtype_is_half(type) || task->kind == GT_OP_GEMM)
        type = gt_dtype_math(type);
    gt_view collapsed = *view;
    gt_view_collapse(&collapsed);
    if (type == view->type &&
        (gt_view_is_flat(&collapsed) || gt_operand_layout(task->kind, i) == GT_MATRIX))
        return false;
    int64_t stride = 1;
    for (int d = view->dim - 1; d >= 0; stride *= view->size[d--])
        view->stride[d] = stride;
    view->type = type;
    view->bytes = view->count * gt_dtype_size(type);
    return true;
}

gt_status gt_cpu_run_staged(gt_context *ctx, gt_cpu_kernel *kernel, const gt_task *task) {
    gt_view views[GT_MAX_OPERANDS];
    gt_task staged = *task;
    staged.arg = views;
    int count = gt_op_infos[task->kind].operand_count;
    unsigned stand_ins = 0;
    gt_status status = GT_OK;
    for (int i = 0; i < count && status == GT_OK; i++) {
        views[i] = task->arg[i];
        if (!views[i].data || !plan_stand_in(task, i, &views[i]))
            continue;
        stand_ins |= 1U << i;
        status = gt_cpu_scratch(ctx, views[i].bytes, &views[i].data);
        if (status == GT_OK && gt_operand_access(task->kind, i) != GT_WRITE &&
            !(task->fresh & 1U << i))
            gt_cpu_copy(&views[i], &task->arg[i]);
    }
    if (status == GT_OK)
        status = kernel(ctx, &staged);
    for (int i = 0; i < count; i++) {
        if (!(stand_ins & 1U << i))
            continue;
        if (status == GT_OK && gt_operand_access(task->kind, i) != GT_READ)
            gt_cpu_copy(&task->arg[i], &views[i]);
        free(views[i].data);
    }
    return status;
}
