/* Ctrl-C becomes the Lua error "interrupted", which a script may catch to save its work. A second
 * one kills the process, if the first has not been raised yet or came only moments before.
 *
 * A signal handler can only set a hook, and a hook belongs to one coroutine. So coroutine.resume
 * and coroutine.wrap are replaced by versions that note which is running. An interruption is
 * pending for as long as the main thread has the hook; the waits of the threads package look there
 * too. */
#include "cli/interrupt.h"

#include <lauxlib.h>
#include <lualib.h>
#include <math.h>
#include <signal.h>
#include <string.h>

#include "core/context.h"
#include "system/location.h"

/* Seconds for which the error waits for the script's own code, and within which a second kills. */
#define DEFERRAL 0.25
#define INSISTENCE 5.0

static lua_State *main_thread, *_Atomic running;
static _Atomic double pressed_at = -INFINITY;
static int raised; /* how many times */

static void on_hook(lua_State *L, lua_Debug *where);

static bool is_pending(void) { return lua_gethook(main_thread) == on_hook; }

/* lua_sethook is made to be called from a signal handler. */
static void set_hook(lua_State *L) {
    lua_sethook(L, on_hook, LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT, 1);
}

static bool is_script_code(lua_State *L, lua_Debug *where) {
    const char *bundled = gt_locate()->packages;
    lua_getinfo(L, "S", where);
    return *where->what != 'C' && strncmp(where->source + 1, bundled, strlen(bundled)) != 0;
}

/* gtrun's own packages try things in protected calls, which would swallow the error, and are better
 * not left half way. So it waits for the script's code, though not for long. */
static void on_hook(lua_State *L, lua_Debug *where) {
    bool pending = is_pending();
    if (pending && !is_script_code(L, where) && gt_now() - pressed_at < DEFERRAL)
        return;
    lua_sethook(L, NULL, 0, 0);
    if (!pending)
        return;
    lua_sethook(main_thread, NULL, 0, 0);
    raised++;
    luaL_error(L, "interrupted");
}

static void on_signal(int number) {
    if (is_pending() || gt_now() - pressed_at < INSISTENCE) {
        signal(number, SIG_DFL);
        raise(number);
    }
    pressed_at = gt_now();
    set_hook(main_thread);
    set_hook(running);
}

static void note_running(lua_State *L) {
    running = L;
    if (is_pending())
        set_hook(L);
}

/* ---- Replacements in the standard library. The first upvalue is the original. ---- */

static int run_original(lua_State *L) { return lua_tocfunction(L, lua_upvalueindex(1))(L); }

/* The results start with whether it succeeded. */
static int resume(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTHREAD);
    note_running(lua_tothread(L, 1));
    int results = run_original(L);
    note_running(L);
    return results;
}

/* An interruption that ends a coroutine goes on in its resumer, which might not look at the status.
 */
static int l_resume(lua_State *L) {
    int before = raised, results = resume(L);
    bool interrupted = raised != before && !lua_toboolean(L, -results);
    return interrupted ? lua_error(L) : results;
}

/* What coroutine.wrap gives. The upvalues are coroutine.resume and the coroutine. */
static int l_wrapped(lua_State *L) {
    lua_State *coroutine = lua_tothread(L, lua_upvalueindex(2));
    lua_pushvalue(L, lua_upvalueindex(2));
    lua_insert(L, 1);
    int results = resume(L);
    if (lua_toboolean(L, -results))
        return results - 1;
    int status = lua_status(coroutine);
    if (status != LUA_OK && status != LUA_YIELD) { /* its to-be-closed variables may raise anew */
        lua_pushvalue(L, -1);
        lua_xmove(L, coroutine, 1);
        status = lua_resetthread(coroutine);
        lua_xmove(coroutine, L, 1);
    }
    if (status != LUA_ERRMEM && lua_type(L, -1) == LUA_TSTRING) {
        luaL_where(L, 1);
        lua_insert(L, -2);
        lua_concat(L, 2);
    }
    return lua_error(L);
}

/* Its upvalue is coroutine.resume. */
static int l_wrap(lua_State *L) {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_State *coroutine = lua_newthread(L);
    lua_pushvalue(L, 1);
    lua_xmove(L, coroutine, 1);
    lua_pushcclosure(L, l_wrapped, 2);
    return 1;
}

/* system() ignores SIGINT while the command runs. As a shell does, take a command that it has ended
 * to mean that the script is to end too. */
static int l_execute(lua_State *L) {
    int results = run_original(L);
    if (results == 3 && lua_tointeger(L, -1) == SIGINT &&
        strcmp(lua_tostring(L, -2), "signal") == 0)
        raise(SIGINT);
    return results;
}

static void replace(lua_State *L, const char *library, const char *name, const char *original,
                    lua_CFunction function) {
    lua_getglobal(L, library);
    lua_getfield(L, -1, original);
    lua_pushcclosure(L, function, 1);
    lua_setfield(L, -2, name);
    lua_pop(L, 1);
}

static int l_forget(lua_State *L) {
    (void)L;
    pressed_at = -INFINITY;
    return 0;
}

void gt_catch_interrupts(lua_State *L) {
    main_thread = L;
    running = L;
    replace(L, LUA_COLIBNAME, "wrap", "resume", l_wrap);
    replace(L, LUA_COLIBNAME, "resume", "resume", l_resume);
    replace(L, LUA_OSLIBNAME, "execute", "execute", l_execute);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_pushcfunction(L, l_forget);
    lua_setfield(L, -2, "gtrun.interrupt");
    lua_pop(L, 1);
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_signal}, NULL);
}
