/* LuaJIT has one kind of number, so a whole float is an integer to it, and a fraction will do for
 * one. */
#include <math.h>
#include <stdio.h>

#include "luajit.h"

static void push_integer_text(lua_State *L, lua_Integer value) {
    char text[24], *end = text + sizeof text, *first = end;
    lua_Unsigned rest = value < 0 ? 0 - (lua_Unsigned)value : (lua_Unsigned)value;
    do
        *--first = (char)('0' + rest % 10);
    while ((rest /= 10) > 0);
    if (value < 0)
        *--first = '-';
    lua_pushlstring(L, first, (size_t)(end - first));
}

static void push_float_text(lua_State *L, double value) {
    if (fabs(value) < 1e14 && value == (double)(lua_Integer)value && value != 0) {
        push_integer_text(L, (lua_Integer)value); /* several times faster */
        return;
    }
    char text[32];
    (void)snprintf(text, sizeof text, "%.14g", isnan(value) ? fabs(value) : value);
    lua_pushstring(L, text);
}

void gt_spell_number(lua_State *L, int index) {
    if (lua_type(L, index) != LUA_TNUMBER)
        return;
    index = lua_absindex(L, index);
    if (lua_isinteger(L, index))
        push_integer_text(L, lua_tointeger(L, index));
    else
        push_float_text(L, lua_tonumber(L, index));
    lua_replace(L, index);
}

bool gt_truncate_number(lua_State *L, int index) {
    if (lua_isinteger(L, index))
        return true;
    int fits;
    lua_Integer whole = lua_tointegerx(L, index, &fits);
    if (!fits && lua_isnumber(L, index)) {
        lua_Number value = trunc(lua_tonumber(L, index));
        fits = lua_numbertointeger(value, &whole);
    }
    if (fits) {
        lua_pushinteger(L, whole);
        lua_replace(L, index);
    }
    return fits;
}
