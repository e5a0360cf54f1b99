/* core.nn: the ops behind layers, criteria and optimisers. lua/gtrun/base/kernels.lua describes
 * them. */
#include "bind/signature.h"
#include "door/tags.h"
#include "ops/layer_norm.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/pad.h"
#include "ops/pointwise.h"
#include "ops/softmax.h"
#include "ops/update.h"
#include "ops/window.h"

/* The variant says whether the input may have any rank. */
static gt_status linear(gtl_call *c) {
    gt_linear_layer layer = {c->t[2], c->t[3], c->variant};
    return gt_linear(c->ctx, &layer, c->t[0], c->t[1]);
}

static gt_status linear_grad_input(gtl_call *c) {
    gt_linear_layer layer = {c->t[3], NULL, c->variant};
    return gt_linear_grad_input(c->ctx, &layer, c->t[0], c->t[1], c->t[2],
                                c->variant ? c->k[0] : gt_whole(1));
}

static gt_status linear_grad_weight(gtl_call *c) {
    gt_linear_layer gradients = {c->t[0], c->t[3], c->variant};
    return gt_linear_grad_weight(c->ctx, &gradients, c->t[1], c->t[2], c->k[0]);
}

static gt_status conv(gtl_call *c) {
    return gt_conv(c->ctx, c->n, c->t[0], c->t[1], c->t[2], c->t[3]);
}

static gt_status conv_grad_input(gtl_call *c) {
    return gt_conv_grad_input(c->ctx, c->n, c->t[0], c->t[1], c->t[2], c->t[3]);
}

static gt_status conv_grad_weight(gtl_call *c) {
    return gt_conv_grad_weight(c->ctx, c->n, c->t[0], c->t[3], c->t[1], c->t[2], c->k[0]);
}

static gt_status bias_grad(gtl_call *c) { return gt_bias_grad(c->ctx, c->t[0], c->t[1], c->k[0]); }

static gt_status pool(gtl_call *c) {
    return gt_pool(c->ctx, c->n, c->n[GT_POOL_MODE + 1], c->t[0], c->t[1], c->t[2]);
}

static gt_status pool_grad(gtl_call *c) {
    return gt_pool_grad(c->ctx, c->n, c->n[GT_POOL_MODE + 1], c->t[0], c->t[3], c->t[1], c->t[2]);
}

static gt_status pad(gtl_call *c) { return gt_pad(c->ctx, c->n[0], c->n + 1, c->t[0], c->t[1]); }

static gt_status pad_grad(gtl_call *c) {
    return gt_pad_grad(c->ctx, c->n[0], c->n + 1, c->t[0], c->t[1], c->t[2]);
}

static gt_status batch_norm(gtl_call *c) {
    gt_batch_norm_layer layer = {c->t[1], c->t[3], c->t[4], c->t[5], c->t[6], .training = c->n[0]};
    return gt_batch_norm(c->ctx, &layer, c->t[0], c->t[2], c->k[0].value, c->k[1].value);
}

static gt_status batch_norm_grad(gtl_call *c) {
    gt_batch_norm_layer layer = {c->t[1], c->t[4], .dweight = c->t[5], .dbias = c->t[6],
                                 .training = c->n[0]};
    return gt_batch_norm_grad(c->ctx, &layer, c->t[0], c->t[2], c->t[3], c->k[0]);
}

static gt_status softmax(gtl_call *c) { return gt_softmax(c->ctx, c->t[0], c->t[1], c->n[0]); }

static gt_status softmax_grad(gtl_call *c) {
    return gt_softmax_grad(c->ctx, c->t[0], c->t[1], c->t[2], c->n[0]);
}

static gt_class_loss_args loss_args(const gtl_call *c, gt_tensor *const *t) {
    return (gt_class_loss_args){t[1], t[2], t[3], t[0], c->n[0], c->n[1], c->n[2]};
}

static gt_status class_loss(gtl_call *c) {
    gt_class_loss_args args = loss_args(c, c->t);
    double loss;
    GT_TRY(gt_class_loss(c->ctx, &args, &loss));
    return gtl_answer(c, GT_F64, gt_real(loss));
}

static gt_status class_loss_into(gtl_call *c) {
    gt_class_loss_args args = loss_args(c, c->t + 1);
    return gt_class_loss_into(c->ctx, &args, c->t[0]);
}

static gt_status class_loss_grad(gtl_call *c) {
    gt_class_loss_args args = loss_args(c, c->t + 1);
    return gt_class_loss_grad(c->ctx, &args, c->t[0], c->k[0]);
}

static gt_status update(gtl_call *c) {
    const gt_tensor *tensors[] = {c->t[0], c->t[2], c->t[1], c->t[3], c->t[4], c->t[5], c->t[6]};
    return gt_update(c->ctx, c->n[0], c->n[1], tensors, c->k);
}

static gt_status hold_like(gtl_call *c) {
    const gt_tensor *gradient = c->t[0], *parameters = c->t[1];
    if (!gradient->cuda || !gradient->storage || !parameters->storage ||
        !gt_tags_allows_filters(parameters->storage))
        return GT_OK;
    return gt_tags_allow_filters(c->ctx, gradient->storage);
}

static gt_status copy_as_held(gtl_call *c) {
    const gt_tensor *to = c->t[0], *from = c->t[1];
    bool held = from->dim == 1 && gt_tags_allows_filters(from->storage) && from->offset == 0 &&
                from->stride[0] == 1 && gt_tensor_same_shape(to, from) && to->type == from->type &&
                to->storage->device == from->storage->device && to->storage->size == to->size[0] &&
                !to->storage->tags && !to->storage->escaped;
    return held ? gt_tags_copy(c->ctx, to, from) : gt_copy(c->ctx, to, from, false);
}

static gt_status clip_norm(gtl_call *c) { return gt_clip_norm(c->ctx, c->t[0], c->t[1], c->k[0]); }

static gt_status logit_loss(gtl_call *c) {
    return gt_logit_loss(c->ctx, c->t[0], c->t[1], c->t[2], c->n[0], c->n[1]);
}

static gt_status layer_norm(gtl_call *c) {
    gt_layer_norm_layer layer = {c->n[0], c->n[1], c->k[0], c->t[2], c->t[3]};
    return gt_layer_norm(c->ctx, &layer, c->t[0], c->t[1]);
}

static gt_status layer_norm_grad(gtl_call *c) {
    gt_layer_norm_layer layer = {c->n[0], c->n[1], c->k[0], c->t[3], NULL, c->t[4], c->t[5]};
    return gt_layer_norm_grad(c->ctx, &layer, c->t[0], c->t[1], c->t[2], c->k[1]);
}

#define WINDOW "i i i i i i i i i"

static const gtl_binding bindings[] = {
    {"nn.linear", "W T T T?", linear, 0},
    {"nn.linear_grad_input", "W T T T", linear_grad_input, 0},
    {"nn.linear_grad_weight", "W T T T? n", linear_grad_weight, 0},
    {"nn.dense", "W T T T?", linear, 1},
    {"nn.dense_grad_input", "W T T T n=1", linear_grad_input, 1},
    {"nn.dense_grad_weight", "W T T T? n", linear_grad_weight, 1},
    {"nn.conv", "W T T T? " WINDOW, conv, 0},
    {"nn.conv_grad_input", "W T T T " WINDOW, conv_grad_input, 0},
    {"nn.conv_grad_weight", "W T T T? n " WINDOW, conv_grad_weight, 0},
    {"nn.bias_grad", "W T n", bias_grad, 0},
    {"nn.pool", "W W? T " WINDOW " b?", pool, 0},
    {"nn.pool_grad", "W T T T? " WINDOW " b?", pool_grad, 0},
    {"nn.pad", "W T i i i i i", pad, 0},
    {"nn.pad_grad", "W T T i i i i i", pad_grad, 0},
    {"nn.batch_norm", "W W T T? T? T? T? b n n", batch_norm, 0},
    {"nn.batch_norm_grad", "W? W T T T? T? T? b n", batch_norm_grad, 0},
    {"nn.softmax", "W T b", softmax, 0},
    {"nn.softmax_grad", "W T T b", softmax_grad, 0},
    {"nn.class_loss", "W T T T? b b i", class_loss, 0},
    {"nn.class_loss_into", "W W T T T? b b i", class_loss_into, 0},
    {"nn.class_loss_grad", "W W T T T? b b i n", class_loss_grad, 0},
    {"nn.update", "W T T? T? T? T? T? i i n n n n n n n n", update, 0},
    {"nn.hold_like", "W T", hold_like, 0},
    {"nn.copy_as_held", "W T", copy_as_held, 0},
    {"nn.clip_norm", "W W n", clip_norm, 0},
    {"nn.logit_loss", "W W T i b", logit_loss, 0},
    {"nn.layer_norm", "W T T? T? i b n", layer_norm, 0},
    {"nn.layer_norm_grad", "W? T T T? T? T? i b n n", layer_norm_grad, 0},
};

void gtl_open_layers(lua_State *L, const gtl_module *module) {
    gtl_register(L, module, bindings, GT_COUNT(bindings));
    gtl_open_grids(L, module);
}
