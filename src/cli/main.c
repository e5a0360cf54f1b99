/* gtrun: opens Lua, tells it where the packages are, and hands the command line to
 * lua/gtrun/command/cli.lua.
 */
#include <limits.h>
#include <lualib.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "bind/embed.h"
#include "cli/interrupt.h"
#include "cli/readline.h"

typedef struct {
    int count;
    char **words;
} command_line;

static int open_readline(lua_State *L) {
    gt_push_readline(L);
    if (lua_isnil(L, -1))
        lua_pushboolean(L, false);
    return 1;
}

static int run(lua_State *L) {
    const command_line *line = lua_touserdata(L, 1);
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program))
        return luaL_error(L, "cannot tell where gtrun is installed");
    luaL_openlibs(L);
    gtl_add_packages(L);
    gt_catch_interrupts(L);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_pushcfunction(L, open_readline);
    lua_setfield(L, -2, "gtrun.readline");

    lua_getglobal(L, "require");
    lua_pushliteral(L, "gtrun.command.cli");
    lua_call(L, 1, 1);
    lua_createtable(L, line->count, 1);
    for (int i = 0; i < line->count; i++) {
        lua_pushstring(L, i ? line->words[i] : program);
        lua_rawseti(L, -2, i);
    }
    lua_call(L, 1, 1);
    return 1;
}

int main(int argc, char **argv) {
    lua_State *L = luaL_newstate();
    if (!L) {
        fputs("gtrun: out of memory\n", stderr);
        return EXIT_FAILURE;
    }
    lua_pushcfunction(L, run);
    lua_pushlightuserdata(L, &(command_line){argc, argv});
    int status = EXIT_FAILURE;
    if (lua_pcall(L, 1, 1, 0) == LUA_OK)
        status = (int)lua_tointeger(L, -1);
    else
        fprintf(stderr, "gtrun: %s\n", lua_isstring(L, -1) ? lua_tostring(L, -1) : "failed");
    signal(SIGINT, SIG_DFL);
    lua_close(L);
    return status;
}
