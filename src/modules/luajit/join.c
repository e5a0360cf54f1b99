/* What a rewritten `..` calls (see lua/gtrun/luajit/joins.lua), and the module's table. */
#include "luajit.h"

static int pass_result(lua_State *L, int status, lua_KContext context) {
    (void)L, (void)status, (void)context;
    return 1;
}

/* (operands..., description). The upvalue takes over if any is neither a string nor a number. */
static int l_join(lua_State *L) {
    int count = lua_gettop(L) - 1;
    bool numbers = false;
    for (int i = 1; i <= count; i++) {
        int type = lua_type(L, i);
        if (type == LUA_TSTRING)
            continue;
        if (type != LUA_TNUMBER) {
            lua_pushvalue(L, lua_upvalueindex(1));
            lua_insert(L, 1);
            lua_callk(L, count + 1, 1, 0, pass_result); /* a metamethod may yield */
            return 1;
        }
        numbers = true;
    }
    luaL_argcheck(L, count > 0, 1, "nothing to join");
    lua_pop(L, 1);
    for (int i = 1; numbers && i <= count; i++)
        gt_spell_number(L, i);
    lua_concat(L, count);
    return 1;
}

/* The __bnot of strings: gives `join` for the empty one. Its upvalues are that, and the function
 * for any other string. */
static int l_find_join(lua_State *L) {
    if (lua_rawlen(L, 1) == 0) {
        lua_pushvalue(L, lua_upvalueindex(1));
        return 1;
    }
    lua_pushvalue(L, lua_upvalueindex(2));
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, 1);
    return 1;
}

/* (function for other operands, function for other strings) -> __bnot, join */
static int l_joiner(lua_State *L) {
    lua_pushvalue(L, 1);
    lua_pushcclosure(L, l_join, 1);
    lua_pushvalue(L, -1);
    lua_pushvalue(L, 2);
    lua_pushcclosure(L, l_find_join, 2);
    lua_insert(L, -2);
    return 2;
}

int luaopen_gtrun_native_luajit(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"joiner", l_joiner}, {"lenient", gt_lenient_function}, {0}};
    luaL_newlib(L, functions);
    return 1;
}
