/* Launchers of cross products, histograms, and of convolution outside of layers. */
#include <float.h>
#include <math.h>

#include "cuda/kernel.h"
#include "kernels/cuda/lines.h"

gt_status gt_cuda_histogram(gt_cuda_lane *lane, const gt_step *step) {
    enum { SPAN = 1 << 14 };
    const gt_task *task = step->task;
    const gt_histogram_views *v = task->histogram;
    int64_t rows = task->n[0], bins = v->counts.count / rows, length = v->in.count / rows;
    double low = task->k[0].value, high = task->k[1].value, scale = (double)bins / (high - low);
    double reach = fabs(low) + fabs(high);
    bool fits_floats = reach < 0x1p60 && scale < 0x1p60;
    gt_histogram_arguments p = {
        v->counts.data,
        v->in.data,
        bins,
        length,
        GT_CEIL_DIV(length, SPAN),
        SPAN,
        low,
        high,
        .near_low = fits_floats ? (float)low : 0,
        .near_scale = fits_floats ? (float)scale : 0,
        .margin = fits_floats ? (float)(4 * FLT_EPSILON * (1 + reach * scale)) : 1};
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "signal.cu", "gt_histogram<%s, %s>", gt_c_type(&v->in),
                          bins <= GT_FEW_BINS ? "true" : "false"));
    return GT_CUDA_RUN(lane, kernel, ((gt_grid){rows * p.parts, GT_BLOCK, 0}), &p);
}

gt_status gt_cuda_correlate(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *task = step->task;
    const gt_correlate_views *v = task->correlate;
    gt_correlate_arguments p = {v->out.data,
                                v->in.data,
                                v->kernel.data,
                                v->out.count,
                                .flip = (int)task->n[0],
                                .paired = (int)task->n[1]};
    for (int d = 0; d < v->kernel.dim; d++)
        p.kernel_size[d] = v->kernel.size[d];
    for (int d = 0; d < v->out.dim; d++) {
        p.out_size[d] = v->out.size[d];
        p.in_size[d] = v->in.size[d];
    }
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "signal.cu", "gt_correlate<%s>", gt_c_type(&v->out)));
    return GT_CUDA_RUN(lane, kernel, gt_grid_for(p.count), &p);
}

gt_status gt_cuda_cross(gt_cuda_lane *lane, const gt_step *step) {
    const gt_cross_views *v = step->task->cross;
    int64_t vectors = v->out.count / 3;
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "signal.cu", "gt_cross<%s>", gt_c_type(&v->out)));
    return GT_CUDA_RUN(lane, kernel, gt_grid_for(vectors), &v->out.data, &v->a.data, &v->b.data,
                       &vectors, &step->task->n[0]);
}
