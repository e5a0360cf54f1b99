/* Reductions on the CPU. Terms come from kernels/reductions.def, and add up in double or in 64-bit
 * integers, in an order that does not depend on the number of threads. */
#include "cpu/kernels.h"
#include "cpu/vector_math.h"

/* Writes doubles for floating elements, gt_longs for integers. */
typedef void term_loop(void *out, const void *first, const void *second, gt_scalar k, int count);

#define UNUSED __attribute__((unused))
#define a ((Wide)pa[i])
#define b ((Wide)pb[i])
#define TERMS(name, Type, WideType, reading, formula)                                              \
    GT_VECTORISED static void name(void *out, const void *first, const void *second, gt_scalar k,  \
                                   int count) {                                                    \
        typedef WideType Wide;                                                                     \
        UNUSED const Type *pa = first, *pb = second;                                               \
        UNUSED const Wide k0 = k.reading;                                                          \
        _Pragma("omp simd") for (int i = 0; i < count; i++)((Wide *)out)[i] = (Wide)(formula);     \
    }
#define GT_REDUCTION(id, inputs, combiner, floating, integral)                                     \
    TERMS(id##_f32, float, double, value, floating)                                                \
    TERMS(id##_f64, double, double, value, floating)                                               \
    TERMS(id##_i64, gt_long, gt_long, whole, integral)
#include "kernels/reductions.def"
#undef a
#undef b

static term_loop *const term_loops[GT_RED_COUNT][3] = {
#define GT_REDUCTION(id, ...) {id##_f32, id##_f64, id##_i64},
#include "kernels/reductions.def"
};

#define COMBINE(Type, name)                                                                        \
    GT_VECTORISED static void name(gt_combiner by, Type *x, const Type *y, int count) {            \
        if (by == GT_BY_SUM) {                                                                     \
            _Pragma("omp simd") for (int i = 0; i < count; i++) x[i] += y[i];                      \
        } else if (by == GT_BY_PRODUCT) {                                                          \
            _Pragma("omp simd") for (int i = 0; i < count; i++) x[i] *= y[i];                      \
        } else if (by == GT_BY_MAX) {                                                              \
            _Pragma("omp simd") for (int i = 0; i < count; i++) x[i] =                             \
                x[i] >= y[i] || isunordered((double)x[i], 0.0) ? x[i] : y[i];                      \
        } else {                                                                                   \
            _Pragma("omp simd") for (int i = 0; i < count; i++) x[i] =                             \
                x[i] <= y[i] || isunordered((double)x[i], 0.0) ? x[i] : y[i];                      \
        }                                                                                          \
    }
COMBINE(double, combine_reals)
COMBINE(gt_long, combine_wholes)

typedef struct {
    const gt_task *task;
    gt_dtype math, wide;
    gt_combiner by;
    term_loop *terms;
} reducer;

static reducer reducer_for(const gt_task *task) {
    const gt_view *in = task->kind == GT_OP_REDUCE_ALL ? &task->reduce->a : &task->reduce_dim->in;
    gt_dtype math = gt_dtype_math(in->type);
    return (reducer){task, math, math == GT_I64 ? GT_I64 : GT_F64,
                     gt_reductions[task->n[0]].combiner,
                     term_loops[task->n[0]][math == GT_I64 ? 2 : math == GT_F64]};
}

static void combine(const reducer *r, gt_chunk *totals, const gt_chunk *terms, int from,
                    int count) {
    if (r->wide == GT_I64)
        combine_wholes(r->by, totals->i64, terms->i64 + from, count);
    else
        combine_reals(r->by, totals->f64, terms->f64 + from, count);
}

/* Folds the chunk in halves until its first element is the total. A few terms go from left to
 * right, so that they round as the same sum written out in a script does. */
static void fold(const reducer *r, gt_chunk *totals, int count) {
    enum { FEW = 8 };
    if (count <= FEW) {
        for (int i = 1; i < count; i++)
            combine(r, totals, totals, i, 1);
        return;
    }
    for (; count > 1; count -= count / 2)
        combine(r, totals, totals, count - count / 2, count / 2);
}

/* Starts the totals with, or adds to them, the terms of a range of elements. */
static void take(const reducer *r, const gt_view *first, const gt_view *second, int64_t at,
                 int count, gt_chunk *totals, bool start) {
    gt_chunk buffers[2], terms;
    const void *x = gt_cpu_load(first, at, count, r->math, &buffers[0]);
    const void *y = second ? gt_cpu_load(second, at, count, r->math, &buffers[1]) : x;
    r->terms(start ? totals : &terms, x, y, r->task->k[0], count);
    if (!start)
        combine(r, totals, &terms, 0, count);
}

/* Leaves the total of elements [begin, end) first in `totals`. */
static void reduce_range(const reducer *r, const gt_view *first, const gt_view *second,
                         int64_t begin, int64_t end, gt_chunk *totals) {
    for (int64_t at = begin; at < end; at += GT_CHUNK)
        take(r, first, second, at, (int)GT_MIN(GT_CHUNK, end - at), totals, at == begin);
    fold(r, totals, (int)GT_MIN(GT_CHUNK, end - begin));
}

/* The total of a whole view, in parts that threads share. */
static void reduce_view(const reducer *r, const gt_view *first, const gt_view *second,
                        gt_chunk *parts) {
    int64_t length = GT_MAX(GT_PARALLEL, GT_CEIL_DIV(first->count, GT_CHUNK));
    int count = (int)GT_CEIL_DIV(first->count, length);
    if (count == 1) {
        reduce_range(r, first, second, 0, first->count, parts);
        return;
    }
#pragma omp parallel for schedule(static)
    for (int part = 0; part < count; part++) {
        gt_chunk totals;
        reduce_range(r, first, second, part * length, GT_MIN(first->count, (part + 1) * length),
                     &totals);
        parts->i64[part] = totals.i64[0];
    }
    fold(r, parts, count);
}

gt_status gt_cpu_reduce_all(UNUSED gt_context *ctx, const gt_task *task) {
    reducer r = reducer_for(task);
    gt_chunk total;
    reduce_view(&r, &task->reduce->a, task->reduce->b.data ? &task->reduce->b : 0, &total);
    gt_cpu_store(&task->reduce->total, 0, 1, r.wide, &total);
    return GT_OK;
}

/* Reduces `width` neighbouring columns, or one contiguous row if inner is 1. */
static void reduce_slab(const reducer *r, int64_t outer, int64_t column, int width) {
    const gt_task *task = r->task;
    int64_t length = task->n[2], inner = task->n[3];
    gt_view in = gt_cpu_span(&task->reduce_dim->in, outer * length * inner, length * inner);
    gt_view out = gt_cpu_span(&task->reduce_dim->out, outer * inner + column, width);
    gt_chunk totals;
    if (inner == 1)
        reduce_view(r, &in, 0, &totals);
    for (int64_t i = 0; inner > 1 && i < length; i++)
        take(r, &in, 0, i * inner + column, width, &totals, i == 0);
    for (int i = 0; r->wide == GT_F64 && i < width; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): no size is 0 */
        totals.f64[i] /= task->k[1].value;
    gt_cpu_store(&out, 0, width, r->wide, &totals);
}

gt_status gt_cpu_reduce_dim(UNUSED gt_context *ctx, const gt_task *task) {
    reducer r = reducer_for(task);
    int64_t inner = task->n[3], across = GT_CEIL_DIV(inner, GT_CHUNK), slabs = task->n[1] * across;
#pragma omp parallel for schedule(static) if (slabs > 1 &&                                         \
                                              task->reduce_dim->in.count >= GT_PARALLEL)
    for (int64_t slab = 0; slab < slabs; slab++) {
        int64_t column = slab % across * GT_CHUNK;
        reduce_slab(&r, slab / across, column, (int)GT_MIN(GT_CHUNK, inner - column));
    }
    return GT_OK;
}

/* The place of the first extreme element of a vector, or of its first NaN. */
static int64_t find_extreme(const gt_view *line, bool largest) {
    gt_dtype wide = gt_dtype_is_floating(line->type) ? GT_F64 : GT_I64;
    gt_scalar best = gt_element_load(line->type, line->data);
    int64_t place = 0;
    for (int64_t first = 0; first < line->count && !isnan(best.value); first += GT_CHUNK) {
        int count = (int)GT_MIN(GT_CHUNK, line->count - first);
        gt_chunk buffer;
        const void *values = gt_cpu_load(line, first, count, wide, &buffer);
        for (int i = 0; wide == GT_I64 && i < count; i++) {
            gt_long x = ((const gt_long *)values)[i];
            if (largest ? x > best.whole : x < best.whole)
                best.whole = x, place = first + i;
        }
        for (int i = 0; wide == GT_F64 && i < count && !isnan(best.value); i++) {
            double x = ((const double *)values)[i];
            if (!(largest ? x <= best.value : x >= best.value))
                best.value = x, place = first + i;
        }
    }
    return place;
}

gt_status gt_cpu_arg_extreme(UNUSED gt_context *ctx, const gt_task *task) {
    const gt_view *values = &task->arg_extreme->values, *indices = &task->arg_extreme->indices,
                  *in = &task->arg_extreme->in;
    int64_t length = task->n[2], inner = task->n[3], size = gt_dtype_size(in->type);
#pragma omp parallel for schedule(static) if (in->count >= GT_PARALLEL)
    for (int64_t i = 0; i < values->count; i++) {
        gt_view line = gt_cpu_span(in, i / inner * length * inner + i % inner, length);
        line.stride[0] = inner;
        int64_t place = find_extreme(&line, task->n[0]);
        gt_element_store(values->type, values->data + i * size,
                         gt_element_load(in->type, line.data + place * inner * size));
        gt_element_store(indices->type, indices->data + i * gt_dtype_size(indices->type),
                         gt_whole(place + 1));
    }
    return GT_OK;
}
