/* Attention and rotary positions on the CPU. */
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/vector_math.h"

#include "core/attention.h"
#include "cpu/blas.h"
#include "cpu/kernels.h"

#define GT_TEMPLATE "kernels/cpu/attention.h"
#include "cpu/both_reals.h"

enum { BAND = 64 }; /* queries whose scores are held at once */

gt_status gt_cpu_attention(gt_context *ctx, const gt_task *task) {
    gt_attention_problem p = gt_task_attention(task);
    gt_dtype type = task->arg[0].type;
    int64_t band = GT_MIN(BAND, p.length), keys = p.past + p.length, pairs = p.batch * p.heads;
    int64_t each = 2 * band * keys * gt_dtype_size(type);
    int threads = task->arg[2].count * keys < GT_PARALLEL ? 1 : omp_get_max_threads();
    threads = (int)GT_MIN(threads, pairs);
    char *scratch;
    GT_TRY(gt_cpu_scratch(ctx, threads * each, &scratch));
#pragma omp parallel for schedule(static) num_threads(threads) if (threads > 1)
    for (int64_t pair = 0; pair < pairs; pair++)
        GT_BY_TYPE(type, attend)(&p, pair, band, scratch + omp_get_thread_num() * each);
    free(scratch);
    return GT_OK;
}

gt_status gt_cpu_rotary(gt_context *ctx, const gt_task *task) {
    (void)ctx;
    const gt_view *x = &task->arg[0];
    gt_rotation rotation = gt_task_rotation(task);
#pragma omp parallel for schedule(static) if (x->count >= GT_PARALLEL)
    for (int64_t row = 0; row < rotation.rows; row++)
        GT_BY_TYPE(x->type, rotate)(&rotation, x->data, row);
    return GT_OK;
}
