/* The library as the Lua module gtrun.native.th, for the launcher and the FFI. */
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

int luaopen_gtrun_native_th(lua_State *L) {
    luaL_newlib(
        L,
        ((luaL_Reg[]){
            {"wrap", l_wrap}, {"struct", l_struct}, {"pin", l_pin}, {"address", l_address}, {0}}));
    luaT_setfuncs(L, (luaL_Reg[]){{"storage_over", l_storage_over}, {0}}, 0);
    lua_pushlightuserdata(L, th_state(L));
    lua_setfield(L, -2, "state");
    return 1;
}
