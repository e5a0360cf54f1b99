/* The context's switches and counts, the queue's launch point, and the profiler's record. */
#include <stddef.h>
#include <string.h>

#include "bind/bind.h"
#include "queue/profile.h"

/* core.setting(name [, value]) -> the value it had */
static int l_setting(lua_State *L) {
#define SETTING(name)                                                                              \
    { #name, offsetof(gt_settings, name) }
    static const struct {
        const char *name;
        size_t offset;
    } settings[] = {SETTING(queue), SETTING(fusion),      SETTING(replay),        SETTING(layout),
                    SETTING(tf32),  SETTING(tf32_layers), SETTING(deterministic), SETTING(tune)};
    gtl_state *state = gtl_get_state(L);
    const char *name = luaL_checkstring(L, 1);
    for (int i = 0; i < GT_COUNT(settings); i++) {
        if (strcmp(name, settings[i].name) != 0)
            continue;
        bool *value = (bool *)((char *)&state->ctx->settings + settings[i].offset), old = *value;
        if (!lua_isnoneornil(L, 2) && old != (bool)lua_toboolean(L, 2)) {
            gtl_check(L, state, gt_flush_all(state->ctx)); /* queued ops keep the old value */
            *value = !old;
        }
        lua_pushboolean(L, old);
        return 1;
    }
    gtl_fail(L, "there is no setting named '%s'", name);
}

/* core.large([elements]) -> the value that gt_settings.large had */
static int l_large(lua_State *L) {
    gtl_state *state = gtl_get_state(L);
    int64_t old = state->ctx->settings.large, wanted = luaL_optinteger(L, 1, old);
    gtl_check(L, state, gt_flush_all(state->ctx));
    state->ctx->settings.large = GT_MAX(wanted, 2);
    lua_pushinteger(L, old);
    return 1;
}

static int l_flush(lua_State *L) {
    gtl_state *state = gtl_get_state(L);
    gtl_check(L, state, gt_flush_all(state->ctx));
    return 0;
}

static void set_whole(lua_State *L, const char *key, int64_t value) {
    lua_pushinteger(L, value);
    lua_setfield(L, -2, key);
}

static int l_counts(lua_State *L) {
    gt_counts counts = gtl_context(L)->counts;
    lua_newtable(L);
    set_whole(L, "ops", counts.tasks);
    set_whole(L, "fusedOps", counts.fused_tasks);
    set_whole(L, "bytes", counts.bytes);
    set_whole(L, "launches", counts.steps);
    set_whole(L, "replayedLaunches", counts.replayed_steps);
    set_whole(L, "segments", counts.segments);
    set_whole(L, "replayedSegments", counts.replays);
    set_whole(L, "graphs", counts.records);
    set_whole(L, "patches", counts.patches);
    set_whole(L, "conversions", counts.conversions);
    set_whole(L, "copies", counts.copies);
    return 1;
}

/* core.setup_times() -> the seconds spent so far compiling kernels, and choosing libraries' plans
 */
static int l_setup_times(lua_State *L) {
    const gt_counts *counts = &gtl_context(L)->counts;
    lua_pushnumber(L, counts->compiling);
    lua_pushnumber(L, counts->tuning);
    return 2;
}

/* core.profile(on) */
static int l_profile(lua_State *L) {
    gtl_state *state = gtl_get_state(L);
    gtl_check(L, state, gt_flush_all(state->ctx));
    if (lua_toboolean(L, 1))
        gtl_check(L, state, gt_profile_start(state->ctx));
    else
        gt_profile_stop(state->ctx);
    return 0;
}

/* core.profile_scope(id) -> the scope before, and how many launches wait to be taken */
static int l_profile_scope(lua_State *L) {
    gt_context *ctx = gtl_context(L);
    int scope = (int)gtl_check_whole(L, 1, "profile_scope");
    lua_pushinteger(L, ctx->scope);
    lua_pushinteger(L, ctx->profile ? ctx->profile->count : 0);
    ctx->scope = scope;
    return 2;
}

/* core.profile_take() -> the launches since the last call, and how many did not fit the record */
static int l_profile_take(lua_State *L) {
    const gt_context *ctx = gtl_context(L);
    lua_newtable(L);
    for (int i = 0; ctx->profile && i < ctx->profile->count; i++) {
        gt_profile_entry entry = ctx->profile->entries[i];
        lua_createtable(L, 0, 8);
        lua_pushstring(L, entry.name);
        lua_setfield(L, -2, "name");
        lua_pushnumber(L, entry.start);
        lua_setfield(L, -2, "start");
        lua_pushnumber(L, entry.seconds);
        lua_setfield(L, -2, "seconds");
        lua_pushboolean(L, entry.replayed);
        lua_setfield(L, -2, "replayed");
        set_whole(L, "bytes", entry.bytes);
        set_whole(L, "device", entry.device);
        set_whole(L, "scope", entry.scope);
        set_whole(L, "ops", entry.tasks);
        lua_rawseti(L, -2, i + 1);
    }
    lua_pushinteger(L, ctx->profile ? ctx->profile->dropped : 0);
    if (ctx->profile)
        ctx->profile->dropped = ctx->profile->count = 0;
    return 2;
}

void gtl_open_settings(lua_State *L, const gtl_module *module) {
    static const luaL_Reg functions[] = {{"setting", l_setting},
                                         {"flush", l_flush},
                                         {"setup_times", l_setup_times},
                                         {"counts", l_counts},
                                         {"profile", l_profile},
                                         {"profile_scope", l_profile_scope},
                                         {"profile_take", l_profile_take},
                                         {"large", l_large},
                                         {0}};
    gtl_set_functions(L, module->core, module->state, functions);
}
