/* Which ops are linear in which operands. */
#include "door/scale_rules.h"

#include <string.h>

#include "kernels/update.h"

#define INPUT(name) GT_BIT(pointwise, name)

static bool add_term(gt_linearity *rule, unsigned operands, int scalar) {
    rule->terms[rule->term_count++] = (gt_term){operands, scalar, false};
    return true;
}

static bool add_quotient(gt_linearity *rule, unsigned operands, int divisor) {
    rule->terms[rule->term_count++] = (gt_term){operands, divisor, true};
    return true;
}

static bool ends_with(const char *text, const char *ending) {
    size_t length = strlen(text), tail = strlen(ending);
    return length >= tail && strcmp(text + length - tail, ending) == 0;
}

static bool formula_linearity(const gt_op *op, gt_linearity *rule) {
    double k0 = op->k[0].value;
    switch (op->n[0]) {
    case GT_PW_FILL:
        return k0 == 0;
    case GT_PW_COPY:
    case GT_PW_NEG:
    case GT_PW_ABS:
    case GT_PW_RELU:
    case GT_PW_DIV:
    case GT_PW_LEAKY_RELU:
    case GT_PW_PRELU:
        return add_term(rule, INPUT(a), GT_NO_SCALAR);
    case GT_PW_ADD_SCALAR:
    case GT_PW_WHERE_SCALAR:
    case GT_PW_MAX_SCALAR:
    case GT_PW_MIN_SCALAR:
        return k0 == 0 && add_term(rule, INPUT(a), GT_NO_SCALAR);
    case GT_PW_CLAMP:
        rule->limits = 1U << 0 | 1U << 1;
        return k0 <= 0 && op->k[1].value >= 0 && add_term(rule, INPUT(a), GT_NO_SCALAR);
    case GT_PW_MUL_SCALAR:
    case GT_PW_GUARDED_QUOTIENT:
        return add_term(rule, INPUT(a), 0);
    case GT_PW_DIV_SCALAR:
        return add_quotient(rule, INPUT(a), 0);
    case GT_PW_MUL:
        return add_term(rule, INPUT(a) | INPUT(b), GT_NO_SCALAR);
    case GT_PW_SCALED_PRODUCT:
        return add_term(rule, INPUT(a) | INPUT(b), 0);
    case GT_PW_ADD:
    case GT_PW_SUB:
    case GT_PW_MAX:
    case GT_PW_MIN:
    case GT_PW_LERP:
        return add_term(rule, INPUT(a), GT_NO_SCALAR) && add_term(rule, INPUT(b), GT_NO_SCALAR);
    case GT_PW_ADD_SCALED:
    case GT_PW_SUB_SCALED:
    case GT_PW_ADD_QUOTIENT:
        return add_term(rule, INPUT(a), GT_NO_SCALAR) && add_term(rule, INPUT(b), 0);
    case GT_PW_ADD_PRODUCT:
        return add_term(rule, INPUT(a), GT_NO_SCALAR) && add_term(rule, INPUT(b) | INPUT(c), 0);

    case GT_PW_NORMALIZE_GRAD: /* NORM_GRADS has just made e and f from a's stored values */
        rule->followers = INPUT(e) | INPUT(f);
        return add_term(rule, INPUT(a), GT_NO_SCALAR) && add_term(rule, INPUT(e), GT_NO_SCALAR) &&
               add_term(rule, INPUT(f), GT_NO_SCALAR);
    default:
        return op->n[0] != GT_PW_CUSTOM && ends_with(gt_formulas[op->n[0]].id, "_GRAD") &&
               add_term(rule, INPUT(a), GT_NO_SCALAR);
    }
}

/* By the names of the operands. */
static bool gradient_linearity(const gt_op *op, gt_linearity *rule) {
    const gt_op_info *info = &gt_op_infos[op->kind];
    bool has_source = false;
    rule->results = 0;
    for (int i = 0; !gt_kind_is_custom(op->kind) && i < info->operand_count; i++) {
        const char *name = info->operands[i].name;
        gt_access access = gt_operand_access(op->kind, i);
        if (!op->arg[i] || (access != GT_ADD && strncmp(name, "grad_", strlen("grad_")) != 0))
            continue;
        has_source |= strcmp(name, "grad_output") == 0;
        if (access == GT_READ)
            add_term(rule, 1U << i, GT_NO_SCALAR);
        else if (access != GT_ADD)
            rule->results |= 1U << i;
        else if (rule->parameter_scalar == GT_NO_SCALAR)
            return false;
    }
    return has_source;
}

bool gt_op_linearity(const gt_op *op, gt_linearity *rule) {
    *rule = (gt_linearity){.results = 1U << 0, .parameter_scalar = GT_NO_SCALAR};
    switch (op->kind) {
    case GT_OP_POINTWISE:
        return formula_linearity(op, rule);
    case GT_OP_REDUCE_DIM:
        rule->summed = op->n[2];
        return (op->n[0] == GT_RED_SUM || op->n[0] == GT_RED_ABS_SUM) &&
               add_quotient(rule, GT_BIT(reduce_dim, in), 1);
    case GT_OP_SCAN:
        return op->n[0] == 0 && add_term(rule, GT_BIT(scan, in), GT_NO_SCALAR);
    case GT_OP_CROSS:
        return add_term(rule, GT_BIT(cross, a) | GT_BIT(cross, b), GT_NO_SCALAR);
    case GT_OP_GATHER:
        return add_term(rule, GT_BIT(gather, source), GT_NO_SCALAR);
    case GT_OP_SCATTER:
        return add_term(rule, GT_BIT(scatter, source), op->n[1] ? 0 : GT_NO_SCALAR);
    case GT_OP_GEMM:
        rule->summed = op->gemm.a->size[op->gemm.a->dim - 1];
        return !op->gemm.bias && add_term(rule, GT_BIT(gemm, a) | GT_BIT(gemm, b), 0);
    case GT_OP_CONV: /* the backward pass of a transposed convolution */
        return !op->conv.bias && add_term(rule, GT_BIT(conv, input), GT_NO_SCALAR);
    case GT_OP_VOLUME_CONV:
        return !op->volume_conv.bias && add_term(rule, GT_BIT(volume_conv, input), GT_NO_SCALAR);
    case GT_OP_RESAMPLE:
        return add_term(rule, GT_BIT(resample, input), GT_NO_SCALAR);
    case GT_OP_WINDOW_MAX_GRAD:
        return add_term(rule, GT_BIT(window_max_grad, input), GT_NO_SCALAR);
    case GT_OP_POOL:
        return add_term(rule, GT_BIT(pool, input), GT_NO_SCALAR);
    case GT_OP_PAD:
        return add_term(rule, GT_BIT(pad, input), GT_NO_SCALAR);
    case GT_OP_CHANNELS:
        for (int i = 1; i < GT_MAX_OPERANDS && op->arg[i]; i++)
            add_term(rule, 1U << i, GT_NO_SCALAR);
        return true;
    case GT_OP_ROTARY:
        return true;
    case GT_OP_UPDATE: /* as for a loss scale, unless the step writes to the gradient */
        rule->results = GT_BIT(update, gradient);
        rule->limits = 1U << GT_UPDATE_LOSS_SCALE;
        return !(op->n[1] & (GT_UPDATE_DECAY | GT_UPDATE_NESTEROV));
    case GT_OP_CONV_GRAD_WEIGHT:
    case GT_OP_VOLUME_CONV_GRAD_WEIGHT:
        *rule = (gt_linearity){.parameter_scalar = GT_BY_HALVINGS};
        return add_term(rule,
                        GT_BIT(conv_grad_weight, grad_output) | GT_BIT(conv_grad_weight, input),
                        GT_NO_SCALAR);
    case GT_OP_CHANNEL_SUM:
        *rule = (gt_linearity){.parameter_scalar = 0};
        return add_term(rule, GT_BIT(channel_sum, input), GT_NO_SCALAR);
    case GT_OP_NORM_GRADS:
    case GT_OP_GROUP_GRADS:
        rule->parameter_scalar = 0;
        return gradient_linearity(op, rule);
    case GT_OP_LAYER_NORM_GRAD:
        rule->parameter_scalar = 1;
        return gradient_linearity(op, rule);
    default:
        return gradient_linearity(op, rule);
    }
}

void gt_op_expose_scalar(gt_op *op) {
    static const gt_formula twins[][2] = {{GT_PW_COPY, GT_PW_MUL_SCALAR},
                                          {GT_PW_ADD, GT_PW_ADD_SCALED},
                                          {GT_PW_SUB, GT_PW_SUB_SCALED},
                                          {GT_PW_MUL, GT_PW_SCALED_PRODUCT}};
    for (int i = 0; op->kind == GT_OP_POINTWISE && i < GT_COUNT(twins); i++) {
        if (op->n[0] == twins[i][0]) {
            op->n[0] = twins[i][1];
            op->k[0] = gt_whole(1);
        }
    }
}
