/* Running steps on a GPU: the launcher of each kind of op. */
#include <stdlib.h>

#include "cuda/kernel.h"
#include "cuda/libraries.h"

static const struct {
    gt_launcher *launcher;
    bool workspace; /* it may call gt_cuda_workspace */
} launchers[GT_OP_COUNT] = {
    [GT_OP_REDUCE_DIM] = {gt_cuda_reduce_dim, true},
    [GT_OP_ARG_EXTREME] = {gt_cuda_reduce_dim, true},
    [GT_OP_GATHER] = {gt_cuda_index, false},
    [GT_OP_SCATTER] = {gt_cuda_index, true},
    [GT_OP_SCAN] = {gt_cuda_scan, true},
    [GT_OP_FIND] = {gt_cuda_scan, true},
    [GT_OP_SORT] = {gt_cuda_sort, true},
    [GT_OP_MODE] = {gt_cuda_sort, true},
    [GT_OP_MULTINOMIAL] = {gt_cuda_multinomial, false},
    [GT_OP_CROSS] = {gt_cuda_cross, false},
    [GT_OP_HISTOGRAM] = {gt_cuda_histogram, false},
    [GT_OP_CORRELATE] = {gt_cuda_correlate, false},
    [GT_OP_GEMM] = {gt_cuda_gemm, true},
    [GT_OP_CONV] = {gt_cuda_conv, true},
    [GT_OP_CONV_GRAD_INPUT] = {gt_cuda_conv, true},
    [GT_OP_CONV_GRAD_WEIGHT] = {gt_cuda_conv, true},
    [GT_OP_VOLUME_CONV] = {gt_cuda_volume_conv, true},
    [GT_OP_VOLUME_CONV_GRAD_INPUT] = {gt_cuda_volume_conv, true},
    [GT_OP_VOLUME_CONV_GRAD_WEIGHT] = {gt_cuda_volume_conv, true},
    [GT_OP_RESAMPLE] = {gt_cuda_resample, false},
    [GT_OP_WINDOW_MAX] = {gt_cuda_resample, false},
    [GT_OP_WINDOW_MAX_GRAD] = {gt_cuda_resample, false},
    [GT_OP_GROUP_STATS] = {gt_cuda_group_sums, true},
    [GT_OP_GROUP_GRADS] = {gt_cuda_group_sums, true},
    [GT_OP_POOL] = {gt_cuda_pool, false},
    [GT_OP_POOL_GRAD] = {gt_cuda_pool_grad, false},
    [GT_OP_UNFOLD] = {gt_cuda_unfold, false},
    [GT_OP_FOLD] = {gt_cuda_unfold, false},
    [GT_OP_PAD] = {gt_cuda_pad, false},
    [GT_OP_PAD_GRAD] = {gt_cuda_pad, false},
    [GT_OP_NORM_STATS] = {gt_cuda_norm_table, false},
    [GT_OP_SOFTMAX] = {gt_cuda_softmax, false},
    [GT_OP_SOFTMAX_GRAD] = {gt_cuda_softmax, false},
    [GT_OP_CLASS_LOSS] = {gt_cuda_class_loss, true},
    [GT_OP_CLASS_LOSS_GRAD] = {gt_cuda_class_loss, false},
    [GT_OP_LOGIT_LOSS] = {gt_cuda_logit_loss, true},
    [GT_OP_LAYER_NORM] = {gt_cuda_layer_norm, false},
    [GT_OP_LAYER_NORM_GRAD] = {gt_cuda_layer_norm_grad, true},
    [GT_OP_ATTENTION] = {gt_cuda_attention, true},
    [GT_OP_ATTENTION_GRAD] = {gt_cuda_attention, true},
    [GT_OP_ATTENTION_BIAS_GRAD] = {gt_cuda_attention, false},
    [GT_OP_ROTARY] = {gt_cuda_rotary, false},
    [GT_OP_APPEND] = {gt_cuda_rotary, false},
    [GT_OP_RECUR] = {gt_cuda_recur, false},
    [GT_OP_RECUR_GRAD] = {gt_cuda_recur, false},
    [GT_OP_UPDATE] = {gt_cuda_update, false},
};

static gt_launcher *launcher_of(gt_op_kind kind) {
    if (gt_kind_is_custom(kind))
        return gt_op_infos[kind].flags & GT_OP_CPU_ONLY ? NULL : gt_cuda_custom;
    return launchers[kind].launcher;
}

bool gt_cuda_supports(gt_op_kind kind) {
    bool programmed = kind == GT_OP_POINTWISE || kind == GT_OP_REDUCE_ALL ||
                      kind == GT_OP_CHANNEL_SUM || kind == GT_OP_NORM_GRADS;
    return programmed || launcher_of(kind) != NULL;
}

bool gt_cuda_uses_workspace(const gt_step *step) {
    gt_op_kind kind = step->task->kind;
    return (step->program && step->program->tail_count) ||
           (step->anchored && !gt_kind_is_custom(kind) && launchers[kind].workspace);
}

unsigned gt_cuda_frozen(gt_lane *base, const gt_step *step) {
    const gt_task *task = step->task;
    if (launcher_of(task->kind) == gt_cuda_volume_conv)
        return ~GT_FROZEN_SCALARS;
    if (launcher_of(task->kind) == gt_cuda_conv)
        return gt_cuda_conv_frozen((gt_cuda_lane *)base, step);
    if (launcher_of(task->kind) == gt_cuda_attention)
        return gt_dnn_may_attend((gt_cuda_lane *)base, task) ? ~0U : 0;
    return task->kind == GT_OP_GEMM ? ~0U : 0;
}

gt_status gt_cuda_launch(gt_lane *base, const gt_step *step) {
    gt_cuda_lane *lane = (gt_cuda_lane *)base;
    GT_TRY(gt_cuda_enter(lane));
    lane->short_of_memory = false;
    return step->anchored ? launcher_of(step->task->kind)(lane, step) : gt_cuda_program(lane, step);
}

/* Compiles the kernels that the step would launch on a card of this compute capability. It needs
 * no card, and lets specs check every kernel anywhere. Adds their number to *kernels. */
gt_status gt_cuda_compile_step(gt_context *ctx, int capability, const gt_step *step, int *kernels);

gt_status gt_cuda_compile_step(gt_context *ctx, int capability, const gt_step *step, int *kernels) {
    if (!gt_cuda_supports(step->task->kind))
        return GT_OK;
    int shared = capability == 90 ? 227 << 10 : 48 << 10;
    gt_gpu gpu = {.card = {.capability = capability, .multiprocessors = 1, .shared_bytes = shared}};
    gt_cuda_lane *lane = calloc(1, sizeof *lane);
    if (!lane)
        return gt_fail(ctx, GT_ENOMEM, "out of host memory");
    lane->base.ctx = ctx;
    lane->gpu = &gpu;
    lane->mode = GT_COMPILING;
    gt_status status = gt_cuda_launch(&lane->base, step);
    *kernels += lane->kernels.count;
    gt_cuda_close_kernels(lane);
    free(lane);
    return status;
}
