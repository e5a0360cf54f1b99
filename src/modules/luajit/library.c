/* Functions of the standard library that give LuaJIT's answers. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "luajit.h"

/* The signature has a letter for each argument: s for text, i for a whole number, and - for any
 * other. A final * stands for whole numbers to the end. */
static void adjust_arguments(lua_State *L) {
    const char *kind = lua_touserdata(L, lua_upvalueindex(GT_SIGNATURE));
    for (int i = 1, last = lua_gettop(L); i <= last && *kind; i++, kind += *kind != '*') {
        if (*kind == 's')
            gt_spell_number(L, i);
        else if (*kind != '-')
            gt_truncate_number(L, i);
    }
}

static int l_adjusted(lua_State *L) {
    adjust_arguments(L);
    return gt_run_original(L);
}

/* Unless a script has given numbers a metatable. */
static int l_tostring(lua_State *L) {
    if (lua_type(L, 1) != LUA_TNUMBER || lua_getmetatable(L, 1))
        return gt_run_original(L);
    lua_settop(L, 1);
    gt_spell_number(L, 1);
    return 1;
}

/* Reads what `tostring` writes for infinity and NaN, which Lua refuses. */
static bool push_non_finite(lua_State *L, const char *text, size_t length) {
    const char *end = text + length, *word = text + strspn(text, " \f\n\r\t\v");
    word += *word == '-' || *word == '+';
    if (strncasecmp(word, "inf", 3) != 0 && strncasecmp(word, "nan", 3) != 0)
        return false;
    const char *rest = word + (strncasecmp(word, "infinity", 8) == 0 ? 8 : 3);
    while (isspace((unsigned char)*rest))
        rest++;
    if (rest == end)
        lua_pushnumber(L, strtod(text, NULL));
    return rest == end;
}

static int l_tonumber(lua_State *L) {
    if (!lua_isnoneornil(L, 2)) {
        adjust_arguments(L);
        const char *digits = lua_tointeger(L, 2) == 16 ? lua_tostring(L, 1) : NULL;
        if (digits && strncasecmp(digits, "0x", 2) == 0) {
            lua_pushlstring(L, digits + 2, lua_rawlen(L, 1) - 2);
            lua_replace(L, 1);
        }
        if (lua_tointeger(L, 2) != 10 || lua_type(L, 1) != LUA_TSTRING)
            return gt_run_original(L);
        lua_settop(L, 1); /* base 10 reads fractions too */
    }
    size_t length;
    const char *text = lua_type(L, 1) == LUA_TSTRING ? lua_tolstring(L, 1, &length) : NULL;
    gt_run_original(L);
    if (text && lua_isnil(L, -1))
        push_non_finite(L, text, length);
    return 1;
}

/* math.random(#list) is 1 for an empty list; Lua 5.4 would give 64 random bits. */
static int l_random(lua_State *L) {
    adjust_arguments(L);
    if (lua_gettop(L) == 1 && lua_isinteger(L, 1) && lua_tointeger(L, 1) == 0) {
        lua_pushinteger(L, 1);
        lua_replace(L, 1);
    }
    return gt_run_original(L);
}

/* math.max and math.min would compare "3" and "20" as text. */
static int l_extreme(lua_State *L) {
    for (int i = lua_gettop(L); i > 0; i--)
        if (lua_type(L, i) == LUA_TSTRING && lua_isnumber(L, i) &&
            lua_stringtonumber(L, lua_tostring(L, i)))
            lua_replace(L, i);
    return gt_run_original(L);
}

/* A remainder by 0 is NaN, and no error. */
static int l_fmod(lua_State *L) {
    if (lua_isinteger(L, 2) && lua_tointeger(L, 2) == 0) {
        lua_pushnumber(L, 0);
        lua_replace(L, 2);
    }
    return gt_run_original(L);
}

/* ---- string.gsub ---- */

/* The upvalue is gsub's table or function. */
static int l_spelt_replacement(lua_State *L) {
    if (lua_istable(L, lua_upvalueindex(1))) {
        lua_settop(L, 1);
        lua_gettable(L, lua_upvalueindex(1));
    } else {
        lua_pushvalue(L, lua_upvalueindex(1));
        lua_insert(L, 1);
        lua_call(L, lua_gettop(L) - 1, 1);
    }
    gt_spell_number(L, 1);
    return 1;
}

/* In a replacement, 5.1 lets % stand before any character. */
static void drop_needless_escapes(lua_State *L, int index) {
    size_t length;
    const char *text = lua_tolstring(L, index, &length);
    if (!memchr(text, '%', length))
        return;
    luaL_Buffer kept;
    luaL_buffinit(L, &kept);
    for (size_t at = 0; at < length; at++) {
        if (text[at] == '%' && at + 1 < length) {
            at++;
            if (text[at] == '%' || isdigit((unsigned char)text[at]))
                luaL_addchar(&kept, '%');
        }
        luaL_addchar(&kept, text[at]);
    }
    luaL_pushresult(&kept);
    lua_replace(L, index);
}

static int l_gsub(lua_State *L) {
    adjust_arguments(L);
    if (lua_type(L, 3) == LUA_TSTRING) {
        drop_needless_escapes(L, 3);
    } else if (lua_istable(L, 3) || lua_isfunction(L, 3)) {
        lua_pushvalue(L, 3);
        lua_pushcclosure(L, l_spelt_replacement, 1);
        lua_replace(L, 3);
    }
    return gt_run_original(L);
}

/* ---- Lists ---- */

static int l_concat(lua_State *L) {
    adjust_arguments(L);
    if (!lua_istable(L, 1))
        return gt_run_original(L);
    size_t length;
    lua_Integer size = luaL_len(L, 1);
    const char *separator = luaL_optlstring(L, 2, "", &length);
    lua_Integer first = luaL_optinteger(L, 3, 1), last = luaL_optinteger(L, 4, size);
    luaL_Buffer text;
    luaL_buffinit(L, &text);
    for (lua_Integer i = first; i <= last; i++) {
        if (lua_geti(L, 1, i) == LUA_TNUMBER)
            gt_spell_number(L, -1);
        else if (!lua_isstring(L, -1))
            return luaL_error(L, "invalid value (%s) at index %I in table for 'concat'",
                              luaL_typename(L, -1), i);
        luaL_addvalue(&text);
        if (i == last) /* which may be the greatest integer */
            break;
        luaL_addlstring(&text, separator, length);
    }
    luaL_pushresult(&text);
    return 1;
}

/* In 5.1 a value may be put past the end of a list. */
static int l_insert(lua_State *L) {
    if (lua_gettop(L) != 3 || !lua_istable(L, 1) || !gt_truncate_number(L, 2) ||
        lua_tointeger(L, 2) <= luaL_len(L, 1))
        return gt_run_original(L);
    lua_settable(L, 1);
    return 0;
}

/* 5.1 passes over a position outside the list. */
static int l_remove(lua_State *L) {
    bool last = lua_isnoneornil(L, 2);
    if (!lua_istable(L, 1) || !(last || gt_truncate_number(L, 2)))
        return gt_run_original(L);
    lua_Integer size = luaL_len(L, 1), position = last ? size : lua_tointeger(L, 2);
    return position >= 1 && position <= size ? gt_run_original(L) : 0;
}

/* ---- Making them ---- */

static const struct {
    const char *name;
    lua_CFunction function;
} special[] = {
    {"concat", l_concat},     {"fmod", l_fmod},         {"format", gt_lenient_format},
    {"gsub", l_gsub},         {"insert", l_insert},     {"max", l_extreme},
    {"min", l_extreme},       {"random", l_random},     {"remove", l_remove},
    {"tonumber", l_tonumber}, {"tostring", l_tostring},
};

/* (name, function, signature) -> its replacement. One that a host has written in Lua, or with more
 * upvalues than any of Lua's own has, is given back as it is. */
int gt_lenient_function(lua_State *L) {
    const char *name = luaL_checkstring(L, 1), *signature = luaL_checkstring(L, 3);
    if (!lua_iscfunction(L, 2) || lua_getupvalue(L, 2, 2)) {
        lua_settop(L, 2);
        return 1;
    }
    lua_CFunction function = l_adjusted;
    for (size_t i = 0; i < sizeof special / sizeof *special; i++)
        if (strcmp(special[i].name, name) == 0)
            function = special[i].function;
    if (!lua_getupvalue(L, 2, 1))
        lua_pushnil(L);
    lua_pushvalue(L, 2);
    memcpy(lua_newuserdatauv(L, strlen(signature) + 1, 0), signature, strlen(signature) + 1);
    lua_pushcclosure(L, function, GT_SIGNATURE);
    return 1;
}
