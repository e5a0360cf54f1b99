/* Telling Lua where gtrun's packages are. */
#include <lualib.h>
#include <string.h>
#include <unistd.h>

#include "bind/embed.h"
#include "system/location.h"

/* Puts a pattern in front of a field of the table on top, unless it is there already. */
static void search_first(lua_State *L, const char *field, const char *folder, const char *pattern) {
    const char *entry = lua_pushfstring(L, "%s/%s;", folder, pattern);
    const char *rest = lua_getfield(L, -2, field) == LUA_TSTRING ? lua_tostring(L, -1) : "";
    if (!strstr(rest, entry)) {
        lua_pushfstring(L, "%s%s", entry, rest);
        lua_setfield(L, -4, field);
    }
    lua_pop(L, 2);
}

void gtl_add_packages(lua_State *L) {
    static const char *const needed[] = {LUA_COLIBNAME,   LUA_DBLIBNAME,   LUA_IOLIBNAME,
                                         LUA_MATHLIBNAME, LUA_OSLIBNAME,   LUA_STRLIBNAME,
                                         LUA_TABLIBNAME,  LUA_UTF8LIBNAME, LUA_LOADLIBNAME};
    int top = lua_gettop(L);
    for (int i = 0; i < GT_COUNT(needed); i++)
        if (lua_getglobal(L, needed[i]) != LUA_TTABLE)
            luaL_error(L, "gtrun needs Lua's library '%s': call luaL_openlibs first", needed[i]);
    const gt_locations *locations = gt_locate();
    if (access(locations->packages, X_OK) != 0)
        luaL_error(L, "gtrun's Lua packages are missing: expected them in %s", locations->packages);
    if (strpbrk(locations->packages, ";?") || strpbrk(locations->modules, ";?"))
        luaL_error(L, "Lua cannot search a folder with ; or ? in its name: move %s",
                   locations->home);
    search_first(L, "path", locations->packages, "?/init.lua");
    search_first(L, "path", locations->packages, "?.lua");
    search_first(L, "cpath", locations->modules, "?.so");
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_pushcfunction(L, luaopen_gtrun_core);
    lua_setfield(L, -2, "gtrun.core");
    lua_settop(L, top);
}

void gtl_open_locations(lua_State *L, const gtl_module *module) {
    const gt_locations *locations = gt_locate();
    const char *const fields[][2] = {{"library", locations->library},
                                     {"packages", locations->packages},
                                     {"modules", locations->modules},
                                     {"include", locations->include},
                                     {"luaInclude", locations->lua_include}};
    lua_newtable(L);
    for (int i = 0; i < GT_COUNT(fields); i++) {
        lua_pushstring(L, fields[i][1]);
        lua_setfield(L, -2, fields[i][0]);
    }
    lua_setfield(L, module->core, "locations");
}
