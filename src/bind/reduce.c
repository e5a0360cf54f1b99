/* Reductions: to a number, or along a dimension. */
#include "ops/reduce.h"

#include <math.h>

#include "bind/signature.h"

static gt_status whole(gtl_call *c) {
    gt_scalar total;
    GT_TRY(gt_reduce(c->ctx, c->name, (gt_reduction)c->variant, c->t[0],
                     c->tensor_count > 1 ? c->t[1] : NULL, gt_whole(0), &total));
    return gtl_answer(c, c->variant == GT_RED_COUNT_NOT_FINITE ? GT_I64 : c->t[0]->type, total);
}

static gt_status whole_into(gtl_call *c) {
    return gt_reduce_into(c->ctx, c->name, (gt_reduction)c->variant, c->t[0], c->t[1],
                          c->k[0].value);
}

static gt_status along(gtl_call *c) {
    return gt_reduce_dim(c->ctx, c->name, (gt_reduction)c->variant, c->t[0], c->t[1], c->n[0],
                         gt_whole(0), 1);
}

static gt_status extreme(gtl_call *c) {
    return gt_extreme_dim(c->ctx, c->name, c->variant, c->t[0], c->t[1], c->t[2], c->n[0]);
}

static gt_status mean(gtl_call *c) {
    double value;
    GT_TRY(gt_mean(c->ctx, c->name, c->t[0], &value));
    return gtl_answer(c, GT_F64, gt_real(value));
}

static gt_status mean_along(gtl_call *c) {
    GT_TRY(gt_check_floating(c->ctx, c->name, c->t[1]));
    GT_TRY(gt_tensor_check_dim(c->ctx, c->name, c->t[1], c->n[0]));
    return gt_reduce_dim(c->ctx, c->name, GT_RED_SUM, c->t[0], c->t[1], c->n[0], gt_whole(0),
                         (double)c->t[1]->size[c->n[0]]);
}

/* The variant is 1 for the standard deviation. */
static gt_status spread(gtl_call *c) {
    double value;
    GT_TRY(gt_variance(c->ctx, c->name, c->t[0], c->n[0], &value));
    return gtl_answer(c, GT_F64, gt_real(c->variant ? sqrt(value) : value));
}

static gt_status spread_along(gtl_call *c) {
    return gt_variance_dim(c->ctx, c->name, c->t[0], c->t[1], c->n[0], c->n[1], c->variant);
}

static gt_status norm(gtl_call *c) {
    double value;
    GT_TRY(gt_norm(c->ctx, c->name, c->t[0], c->variant ? c->t[1] : NULL, c->k[0].value, &value));
    return gtl_answer(c, GT_F64, gt_real(value));
}

static gt_status norm_along(gtl_call *c) {
    return gt_norm_dim(c->ctx, c->t[0], c->t[1], c->k[0].value, c->n[0]);
}

/* The variant is 1 for all, 0 for any. */
static gt_status truth(gtl_call *c) {
    gt_scalar count;
    GT_TRY(gt_reduce(c->ctx, c->name, GT_RED_COUNT_OTHER, c->t[0], NULL, gt_whole(0), &count));
    return gtl_answer_boolean(c,
                              c->variant ? count.whole == gt_tensor_count(c->t[0]) : count.whole);
}

static gt_status equal(gtl_call *c) {
    gt_scalar different = gt_whole(1);
    GT_TRY(gt_check_alike(c->ctx, c->name, c->t[0], c->t[1]));
    if (gt_tensor_same_shape(c->t[0], c->t[1]))
        GT_TRY(gt_reduce(c->ctx, c->name, GT_RED_COUNT_DIFFERENT, c->t[0], c->t[1], different,
                         &different));
    return gtl_answer_boolean(c, different.whole == 0);
}

static const gtl_binding bindings[] = {
    {"sum", "T", whole, GT_RED_SUM},
    {"sum", "r T d", along, GT_RED_SUM},
    {"prod", "T", whole, GT_RED_PRODUCT},
    {"prod", "r T d", along, GT_RED_PRODUCT},
    {"max", "T", whole, GT_RED_MAX},
    {"max", "r I T d", extreme, true},
    {"min", "T", whole, GT_RED_MIN},
    {"min", "r I T d", extreme, false},
    {"dot", "T T", whole, GT_RED_DOT},
    {"mean", "T", mean, 0},
    {"mean", "r T d", mean_along, 0},
    {"var", "T b?", spread, 0},
    {"var", "r T d b?", spread_along, 0},
    {"std", "T b?", spread, 1},
    {"std", "r T d b?", spread_along, 1},
    {"norm", "T n=2", norm, 0},
    {"norm", "r T n d", norm_along, 0},
    {"dist", "T T n=2", norm, 1},
    {"all", "T", truth, 1},
    {"any", "T", truth, 0},
    {"equal", "T T", equal, 0},
    {"nn.total_sum", "W T n=1", whole_into, GT_RED_SUM},
    {"nn.total_max", "W T n=1", whole_into, GT_RED_MAX},
    {"nn.total_min", "W T n=1", whole_into, GT_RED_MIN},
    {"nn.squared_distance", "T T", whole, GT_RED_SQUARED_DISTANCE},
    {"nn.count_not_finite", "T", whole, GT_RED_COUNT_NOT_FINITE},
};

void gtl_open_reduce(lua_State *L, const gtl_module *module) {
    gtl_register(L, module, bindings, GT_COUNT(bindings));
}
