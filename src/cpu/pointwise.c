/* Element-wise ops on the CPU: a vectorised loop for each row of kernels/pointwise.def. */
#include <string.h>

#include "cpu/cpu.h"
#include "cpu/kernels.h"
#include "cpu/vector_math.h"

#define UNUSED __attribute__((unused))
#define a (pa[i])
#define b (pb[i])
#define c (pc[i])
#define d (pd[i])
#define e (pe[i])
#define f (pf[i])
#define position (first + i)
#define noise                                                                                      \
    gt_philox((gt_ulong)k[GT_SEED_SCALAR].whole, (gt_ulong)k[GT_CALL_SCALAR].whole,                \
              (gt_ulong)position)

/* Inputs that the formula does not name may be NULL: the compiler drops their loads. */
#define LOOP(name, Type, reading, formula)                                                         \
    GT_VECTORISED static void name(void *out, const void *const *in, const gt_scalar *k,           \
                                   UNUSED int64_t first, int count) {                              \
        typedef Type real;                                                                         \
        UNUSED const real *pa = in[0], *pb = in[1], *pc = in[2];                                   \
        UNUSED const real *pd = in[3], *pe = in[4], *pf = in[5];                                   \
        UNUSED const real k0 = (real)k[0].reading, k1 = (real)k[1].reading,                        \
                          k2 = (real)k[2].reading;                                                 \
        _Pragma("omp simd") for (int i = 0; i < count; i++)((real *)out)[i] = (real)(formula);     \
    }

#define GT_POINTWISE(id, name, signature, flags, floating, integral)                               \
    LOOP(id##_f32, float, value, floating)                                                         \
    LOOP(id##_f64, double, value, floating)                                                        \
    LOOP(id##_i64, gt_long, whole, integral)
#include "kernels/pointwise.def"

#undef a
#undef b
#undef c
#undef d
#undef e
#undef f

static gt_formula_loop *const loops[GT_PW_COUNT][3] = {
#define GT_POINTWISE(id, ...) {id##_f32, id##_f64, id##_i64},
#include "kernels/pointwise.def"
};

static void run_chunk(const gt_task *task, int64_t first, int count) {
    gt_dtype math = (gt_dtype)task->n[1];
    const gt_view *out = &task->arg[0];
    if (task->n[0] == GT_PW_COPY && out->type == task->arg[1].type && gt_view_is_flat(out) &&
        gt_view_is_flat(&task->arg[1])) {
        int64_t size = gt_dtype_size(out->type);
        memmove(out->data + first * size, task->arg[1].data + first * size, (size_t)(count * size));
        return;
    }
    gt_chunk buffers[1 + GT_MAX_INPUTS];
    const void *in[GT_MAX_INPUTS] = {0};
    for (int i = 0; i < GT_MAX_INPUTS && task->arg[i + 1].data; i++)
        in[i] = gt_cpu_load(&task->arg[i + 1], first, count, math, &buffers[i + 1]);
    bool direct = out->type == math && gt_view_is_flat(out);
    void *result = direct ? (void *)(out->data + first * gt_dtype_size(math)) : (void *)buffers;
    gt_formula_loop *const *row =
        task->n[0] == GT_PW_CUSTOM ? gt_custom_formula_of(task->n)->loops : loops[task->n[0]];
    row[math == GT_I64 ? 2 : math == GT_F64](result, in, task->k, first, count);
    if (!direct)
        gt_cpu_store(out, first, count, math, result);
}

void gt_cpu_pointwise(const gt_task *task) {
    int64_t count = task->pointwise->out.count;
#pragma omp parallel for schedule(static) if (count >= GT_PARALLEL)
    for (int64_t first = 0; first < count; first += GT_CHUNK)
        run_chunk(task, first, (int)GT_MIN(GT_CHUNK, count - first));
}

double gt_cpu_evaluate(gt_formula formula, const double *inputs, const gt_scalar *k) {
    const void *in[GT_MAX_INPUTS];
    for (int i = 0; i < GT_MAX_INPUTS; i++)
        in[i] = &inputs[i];
    double result;
    loops[formula][1](&result, in, k, 0, 1);
    return result;
}
