/* The launcher of unfolding and folding. */
#include "cuda/kernel.h"

gt_status gt_cuda_unfold(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *task = step->task;
    gt_geometry g = gt_task_geometry(task);
    int64_t threads = task->arg[0].count / (task->kind == GT_OP_UNFOLD ? 4 : 1);
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "unfold.cu", "gt_%s<%d, %d, %d, %d, %d>",
                          gt_op_infos[task->kind].name, g.in_c, g.kernel_h, g.kernel_w, g.stride_h,
                          g.stride_w));
    return GT_CUDA_RUN(lane, kernel, gt_grid_for(threads), &task->arg[0].data, &task->arg[1].data,
                       &g, &threads);
}
