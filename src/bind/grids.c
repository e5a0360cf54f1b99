/* More of core.nn: 3-D convolution, resampling and group normalisation. lua/gtrun/base/kernels.lua
 * describes them. */
#include "bind/signature.h"
#include "ops/group_norm.h"
#include "ops/resample.h"
#include "ops/volume.h"

static gt_status volume_conv(gtl_call *c) {
    gt_volume_conv_args args = {.y = c->t[0], .x = c->t[1], .filters = c->t[2], c->n};
    return gt_volume_conv(c->ctx, &args, c->t[3]);
}

static gt_status volume_conv_grad_input(gtl_call *c) {
    gt_volume_conv_args args = {.x = c->t[0], .y = c->t[1], .filters = c->t[2], c->n};
    return gt_volume_conv_grad_input(c->ctx, &args);
}

static gt_status volume_conv_grad_weight(gtl_call *c) {
    gt_volume_conv_args args = {.x = c->t[1], .y = c->t[2], .filters = c->t[0], c->n};
    return gt_volume_conv_grad_weight(c->ctx, &args, c->t[3], c->k[0]);
}

static gt_status resample(gtl_call *c) {
    gt_resampling how = {c->t[2], c->n[0], c->n + 1, c->n + 4};
    return gt_resample(c->ctx, &how, c->t[0], c->t[1], c->t[3]);
}

static gt_status window_max(gtl_call *c) {
    gt_resampling how = {c->t[3], c->n[0], c->n + 1, c->n + 4};
    return gt_window_max(c->ctx, &how, c->t[0], c->t[1], c->t[2], c->t[4]);
}

static gt_status window_max_grad(gtl_call *c) {
    gt_resampling how = {c->t[3], c->n[0], c->n + 1, c->n + 4};
    return gt_window_max_grad(c->ctx, &how, c->t[0], c->t[1], c->t[2]);
}

static gt_status group_norm(gtl_call *c) {
    gt_group_norm_layer layer = {c->n[0], c->t[1], c->t[3], c->t[4]};
    return gt_group_norm(c->ctx, &layer, c->t[0], c->t[2], c->k[0]);
}

static gt_status group_norm_grad(gtl_call *c) {
    gt_group_norm_layer layer = {c->n[0], c->t[1], c->t[4], NULL, c->t[5], c->t[6]};
    return gt_group_norm_grad(c->ctx, &layer, c->t[0], c->t[2], c->t[3], c->k[0]);
}

#define VOLUME_SETTINGS "i i i i i i i i i"
#define SIDES "i i i i i i i"

static const gtl_binding bindings[] = {
    {"nn.volume_conv", "W T T T? " VOLUME_SETTINGS, volume_conv, 0},
    {"nn.volume_conv_grad_input", "W T T " VOLUME_SETTINGS, volume_conv_grad_input, 0},
    {"nn.volume_conv_grad_weight", "W T T T? n " VOLUME_SETTINGS, volume_conv_grad_weight, 0},
    {"nn.resample", "W T T T " SIDES, resample, 0},
    {"nn.window_max", "W W T T T? " SIDES, window_max, 0},
    {"nn.window_max_grad", "W T T T " SIDES, window_max_grad, 0},
    {"nn.group_norm", "W W T T? T? i n", group_norm, 0},
    {"nn.group_norm_grad", "W? W T T T? T? T? i n", group_norm_grad, 0},
};

void gtl_open_grids(lua_State *L, const gtl_module *module) {
    gtl_register(L, module, bindings, GT_COUNT(bindings));
}
