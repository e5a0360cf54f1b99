/* core.nn's attention and rotary positions. lua/gtrun/base/kernels.lua describes them. */
#include "ops/attention.h"
#include "bind/signature.h"

/* Every call of attention starts with the same operands: output, logSums, query, key, value and
 * bias, and then causal, window, scale and dropout. */
#define CALL "W W? T T T T? b i n n"
enum { CALL_TENSORS = 6 };

static gt_attention_call call_of(const gtl_call *c) {
    return (gt_attention_call){.output = c->t[0],
                               .log_sums = c->t[1],
                               .query = c->t[2],
                               .key = c->t[3],
                               .value = c->t[4],
                               .bias = c->t[5],
                               .causal = c->n[0],
                               .window = c->n[1],
                               .scale = c->k[0].value,
                               .dropout = c->k[1].value,
                               .seed = c->k[2].whole};
}

static gt_status attention(gtl_call *c) {
    gt_attention_call call = call_of(c);
    GT_TRY(gt_attention(c->ctx, &call, c->t[CALL_TENSORS], c->generator));
    return gtl_answer(c, GT_I64, gt_whole(call.seed));
}

static gt_status attention_grad(gtl_call *c) {
    gt_attention_call call = call_of(c);
    gt_tensor *const *own = c->t + CALL_TENSORS;
    return gt_attention_grad(c->ctx, &call, own[1], own[2], own[3], own[0]);
}

static gt_status attention_bias_grad(gtl_call *c) {
    gt_attention_call call = call_of(c);
    gt_tensor *const *own = c->t + CALL_TENSORS;
    return gt_attention_bias_grad(c->ctx, &call, own[1], own[0]);
}

static gt_status rotary(gtl_call *c) {
    gt_rotation rotation = {c->n[0], c->t[1], c->t[2], c->k[0].value};
    return gt_rotary(c->ctx, c->t[0], &rotation, c->n[1]);
}

static gt_status append(gtl_call *c) {
    gt_rotation rotation = {c->n[0], c->t[3], c->t[4], c->k[0].value};
    return gt_append(c->ctx, c->t[0], c->t[1], c->t[2], &rotation);
}

static const gtl_binding bindings[] = {
    {"nn.attention", CALL " T? G", attention, 0},
    {"nn.attention_grad", CALL " n T W W W", attention_grad, 0},
    {"nn.attention_bias_grad", CALL " n T W", attention_bias_grad, 0},
    {"nn.rotary", "W i T T? n b", rotary, 0},
    {"nn.append", "W W T i=0 T? T? n=1", append, 0},
};

void gtl_open_attention(lua_State *L, const gtl_module *module) {
    gtl_register(L, module, bindings, GT_COUNT(bindings));
}
