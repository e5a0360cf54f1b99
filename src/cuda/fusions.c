/* What a GPU takes around each anchor (core/step.h). Libraries take one task of a few kinds; our
 * own kernels take whole programs. The specs also ask it for a host-backed lane, so as to compile
 * what a card would run. */
#include "cuda/contest.h"
#include "cuda/depthwise.h"
#include "cuda/first_layer.h"
#include "cuda/one_by_one.h"

static bool is_vector_aligned(const gt_program *program) {
    for (int v = 0; v < program->value_count; v++)
        if ((uintptr_t)program->values[v].view->data % 16)
            return false;
    return true;
}

/* The epilogue's other input, which the result may overwrite in place. */
static bool overwrites_input(const gt_program *program) {
    const gt_view *out = &program->instructions->task->pointwise->out;
    for (int v = 0; v < program->value_count; v++) {
        const gt_view *view = program->values[v].view;
        if (program->values[v].origin == GT_LOADED && view->block == out->block &&
            gt_views_overlap(view, out))
            return true;
    }
    return false;
}

static bool is_plain_product(gt_lane *lane, const gt_task *anchor, const gt_program *program) {
    (void)lane;
    const gt_view *c = &anchor->gemm->c;
    return gt_dtype_is_floating(c->type) && c->dim == 2 && c->size[1] % 8 == 0 &&
           is_vector_aligned(program);
}

/* Not of the product to itself. */
static bool adds_residual(gt_lane *lane, const gt_task *anchor, const gt_program *program) {
    return is_plain_product(lane, anchor, program) && program->value_count == 3;
}

/* A product that is only copied can be written there in the first place. */
static bool lands_elsewhere(gt_lane *lane, const gt_task *anchor, const gt_program *program) {
    return is_plain_product(lane, anchor, program) && program->value_count == 2;
}

/* The library has no fast kernel with an activation for a few rows. */
static bool takes_activation(gt_lane *lane, const gt_task *anchor, const gt_program *program) {
    enum { MANY_ROWS = 16 };
    const gt_view *c = &anchor->gemm->c;
    return is_plain_product(lane, anchor, program) && c->size[0] >= MANY_ROWS &&
           c->type != GT_F64 && !overwrites_input(program);
}

/* Its GELU is only exact enough for 16 bits. */
static bool takes_gelu(gt_lane *lane, const gt_task *anchor, const gt_program *program) {
    return takes_activation(lane, anchor, program) && gt_dtype_is_half(anchor->gemm->c.type);
}

static bool takes_gelu_grad(gt_lane *lane, const gt_task *anchor, const gt_program *program) {
    return takes_gelu(lane, anchor, program) && !anchor->gemm->bias.data &&
           program->value_count == 3;
}

static bool is_aligned(gt_lane *lane, const gt_task *anchor, const gt_program *program) {
    (void)lane, (void)anchor;
    return is_vector_aligned(program);
}

static bool adds_gradient(gt_lane *lane, const gt_task *anchor, const gt_program *program) {
    return is_aligned(lane, anchor, program) && program->value_count == 3;
}

/* cuDNN sums as it convolves only in half, in no fixed order, and slowly for few channels. */
static bool sums_as_it_convolves(gt_lane *lane, const gt_task *anchor, const gt_program *program) {
    const gt_conv_views *conv = anchor->conv;
    return conv->output.type == GT_F16 && !conv->bias.data && conv->input.size[1] >= 32 &&
           program->count >= 1 << 20 && !lane->ctx->settings.deterministic;
}

static bool depthwise_takes_prologue(gt_lane *lane, const gt_task *anchor,
                                     const gt_program *program) {
    return gt_depthwise_fuses(lane, anchor, program) &&
           !gt_contest_is_lost(lane, anchor, GT_FOR_PROLOGUE);
}

static bool one_by_one_takes_prologue(gt_lane *lane, const gt_task *anchor,
                                      const gt_program *program) {
    return gt_one_by_one_takes_prologue(lane, anchor, program) &&
           !gt_contest_is_lost(lane, anchor, GT_FOR_PROLOGUE);
}

static bool own_kernel_takes_epilogue(gt_lane *lane, const gt_task *anchor,
                                      const gt_program *program) {
    return (gt_depthwise_fuses(lane, anchor, program) ||
            gt_one_by_one_takes_epilogue(lane, anchor, program)) &&
           !gt_contest_is_lost(lane, anchor, GT_FOR_EPILOGUE);
}

#define ONE(applies, formula, inputs, result)                                                      \
    GT_EPILOGUE_ONE, applies, GT_OP_POINTWISE, formula, inputs, result
#define FIRST GT_BIT(pointwise, a)
#define EITHER (GT_BIT(pointwise, a) | GT_BIT(pointwise, b))

const gt_fusion gt_cuda_fusions[] = {
    {GT_OP_GEMM, GT_PLACE(gemm, c), ONE(adds_residual, GT_PW_ADD, EITHER, GT_RESULT_DROPPED)},
    {GT_OP_GEMM, GT_PLACE(gemm, c), ONE(lands_elsewhere, GT_PW_COPY, FIRST, GT_RESULT_DROPPED)},
    {GT_OP_GEMM, GT_PLACE(gemm, c), ONE(takes_activation, GT_PW_RELU, FIRST, GT_RESULT_DROPPED)},
    {GT_OP_GEMM, GT_PLACE(gemm, c), ONE(takes_gelu, GT_PW_GELU_TANH, FIRST, GT_RESULT_EITHER)},
    {GT_OP_GEMM, GT_PLACE(gemm, c),
     ONE(takes_gelu_grad, GT_PW_GELU_TANH_GRAD, FIRST, GT_RESULT_DROPPED)},
    {GT_OP_CONV, GT_PLACE(conv, input), GT_PROLOGUE, depthwise_takes_prologue},
    {GT_OP_CONV, GT_PLACE(conv, input), GT_PROLOGUE_STORING, one_by_one_takes_prologue},
    {GT_OP_CONV, GT_PLACE(conv, output), GT_EPILOGUE_ANY, own_kernel_takes_epilogue},
    {GT_OP_CONV, GT_PLACE(conv, output), GT_EPILOGUE_ANY, gt_first_layer_fuses},
    {GT_OP_CONV, GT_PLACE(conv, output), ONE(is_aligned, GT_PW_RELU, FIRST, GT_RESULT_DROPPED)},
    {GT_OP_CONV, GT_PLACE(conv, output), GT_EPILOGUE_ONE, sums_as_it_convolves, GT_OP_NORM_STATS, 0,
     GT_BIT(norm_stats, input), GT_RESULT_STORED},
    {GT_OP_CONV_GRAD_INPUT, GT_PLACE(conv_grad_input, grad_output), GT_PROLOGUE_STORING,
     one_by_one_takes_prologue},
    {GT_OP_CONV_GRAD_INPUT, GT_PLACE(conv_grad_input, grad_input), GT_EPILOGUE_ANY,
     own_kernel_takes_epilogue},
    {GT_OP_CONV_GRAD_WEIGHT, GT_PLACE(conv_grad_weight, input), GT_PROLOGUE,
     depthwise_takes_prologue},
    {GT_OP_CONV_GRAD_WEIGHT, GT_PLACE(conv_grad_weight, grad_output), GT_PROLOGUE_STORING,
     gt_first_layer_fuses},
    {GT_OP_POOL, GT_PLACE(pool, input), GT_PROLOGUE},
    {GT_OP_POOL_GRAD, GT_PLACE(pool_grad, grad_input), GT_EPILOGUE_ANY},
    {GT_OP_LAYER_NORM_GRAD, GT_PLACE(layer_norm_grad, grad_input),
     ONE(adds_gradient, GT_PW_ADD, EITHER, GT_RESULT_DROPPED)},
    {0},
};
