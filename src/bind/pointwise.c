/* Element-wise functions, each bound from its row of kernels/pointwise.def; copy; and the
 * functions that build a tensor from sizes or a range. */
#include "ops/pointwise.h"

#include <math.h>
#include <string.h>

#include "bind/signature.h"
#include "cpu/cpu.h"

static gt_status on_tensors(gtl_call *c) {
    return gt_pointwise(c->ctx, c->name, (gt_formula)c->variant, c->t[0],
                        (const gt_tensor *const *)c->t + 1, c->tensor_count - 1, c->k);
}

/* torch.sqrt(2): the numbers stand for the row's tensors, and then for its scalars. */
static gt_status on_numbers(gtl_call *c) {
    gt_formula formula = (gt_formula)c->variant;
    bool rounds = gt_formulas[formula].flags & GT_ROUNDS;
    if (lua_isinteger(c->L, 1) && (rounds || formula == GT_PW_ABS) && c->k[0].whole != INT64_MIN)
        return gtl_answer(c, GT_I64,
                          gt_whole(c->k[0].whole * (rounds || c->k[0].whole > 0 ? 1 : -1)));
    double inputs[GT_MAX_INPUTS] = {c->k[0].value, c->k[1].value};
    double result = gt_cpu_evaluate(formula, inputs, c->k + 2);
    return gtl_answer(c, rounds && fabs(result) < 0x1p63 ? GT_I64 : GT_F64, gt_real(result));
}

static gt_status zero(gtl_call *c) { return gt_fill(c->ctx, c->t[0], gt_whole(0)); }

static gt_status copy(gtl_call *c) { return gt_copy(c->ctx, c->t[0], c->t[1], c->variant); }

static gt_status masked_fill(gtl_call *c) {
    return gt_masked_fill(c->ctx, c->t[0], c->t[1], c->k[0]);
}

static gt_status constant(gtl_call *c) {
    GT_TRY(gt_tensor_resize_on(c->ctx, c->t[0], NULL, c->dim, c->size, NULL));
    return gt_fill(c->ctx, c->t[0], gt_whole(c->variant));
}

/* A result that has no memory yet gets it beside the other tensor. */
static gt_status resize_beside(gtl_call *c) {
    return gt_result_resize(c->ctx, c->t[0], c->t[1], c->dim, c->size);
}

static gt_status range(gtl_call *c) {
    double steps = (c->k[1].value - c->k[0].value) / c->k[2].value;
    if (!(steps >= 0 && steps < 0x1p58) || isinf(c->k[2].value))
        return gt_fail(c->ctx, GT_EINVAL, "range: steps of %g do not lead from %g to %g",
                       c->k[2].value, c->k[0].value, c->k[1].value);
    return gt_ramp(c->ctx, c->t[0], (int64_t)(steps + 1), c->k[0], c->k[2]);
}

/* The variant is 1 for logspace. */
static gt_status linspace(gtl_call *c) {
    double low = c->k[0].value, high = c->k[1].value;
    int64_t count = c->n[0];
    GT_TRY(gt_check_floating(c->ctx, c->name, c->t[0]));
    if (count < 1 || (count == 1 && low != high))
        return gt_fail(c->ctx, GT_EINVAL, "%s: %" PRId64 " points cannot reach from %g to %g",
                       c->name, count, low, high);
    double step = count > 1 ? (high - low) / (double)(count - 1) : 0;
    GT_TRY(gt_ramp(c->ctx, c->t[0], count, c->k[0], gt_real(step)));
    return c->variant
               ? gt_apply(c->ctx, c->name, GT_PW_POW_OF, c->t[0], c->t[0], NULL, gt_whole(10))
               : GT_OK;
}

static gt_status reshape(gtl_call *c) {
    gt_tensor shape = *c->t[1];
    GT_TRY(gt_check_alike(c->ctx, c->name, c->t[0], c->t[1]));
    GT_TRY(gt_tensor_set_shape(c->ctx, &shape, c->dim, c->size, NULL));
    GT_TRY(gt_check_same_count(c->ctx, c->name, &shape, c->t[1]));
    GT_TRY(gt_result_resize(c->ctx, c->t[0], c->t[1], c->dim, c->size));
    return gt_copy(c->ctx, c->t[0], c->t[1], false);
}

static const gtl_binding bindings[] = {
#define GT_POINTWISE(id, name, signature, ...) {name, signature, on_tensors, GT_PW_##id},
#include "kernels/pointwise.def"
    {"mod", "R S n", on_tensors, GT_PW_FMOD_SCALAR},
    {"cmod", "R S T", on_tensors, GT_PW_FMOD},
    {"torch.pow", "n n", on_numbers, GT_PW_POW},
    {"torch.atan2", "n n", on_numbers, GT_PW_ATAN2},
    {"torch.lerp", "n n n", on_numbers, GT_PW_LERP},
    {"zero", "W", zero, 0},
    {":copy", "W T", copy, false},
    {":copyAsync", "W T", copy, true},
    {":maskedFill", "W T n", masked_fill, 0},
    {"zeros", "R z", constant, 0},
    {"ones", "R z", constant, 1},
    {"range", "R n n n=1", range, 0},
    {"linspace", "R n n i=100", linspace, 0},
    {"logspace", "R n n i=100", linspace, 1},
    {"nn.resize_beside", "W T z", resize_beside, 0},
    {"reshape", "r T z", reshape, 0},
};

void gtl_open_pointwise(lua_State *L, const gtl_module *module) {
    gtl_register(L, module, bindings, GT_COUNT(bindings));
    for (int i = 0; i < GT_PW_COUNT; i++)
        if (strcmp(gt_formulas[i].signature, "R S") == 0)
            gtl_register(L, module, &(gtl_binding){gt_formulas[i].name, "n", on_numbers, i}, 1);
}
