/* The tensor classes: constructors, `set` and `resize`. */
#include "bind/trace.h"
#include "bind/trail.h"

static void check_same_class(lua_State *L, const char *op, const gt_tensor *t, gt_dtype type,
                             bool cuda, const char *kind) {
    if (t->type != type || t->cuda != cuda)
        gtl_fail(L, "%s: expected a %s, got a %s", op, gt_class_text(t->type, t->cuda, kind).text,
                 gt_class_text(type, cuda, kind).text);
}

/* Reads optional strides at `index` to go with `dim` sizes. */
static const int64_t *read_strides(lua_State *L, int index, const char *op, int dim,
                                   int64_t *stride) {
    if (lua_isnoneornil(L, index))
        return NULL;
    if (!gtl_is_sizes(L, index))
        gtl_fail_argument(L, index, op, "a torch.LongStorage of strides");
    int count = gtl_check_sizes(L, index, op, stride);
    if (count != dim)
        gtl_fail(L, "%s: expected %d strides, one for each size, got %d", op, dim, count);
    return stride;
}

/* (storage [, offset [, sizes [, strides]]]) or (storage, offset, size, stride, size, ...) */
static void view_storage(lua_State *L, gtl_state *state, gt_tensor *t, int first, int last,
                         const char *op) {
    gt_storage *storage = gtl_to_storage(L, first);
    check_same_class(L, op, t, storage->type, storage->device->index > 0, "Storage");
    int64_t offset = last > first ? gtl_check_whole(L, first + 1, op) - 1 : 0;
    if (offset < 0 || offset > storage->size)
        gtl_fail(L, "%s: offset %" PRId64 " is out of range 1 to %" PRId64 " of the storage", op,
                 offset + 1, storage->size);
    int64_t size[GT_MAX_DIMS] = {storage->size - offset}, stride[GT_MAX_DIMS] = {1};
    const int64_t *strides = stride;
    int dim = 1;
    if (last >= first + 2 && gtl_is_sizes(L, first + 2)) {
        dim = gtl_check_sizes(L, first + 2, op, size);
        strides = last > first + 2 ? read_strides(L, first + 3, op, dim, stride) : NULL;
    } else if (last >= first + 2) {
        dim = (last - first) / 2;
        if (dim > GT_MAX_DIMS)
            gtl_fail(L, "%s: a tensor has at most %d dimensions, got %d", op, GT_MAX_DIMS, dim);
        for (int d = 0, at = first + 2; d < dim; d++, at += 2) {
            size[d] = gtl_check_whole(L, at, op);
            stride[d] = at == last || lua_isnil(L, at + 1) ? -1 : gtl_check_whole(L, at + 1, op);
        }
    }
    gt_tensor view = {storage, offset, t->type, t->cuda, 0, {0}, {0}};
    /* As in Torch7, a storage that is too short grows. */
    gtl_check(L, state,
              gt_tensor_resize_on(state->ctx, &view, storage->device, dim, size, strides));
    gt_tensor_share(t, &view);
}

static void resize_from(lua_State *L, gtl_state *state, gt_tensor *t, int first, const char *op) {
    int64_t size[GT_MAX_DIMS], stride[GT_MAX_DIMS];
    int dim = gtl_check_sizes(L, first, op, size);
    const int64_t *strides =
        gtl_is_sizes(L, first) ? read_strides(L, first + 1, op, dim, stride) : NULL;
    gtl_check(L, state, gt_tensor_resize_on(state->ctx, t, NULL, dim, size, strides));
}

static int last_argument(lua_State *L) {
    while (lua_gettop(L) > 0 && lua_isnil(L, -1))
        lua_pop(L, 1);
    return lua_gettop(L);
}

/* t:set([tensor | storage, ...]) */
static int l_set(lua_State *L) {
    gtl_state *state = gtl_get_state(L);
    gt_tensor *t = gtl_to_tensor(L, 1); /* which may have been traced: it is not read */
    if (!t)
        gtl_fail_argument(L, 1, "set", "a tensor");
    const gt_tensor *other = gtl_to_tensor(L, 2);
    int last = last_argument(L);
    if (last == 1) {
        gt_tensor_clear(t);
    } else if (other && last == 2) {
        check_same_class(L, "set", t, other->type, other->cuda, "Tensor");
        gt_tensor_share(t, other);
    } else if (gtl_to_storage(L, 2)) {
        view_storage(L, state, t, 2, last, "set");
    } else {
        gtl_fail_argument(L, 2, "set", "one tensor, or a storage");
    }
    lua_settop(L, 1);
    return 1;
}

/* The upvalues after the state are the type and whether it is a Cuda class. */
static int l_new(lua_State *L) {
    gtl_state *state = gtl_get_state(L);
    int last = last_argument(L) + 1;
    if (last > 1 && gtl_is_effect(L))
        return gtl_trail_effect(L);
    gt_tensor *t = gtl_push_tensor(L, state, (gt_dtype)lua_tointeger(L, lua_upvalueindex(2)),
                                   lua_toboolean(L, lua_upvalueindex(3)));
    if (last == 1)
        return 1;
    lua_insert(L, 1);
    const char *op = "Tensor";
    const gt_tensor *other = gtl_to_tensor(L, 2);
    bool long_class = t->type == GT_I64 && !t->cuda;
    if (lua_istable(L, 2) && last == 2) {
        gtl_fill_from_table(L, state, t, 2);
    } else if (other && last == 2) {
        check_same_class(L, op, t, other->type, other->cuda, "Tensor");
        gt_tensor_share(t, other);
    } else if (gtl_to_storage(L, 2) &&
               (!gtl_is_sizes(L, 2) || (long_class && !gtl_is_sizes(L, 3)))) {
        view_storage(L, state, t, 2, last, op);
    } else if (lua_isnumber(L, 2) || gtl_is_sizes(L, 2)) {
        resize_from(L, state, t, 2, op);
    } else {
        gtl_fail(L, "%s: expected sizes, one table, one tensor or a storage, got %s",
                 gt_type_text(t).text, gtl_describe(L, 2).text);
    }
    lua_settop(L, 1);
    return 1;
}

static int l_resize(lua_State *L) {
    if (gtl_is_tracing(L))
        return gtl_trace(L, "resize");
    if (gtl_is_effect(L))
        return gtl_trail_effect(L);
    resize_from(L, gtl_get_state(L), gtl_check_tensor(L, 1, "resize"), 2, "resize");
    lua_settop(L, 1);
    return 1;
}

static int l_resize_as(lua_State *L) {
    if (gtl_is_tracing(L))
        return gtl_trace(L, "resizeAs");
    if (gtl_is_effect(L))
        return gtl_trail_effect(L);
    gtl_state *state = gtl_get_state(L);
    gt_tensor *t = gtl_check_tensor(L, 1, "resizeAs");
    gtl_check(L, state, gt_result_resize_as(state->ctx, t, gtl_check_tensor(L, 2, "resizeAs")));
    lua_settop(L, 1);
    return 1;
}

/* The copy is on the same device. */
static int l_clone(lua_State *L) {
    if (gtl_is_tracing(L))
        return gtl_trace(L, "clone");
    if (gtl_is_effect(L))
        return gtl_trail_effect(L);
    gtl_state *state = gtl_get_state(L);
    const gt_tensor *t = gtl_check_tensor(L, 1, "clone");
    gt_tensor *copy = gtl_push_tensor(L, state, t->type, t->cuda);
    gtl_check(L, state, gt_result_resize_as(state->ctx, copy, t));
    gtl_check(L, state, gt_submit_copy(state->ctx, copy, t));
    return 1;
}

static int l_contiguous(lua_State *L) {
    if (!gt_tensor_is_contiguous(gtl_check_tensor(L, 1, "contiguous")))
        return l_clone(L);
    lua_settop(L, 1);
    return 1;
}

static int l_collect(lua_State *L) {
    gt_tensor *t = gtl_to_tensor(L, 1);
    if (t)
        gt_tensor_clear(t);
    return 0;
}

/* core.set_default_type(an empty tensor of the class) */
static int l_set_default_type(lua_State *L) {
    gtl_state *state = gtl_get_state(L);
    const gt_tensor *t = gtl_check_tensor(L, 1, "setdefaulttensortype");
    state->default_type = t->type;
    state->default_cuda = t->cuda;
    return 0;
}

static int l_is_tensor(lua_State *L) {
    lua_pushboolean(L, gtl_to_tensor(L, 1) != NULL);
    return 1;
}

static void make_class(lua_State *L, const gtl_module *module, gt_dtype type, bool cuda) {
    gtl_new_typed_class(L, module, type, cuda, "Tensor");
    int class = lua_gettop(L);
    for (lua_pushnil(L); lua_next(L, module->methods); lua_rawset(L, class)) {
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
    }
    lua_pushlightuserdata(L, module->state);
    lua_pushinteger(L, type);
    lua_pushboolean(L, cuda);
    luaL_setfuncs(L, (luaL_Reg[]){{"new", l_new}, {"__factory", l_new}, {0}}, 3);
    lua_pushlightuserdata(L, module->state);
    lua_pushvalue(L, class);
    luaL_setfuncs(
        L, (luaL_Reg[]){{"__index", gtl_tensor_index}, {"__newindex", gtl_tensor_newindex}, {0}},
        2);
    module->state->tensor_class[cuda][type] = luaL_ref(L, LUA_REGISTRYINDEX);
}

void gtl_open_tensors(lua_State *L, const gtl_module *module) {
    static const luaL_Reg methods[] = {{"set", l_set},
                                       {"resize", l_resize},
                                       {"resizeAs", l_resize_as},
                                       {"clone", l_clone},
                                       {"contiguous", l_contiguous},
                                       {"__gc", l_collect},
                                       {0}};
    gtl_set_functions(L, module->methods, module->state, methods);
    gtl_set_functions(L, module->torch, module->state,
                      (luaL_Reg[]){{"isTensor", l_is_tensor}, {0}});
    gtl_set_functions(L, module->core, module->state,
                      (luaL_Reg[]){{"set_default_type", l_set_default_type}, {0}});
    for (int type = 0; type < GT_DTYPE_COUNT; type++) {
        make_class(L, module, (gt_dtype)type, false);
        make_class(L, module, (gt_dtype)type, true);
    }
}
