/* Max and average pooling on the CPU. Threads take whole planes. */
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/kernels.h"

#define GT_TEMPLATE "kernels/cpu/pool.h"
#include "cpu/both_reals.h"

GT_VECTORISED static void narrow_taps(uint8_t *to, const int32_t *from, int64_t count) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        to[i] = (uint8_t)from[i];
}

GT_VECTORISED static void widen_taps(int32_t *to, const uint8_t *from, int64_t count) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        to[i] = from[i];
}

gt_status gt_cpu_pool(gt_context *ctx, const gt_task *task) {
    gt_geometry g = gt_task_geometry(task);
    const gt_view *y = &task->pool->output, *choice = &task->pool->choice, *x = &task->pool->input;
    int64_t pixels = (int64_t)g.out_h * g.out_w, size = gt_dtype_size(x->type);
    int64_t share = (pixels + 31) / 16 * 16;
    int32_t *scratch;
    GT_TRY(gt_cpu_scratch(ctx, share * 4 * omp_get_max_threads(), &scratch));
#pragma omp parallel for schedule(static) if (x->count >= GT_PARALLEL)
    for (int64_t plane = 0; plane < g.images * g.in_c; plane++) {
        int32_t *winners = scratch + share * omp_get_thread_num();
        if (choice->data && choice->type == GT_I32)
            winners = (int32_t *)choice->data + plane * pixels;
        GT_BY_TYPE(x->type, pool_plane)
        (&g, y->data + plane * pixels * size, x->data + plane * g.in_h * g.in_w * size, winners);
        if (choice->data && choice->type == GT_U8)
            narrow_taps((uint8_t *)choice->data + plane * pixels, winners, pixels);
    }
    free(scratch);
    return GT_OK;
}

gt_status gt_cpu_pool_grad(gt_context *ctx, const gt_task *task) {
    gt_geometry g = gt_task_geometry(task);
    const gt_view *dx = &task->pool_grad->grad_input, *choice = &task->pool_grad->choice,
                  *dy = &task->pool_grad->grad_output;
    int64_t pixels = (int64_t)g.out_h * g.out_w, size = gt_dtype_size(dx->type);
    int64_t share = (pixels + 31) / 16 * 16, taps = (int64_t)g.kernel_h * g.kernel_w;
    int32_t *scratch;
    GT_TRY(gt_cpu_scratch(ctx, (share * omp_get_max_threads() + 2 * taps) * 4, &scratch));
    int32_t(*offsets)[2] = (int32_t(*)[2])(scratch + share * omp_get_max_threads());
    for (int tap = 0; tap < taps; tap++) {
        offsets[tap][0] = tap / g.kernel_w * g.dilation_h - g.pad_h;
        offsets[tap][1] = tap % g.kernel_w * g.dilation_w - g.pad_w;
    }
#pragma omp parallel for schedule(static) if (dx->count >= GT_PARALLEL)
    for (int64_t plane = 0; plane < g.images * g.in_c; plane++) {
        int32_t *winners = NULL;
        if (choice->data && choice->type == GT_I32) {
            winners = (int32_t *)choice->data + plane * pixels;
        } else if (choice->data) {
            winners = scratch + share * omp_get_thread_num();
            widen_taps(winners, (const uint8_t *)choice->data + plane * pixels, pixels);
        }
        GT_BY_TYPE(dx->type, unpool_plane)
        (&g, dx->data + plane * g.in_h * g.in_w * size, dy->data + plane * pixels * size, winners,
         (const int32_t(*)[2])offsets);
    }
    free(scratch);
    return GT_OK;
}
