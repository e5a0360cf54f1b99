/* The storage classes. */
#include <string.h>

#include "bind/bind.h"
#include "door/transfer.h"
#include "io/mapped.h"
#include "ops/pointwise.h"

static gt_tensor whole_of(gt_storage *storage) {
    return gt_storage_span(storage, 0, storage->size);
}

static int return_self(lua_State *L, gt_status status) {
    gtl_check(L, gtl_get_state(L), status);
    lua_settop(L, 1);
    return 1;
}

/* Storage(other [, offset [, size]]): a storage over part of another. */
static void push_window(lua_State *L, gtl_state *state, gt_dtype type, bool cuda) {
    gt_storage *base = gtl_to_storage(L, 1);
    int64_t offset = lua_isnoneornil(L, 2) ? 0 : gtl_check_whole(L, 2, "Storage") - 1;
    int64_t size = lua_isnoneornil(L, 3) ? base->size - offset : gtl_check_whole(L, 3, "Storage");
    if (base->type != type || (base->device->index > 0) != cuda)
        gtl_fail_argument(L, 1, "Storage", gt_class_text(type, cuda, "Storage").text);
    if (offset < 0 || size < 1 || size > base->size - offset)
        gtl_fail(L, "Storage: %" PRId64 " elements from %" PRId64 " are out of range 1 to %" PRId64,
                 size, offset + 1, base->size);
    gt_storage *window = gtl_push_new_storage(L, state, type, cuda, 0);
    gt_tensor part = gt_storage_span(base, offset, size);
    void *data;
    gtl_check(L, state, gt_tensor_expose(state->ctx, &part, true, &data));
    gtl_check(L, state, gt_storage_borrow(state->ctx, window, base, data, size));
}

/* The upvalues after the state are the type and whether it is a Cuda class. */
static int l_new(lua_State *L) {
    gtl_state *state = gtl_get_state(L);
    gt_dtype type = (gt_dtype)lua_tointeger(L, lua_upvalueindex(2));
    bool cuda = lua_toboolean(L, lua_upvalueindex(3));
    if (gtl_to_storage(L, 1)) {
        push_window(L, state, type, cuda);
    } else if (lua_istable(L, 1)) {
        gt_tensor *t = gtl_push_tensor(L, state, type, cuda);
        gtl_fill_from_table(L, state, t, 1);
        if (t->dim > 1)
            gtl_fail(L, "Storage: expected a flat table of numbers, got a nested one");
        if (t->storage)
            gtl_push_storage(L, state, t->storage);
        else
            gtl_push_new_storage(L, state, type, cuda, 0);
    } else if (!cuda && lua_type(L, 1) == LUA_TSTRING && !lua_isnumber(L, 1)) {
        /* Storage(file name [, shared [, size [, in shared memory]]]) */
        int64_t size = lua_isnoneornil(L, 3) ? 0 : gtl_check_whole(L, 3, "Storage");
        lua_settop(L, 4);
        gt_storage *storage = gtl_push_new_storage(L, state, type, cuda, 0);
        gtl_check(L, state,
                  gt_storage_map(state->ctx, storage, lua_tostring(L, 1), lua_toboolean(L, 2), size,
                                 lua_toboolean(L, 4)));
    } else if (!lua_isnoneornil(L, 2)) {
        gtl_fail(L, "%s: expected one size, got %d arguments; a list of values goes in a table",
                 gt_class_text(type, cuda, "Storage").text, lua_gettop(L));
    } else {
        int64_t size = lua_isnoneornil(L, 1) ? 0 : gtl_check_whole(L, 1, "Storage");
        gtl_push_new_storage(L, state, type, cuda, size);
    }
    return 1;
}

static int64_t check_position(lua_State *L, const gt_storage *storage) {
    int64_t whole = lua_tointegerx(L, 2, NULL);
    if (whole >= 1 && whole <= storage->size)
        return whole - 1;
    gt_scalar index = gtl_check_scalar(L, 2, "index");
    if (index.whole < 1 || index.whole > storage->size)
        gtl_check(L, gtl_get_state(L),
                  gt_fail_index(gtl_context(L), "Storage", "index", index.value, storage->size));
    return index.whole - 1;
}

/* The second upvalue is the class. */
static int l_index(lua_State *L) {
    if (lua_type(L, 2) != LUA_TNUMBER) {
        lua_settop(L, 2);
        lua_rawget(L, lua_upvalueindex(2));
        return 1;
    }
    gt_storage *storage = gtl_check_storage(L, 1, "index");
    int64_t position = check_position(L, storage);
    if (storage->device->index == 0 && !storage->scales) {
        gtl_push_element(L, storage->type, storage->block->data, position);
        return 1;
    }
    gtl_state *state = gtl_get_state(L);
    gt_scalar value;
    gtl_check(L, state, gt_element_get(state->ctx, storage, position, &value));
    gtl_push_scalar(L, storage->type, value);
    return 1;
}

static int l_newindex(lua_State *L) {
    gt_storage *storage = gtl_check_storage(L, 1, "index");
    int64_t position = check_position(L, storage);
    if (storage->device->index == 0 && !storage->scales &&
        gtl_store_element(L, 3, storage->type, storage->block->data, position))
        return 0;
    return return_self(
        L, gt_element_set(gtl_context(L), storage, position, gtl_check_scalar(L, 3, "index")));
}

static int l_size(lua_State *L) {
    lua_pushinteger(L, gtl_check_storage(L, 1, "size")->size);
    return 1;
}

static int l_device(lua_State *L) {
    lua_pushinteger(L, gtl_check_storage(L, 1, "getDevice")->device->index);
    return 1;
}

static int l_resize(lua_State *L) {
    gt_storage *storage = gtl_check_storage(L, 1, "resize");
    return return_self(L,
                       gt_storage_resize(gtl_context(L), storage, gtl_check_whole(L, 2, "resize")));
}

static int l_fill(lua_State *L) {
    gt_tensor all = whole_of(gtl_check_storage(L, 1, "fill"));
    return return_self(L, gt_fill(gtl_context(L), &all, gtl_check_scalar(L, 2, "fill")));
}

static int l_copy(lua_State *L) {
    gt_tensor to = whole_of(gtl_check_storage(L, 1, "copy"));
    gt_tensor from = whole_of(gtl_check_storage(L, 2, "copy"));
    return return_self(L, gt_copy(gtl_context(L), &to, &from, false));
}

/* s:string() gives the bytes; s:string(text) resizes to them. */
static int l_string(lua_State *L) {
    gt_storage *storage = gtl_check_storage(L, 1, "string");
    if (gt_dtype_size(storage->type) != 1 || storage->device->index > 0)
        gtl_fail_argument(L, 1, "string", "a torch.CharStorage or torch.ByteStorage");
    if (lua_isnoneornil(L, 2)) {
        lua_pushlstring(L, storage->size ? storage->block->data : "", (size_t)storage->size);
        return 1;
    }
    size_t length;
    const char *text = lua_tolstring(L, 2, &length);
    if (!text)
        gtl_fail_argument(L, 2, "string", "a string");
    gt_status status = gt_storage_resize(gtl_context(L), storage, (int64_t)length);
    if (status == GT_OK && length > 0)
        memcpy(storage->block->data, text, length);
    return return_self(L, status);
}

static int l_collect(lua_State *L) {
    gt_storage *storage = gtl_to_storage(L, 1);
    if (storage) {
        ((gtl_storage_box *)lua_touserdata(L, 1))->storage = NULL;
        gt_storage_release(storage);
    }
    return 0;
}

static int l_is_storage(lua_State *L) {
    lua_pushboolean(L, gtl_to_storage(L, 1) != NULL);
    return 1;
}

static void make_class(lua_State *L, const gtl_module *module, gt_dtype type, bool cuda) {
    static const luaL_Reg methods[] = {{"__index", l_index},
                                       {"__newindex", l_newindex},
                                       {"size", l_size},
                                       {"__len", l_size},
                                       {"resize", l_resize},
                                       {"fill", l_fill},
                                       {"copy", l_copy},
                                       {"getDevice", l_device},
                                       {"string", l_string},
                                       {"__gc", l_collect},
                                       {0}};
    gtl_new_typed_class(L, module, type, cuda, "Storage");
    lua_pushlightuserdata(L, module->state);
    lua_pushvalue(L, -2);
    luaL_setfuncs(L, methods, 2);
    lua_pushlightuserdata(L, module->state);
    lua_pushinteger(L, type);
    lua_pushboolean(L, cuda);
    luaL_setfuncs(L, (luaL_Reg[]){{"new", l_new}, {"__factory", l_new}, {0}}, 3);
    lua_getfield(L, module->torch, "totable");
    lua_setfield(L, -2, "totable");
    module->state->storage_class[cuda][type] = luaL_ref(L, LUA_REGISTRYINDEX);
}

void gtl_open_storages(lua_State *L, const gtl_module *module) {
    lua_newtable(L); /* the live storages' objects, for gtl_push_storage */
    lua_createtable(L, 0, 1);
    lua_pushliteral(L, "v");
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &gtl_storage_mark);
    gtl_set_functions(L, module->torch, module->state,
                      (luaL_Reg[]){{"isStorage", l_is_storage}, {0}});
    for (int type = 0; type < GT_DTYPE_COUNT; type++) {
        make_class(L, module, (gt_dtype)type, false);
        make_class(L, module, (gt_dtype)type, true);
    }
}
