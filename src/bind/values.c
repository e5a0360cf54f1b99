/* Taking arguments from Lua, and pushing tensors and storages. */
#include <stdio.h>
#include <string.h>

#include "bind/trace.h"

const char gtl_tensor_mark = 0, gtl_storage_mark = 0;

gt_storage *gtl_to_storage(lua_State *L, int index) {
    gtl_storage_box *box = lua_touserdata(L, index);
    return box && lua_rawlen(L, index) == sizeof *box && box->mark == &gtl_storage_mark
               ? box->storage
               : NULL;
}

bool gtl_to_scalar(lua_State *L, int index, gt_scalar *out) {
    if (lua_isinteger(L, index)) {
        *out = gt_whole(lua_tointeger(L, index));
        return true;
    }
    int is_number;
    *out = gt_real(lua_tonumberx(L, index, &is_number));
    return is_number;
}

gt_text gtl_describe(lua_State *L, int index) {
    gt_text out = {"nothing"};
    int kind = lua_type(L, index);
    if (kind == LUA_TNONE)
        return out;
    if (kind == LUA_TNIL)
        return (gt_text){"nil"};
    int field = luaL_getmetafield(L, index, "__typename");
    snprintf(out.text, sizeof out.text, "a %s",
             field == LUA_TSTRING ? lua_tostring(L, -1) : lua_typename(L, kind));
    lua_pop(L, field != LUA_TNIL);
    return out;
}

void gtl_fail_argument(lua_State *L, int index, const char *op, const char *what) {
    gtl_fail(L, "%s: expected %s as argument %d, got %s", op, what, index,
             gtl_describe(L, index).text);
}

gt_tensor *gtl_check_tensor(lua_State *L, int index, const char *op) {
    gt_tensor *t = gtl_to_tensor(L, index);
    if (!t)
        gtl_fail_argument(L, index, op, "a tensor");
    gtl_check_unexpired(L, op, t);
    return t;
}

gt_storage *gtl_check_storage(lua_State *L, int index, const char *op) {
    gt_storage *storage = gtl_to_storage(L, index);
    if (!storage)
        gtl_fail_argument(L, index, op, "a storage");
    return storage;
}

gt_scalar gtl_check_scalar(lua_State *L, int index, const char *op) {
    gt_scalar value;
    if (!gtl_to_scalar(L, index, &value))
        gtl_fail_argument(L, index, op, "a number");
    return value;
}

/* Far enough inside 64 bits that callers may add and subtract a few of them. */
static int64_t limited(lua_State *L, const char *op, gt_scalar value) {
    if (!(value.value > -0x1p60 && value.value < 0x1p60))
        gtl_fail(L, "%s: %g is not usable as a size, an index or a count", op, value.value);
    return value.whole;
}

int64_t gtl_check_whole(lua_State *L, int index, const char *op) {
    return limited(L, op, gtl_check_scalar(L, index, op));
}

int gtl_check_dim(lua_State *L, int index, const char *op, const gt_tensor *t) {
    int64_t dim = gtl_check_whole(L, index, op) - 1;
    if (dim < 0 || dim >= t->dim)
        gtl_check(L, gtl_get_state(L), gt_tensor_check_dim(gtl_context(L), op, t, dim));
    return (int)dim;
}

bool gtl_is_sizes(lua_State *L, int index) {
    const gt_storage *storage = gtl_to_storage(L, index);
    return storage && storage->type == GT_I64 && storage->device->index == 0;
}

int gtl_check_sizes(lua_State *L, int index, const char *op, int64_t size[GT_MAX_DIMS]) {
    const gt_storage *list = gtl_is_sizes(L, index) ? gtl_to_storage(L, index) : NULL;
    while (!list && lua_gettop(L) >= index && lua_isnil(L, -1))
        lua_pop(L, 1);
    int64_t count = list ? list->size : GT_MAX(0, lua_gettop(L) - index + 1);
    if (count > GT_MAX_DIMS)
        gtl_fail(L, "%s: a tensor has at most %d dimensions, got %" PRId64, op, GT_MAX_DIMS, count);
    for (int d = 0; d < count; d++) {
        if (!list && !lua_isnumber(L, index + d))
            gtl_fail_argument(L, index + d, op, d ? "a size" : "sizes or a torch.LongStorage");
        size[d] = list ? limited(L, op, gt_whole(((const int64_t *)list->block->data)[d]))
                       : gtl_check_whole(L, index + d, op);
    }
    return (int)count;
}

gt_tensor *gtl_push_tensor(lua_State *L, gtl_state *state, gt_dtype type, bool cuda) {
    gtl_tensor_box *box = gtl_new_object(L, state, sizeof *box, 0);
    box->mark = &gtl_tensor_mark;
    box->place = 0;
    gt_tensor_init(&box->tensor, type, cuda);
    lua_rawgeti(L, LUA_REGISTRYINDEX, state->tensor_class[cuda][type]);
    lua_setmetatable(L, -2);
    return &box->tensor;
}

gt_tensor *gtl_push_view(lua_State *L, gtl_state *state, const gt_tensor *view) {
    gt_tensor *t = gtl_push_tensor(L, state, view->type, view->cuda);
    gt_tensor_share(t, view);
    return t;
}

static gtl_storage_box *push_storage_box(lua_State *L, gtl_state *state, gt_dtype type, bool cuda) {
    gtl_storage_box *box = gtl_new_object(L, state, sizeof *box, 0);
    *box = (gtl_storage_box){&gtl_storage_mark, NULL};
    lua_rawgeti(L, LUA_REGISTRYINDEX, state->storage_class[cuda][type]);
    lua_setmetatable(L, -2);
    return box;
}

/* One Lua object stands for a storage as long as anything refers to it, so that storages compare
 * by identity and work as table keys. */
static void remember_storage(lua_State *L, const gt_storage *storage) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &gtl_storage_mark);
    lua_pushvalue(L, -2);
    lua_rawsetp(L, -2, storage);
    lua_pop(L, 1);
}

void gtl_push_storage(lua_State *L, gtl_state *state, gt_storage *storage) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &gtl_storage_mark);
    lua_rawgetp(L, -1, storage);
    lua_remove(L, -2);
    if (gtl_to_storage(L, -1) == storage)
        return;
    lua_pop(L, 1);
    push_storage_box(L, state, storage->type, storage->device->index > 0)->storage = storage;
    gt_storage_retain(storage);
    remember_storage(L, storage);
}

gt_storage *gtl_push_new_storage(lua_State *L, gtl_state *state, gt_dtype type, bool cuda,
                                 int64_t size) {
    gt_device *device;
    gtl_check(L, state, gt_default_device(state->ctx, cuda, &device));
    gtl_storage_box *box = push_storage_box(L, state, type, cuda);
    gtl_check(L, state, gt_storage_create(state->ctx, type, device, &box->storage));
    remember_storage(L, box->storage);
    gtl_check(L, state, gt_storage_resize(state->ctx, box->storage, size));
    return box->storage;
}

void gtl_push_sizes(lua_State *L, gtl_state *state, int count, const int64_t *values) {
    const gt_storage *storage = gtl_push_new_storage(L, state, GT_I64, false, count);
    if (count > 0)
        memcpy(storage->block->data, values, (size_t)count * sizeof *values);
}
