/* The bytes of a CPU storage, whatever its type, for the ffi package. Offsets count from 0. */
#include <string.h>

#include "bind/bind.h"

static int64_t size_in_bytes(const gt_storage *storage) {
    return storage->size * gt_dtype_size(storage->type);
}

/* The bytes that the storage at `index` and the offset after it name. */
static char *check_span(lua_State *L, const char *op, int index, int64_t count) {
    const gt_storage *storage = gtl_check_storage(L, index, op);
    int64_t offset = gtl_check_whole(L, index + 1, op), size = size_in_bytes(storage);
    if (storage->device->index > 0)
        gtl_fail(L, "%s: expected a pointer into a CPU tensor, got one into a Cuda tensor", op);
    if (count < 0 || offset < 0 || offset > size - count || size == 0)
        gtl_fail(L, "%s: %" PRId64 " bytes at offset %" PRId64 " do not fit a storage of %" PRId64,
                 op, count, offset, size);
    return storage->block->data + offset;
}

/* (op, storage, offset [, count]) -> a string; without a count, up to the first zero byte */
static int l_read(lua_State *L) {
    const char *op = luaL_checkstring(L, 1);
    bool counted = !lua_isnoneornil(L, 4);
    int64_t count = counted ? gtl_check_whole(L, 4, op) : 1;
    const char *start = check_span(L, op, 2, count);
    if (!counted) {
        const gt_storage *storage = gtl_to_storage(L, 2);
        const char *limit = storage->block->data + size_in_bytes(storage);
        const char *end = memchr(start, 0, (size_t)(limit - start));
        if (!end)
            gtl_fail(L, "%s: the storage ends before a zero byte does; give a length", op);
        count = end - start;
    }
    lua_pushlstring(L, start, (size_t)count);
    return 1;
}

/* (op, storage, offset, count, string) or (op, storage, offset, count, storage, offset) */
static int l_write(lua_State *L) {
    const char *op = luaL_checkstring(L, 1);
    int64_t count = gtl_check_whole(L, 4, op);
    size_t length = 0;
    const char *from =
        lua_type(L, 5) == LUA_TSTRING ? lua_tolstring(L, 5, &length) : check_span(L, op, 5, count);
    if (lua_type(L, 5) == LUA_TSTRING && count > (int64_t)length + 1) /* its final zero counts */
        gtl_fail(L, "%s: cannot take %" PRId64 " bytes from a string of %zu", op, count, length);
    memmove(check_span(L, op, 2, count), from, (size_t)count);
    return 0;
}

/* (op, storage, offset, count, byte) */
static int l_fill(lua_State *L) {
    const char *op = luaL_checkstring(L, 1);
    int64_t count = gtl_check_whole(L, 4, op), byte = gtl_check_whole(L, 5, op);
    memset(check_span(L, op, 2, count), (int)(byte & 255), (size_t)count);
    return 0;
}

int luaopen_gtrun_native_ffi(lua_State *L) {
    luaL_newlib(L, ((luaL_Reg[]){{"read", l_read}, {"write", l_write}, {"fill", l_fill}, {0}}));
    return 1;
}
