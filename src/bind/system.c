/* The clock, threads, and other small services of the process. */
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "bind/bind.h"
#include "cpu/cpu.h"

static int l_now(lua_State *L) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    lua_pushnumber(L, (double)now.tv_sec + (double)now.tv_nsec * 1e-9);
    return 1;
}

/* Seconds on a steady clock, in user code, and in the kernel. Launches what is queued first, as
 * work that Torch7 would have launched by now. */
static int l_times(lua_State *L) {
    gtl_state *state = gtl_get_state(L);
    gtl_check(L, state, gt_flush_all(state->ctx));
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    lua_pushnumber(L, gt_now());
    lua_pushnumber(L, (double)usage.ru_utime.tv_sec + (double)usage.ru_utime.tv_usec * 1e-6);
    lua_pushnumber(L, (double)usage.ru_stime.tv_sec + (double)usage.ru_stime.tv_usec * 1e-6);
    return 3;
}

static int l_sleep(lua_State *L) {
    gtl_state *state = gtl_get_state(L);
    double seconds = gtl_check_scalar(L, 1, "sleep").value;
    if (!(seconds >= 0 && seconds < 1e9))
        gtl_fail(L, "sleep: expected a time from 0 to 1e9 seconds, got %g", seconds);
    gtl_check(L, state, gt_flush_all(state->ctx));
    time_t whole = (time_t)seconds;
    nanosleep(&(struct timespec){whole, (long)((seconds - (double)whole) * 1e9)}, NULL);
    return 0;
}

static int l_isatty(lua_State *L) {
    lua_pushboolean(L, isatty((int)gtl_check_whole(L, 1, "isatty")));
    return 1;
}

/* An integer that identifies an object while it lives. */
static int l_pointer(lua_State *L) {
    const void *pointer = gtl_to_storage(L, 1);
    if (!pointer && !(pointer = lua_topointer(L, 1)))
        gtl_fail_argument(L, 1, "pointer", "a tensor, a storage or another object");
    lua_pushinteger(L, (lua_Integer)(intptr_t)pointer);
    return 1;
}

static int l_get_threads(lua_State *L) {
    lua_pushinteger(L, gt_cpu_threads());
    return 1;
}

/* More threads than cores gain nothing, and OpenMP ends the process if it cannot start them. */
static int l_set_threads(lua_State *L) {
    int64_t count = gtl_check_whole(L, 1, "setnumthreads");
    if (count < 1)
        gtl_fail(L, "setnumthreads: expected at least 1 thread, got %" PRId64, count);
    gt_cpu_set_threads((int)GT_MIN(count, GT_MAX(64, gt_cpu_cores())));
    return 0;
}

static int l_get_cores(lua_State *L) {
    lua_pushinteger(L, gt_cpu_cores());
    return 1;
}

void gtl_open_system(lua_State *L, const gtl_module *module) {
    static const luaL_Reg core[] = {
        {"now", l_now}, {"times", l_times}, {"sleep", l_sleep}, {"isatty", l_isatty}, {0}};
    static const luaL_Reg torch[] = {{"pointer", l_pointer},
                                     {"getnumthreads", l_get_threads},
                                     {"setnumthreads", l_set_threads},
                                     {"getnumcores", l_get_cores},
                                     {0}};
    gtl_set_functions(L, module->core, module->state, core);
    gtl_set_functions(L, module->torch, module->state, torch);
}
