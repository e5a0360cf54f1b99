/* An optimiser's step on the CPU, in one pass over the parameters. */
#include "cpu/kernels.h"

#define GT_TEMPLATE "kernels/cpu/update.h"
#include "cpu/both_reals.h"

enum {
    PARAMETERS = GT_PLACE(update, parameters),
    MASTER = GT_PLACE(update, master),
    GRADIENT = GT_PLACE(update, gradient),
    OPERANDS = sizeof(gt_update_views) / sizeof(gt_view)
};

/* Where the script has changed a parameter, its master copy follows. */
static void follow_script(float *master, const float *parameters, gt_dtype type, int count) {
    for (int i = 0; i < count; i++) {
        float rounded = type == GT_F16 ? gt_half_to_float(gt_float_to_half(master[i]))
                                       : gt_bfloat_to_float(gt_float_to_bfloat(master[i]));
        master[i] = rounded == parameters[i] ? master[i] : parameters[i];
    }
}

static void update_range(const gt_task *task, const gt_chunk *ones, int64_t first, int count) {
    gt_dtype type = task->update->parameters.type, math = gt_dtype_math(type);
    gt_chunk buffers[OPERANDS];
    gt_view spans[OPERANDS];
    void *arrays[OPERANDS];
    for (int i = 0; i < OPERANDS; i++) {
        arrays[i] = (void *)ones; /* never written: a rule touches only the state it was given */
        if (!task->arg[i].data)
            continue;
        spans[i] = gt_cpu_span(&task->arg[i], first, count);
        arrays[i] = (void *)gt_cpu_load(&spans[i], 0, count, math, &buffers[i]);
    }
    if (task->update->master.data)
        follow_script(arrays[MASTER], arrays[PARAMETERS], type, count);
    else
        arrays[MASTER] = arrays[PARAMETERS];
    GT_BY_TYPE(math, update_chunk)(task, arrays, count);
    if (type != math)
        gt_cpu_store(&spans[PARAMETERS], 0, count, math, arrays[MASTER]);
    if (type != math && task->n[1] & (GT_UPDATE_DECAY | GT_UPDATE_NESTEROV))
        gt_cpu_store(&spans[GRADIENT], 0, count, math, arrays[GRADIENT]);
}

gt_status gt_cpu_update(gt_context *ctx, const gt_task *task) {
    (void)ctx;
    int64_t count = task->update->parameters.count;
    gt_chunk ones;
    for (int i = 0; i < GT_CHUNK; i++) {
        if (task->update->parameters.type == GT_F64)
            ones.f64[i] = 1;
        else
            ones.f32[i] = 1;
    }
#pragma omp parallel for schedule(static) if (count >= GT_PARALLEL)
    for (int64_t first = 0; first < count; first += GT_CHUNK)
        update_range(task, &ones, first, (int)GT_MIN(GT_CHUNK, count - first));
    return GT_OK;
}
