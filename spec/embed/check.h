/* What the specs' hosts share. Each is run as `PROGRAM CASE host|gpu`, and prints "passed". */
#ifndef SPEC_EMBED_CHECK_H
#define SPEC_EMBED_CHECK_H

#include <gtrun/embed.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    void (*run)(void);
} host_case;

static bool on_gpu;

static inline void check_at(int line, bool holds, const char *text) {
    if (!holds) {
        fprintf(stderr, "line %d: %s\n", line, text ? text : "no message");
        _Exit(EXIT_FAILURE);
    }
}

static inline void succeeds_at(int line, lua_State *L, int status) {
    check_at(line, status == LUA_OK, status == LUA_OK ? "" : lua_tostring(L, -1));
}

static inline void fails_at(int line, lua_State *L, int status, const char *part) {
    check_at(line, status != LUA_OK, "the call succeeded");
    check_at(line, strstr(lua_tostring(L, -1), part), lua_tostring(L, -1));
    lua_pop(L, 1);
}

#define CHECK(condition) check_at(__LINE__, condition, #condition)
#define SUCCEEDS(call) succeeds_at(__LINE__, L, call)
#define FAILS(call, part) fails_at(__LINE__, L, call, part)
#define RUN(code) SUCCEEDS(luaL_dostring(L, code))

static inline lua_State *open_lua(void) {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    return L;
}

static inline lua_State *open_gtrun(void) {
    lua_State *L = open_lua();
    SUCCEEDS(gtrun_attach(L, on_gpu ? 0 : GTRUN_HOST_BACKED));
    return L;
}

static inline void count_release(void *count) { ++*(int *)count; }

static inline int run_case(int argc, char **argv, const host_case *cases) {
    CHECK(argc == 3);
    on_gpu = strcmp(argv[2], "gpu") == 0;
    while (cases->name && strcmp(cases->name, argv[1]) != 0)
        cases++;
    if (!cases->name)
        return EXIT_FAILURE;
    cases->run();
    puts("passed");
    return EXIT_SUCCESS;
}

#endif
