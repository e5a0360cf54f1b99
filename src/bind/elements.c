/* Visiting every element from Lua: tables to tensors and back, apply and map. */
#include "bind/trace.h"
#include "door/scale.h"
#include "door/watch.h"
#include "ops/pointwise.h"

/* Pushes a contiguous CPU tensor shaped like t. If t is scaled, only doubles hold its true values,
 * and they start a scale again when they are copied back. */
static gt_tensor *push_host_twin(lua_State *L, gtl_state *state, const gt_tensor *t) {
    bool scaled = gt_scale_applies(t);
    gt_tensor *twin = gtl_push_tensor(L, state, scaled ? GT_F64 : t->type, false);
    gtl_check(L, state, gt_result_resize_as(state->ctx, twin, t));
    if (scaled)
        gtl_check(L, state, gt_scale_assign(state->ctx, twin, GT_SCALE_SOURCE));
    return twin;
}

/* Reads the table on top of the stack. */
static void read_level(lua_State *L, const gt_tensor *t, int dim, int64_t position) {
    if (!lua_istable(L, -1) || (int64_t)lua_rawlen(L, -1) != t->size[dim])
        gtl_fail(L,
                 "Tensor: the table is ragged: expected %" PRId64 " items in dimension %d, got %s",
                 t->size[dim], dim + 1,
                 lua_istable(L, -1) ? lua_pushfstring(L, "%I", (lua_Integer)lua_rawlen(L, -1))
                                    : gtl_describe(L, -1).text);
    for (int64_t i = 0; i < t->size[dim]; i++, position += t->stride[dim]) {
        gt_scalar value;
        lua_rawgeti(L, -1, i + 1);
        if (dim < t->dim - 1)
            read_level(L, t, dim + 1, position);
        else if (gtl_to_scalar(L, -1, &value))
            gt_element_store(t->type, gt_storage_address(t->storage, position), value);
        else
            gtl_fail(L, "Tensor: expected a number as item %" PRId64 " of a row, got %s", i + 1,
                     gtl_describe(L, -1).text);
        lua_pop(L, 1);
    }
}

void gtl_fill_from_table(lua_State *L, gtl_state *state, gt_tensor *t, int index) {
    int top = lua_gettop(L);
    gt_tensor shape = {0};
    luaL_checkstack(L, 2 * GT_MAX_DIMS + 8, NULL);
    for (lua_pushvalue(L, index); lua_istable(L, -1); lua_rawgeti(L, -1, 1)) {
        if (shape.dim == GT_MAX_DIMS)
            gtl_fail(L, "Tensor: the table nests deeper than %d dimensions", GT_MAX_DIMS);
        shape.size[shape.dim++] = (int64_t)lua_rawlen(L, -1);
    }
    int dim = shape.size[shape.dim - 1] ? shape.dim : 0;
    gtl_check(L, state, gt_tensor_resize_on(state->ctx, t, NULL, dim, shape.size, NULL));
    if (t->dim > 0) {
        const gt_tensor *host = t->cuda ? push_host_twin(L, state, t) : t;
        lua_pushvalue(L, index);
        read_level(L, host, 0, host->offset);
        gtl_check(L, state, gt_copy(state->ctx, t, host, false));
    } else { /* the first row is empty, and so must the others be */
        lua_pushvalue(L, index);
        read_level(L, &shape, 0, 0);
    }
    lua_settop(L, top);
}

static void push_level(lua_State *L, const gt_tensor *t, int dim, int64_t position) {
    lua_createtable(L, (int)GT_MIN(t->size[dim], 1 << 26), 0);
    for (int64_t i = 0; i < t->size[dim]; i++, position += t->stride[dim]) {
        if (dim < t->dim - 1)
            push_level(L, t, dim + 1, position);
        else
            gtl_push_scalar(L, t->type,
                            gt_element_load(t->type, gt_storage_address(t->storage, position)));
        lua_rawseti(L, -2, i + 1);
    }
}

void gtl_push_table(lua_State *L, gtl_state *state, const gt_tensor *t) {
    if (t->dim == 0) {
        lua_newtable(L);
        return;
    }
    /* Always from a copy of our own: building tables may run finalizers, which may resize t. */
    luaL_checkstack(L, GT_MAX_DIMS + 8, NULL);
    const gt_tensor *host = push_host_twin(L, state, t);
    gtl_check(L, state, gt_copy(state->ctx, host, t, false));
    push_level(L, host, 0, 0);
    lua_remove(L, -2);
}

static int l_totable(lua_State *L) {
    if (gtl_is_tracing(L))
        return gtl_trace(L, "totable");
    gt_storage *storage = gtl_to_storage(L, 1);
    gt_tensor t =
        storage ? gt_storage_span(storage, 0, storage->size) : *gtl_check_tensor(L, 1, "totable");
    gtl_push_table(L, gtl_get_state(L), &t);
    return 1;
}

typedef struct {
    const gt_tensor *t;
    int64_t position, at[GT_MAX_DIMS];
} cursor;

static void advance(cursor *c) {
    for (int d = c->t->dim - 1; d >= 0; d--) {
        c->position += c->t->stride[d];
        if (++c->at[d] < c->t->size[d])
            return;
        c->position -= c->at[d] * c->t->stride[d];
        c->at[d] = 0;
    }
}

/* The function may do anything, even shrink the storage, so each access is checked. */
static char *element_at(lua_State *L, gtl_state *state, const cursor *c, const char *op) {
    if (c->position >= c->t->storage->size)
        gtl_check(L, state, gt_tensor_check_bounds(state->ctx, op, c->t));
    return gt_storage_address(c->t->storage, c->position);
}

/* t:apply(f), t:map(a, f) and t:map2(a, b, f). Cuda tensors make a trip to the host. */
static int visit(lua_State *L, const char *op, int count) {
    if (gtl_is_tracing(L))
        return gtl_trace(L, op);
    gtl_state *state = gtl_get_state(L);
    const gt_tensor *target = gtl_check_tensor(L, 1, op);
    if (lua_type(L, count + 1) != LUA_TFUNCTION)
        gtl_fail_argument(L, count + 1, op, "a function");
    lua_settop(L, count + 1);
    target = gtl_push_view(L, state, target);
    gtl_check(L, state, gt_watch_before_write(state->ctx, target));
    cursor cursors[3] = {{0}};
    for (int i = 0; i < count; i++) {
        const gt_tensor *t = gtl_check_tensor(L, i + 1, op);
        gtl_check(L, state, gt_check_same_count(state->ctx, op, target, t));
        bool apart = t->cuda || gt_scale_applies(t);
        cursors[i].t = apart ? push_host_twin(L, state, t) : gtl_push_view(L, state, t);
        cursors[i].position = cursors[i].t->offset;
        gtl_check(L, state, gt_copy(state->ctx, cursors[i].t, t, false));
    }
    for (int64_t left = gt_tensor_count(target); left > 0; left--) {
        lua_pushvalue(L, count + 1);
        for (const cursor *c = cursors; c < cursors + count; c++)
            gtl_push_scalar(L, c->t->type,
                            gt_element_load(c->t->type, element_at(L, state, c, op)));
        lua_call(L, count, 1);
        gt_scalar value;
        if (gtl_to_scalar(L, -1, &value))
            gt_element_store(target->type, element_at(L, state, cursors, op), value);
        else if (!lua_isnil(L, -1))
            gtl_fail(L, "%s: expected the function to return a number or nil, got %s", op,
                     gtl_describe(L, -1).text);
        lua_pop(L, 1);
        for (int i = 0; i < count; i++)
            advance(&cursors[i]);
    }
    gtl_check(L, state, gt_copy(state->ctx, target, cursors[0].t, false));
    lua_settop(L, 1);
    return 1;
}

static int l_apply(lua_State *L) { return visit(L, "apply", 1); }
static int l_map(lua_State *L) { return visit(L, "map", 2); }
static int l_map2(lua_State *L) { return visit(L, "map2", 3); }

void gtl_open_elements(lua_State *L, const gtl_module *module) {
    static const luaL_Reg methods[] = {
        {"totable", l_totable}, {"apply", l_apply}, {"map", l_map}, {"map2", l_map2}, {0}};
    gtl_set_functions(L, module->methods, module->state, methods);
    gtl_set_functions(L, module->torch, module->state, (luaL_Reg[]){{"totable", l_totable}, {0}});
}
