/* A pool (core/pool.h) over a made-up device, which has addresses and no memory behind them. */
#include <stdlib.h>

#include "bind/bind.h"
#include "core/pool.h"

static struct {
    gt_pool pool;
    int64_t size, used, drains, next_address;
    bool spills; /* as under WSL2: it gives more than it says it has */
} device;

static bool use(int64_t bytes) {
    bool fits = device.spills || device.used + bytes <= device.size;
    device.used += fits ? bytes : 0;
    return fits;
}

static char *reserve(gt_pool *pool, int64_t bytes) {
    if (!pool->page && !use(bytes))
        return NULL;
    device.next_address += bytes;
    return (char *)(intptr_t)(device.next_address - bytes); // NOLINT(performance-no-int-to-ptr)
}

static void unreserve(gt_pool *pool, char *base, int64_t bytes) {
    (void)base;
    device.used -= pool->page ? 0 : bytes;
}

static bool commit(gt_pool *pool, char *data, int64_t bytes) {
    (void)pool, (void)data;
    return use(bytes);
}

static void decommit(gt_pool *pool, char *data, int64_t bytes) {
    (void)pool, (void)data;
    device.used -= bytes;
}

static bool drain(gt_pool *pool) {
    (void)pool;
    return ++device.drains;
}

static int64_t free_bytes(gt_pool *pool) {
    (void)pool;
    return device.size - device.used;
}

/* open(size, ceiling, page, spills), once the last pool's blocks have all been freed */
static int l_open(lua_State *L) {
    static const gt_pool_source source = {reserve, unreserve, commit, decommit, drain, free_bytes};
    for (uint64_t stream = 1; device.pool.source && stream <= 2; stream++) {
        gt_pool_disown(&device.pool, stream);
        gt_pool_trim(&device.pool);
    }
    luaL_argcheck(L, !device.pool.arenas && !device.used, 1, "the last pool is still in use");
    device.pool = (gt_pool){&source, NULL, luaL_checkinteger(L, 3), luaL_checkinteger(L, 2),
                            PTHREAD_MUTEX_INITIALIZER};
    device.size = luaL_checkinteger(L, 1);
    device.spills = lua_toboolean(L, 4);
    device.drains = 0;
    device.next_address = 1 << 30;
    return 0;
}

/* take(bytes [, stream 1 or 2]) -> a block and its address, or nothing */
static int l_take(lua_State *L) {
    gt_block taken = {.stream = (uint64_t)luaL_optinteger(L, 2, 1)};
    if (!gt_pool_take(&device.pool, luaL_checkinteger(L, 1), &taken))
        return 0;
    gt_block *block = malloc(sizeof *block);
    *block = taken;
    lua_pushlightuserdata(L, block);
    lua_pushinteger(L, (intptr_t)taken.data);
    return 2;
}

/* free(block [, whether several streams used it]) */
static int l_free(lua_State *L) {
    gt_block *block = lua_touserdata(L, 1);
    block->many_streams = lua_toboolean(L, 2);
    block->release(block);
    return 0;
}

static int l_trim(lua_State *L) {
    (void)L;
    gt_pool_trim(&device.pool);
    return 0;
}

/* state() -> the device's bytes in use, those of them that are cached, and the waits so far */
static int l_state(lua_State *L) {
    lua_pushinteger(L, device.used);
    lua_pushinteger(L, gt_pool_cached(&device.pool));
    lua_pushinteger(L, device.drains);
    return 3;
}

int luaopen_spec_pool(lua_State *L);

int luaopen_spec_pool(lua_State *L) {
    static const luaL_Reg functions[] = {{"open", l_open}, {"take", l_take},   {"free", l_free},
                                         {"trim", l_trim}, {"state", l_state}, {0}};
    luaL_newlib(L, functions);
    return 1;
}
