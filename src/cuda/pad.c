/* The launcher of padding. */
#include "cuda/kernel.h"

static const char *index_type(int64_t count) {
    return count <= INT32_MAX ? "unsigned" : "gt_ulong";
}

gt_status gt_cuda_pad(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *task = step->task;
    bool forward = task->kind == GT_OP_PAD;
    const gt_view *out = forward ? &task->pad->output : &task->pad_grad->grad_input;
    const gt_view *in = forward ? &task->pad->input : &task->pad_grad->grad_output;
    gt_pad_side down = gt_task_pad_side(task, 0), across = gt_task_pad_side(task, 1);
    int width = gt_pack_width(task, out->type, out->size[1]), packs = (int)out->size[1] / width;
    int64_t count = out->count / width;
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "pad.cu", "gt_%s<%s, %d, %d, %s>",
                          gt_op_infos[task->kind].name, gt_c_type(out), width, (int)task->n[2],
                          index_type(out->count | in->count)));
    return GT_CUDA_RUN(lane, kernel, gt_grid_for(count), &out->data, &in->data, &count, &packs,
                       &down, &across);
}
