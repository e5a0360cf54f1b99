/* A tensor's geometry, and the views that share its storage. */
#include "bind/signature.h"
#include "bind/trace.h"
#include "door/transfer.h"

static int push_whole(lua_State *L, int64_t value) {
    lua_pushinteger(L, value);
    return 1;
}

static int push_boolean(lua_State *L, bool value) {
    lua_pushboolean(L, value);
    return 1;
}

static int push_view(lua_State *L, gt_tensor view) {
    gtl_push_view(L, gtl_get_state(L), &view);
    return 1;
}

/* Refuses what follows the `count` arguments that a method takes besides its tensor. */
static void check_no_more(lua_State *L, const char *op, int count) {
    for (int index = count + 2; index <= lua_gettop(L); index++)
        if (!lua_isnil(L, index))
            gtl_fail(L, "%s takes %d argument%s, and would ignore argument %d, %s", op, count,
                     count == 1 ? "" : "s", index - 1, gtl_describe(L, index).text);
}

static int push_one_or_all(lua_State *L, const char *op, const gt_tensor *t,
                           const int64_t *values) {
    check_no_more(L, op, 1);
    if (!lua_isnoneornil(L, 2))
        return push_whole(L, values[gtl_check_dim(L, 2, op, t)]);
    gtl_push_sizes(L, gtl_get_state(L), t->dim, values);
    return 1;
}

static int l_size(lua_State *L) {
    const gt_tensor *t = gtl_check_tensor(L, 1, "size");
    return push_one_or_all(L, "size", t, t->size);
}

static int l_length(lua_State *L) {
    lua_settop(L, 1);
    return l_size(L);
}

static int l_stride(lua_State *L) {
    const gt_tensor *t = gtl_check_tensor(L, 1, "stride");
    return push_one_or_all(L, "stride", t, t->stride);
}

static int l_dim(lua_State *L) {
    check_no_more(L, "dim", 0);
    return push_whole(L, gtl_check_tensor(L, 1, "dim")->dim);
}

static int l_count(lua_State *L) {
    check_no_more(L, "nElement", 0);
    return push_whole(L, gt_tensor_count(gtl_check_tensor(L, 1, "nElement")));
}

static int l_offset(lua_State *L) {
    return push_whole(L, gtl_check_tensor(L, 1, "storageOffset")->offset + 1);
}

/* 0 on the CPU, and for a Cuda tensor that has no memory yet. */
static int l_device(lua_State *L) {
    const gt_device *device = gt_tensor_device(gtl_check_tensor(L, 1, "getDevice"));
    return push_whole(L, device ? device->index : 0);
}

static int l_storage(lua_State *L) {
    if (gtl_is_tracing(L))
        return gtl_trace(L, "storage");
    const gt_tensor *t = gtl_check_tensor(L, 1, "storage");
    if (t->storage)
        gtl_push_storage(L, gtl_get_state(L), t->storage);
    else
        lua_pushnil(L);
    return 1;
}

static int l_is_contiguous(lua_State *L) {
    return push_boolean(L, gt_tensor_is_contiguous(gtl_check_tensor(L, 1, "isContiguous")));
}

static int l_is_size(lua_State *L) {
    const gt_tensor *t = gtl_check_tensor(L, 1, "isSize");
    int64_t size[GT_MAX_DIMS];
    int dim = gtl_check_sizes(L, 2, "isSize", size);
    return push_boolean(L, gt_tensor_has_shape(t, dim, size));
}

static int l_is_same_size(lua_State *L) {
    const gt_tensor *t = gtl_check_tensor(L, 1, "isSameSizeAs");
    return push_boolean(L, gt_tensor_same_shape(t, gtl_check_tensor(L, 2, "isSameSizeAs")));
}

static int l_is_set_to(lua_State *L) {
    const gt_tensor *a = gtl_check_tensor(L, 1, "isSetTo"), *b = gtl_check_tensor(L, 2, "isSetTo");
    bool same = a->storage && a->storage == b->storage && a->offset == b->offset &&
                gt_tensor_same_shape(a, b);
    for (int d = 0; same && d < a->dim; d++)
        same = a->stride[d] == b->stride[d];
    return push_boolean(L, same);
}

static gt_tensor narrowed(lua_State *L, const char *op, const gt_tensor *t, int dim, int64_t first,
                          int64_t last) {
    if (first < 1 || last < first || last > t->size[dim])
        gtl_fail(L,
                 "%s: %" PRId64 " to %" PRId64 " is out of range 1 to %" PRId64
                 " in dimension %d of a %s tensor",
                 op, first, last, t->size[dim], dim + 1, gt_shape_text(t).text);
    return gt_narrowed(t, dim, first - 1, last - first + 1);
}

static int l_narrow(lua_State *L) {
    check_no_more(L, "narrow", 3);
    const gt_tensor *t = gtl_check_tensor(L, 1, "narrow");
    int dim = gtl_check_dim(L, 2, "narrow", t);
    int64_t first = gtl_check_whole(L, 3, "narrow");
    return push_view(
        L, narrowed(L, "narrow", t, dim, first, first + gtl_check_whole(L, 4, "narrow") - 1));
}

static int l_sub(lua_State *L) {
    gt_tensor view = *gtl_check_tensor(L, 1, "sub");
    for (int dim = 0; dim == 0 || !lua_isnoneornil(L, 2 + 2 * dim); dim++) {
        gtl_check(L, gtl_get_state(L), gt_tensor_check_dim(gtl_context(L), "sub", &view, dim));
        int64_t first = gtl_check_whole(L, 2 + 2 * dim, "sub");
        int64_t last = gtl_check_whole(L, 3 + 2 * dim, "sub"), wrap = view.size[dim] + 1;
        view = narrowed(L, "sub", &view, dim, first + (first < 0 ? wrap : 0),
                        last + (last < 0 ? wrap : 0));
    }
    return push_view(L, view);
}

static gt_status answer_element(gtl_call *c, const gt_tensor *t) {
    gt_scalar value;
    GT_TRY(gt_tensor_check_bounds(c->ctx, c->name, t));
    GT_TRY(gt_element_get(c->ctx, t->storage, t->offset, &value));
    return gtl_answer(c, t->type, value);
}

static gt_status select_slice(gtl_call *c) {
    const gt_tensor *t = c->t[0];
    if (t->dim == 1) /* Torch7 does not look at the dimension then, and scripts rely on it */
        c->n[0] = 0;
    GT_TRY(gt_tensor_check_dim(c->ctx, c->name, t, c->n[0]));
    if (c->n[1] < 1 || c->n[1] > t->size[c->n[0]])
        return gt_fail_index(c->ctx, c->name, "index", (double)c->n[1], t->size[c->n[0]]);
    gt_tensor view = gt_selected(t, (int)c->n[0], c->n[1] - 1);
    if (t->dim == 1)
        return answer_element(c, &view);
    c->answers = push_view(c->L, view);
    return GT_OK;
}

static int l_transpose(lua_State *L) {
    check_no_more(L, "transpose", 2);
    const gt_tensor *t = gtl_check_tensor(L, 1, "transpose");
    int first = gtl_check_dim(L, 2, "transpose", t);
    return push_view(L, gt_transposed(t, first, gtl_check_dim(L, 3, "transpose", t)));
}

/* core.unsqueeze(tensor, dim) -> a view with a new dimension of size 1 there */
static int l_unsqueeze(lua_State *L) {
    const gt_tensor *t = gtl_check_tensor(L, 1, "unsqueeze");
    int64_t dim = gtl_check_whole(L, 2, "unsqueeze");
    if (dim < 1 || dim > t->dim + 1)
        gtl_fail(L, "expected a dimension from 1 to %d, got %" PRId64, t->dim + 1, dim);
    if (t->dim == GT_MAX_DIMS)
        gtl_fail(L, "a tensor has at most %d dimensions, got %d", GT_MAX_DIMS, t->dim + 1);
    return push_view(L, t->dim ? gt_unsqueezed(t, (int)dim - 1) : *t);
}

static int l_t(lua_State *L) {
    const gt_tensor *t = gtl_check_tensor(L, 1, "t");
    if (t->dim != 2)
        gtl_fail(L, "t: expected a matrix, got a %s tensor", gt_shape_text(t).text);
    return push_view(L, gt_transposed(t, 0, 1));
}

/* Makes the call's result that view. */
static gt_status give(gtl_call *c, const gt_tensor *view) {
    if (c->t[0]->type != view->type || c->t[0]->cuda != view->cuda)
        return gt_check_alike(c->ctx, c->name, c->t[0], view);
    gt_tensor_share(c->t[0], view);
    return GT_OK;
}

static gt_status unfold(gtl_call *c) {
    gt_tensor view = *c->t[1];
    int64_t dim = c->n[0], length = c->n[1], step = c->n[2];
    GT_TRY(gt_tensor_check_dim(c->ctx, c->name, &view, dim));
    if (length < 1 || length > view.size[dim] || step < 1)
        return gt_fail(c->ctx, GT_EINVAL,
                       "unfold: expected a size from 1 to %" PRId64
                       " and a positive step, got %" PRId64 " and %" PRId64,
                       view.size[dim], length, step);
    int64_t size[GT_MAX_DIMS + 1], stride[GT_MAX_DIMS + 1];
    for (int d = 0; d < view.dim; d++) {
        size[d] = d == dim ? (view.size[d] - length) / step + 1 : view.size[d];
        stride[d] = view.stride[d] * (d == dim ? GT_MIN(step, view.size[d]) : 1);
    }
    size[view.dim] = length;
    stride[view.dim] = view.stride[dim];
    GT_TRY(gt_tensor_set_shape(c->ctx, &view, view.dim + 1, size, stride));
    return give(c, &view);
}

/* The variant is 1 when the sizes are those of a third tensor. */
static void take_sizes(gtl_call *c) {
    if (!c->variant)
        return;
    c->dim = c->t[2]->dim;
    for (int d = 0; d < c->dim; d++)
        c->size[d] = c->t[2]->size[d];
}

static gt_status view_as(gtl_call *c) {
    take_sizes(c);
    gt_tensor view = *c->t[1];
    int64_t count = gt_tensor_count(&view), rest = count, *unknown = NULL;
    bool fits = true;
    for (int d = 0; d < c->dim && fits; d++) {
        if (c->size[d] == -1 && !unknown)
            unknown = &c->size[d];
        else if ((fits = c->size[d] > 0 ? rest % c->size[d] == 0 : count == 0 && c->size[d] == 0))
            rest /= GT_MAX(c->size[d], 1);
    }
    if (fits && unknown)
        *unknown = rest;
    if (fits)
        GT_TRY(gt_tensor_set_shape(c->ctx, &view, c->dim, c->size, NULL));
    if (!fits || gt_tensor_count(&view) != count)
        return gt_fail(c->ctx, GT_EINVAL,
                       "%s: a %s tensor has %" PRId64 " elements, which do not make a %s one",
                       c->name, gt_shape_text(c->t[1]).text, count,
                       gt_sizes_text(c->dim, c->size).text);
    if (!gt_tensor_is_contiguous(c->t[1]))
        return gt_fail(c->ctx, GT_EINVAL,
                       "%s: expected a contiguous tensor; call contiguous() on it first", c->name);
    return give(c, &view);
}

static gt_status expand(gtl_call *c) {
    take_sizes(c);
    const gt_tensor *t = c->t[1];
    gt_tensor view = *t;
    bool fits = c->dim == t->dim;
    for (int d = 0; fits && d < t->dim; d++) {
        fits = c->size[d] == t->size[d] || (t->size[d] == 1 && c->size[d] > 0);
        view.stride[d] = t->size[d] == 1 ? 0 : t->stride[d];
    }
    if (!fits)
        return gt_fail(c->ctx, GT_EINVAL,
                       "%s: only dimensions of size 1 expand, so a %s tensor cannot become %s",
                       c->name, gt_shape_text(t).text, gt_sizes_text(c->dim, c->size).text);
    GT_TRY(gt_tensor_set_shape(c->ctx, &view, c->dim, c->size, view.stride));
    return give(c, &view);
}

/* With no dimension named, a single element comes back as a number. */
static gt_status squeeze(gtl_call *c) {
    gt_tensor view = *c->t[1];
    if (c->n[0] >= 0)
        GT_TRY(gt_tensor_check_dim(c->ctx, c->name, &view, c->n[0]));
    for (int d = view.dim - 1; d >= 0; d--)
        if (view.size[d] == 1 && (c->n[0] < 0 || d == c->n[0]))
            view = gt_selected(&view, d, 0);
    GT_TRY(give(c, &view));
    return c->n[0] < 0 && gt_tensor_count(&view) == 1 ? answer_element(c, c->t[0]) : GT_OK;
}

static gt_status permute(gtl_call *c) {
    const gt_tensor *t = c->t[1];
    gt_tensor view = *t;
    unsigned seen = 0;
    for (int d = 0; d < c->dim && c->size[d] >= 1 && c->size[d] <= t->dim; d++) {
        seen |= 1U << (c->size[d] - 1);
        view.size[d] = t->size[c->size[d] - 1];
        view.stride[d] = t->stride[c->size[d] - 1];
    }
    if (c->dim != t->dim || seen != (1U << t->dim) - 1)
        return gt_fail(c->ctx, GT_EINVAL,
                       "permute: expected each dimension from 1 to %d once, got %s", t->dim,
                       gt_sizes_text(c->dim, c->size).text);
    return give(c, &view);
}

static const gtl_binding bindings[] = {
    {":select", "T d i", select_slice, 0}, {":unfold", "r T d i i", unfold, 0},
    {"view", "r T z", view_as, 0},         {"viewAs", "r T T", view_as, 1},
    {"expand", "r T z", expand, 0},        {"expandAs", "r T T", expand, 1},
    {"squeeze", "r T d?", squeeze, 0},     {"permute", "r T z", permute, 0},
};

void gtl_open_views(lua_State *L, const gtl_module *module) {
    static const luaL_Reg methods[] = {
        {"size", l_size},
        {"__len", l_length},
        {"stride", l_stride},
        {"dim", l_dim},
        {"nDimension", l_dim},
        {"nElement", l_count},
        {"numel", l_count},
        {"storageOffset", l_offset},
        {"getDevice", l_device},
        {"storage", l_storage},
        {"isContiguous", l_is_contiguous},
        {"isSize", l_is_size},
        {"isSameSizeAs", l_is_same_size},
        {"isSetTo", l_is_set_to},
        {"narrow", l_narrow},
        {"sub", l_sub},
        {"transpose", l_transpose},
        {"t", l_t},
        {0},
    };
    gtl_set_functions(L, module->methods, module->state, methods);
    gtl_set_functions(L, module->torch, module->state, (luaL_Reg[]){{"numel", l_count}, {0}});
    gtl_set_functions(L, module->core, module->state,
                      (luaL_Reg[]){{"unsqueeze", l_unsqueeze}, {0}});
    gtl_register(L, module, bindings, GT_COUNT(bindings));
}
