/* The C half of lua/gtrun/luajit: what scripts written for LuaJIT call too often for Lua code to
 * stand in between. It needs nothing but Lua. */
#ifndef GT_MODULES_LUAJIT_H
#define GT_MODULES_LUAJIT_H

#include <lauxlib.h>
#include <stdbool.h>

/* ---- numbers.c ---- */

/* Replaces a number by its text as LuaJIT writes it: "5", not "5.0". Leaves other values alone. */
void gt_spell_number(lua_State *L, int index);

/* Replaces a number, or a string that spells one, by its whole part. False if it is neither, or if
 * no integer holds that. */
bool gt_truncate_number(lua_State *L, int index);

/* ---- library.c and format.c ----
 *
 * A replacement for a function of the standard library adjusts the arguments, and then runs that
 * function in its own frame. So errors name the same function and line as ever, and no protected
 * call stands in the way of Ctrl-C. The original finds its own upvalue, if it has one, in place. */

enum { GT_OWN_UPVALUE = 1, GT_ORIGINAL, GT_SIGNATURE };

static inline int gt_run_original(lua_State *L) {
    return lua_tocfunction(L, lua_upvalueindex(GT_ORIGINAL))(L);
}

int gt_lenient_format(lua_State *L);
int gt_lenient_function(lua_State *L);

int luaopen_gtrun_native_luajit(lua_State *L);

#endif
