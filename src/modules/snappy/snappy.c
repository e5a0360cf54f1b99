/* gtrun.native.snappy: Snappy's block format, between strings. */
#include <lauxlib.h>
#include <snappy-c.h>
#include <stdint.h>

static int l_compress(lua_State *L) {
    size_t size;
    const char *plain = luaL_checklstring(L, 1, &size);
    luaL_argcheck(L, size <= UINT32_MAX, 1, "Snappy holds less than 4 GiB");
    size_t room = snappy_max_compressed_length(size);
    luaL_Buffer packed;
    if (snappy_compress(plain, size, luaL_buffinitsize(L, &packed, room), &room) != SNAPPY_OK)
        return luaL_error(L, "snappy.compress: the library failed");
    luaL_pushresultsize(&packed, room);
    return 1;
}

static int l_decompress(lua_State *L) {
    size_t size, room = 0;
    const char *packed = luaL_checklstring(L, 1, &size);
    luaL_Buffer plain;
    /* Checked first, so that a damaged length claims no memory. */
    if (snappy_validate_compressed_buffer(packed, size) != SNAPPY_OK ||
        snappy_uncompressed_length(packed, size, &room) != SNAPPY_OK ||
        snappy_uncompress(packed, size, luaL_buffinitsize(L, &plain, room), &room) != SNAPPY_OK)
        return luaL_error(L, "snappy.decompress: the data is damaged, or is not Snappy's");
    luaL_pushresultsize(&plain, room);
    return 1;
}

int luaopen_gtrun_native_snappy(lua_State *L) {
    static const luaL_Reg functions[] = {{"compress", l_compress},
                                         {"decompress", l_decompress},
                                         {"uncompress", l_decompress},
                                         {NULL}};
    luaL_newlib(L, functions);
    return 1;
}
