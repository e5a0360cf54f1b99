/* string.format with LuaJIT's leniency. Lua's own does the work, on adjusted arguments. */
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "luajit.h"

/* Positions in the pattern, which is argument 1. */
typedef struct {
    size_t flags, width, precision, letter;
} conversion;

static conversion parse(const char *pattern, size_t after_percent) {
    conversion c = {after_percent, after_percent};
    while (pattern[c.width] && strchr("-+ #0", pattern[c.width]))
        c.width++;
    for (c.precision = c.width; isdigit((unsigned char)pattern[c.precision]);)
        c.precision++;
    c.letter = c.precision + (pattern[c.precision] == '.');
    while (isdigit((unsigned char)pattern[c.letter]))
        c.letter++;
    return c;
}

/* Lua 5.4 refuses the flags that mean nothing for a conversion, and LuaJIT passes over them. */
static const char *flags_for(char letter) {
    return letter == 's' || letter == 'c'   ? "-"
           : letter == 'd' || letter == 'i' ? "-+ 0"
           : letter == 'u'                  ? "-0"
           : strchr("oxX", letter)          ? "-#0"
                                            : "-+ #0";
}

/* Replaces a part of the pattern. */
static void splice(lua_State *L, size_t begin, size_t end, const char *text) {
    size_t length;
    const char *pattern = lua_tolstring(L, 1, &length);
    lua_pushlstring(L, pattern, begin);
    lua_pushstring(L, text);
    lua_pushlstring(L, pattern + end, length - end);
    lua_concat(L, 3);
    lua_replace(L, 1);
}

/* NaN is "nan", whatever its sign. */
static void drop_sign_of_nan(lua_State *L, int argument) {
    if (lua_type(L, argument) == LUA_TNUMBER && isnan(lua_tonumber(L, argument))) {
        lua_pushnumber(L, NAN);
        lua_replace(L, argument);
    }
}

/* Makes one change to the conversion if it needs any, and then gives false. */
static bool suit(lua_State *L, const char *pattern, conversion c, int argument) {
    char letter = pattern[c.letter];
    for (size_t at = c.flags; at < c.width; at++) {
        if (!strchr(flags_for(letter), pattern[at])) {
            splice(L, at, at + 1, "");
            return false;
        }
    }
    switch (letter) {
    case 's':
        gt_spell_number(L, argument);
        return true;
    case 'd':
    case 'i':
        if (gt_truncate_number(L, argument) || !lua_isnumber(L, argument))
            return true;
        splice(L, c.precision, c.letter + 1, ".0f"); /* infinity, NaN, or 1e30 */
        return false;
    case 'c':
    case 'o':
    case 'u':
    case 'x':
    case 'X':
        gt_truncate_number(L, argument);
        return true;
    case 'F':
        splice(L, c.letter, c.letter + 1, "f");
        return false;
    default:
        drop_sign_of_nan(L, argument);
        return true;
    }
}

int gt_lenient_format(lua_State *L) {
    gt_spell_number(L, 1);
    size_t length, at = 0;
    const char *pattern = luaL_checklstring(L, 1, &length);
    for (int argument = 2, last = lua_gettop(L); argument <= last;) {
        const char *percent = memchr(pattern + at, '%', length - at);
        if (!percent)
            break;
        conversion c = parse(pattern, (size_t)(percent - pattern) + 1);
        if (c.letter == length)
            break;
        if (pattern[c.letter] == '%') {
            at = c.letter + 1;
        } else if (suit(L, pattern, c, argument)) {
            at = c.letter + 1;
            argument++;
        } else {
            pattern = lua_tolstring(L, 1, &length);
        }
    }
    return gt_run_original(L);
}
