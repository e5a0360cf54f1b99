/* The index family, gather, scatter and cat. */
#include "ops/index.h"

#include "bind/signature.h"
#include "bind/trace.h"

static gt_status select_slices(gtl_call *c) {
    return gt_index_select(c->ctx, c->name, c->t[0], c->t[1], c->n[0], c->t[2]);
}

static gt_status place_slices(gtl_call *c) {
    return gt_index_place(c->ctx, c->name, (gt_placement)c->variant, c->t[0], c->n[0], c->t[1],
                          c->variant == GT_PLACE_FILL ? NULL : c->t[2], c->k[0]);
}

static gt_status gather(gtl_call *c) {
    return gt_gather(c->ctx, c->t[0], c->t[1], c->n[0], c->t[2]);
}

static gt_status scatter(gtl_call *c) {
    return gt_scatter(c->ctx, c->t[0], c->n[0], c->t[1], c->variant ? c->t[2] : NULL, false,
                      c->k[0]);
}

static gt_status scatter_add(gtl_call *c) {
    return gt_scatter(c->ctx, c->t[0], c->n[0], c->t[1], c->t[2], true, gt_whole(1));
}

/* Here -1 is a valid dimension, and means the last. */
static int64_t cat_dim(const gtl_call *c, int64_t given) {
    if (given != -1 && given < 1)
        gtl_fail(c->L, "cat: dimension %" PRId64 " is out of range: they count from 1", given);
    return given == -1 ? -1 : given - 1;
}

static gt_status cat_two(gtl_call *c) {
    return gt_cat(c->ctx, c->t[0], (gt_tensor[]){*c->t[1], *c->t[2]}, 2, cat_dim(c, c->n[0]));
}

static gt_status cat_list(gtl_call *c) {
    lua_State *L = c->L;
    int list = (int)c->n[0], count = (int)GT_MIN(lua_rawlen(L, list), INT32_MAX);
    if (count == 0)
        return gt_fail(c->ctx, GT_EINVAL, "cat: expected a list of tensors, got an empty table");
    gt_tensor *parts = lua_newuserdatauv(L, (size_t)count * sizeof *parts, 0);
    for (int i = 0; i < count; i++) {
        lua_rawgeti(L, list, i + 1);
        const gt_tensor *part = gtl_to_tensor(L, -1);
        if (!part)
            gtl_fail(L, "cat: expected a tensor as item %d of the list, got %s", i + 1,
                     gtl_describe(L, -1).text);
        gtl_check_unexpired(L, "cat", part);
        parts[i] = *part;
        lua_pop(L, 1);
    }
    gt_tensor *out = c->t[0];
    if (!c->result_given) {
        out = gtl_push_tensor(L, c->state, parts->type, parts->cuda);
        c->answers = 1;
    }
    return gt_cat(c->ctx, out, parts, count, cat_dim(c, c->n[1]));
}

static const gtl_binding bindings[] = {
    {"index", "r T d T", select_slices, 0},
    {":indexCopy", "W d T T", place_slices, GT_PLACE_COPY},
    {":indexAdd", "W d T T n=1", place_slices, GT_PLACE_ADD},
    {":indexFill", "W d T n", place_slices, GT_PLACE_FILL},
    {"gather", "r T d T", gather, 0},
    {"scatter", "W d T T", scatter, 1},
    {"scatter", "W d T n", scatter, 0},
    {"nn.scatter_add", "W d T T", scatter_add, 0},
    {"cat", "r T T i=-1", cat_two, 0},
    {"cat", "r t i=-1", cat_list, 0},
};

void gtl_open_index(lua_State *L, const gtl_module *module) {
    gtl_register(L, module, bindings, GT_COUNT(bindings));
}
