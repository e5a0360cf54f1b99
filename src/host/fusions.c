/* What host-backed devices take around each anchor. The interpreter could take anything; the table
 * follows the GPU's, so that the specs meet the same plans and count the same launches. */
#include "host/device.h"

static bool is_depthwise(gt_lane *lane, const gt_task *anchor, const gt_program *program) {
    (void)lane, (void)program;
    gt_geometry g = gt_task_geometry(anchor);
    return g.groups > 1 && g.groups == g.in_c && g.groups == g.out_c;
}

static bool is_large_one_by_one(const gt_lane *lane, const gt_task *anchor) {
    gt_conv_roles roles = gt_task_conv_roles(anchor);
    const gt_view *result = anchor->kind == GT_OP_CONV ? roles.output : roles.input;
    return gt_window_is_one_by_one(anchor->n) && result->count >= lane->ctx->settings.large;
}

static bool is_first_layer(gt_lane *lane, const gt_task *anchor, const gt_program *program) {
    (void)program;
    const gt_view *input = gt_task_conv_roles(anchor).input;
    return anchor->kind != GT_OP_CONV_GRAD_INPUT && input->size[1] < GT_FEW_CHANNELS &&
           anchor->n[GT_GROUPS] == 1 && gt_dtype_is_half(input->type) &&
           gt_task_conv_roles(anchor).output->count >= lane->ctx->settings.large;
}

static bool takes_any_epilogue(gt_lane *lane, const gt_task *anchor, const gt_program *program) {
    return is_depthwise(lane, anchor, program) || is_large_one_by_one(lane, anchor) ||
           is_first_layer(lane, anchor, program);
}

static bool takes_prologue_without_sums(gt_lane *lane, const gt_task *anchor,
                                        const gt_program *program) {
    return is_large_one_by_one(lane, anchor) && !(program && program->tail_count);
}

#define ONE(formula, inputs, result) GT_EPILOGUE_ONE, NULL, GT_OP_POINTWISE, formula, inputs, result
#define FIRST GT_BIT(pointwise, a)
#define EITHER (GT_BIT(pointwise, a) | GT_BIT(pointwise, b))

const gt_fusion gt_host_fusions[] = {
    {GT_OP_GEMM, GT_PLACE(gemm, c), ONE(GT_PW_ADD, EITHER, GT_RESULT_DROPPED)},
    {GT_OP_GEMM, GT_PLACE(gemm, c), ONE(GT_PW_COPY, FIRST, GT_RESULT_DROPPED)},
    {GT_OP_GEMM, GT_PLACE(gemm, c), ONE(GT_PW_RELU, FIRST, GT_RESULT_DROPPED)},
    {GT_OP_GEMM, GT_PLACE(gemm, c), ONE(GT_PW_GELU_TANH, FIRST, GT_RESULT_EITHER)},
    {GT_OP_GEMM, GT_PLACE(gemm, c), ONE(GT_PW_GELU_TANH_GRAD, FIRST, GT_RESULT_DROPPED)},
    {GT_OP_CONV, GT_PLACE(conv, input), GT_PROLOGUE, is_depthwise},
    {GT_OP_CONV, GT_PLACE(conv, input), GT_PROLOGUE_STORING, takes_prologue_without_sums},
    {GT_OP_CONV, GT_PLACE(conv, output), GT_EPILOGUE_ANY, takes_any_epilogue},
    {GT_OP_CONV, GT_PLACE(conv, output), ONE(GT_PW_RELU, FIRST, GT_RESULT_DROPPED)},
    {GT_OP_CONV, GT_PLACE(conv, output), GT_EPILOGUE_ONE, NULL, GT_OP_NORM_STATS, 0,
     GT_BIT(norm_stats, input), GT_RESULT_STORED},
    {GT_OP_CONV_GRAD_INPUT, GT_PLACE(conv_grad_input, grad_output), GT_PROLOGUE_STORING,
     takes_prologue_without_sums},
    {GT_OP_CONV_GRAD_INPUT, GT_PLACE(conv_grad_input, grad_input), GT_EPILOGUE_ANY,
     takes_any_epilogue},
    {GT_OP_CONV_GRAD_WEIGHT, GT_PLACE(conv_grad_weight, input), GT_PROLOGUE, is_depthwise},
    {GT_OP_CONV_GRAD_WEIGHT, GT_PLACE(conv_grad_weight, grad_output), GT_PROLOGUE_STORING,
     is_first_layer},
    {GT_OP_POOL, GT_PLACE(pool, input), GT_PROLOGUE},
    {GT_OP_POOL_GRAD, GT_PLACE(pool_grad, grad_input), GT_EPILOGUE_ANY},
    {GT_OP_LAYER_NORM_GRAD, GT_PLACE(layer_norm_grad, grad_input),
     ONE(GT_PW_ADD, EITHER, GT_RESULT_DROPPED)},
    {0},
};
