/* Running tasks on the CPU: the kernel of each kind of op. */
#include "cpu/launch.h"

#include "cpu/kernels.h"

static const struct {
    gt_cpu_kernel *kernel;
    bool staged; /* see gt_cpu_run_staged */
} kernels[GT_OP_COUNT] = {
    [GT_OP_REDUCE_ALL] = {gt_cpu_reduce_all, false},
    [GT_OP_REDUCE_DIM] = {gt_cpu_reduce_dim, false},
    [GT_OP_ARG_EXTREME] = {gt_cpu_arg_extreme, false},
    [GT_OP_DRAW] = {gt_cpu_draw, false},
    [GT_OP_GATHER] = {gt_cpu_gather, false},
    [GT_OP_SCATTER] = {gt_cpu_scatter, false},
    [GT_OP_CROSS] = {gt_cpu_cross, false},
    [GT_OP_SCAN] = {gt_cpu_scan, false},
    [GT_OP_FIND] = {gt_cpu_find, false},
    [GT_OP_SORT] = {gt_cpu_sort, false},
    [GT_OP_MODE] = {gt_cpu_sort, false},
    [GT_OP_MULTINOMIAL] = {gt_cpu_multinomial, false},
    [GT_OP_HISTOGRAM] = {gt_cpu_histogram, false},
    [GT_OP_CORRELATE] = {gt_cpu_correlate, false},
    [GT_OP_GEMM] = {gt_cpu_gemm, true},
    [GT_OP_CONV] = {gt_cpu_conv, true},
    [GT_OP_CONV_GRAD_INPUT] = {gt_cpu_conv, true},
    [GT_OP_CONV_GRAD_WEIGHT] = {gt_cpu_conv, true},
    [GT_OP_VOLUME_CONV] = {gt_cpu_volume_conv, true},
    [GT_OP_VOLUME_CONV_GRAD_INPUT] = {gt_cpu_volume_conv, true},
    [GT_OP_VOLUME_CONV_GRAD_WEIGHT] = {gt_cpu_volume_conv, true},
    [GT_OP_RESAMPLE] = {gt_cpu_resample, true},
    [GT_OP_WINDOW_MAX] = {gt_cpu_resample, true},
    [GT_OP_WINDOW_MAX_GRAD] = {gt_cpu_resample, true},
    [GT_OP_GROUP_STATS] = {gt_cpu_group_sums, true},
    [GT_OP_GROUP_GRADS] = {gt_cpu_group_sums, true},
    [GT_OP_POOL] = {gt_cpu_pool, true},
    [GT_OP_POOL_GRAD] = {gt_cpu_pool_grad, true},
    [GT_OP_UNFOLD] = {gt_cpu_unfold, false},
    [GT_OP_FOLD] = {gt_cpu_unfold, false},
    [GT_OP_PAD] = {gt_cpu_pad, true},
    [GT_OP_PAD_GRAD] = {gt_cpu_pad_grad, true},
    [GT_OP_CHANNEL_SUM] = {gt_cpu_channel_sum, true},
    [GT_OP_NORM_STATS] = {gt_cpu_norm_stats, true},
    [GT_OP_NORM_GRADS] = {gt_cpu_norm_grads, true},
    [GT_OP_SOFTMAX] = {gt_cpu_softmax, true},
    [GT_OP_SOFTMAX_GRAD] = {gt_cpu_softmax_grad, true},
    [GT_OP_CLASS_LOSS] = {gt_cpu_class_loss, true},
    [GT_OP_CLASS_LOSS_GRAD] = {gt_cpu_class_loss, true},
    [GT_OP_LOGIT_LOSS] = {gt_cpu_logit_loss, true},
    [GT_OP_LAYER_NORM] = {gt_cpu_layer_norm, true},
    [GT_OP_LAYER_NORM_GRAD] = {gt_cpu_layer_norm, true},
    [GT_OP_ATTENTION] = {gt_cpu_attention, false},
    [GT_OP_ATTENTION_GRAD] = {gt_cpu_attention, false},
    [GT_OP_ATTENTION_BIAS_GRAD] = {gt_cpu_attention, false},
    [GT_OP_ROTARY] = {gt_cpu_rotary, false},
    [GT_OP_APPEND] = {gt_cpu_rotary, false},
    [GT_OP_RECUR] = {gt_cpu_recur, true},
    [GT_OP_RECUR_GRAD] = {gt_cpu_recur, true},
    [GT_OP_UPDATE] = {gt_cpu_update, false},
};

bool gt_cpu_supports(gt_op_kind kind) {
    return kind == GT_OP_POINTWISE || gt_kind_is_custom(kind) || kernels[kind].kernel;
}

gt_status gt_cpu_run(gt_context *ctx, const gt_task *task) {
    if (task->kind == GT_OP_POINTWISE) {
        gt_cpu_pointwise(task);
        return GT_OK;
    }
    if (gt_kind_is_custom(task->kind))
        return gt_cpu_run_staged(ctx, gt_cpu_custom, task);
    if (gt_cpu_is_matvec(task))
        return gt_cpu_matvec(ctx, task);
    return kernels[task->kind].staged ? gt_cpu_run_staged(ctx, kernels[task->kind].kernel, task)
                                      : kernels[task->kind].kernel(ctx, task);
}
