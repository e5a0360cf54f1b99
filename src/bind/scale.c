/* core.nn's calls about the scale of half gradients (door/scale.h), and the float copies of 16-bit
 * parameters. lua/gtrun/base/precision.lua wraps them. */
#include "door/scale.h"

#include "bind/signature.h"
#include "door/master.h"
#include "door/scale_ranges.h"

static gt_status scale_for(gtl_call *c) {
    return gtl_answer(c, GT_I64, gt_whole(gt_scale_for(c->k[0].value, c->k[1].value)));
}

static gt_status declare(gtl_call *c) {
    if (c->n[0] != gt_exponent_below((double)c->n[0]))
        return gt_fail(c->ctx, GT_EINVAL, "%s: expected an exponent from scale_for", c->name);
    return gt_scale_declare(c->ctx, c->t[0], (int)c->n[0]);
}

static gt_status forget(gtl_call *c) { return gt_scale_forget(c->ctx, c->t[0]); }

static gt_status may_start_scale(gtl_call *c) {
    return gt_scale_assign(c->ctx, c->t[0], GT_SCALE_SOURCE);
}

/* Parameters or their gradients, by the variant. */
static gt_status mark_learnt(gtl_call *c) {
    GT_TRY(gt_scale_assign(c->ctx, c->t[0], GT_SCALE_NEVER));
    return gt_master_assign(c->ctx, c->t[0], (gt_master_role)c->variant);
}

static gt_status mark_sum(gtl_call *c) {
    return gt_master_assign(c->ctx, c->t[0], GT_MASTER_OF_SUMS);
}

/* It has no signature, so that a traced function may ask too. */
static int l_half_ops(lua_State *L) {
    lua_pushinteger(L, gtl_context(L)->scaling.half_ops);
    return 1;
}

static gt_status set_sweeping(gtl_call *c) {
    bool before = c->ctx->scaling.sweeping;
    c->ctx->scaling.sweeping = c->n[0];
    return gtl_answer_boolean(c, before);
}

static gt_status master(gtl_call *c) {
    gt_tensor view;
    GT_TRY(mark_learnt(c));
    GT_TRY(gt_master_of(c->ctx, c->t[0], &view));
    gtl_push_view(c->L, c->state, &view);
    c->answers++;
    return GT_OK;
}

static const gtl_binding bindings[] = {
    {"nn.scale_for", "n n=1", scale_for, 0},
    {"nn.declare_scale", "W i", declare, 0},
    {"nn.set_sweeping", "b", set_sweeping, 0},
    {"nn.forget_scale", "W", forget, 0},
    {"nn.may_start_scale", "W", may_start_scale, 0},
    {"nn.mark_parameters", "W", mark_learnt, GT_MASTER_OF_PARAMETERS},
    {"nn.mark_gradient", "W", mark_learnt, GT_MASTER_OF_SUMS},
    {"nn.mark_sum", "W", mark_sum, 0},
    {"nn.master", "T", master, GT_MASTER_OF_PARAMETERS},
};

void gtl_open_scale(lua_State *L, const gtl_module *module) {
    gtl_register(L, module, bindings, GT_COUNT(bindings));
    gtl_set_functions(L, module->nn, module->state, (luaL_Reg[]){{"half_ops", l_half_ops}, {0}});
}
