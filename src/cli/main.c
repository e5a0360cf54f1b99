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
#include "cli/readline.h"

typedef struct {
    int count;
    char **words;
} command_line;

static lua_State *interrupted_state;

static void raise_interruption(lua_State *L, lua_Debug *where) {
    (void)where;
    lua_sethook(L, NULL, 0, 0);
    luaL_error(L, "interrupted");
}

/* The first Ctrl-C becomes a Lua error. A second one, before Lua has seen the first, kills. */
static void on_interrupt(int number) {
    if (lua_gethook(interrupted_state) == raise_interruption) {
        signal(number, SIG_DFL);
        raise(number);
    }
    /* lua_sethook is made to be called from a signal handler. */
    lua_sethook(interrupted_state, raise_interruption, LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT,
                1);
}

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
    interrupted_state = L;
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, NULL);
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
