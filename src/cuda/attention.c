/* The launchers of attention and rotary positions. */
#include "core/attention.h"
#include "cuda/kernel.h"
#include "cuda/libraries.h"

gt_status gt_cuda_attention(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *task = step->tasks;
    bool done = false;
    if (gt_dnn_may_attend(lane, task))
        GT_TRY(gt_dnn_attend(lane, task, &done));
    if (done)
        return GT_OK;
    gt_attention_problem p = gt_task_attention(task);
    const char *type = gt_c_type(&task->arg[0]);
    int group = 1;
    while (group * GT_SHARE < p.depth)
        group *= 2;
    const gt_kernel *kernel;
    if (p.cache) {
        gt_dtype element = task->arg[0].type;
        bool whole = p.depth % 4 == 0 &&
                     gt_pack_width(task, element, p.depth) >= (element == GT_F64 ? 2 : 4);
        GT_TRY(gt_cuda_kernel(lane, &kernel, "attention.cu", "gt_attend_cached<%s, %d, %s>", type,
                              group, whole ? "true" : "false"));
        return GT_CUDA_RUN(lane, kernel, ((gt_grid){p.batch * p.heads * p.length, GT_BLOCK, 0}),
                           &p);
    }
    gt_grid grid = {p.batch * p.heads * GT_CEIL_DIV(p.length, GT_BLOCK / group), GT_BLOCK, 0};
    if (p.dqkv) {
        GT_TRY(gt_cuda_workspace(lane, task->arg[1].bytes, (char **)&p.dots));
        GT_TRY(gt_cuda_kernel(lane, &kernel, "attention.cu", "gt_query_grad<%s, %d>", type, group));
        GT_TRY(GT_CUDA_RUN(lane, kernel, grid, &p));
    }
    GT_TRY(gt_cuda_kernel(lane, &kernel, "attention.cu", "gt_%s<%s, %d>",
                          p.dqkv ? "key_grad" : "attend", type, group));
    return GT_CUDA_RUN(lane, kernel, grid, &p);
}

gt_status gt_cuda_rotary(gt_cuda_lane *lane, const gt_step *step) {
    const gt_view *x = &step->tasks->arg[0];
    gt_rotation rotation = gt_task_rotation(step->tasks);
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "attention.cu", "gt_rotate<%s>", gt_c_type(x)));
    return GT_CUDA_RUN(lane, kernel, gt_grid_for(rotation.rows * rotation.size / 2), &x->data,
                       &rotation);
}
