/* The library as the Lua module gtrun.native.th, for the launcher and the FFI. */
#include <dlfcn.h>

#include "th.h"

static gt_tensor *check_tensor(lua_State *L, int index) {
    gt_tensor *t = gtrun_to_tensor(L, index);
    if (!t)
        luaT_typerror(L, index, "tensor");
    return t;
}

/* (function) -> one that runs it as a call, in which tensors can be lent and THError raises */
static int l_wrap(lua_State *L) {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_settop(L, 1);
    th_wrap(L);
    return 1;
}

/* (tensor) -> the address of its struct, which is filled in and lent to the running call if any */
static int l_struct(lua_State *L) {
    check_tensor(L, 1);
    lua_pushlightuserdata(L, th_current(th_twin_of(L, 1)));
    return 1;
}

/* (tensor): fills in its struct for Lua to read, outside any call */
static int l_pin(lua_State *L) {
    gtrun_keep_data(L, check_tensor(L, 1));
    th_tensor *t = th_twin_of(L, 1);
    t->pinned = true;
    if (!t->lent)
        th_read(L, 1, t);
    return 0;
}

/* (tensor) -> the address of its first element, good until its storage is resized or freed */
static int l_address(lua_State *L) {
    lua_pushlightuserdata(L, gtrun_keep_data(L, check_tensor(L, 1)));
    return 1;
}

/* (the name of a storage class, size, address) -> a storage over that memory, which stays C's */
static int l_storage_over(lua_State *L) {
    int kind = th_kind_named(luaL_checkstring(L, 1), "Storage");
    luaL_argcheck(L, kind >= 0, 1, "expected the name of a storage class");
    ptrdiff_t size = luaT_checkinteger(L, 2);
    void *data = (void *)(intptr_t)luaT_checkinteger(L, 3);
    th_storage *storage = th_storage_over(kind, data, size, &THDefaultAllocator, NULL);
    storage->flag = TH_STORAGE_REFCOUNTED;
    luaT_pushudata(L, storage, lua_tostring(L, 1));
    return 1;
}

/* (address, class name) -> the object, which takes over one reference */
static int l_push(lua_State *L) {
    luaT_pushudata(L, (void *)(intptr_t)luaT_checkinteger(L, 1), luaL_checkstring(L, 2));
    return 1;
}

/* Modules ask for torch._gen to draw from torch's own generator, which here is no Lua object. */
static void name_own_generator(lua_State *L) {
    th_push_table(L, TH_TWINS);
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_getfield(L, -1, "torch");
    void **box = lua_newuserdatauv(L, sizeof *box, 0);
    *box = box; /* so that torch.pointer gives the same address as luaT_checkudata */
    luaT_pushmetatable(L, "torch.Generator");
    lua_setmetatable(L, -2);
    lua_setfield(L, -2, "_gen");
    lua_pushboolean(L, true);
    lua_rawsetp(L, -4, box);
    lua_pop(L, 3);
}

int luaopen_gtrun_native_th(lua_State *L) {
    /* As in Torch7, a module need not link to the library, and ffi.C has its names. */
    dlopen("libgtrun_th.so.0", RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
    name_own_generator(L);
    luaL_newlib(
        L,
        ((luaL_Reg[]){
            {"wrap", l_wrap}, {"struct", l_struct}, {"pin", l_pin}, {"address", l_address}, {0}}));
    luaT_setfuncs(L, (luaL_Reg[]){{"storage_over", l_storage_over}, {"push", l_push}, {0}}, 0);
    lua_pushlightuserdata(L, th_state(L));
    lua_setfield(L, -2, "state");
    return 1;
}
