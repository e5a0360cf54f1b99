/* gtrun.native.unicode: the C library's tables of characters, whatever the process's locale is. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* wcwidth */
#endif
#include <lauxlib.h>
#include <locale.h>
#include <wchar.h>
#include <wctype.h>

static locale_t tables(lua_State *L) { return *(locale_t *)lua_touserdata(L, lua_upvalueindex(1)); }

static wint_t check_code(lua_State *L) {
    lua_Integer code = luaL_checkinteger(L, 1);
    luaL_argcheck(L, code >= 0 && code <= 0x7FFFFFFF, 1, "not a code point");
    return (wint_t)code;
}

/* is(code, class) -> boolean, for a class such as "alpha" */
static int l_is(lua_State *L) {
    wctype_t class = wctype_l(luaL_checkstring(L, 2), tables(L));
    luaL_argcheck(L, class, 2, "not a class of characters");
    lua_pushboolean(L, iswctype_l(check_code(L), class, tables(L)));
    return 1;
}

static int l_lower(lua_State *L) {
    lua_pushinteger(L, towlower_l(check_code(L), tables(L)));
    return 1;
}

static int l_upper(lua_State *L) {
    lua_pushinteger(L, towupper_l(check_code(L), tables(L)));
    return 1;
}

/* width(code) -> columns on a terminal, or -1 for a character that does not print */
static int l_width(lua_State *L) {
    wchar_t code = (wchar_t)check_code(L);
    locale_t before = uselocale(tables(L));
    int width = wcwidth(code);
    uselocale(before);
    lua_pushinteger(L, width);
    return 1;
}

static int l_free(lua_State *L) {
    locale_t *locale = lua_touserdata(L, 1);
    if (*locale)
        freelocale(*locale);
    return 0;
}

int luaopen_gtrun_native_unicode(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"is", l_is}, {"lower", l_lower}, {"upper", l_upper}, {"width", l_width}, {NULL}};
    luaL_newlibtable(L, functions);
    locale_t *locale = lua_newuserdatauv(L, sizeof(locale_t), 0);
    *locale = (locale_t)0;
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, l_free);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    *locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (!*locale)
        return luaL_error(L, "lua-utf8: case and classes need the system's C.UTF-8 locale");
    luaL_setfuncs(L, functions, 1);
    return 1;
}
