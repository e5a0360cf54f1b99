/* Cross products on the CPU: an element-wise task for each component. */
#include "cpu/kernels.h"

static gt_view component(const gt_view *vectors, int64_t inner, int which) {
    gt_view view = {.data = vectors->data + which % 3 * inner * gt_dtype_size(vectors->type),
                    .count = vectors->count / 3,
                    .type = vectors->type,
                    .dim = 2,
                    .size = {vectors->count / 3 / inner, inner},
                    .stride = {3 * inner, 1}};
    gt_view_collapse(&view);
    return view;
}

gt_status gt_cpu_cross(gt_context *ctx, const gt_task *task) {
    (void)ctx;
    const gt_cross_views *v = task->cross;
    int64_t inner = task->n[0];
    for (int i = 0; i < 3; i++) {
        gt_pointwise_views parts = {.out = component(&v->out, inner, i),
                                    .a = component(&v->a, inner, i + 1),
                                    .b = component(&v->b, inner, i + 2),
                                    .c = component(&v->a, inner, i + 2),
                                    .d = component(&v->b, inner, i + 1)};
        gt_cpu_pointwise(&(gt_task){GT_OP_POINTWISE, task->name, .pointwise = &parts,
                                    .n = {GT_PW_DETERMINANT, gt_dtype_math(v->out.type)}});
    }
    return GT_OK;
}
