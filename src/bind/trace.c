/* Handing calls to the tracer, and core.trace: its mode, its labels, and the geometry of gradients.
 * lua/gt/grad/native.lua describes the functions. */
#include "bind/trace.h"

#include "bind/trail.h"
#include "door/transfer.h"

/* ---- Handing calls over ---- */

void gtl_fail_expired(lua_State *L, const char *op) {
    gtl_fail(L,
             "%s: this tensor was traced by a call of gt.grad or gt.trace, and is used outside it; "
             "return it from the function, or pass it as an argument",
             op);
}

void gtl_push_running_function(lua_State *L) {
    lua_Debug running;
    if (!lua_getstack(L, 0, &running) || !lua_getinfo(L, "f", &running))
        lua_pushnil(L);
}

void gtl_push_trace_call(lua_State *L, const gtl_state *state, const char *name,
                         const char *signature) {
    luaL_checkstack(L, 8, NULL);
    lua_rawgeti(L, LUA_REGISTRYINDEX, state->tracer);
    gtl_push_running_function(L);
    lua_pushstring(L, name);
    lua_pushstring(L, signature);
}

int gtl_call_in_mode(lua_State *L, gtl_state *state, gtl_trace_mode mode, int first) {
    gtl_trace_mode before = state->tracing;
    state->tracing = mode;
    int status = lua_pcall(L, lua_gettop(L) - first, LUA_MULTRET, 0);
    state->tracing = before;
    return status == LUA_OK ? lua_gettop(L) - first + 1 : lua_error(L);
}

/* Puts what has been pushed since before the binding's `given` arguments, and calls it. */
static int call_with_arguments(lua_State *L, int given) {
    lua_rotate(L, 1, lua_gettop(L) - given);
    return gtl_trail_stage(L, gtl_get_state(L), 1);
}

int gtl_trace(lua_State *L, const char *name) {
    int given = lua_gettop(L);
    gtl_push_trace_call(L, gtl_get_state(L), name, NULL);
    return call_with_arguments(L, given);
}

int gtl_trace_foreign(lua_State *L, const char *op) {
    int given = lua_gettop(L);
    gtl_push_trace_call(L, gtl_get_state(L), "foreign", NULL);
    lua_pushstring(L, op);
    return call_with_arguments(L, given);
}

int gtl_trace_view(lua_State *L, const char *name, const gt_tensor *view, int value) {
    gtl_state *state = gtl_get_state(L);
    int first = lua_gettop(L) + 1;
    gtl_push_trace_call(L, state, name, NULL);
    gtl_push_view(L, state, view);
    if (value)
        lua_pushvalue(L, value);
    return gtl_trail_stage(L, state, first);
}

void gtl_trace_exposure(lua_State *L, gtl_state *state, const char *op, const gt_tensor *t) {
    gtl_check_unexpired(L, op, t);
    if (state->tracing != GTL_TRACE_ON)
        return;
    int first = lua_gettop(L) + 1;
    gtl_push_trace_call(L, state, "expose", NULL);
    gtl_push_view(L, state, t);
    lua_pushstring(L, op);
    lua_pop(L, gtl_trail_stage(L, state, first));
}

/* ---- The mode ---- */

static int l_set_tracer(lua_State *L) {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_settop(L, 1);
    gtl_get_state(L)->tracer = luaL_ref(L, LUA_REGISTRYINDEX);
    return 0;
}

static int call_function(lua_State *L, gtl_trace_mode mode, bool leaves_trail) {
    gtl_state *state = gtl_get_state(L);
    luaL_checkany(L, 1);
    if (leaves_trail)
        gtl_trail_leave(L, state);
    return gtl_call_in_mode(L, state, mode, 1);
}

static int l_traced(lua_State *L) { return call_function(L, GTL_TRACE_ON, false); }
/* A trail does not see what runs paused outside a stage, or with tracing off. */
static int l_paused(lua_State *L) { return call_function(L, GTL_TRACE_PAUSED, gtl_is_tracing(L)); }
static int l_untraced(lua_State *L) { return call_function(L, GTL_TRACE_OFF, true); }

static int l_is_on(lua_State *L) {
    lua_pushboolean(L, gtl_is_tracing(L));
    return 1;
}

/* ---- Labels ---- */

static int push_view(lua_State *L, const gt_tensor *view) {
    gtl_push_view(L, gtl_get_state(L), view);
    return 1;
}

static int l_key(lua_State *L) {
    const gt_tensor *t = gtl_to_tensor(L, 1);
    if (t && t->label)
        lua_pushinteger(L, t->label < 0 ? -t->label : t->label);
    else if (t && t->storage)
        lua_pushinteger(L, -(lua_Integer)(uintptr_t)t->storage);
    else
        lua_pushnil(L);
    return 1;
}

static int l_alias(lua_State *L) {
    gt_tensor view = *gtl_check_tensor(L, 1, "trace");
    view.label = luaL_optinteger(L, 2, view.label);
    return push_view(L, &view);
}

static int l_is_number(lua_State *L) {
    const gt_tensor *t = gtl_to_tensor(L, 1);
    lua_pushboolean(L, t && gtl_stands_for_number(t));
    return 1;
}

static int l_element(lua_State *L) {
    gtl_state *state = gtl_get_state(L);
    const gt_tensor *t = gtl_check_tensor(L, 1, "trace");
    gt_scalar value;
    if (state->hears_effects)
        gtl_trail_leave(L, state);
    luaL_argcheck(L, t->dim > 0, 1, "the tensor is empty");
    gtl_check(L, state, gt_tensor_check_bounds(state->ctx, "index", t));
    gtl_check(L, state, gt_element_get(state->ctx, t->storage, t->offset, &value));
    gtl_push_scalar(L, t->type, value);
    return 1;
}

static int l_claim(lua_State *L) {
    gt_tensor *t = gtl_to_tensor(L, 1);
    const gt_tensor *beside = gtl_check_tensor(L, 2, "trace");
    const gt_tensor *like = lua_isnoneornil(L, 4) ? beside : gtl_check_tensor(L, 4, "trace");
    int64_t label = luaL_checkinteger(L, 3);
    bool elsewhere = t && t->storage && beside->storage && t->cuda == beside->cuda &&
                     t->storage->device != beside->storage->device;
    bool roomy =
        t && t->storage && t->storage->size > gt_tensor_count(t); /* the sizes have fallen */
    if (t && t->type == like->type && t->cuda == like->cuda && !elsewhere && !roomy)
        lua_settop(L, 1);
    else
        t = gtl_push_tensor(L, gtl_get_state(L), like->type, like->cuda);
    t->dim = 0;
    t->label = label;
    return 1;
}

/* ---- A node's arguments ---- */

static int l_fill(lua_State *L) {
    enum { ARGS = 1, FROZEN };
    int count = lua_gettop(L) - FROZEN;
    luaL_checktype(L, ARGS, LUA_TTABLE);
    luaL_checktype(L, FROZEN, LUA_TTABLE);
    for (int i = 1; i <= count; i++) {
        const gt_tensor *t = gtl_to_tensor(L, FROZEN + i);
        if (t) {
            lua_rawgeti(L, FROZEN, i);
            gt_tensor *old = gtl_to_tensor(L, -1);
            if (old && old->type == t->type && old->cuda == t->cuda) {
                gt_tensor_share(old, t);
            } else {
                lua_pop(L, 1);
                push_view(L, t);
                lua_pushvalue(L, -1);
                lua_rawseti(L, FROZEN, i);
            }
        } else {
            lua_pushvalue(L, FROZEN + i);
        }
        lua_rawseti(L, ARGS, i);
    }
    lua_pushinteger(L, count);
    lua_setfield(L, ARGS, "n");
    return 0;
}

static int l_clear(lua_State *L) {
    enum { ARGS = 1, FROZEN, SOURCES };
    for (int i = ARGS; i <= SOURCES; i++)
        luaL_checktype(L, i, LUA_TTABLE);
    lua_getfield(L, ARGS, "n");
    for (lua_Integer i = lua_tointeger(L, -1); i > 0; i--) {
        lua_rawgeti(L, FROZEN, i);
        gt_tensor *t = gtl_to_tensor(L, -1);
        if (t)
            gt_tensor_clear(t);
        lua_pushnil(L);
        lua_rawseti(L, ARGS, i);
        lua_pushnil(L);
        lua_rawseti(L, SOURCES, i);
        lua_pop(L, 1);
    }
    return 0;
}

static int l_table(lua_State *L) {
    lua_createtable(L, (int)luaL_checkinteger(L, 1), (int)luaL_checkinteger(L, 2));
    return 1;
}

/* ---- Geometry ---- */

static int l_broadcast(lua_State *L) {
    int count = lua_gettop(L), dim = 0;
    int64_t from_last[GT_MAX_DIMS];
    for (int i = 1; i <= count; i++) {
        const gt_tensor *t = gtl_to_tensor(L, i);
        if (t && t->dim == 0)
            return 0;
        for (int d = 0; t && d < t->dim; d++) {
            int64_t size = t->size[t->dim - 1 - d];
            if (d >= dim || from_last[d] == 1)
                from_last[d] = size;
            else if (size != 1 && size != from_last[d])
                return 0;
        }
        dim = t ? GT_MAX(dim, t->dim) : dim;
    }
    for (int i = 1; i <= count; i++) {
        const gt_tensor *t = gtl_to_tensor(L, i);
        if (!t)
            continue;
        gt_tensor view = *t;
        view.dim = dim;
        for (int d = 0; d < dim; d++) {
            bool own = d < t->dim && t->size[t->dim - 1 - d] == from_last[d];
            view.size[dim - 1 - d] = from_last[d];
            view.stride[dim - 1 - d] = own ? t->stride[t->dim - 1 - d] : 0;
        }
        if (!gt_tensor_same_shape(t, &view)) {
            push_view(L, &view);
            lua_replace(L, i);
        }
    }
    return count;
}

/* Each run of t's dimensions that continue one another in memory may be cut up anew. */
static int l_reshaped(lua_State *L) {
    const gt_tensor *t = gtl_check_tensor(L, 1, "reshape"), *like = gtl_to_tensor(L, 2);
    gt_tensor view = *t;
    view.dim = like ? like->dim : gtl_check_sizes(L, 2, "reshape", view.size);
    for (int d = 0; like && d < like->dim; d++)
        view.size[d] = like->size[d];
    gtl_state *state = gtl_get_state(L);
    gtl_check(L, state, gt_tensor_set_shape(state->ctx, &view, view.dim, view.size, NULL));
    gtl_check(L, state, gt_check_same_count(state->ctx, "reshape", t, &view));
    if (gt_tensor_same_shape(t, &view)) {
        lua_settop(L, 1);
        return 1;
    }
    int64_t run = 1, stride = 1; /* elements left in the current run, and the next one's stride */
    for (int d = view.dim - 1, next = t->dim - 1; d >= 0; d--) {
        for (; run % view.size[d] != 0; next--) {
            if (next < 0 || (run > 1 && t->size[next] > 1 && t->stride[next] != stride * run))
                return 0;
            stride = run == 1 ? t->stride[next] : stride;
            run *= t->size[next];
        }
        view.stride[d] = stride;
        stride *= view.size[d];
        run /= view.size[d];
    }
    return push_view(L, &view);
}

static int l_covers(lua_State *L) {
    const gt_tensor *t = gtl_check_tensor(L, 1, "trace"), *base = gtl_check_tensor(L, 2, "trace");
    lua_pushboolean(L, t->offset == base->offset && gt_tensor_count(t) == gt_tensor_count(base) &&
                           gt_tensor_is_contiguous(t));
    return 1;
}

static int l_overlaps(lua_State *L) {
    const gt_tensor *t = gtl_check_tensor(L, 1, "trace"), *other = gtl_to_tensor(L, 2);
    lua_pushboolean(L, other ? t->storage && other->storage && gt_tensor_may_overlap(t, other)
                             : gt_tensor_overlaps_itself(t));
    return 1;
}

static int l_follows(lua_State *L) {
    const gt_tensor *t = gtl_check_tensor(L, 1, "trace"), *last = gtl_check_tensor(L, 2, "trace");
    lua_pushboolean(L, t->storage == last->storage && gt_tensor_is_contiguous(t) &&
                           t->offset == last->offset + gt_tensor_count(last));
    return 1;
}

static int l_part(lua_State *L) {
    gt_tensor view = *gtl_check_tensor(L, 1, "trace");
    const gt_tensor *like = gtl_check_tensor(L, 3, "trace");
    view.offset += gtl_check_whole(L, 2, "trace");
    gtl_state *state = gtl_get_state(L);
    gtl_check(L, state, gt_tensor_set_shape(state->ctx, &view, like->dim, like->size, NULL));
    return push_view(L, &view);
}

static int l_whole(lua_State *L) {
    if (gtl_is_effect(L))
        return gtl_trail_effect(L);
    const gt_tensor *t = gtl_check_tensor(L, 1, "trace");
    gt_tensor view = t->storage ? gt_storage_span(t->storage, 0, t->storage->size) : *t;
    view.label = t->label;
    return push_view(L, &view);
}

static int l_place(lua_State *L) {
    gt_tensor view = *gtl_check_tensor(L, 1, "trace");
    const gt_tensor *base = gtl_check_tensor(L, 2, "trace"),
                    *twin = gtl_check_tensor(L, 3, "trace");
    view.offset -= base->offset;
    if (view.offset < 0 || view.offset + gt_tensor_extent(&view) > gt_tensor_count(twin))
        gtl_fail(L, "gt.grad: a %s view reaches outside the %s tensor that it was made from",
                 gt_shape_text(&view).text, gt_shape_text(base).text);
    view.offset += twin->offset;
    view.storage = twin->storage;
    view.type = twin->type;
    view.label = twin->label;
    return push_view(L, &view);
}

/* Drops the dimensions of size 1, and joins neighbours that continue one another in both. */
static void simplify(gt_tensor *a, gt_tensor *b) {
    int last = 0;
    for (int d = 1; d < a->dim; d++) {
        int64_t size = a->size[d];
        if (size == 1)
            continue;
        bool joins = a->size[last] == 1 || (a->stride[last] == a->stride[d] * size &&
                                            b->stride[last] == b->stride[d] * size);
        size *= joins ? a->size[last] : 1;
        last += !joins;
        a->size[last] = b->size[last] = size;
        a->stride[last] = a->stride[d];
        b->stride[last] = b->stride[d];
    }
    a->dim = b->dim = last + 1;
}

static int l_align(lua_State *L) {
    gt_tensor view = *gtl_check_tensor(L, 1, "trace"), other = *gtl_check_tensor(L, 2, "trace");
    gtl_state *state = gtl_get_state(L);
    gtl_check(L, state,
              gt_check_shape(state->ctx, "gt.grad", "a gradient", &other, view.dim, view.size));
    simplify(&view, &other);
    int repeated = 0;
    for (int d = 0; d < view.dim; d++)
        repeated = view.stride[d] == 0 && view.size[d] > 1 ? d + 1 : repeated;
    for (int sorted = 1; !repeated && sorted < view.dim; sorted++) {
        for (int d = sorted; d > 0 && view.stride[d - 1] < view.stride[d]; d--) {
            view = gt_transposed(&view, d - 1, d);
            other = gt_transposed(&other, d - 1, d);
        }
    }
    push_view(L, &view);
    push_view(L, &other);
    if (repeated)
        lua_pushinteger(L, repeated);
    return repeated ? 3 : 2;
}

void gtl_open_trace(lua_State *L, const gtl_module *module) {
    static const luaL_Reg functions[] = {
        {"set_tracer", l_set_tracer},
        {"traced", l_traced},
        {"paused", l_paused},
        {"untraced", l_untraced},
        {"is_on", l_is_on},
        {"key", l_key},
        {"alias", l_alias},
        {"fill", l_fill},
        {"clear", l_clear},
        {"table", l_table},
        {"is_number", l_is_number},
        {"element", l_element},
        {"claim", l_claim},
        {"broadcast", l_broadcast},
        {"reshaped", l_reshaped},
        {"covers", l_covers},
        {"overlaps", l_overlaps},
        {"follows", l_follows},
        {"part", l_part},
        {"whole", l_whole},
        {"place", l_place},
        {"align", l_align},
        {0},
    };
    lua_newtable(L);
    gtl_set_functions(L, -1, module->state, functions);
    lua_setfield(L, module->core, "trace");
}
