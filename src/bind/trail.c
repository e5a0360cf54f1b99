/* Noting a call's stages and effects, following them, and catching up; and core.trail, whose
 * functions lua/gt/grad/trail.lua describes. */
#include "bind/trail.h"

#include <stdlib.h>

#include "bind/notes.h"
#include "bind/trace.h"

/* A stage, which its effects come after, or an effect. */
typedef struct {
    int call, outcome; /* places in the notes */
    int effects;       /* of a stage */
    int objects;       /* among an effect's arguments */
    const void *function;
} entry;

typedef enum { UNUSED, NOTING, FOLLOWING, CATCHING_UP, LEFT, LOST } phase;

/* A userdata, whose user value is the anchors of its notes. The registry has it during its call. */
struct gtl_trail {
    gtl_notes notes;
    entry *entries;
    int count, room;
    phase phase;
    bool whole;    /* a call has been noted to its end */
    bool in_stage; /* so a stage inside it is only a part of it */
    int done;      /* the entries before this one have been followed */
    bool failed;   /* the last of those raised the error that the anchors have */
    int caught_up; /* likewise */
};

static const char trail_class[] = "gt.grad.Trail", running_key = 0, error_key = 0;

static void push_anchors(lua_State *L) {
    luaL_checkstack(L, 8, NULL);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &running_key);
}

/* A pen for the running trail. The caller puts the anchors at that stack index. */
static gtl_pen pen_for(lua_State *L, gtl_state *state, int anchors, gtl_pen_mode mode, int at) {
    gtl_notes *notes = &state->trail->notes;
    return (gtl_pen){L, state, notes, anchors, mode, at, notes->object_count};
}

/* The running call has no more to do with its trail. */
static void drop(gtl_state *state) {
    state->trail->phase = LEFT;
    state->trail = NULL;
    state->hears_effects = false;
}

/* ---- Noting ---- */

/* Calls the function at `first`, which is a stage or else an effect, and notes that. */
static int note(lua_State *L, gtl_state *state, int first, bool is_stage) {
    gtl_trail *trail = state->trail;
    trail->entries =
        gtl_notes_grow(L, trail->entries, trail->count, &trail->room, sizeof *trail->entries);
    push_anchors(L);
    lua_insert(L, first);
    /* Until this call is noted in full, an error leaves the trail. */
    gtl_pen pen = pen_for(L, state, first, GTL_PEN_WRITES, 0);
    drop(state);
    int place = trail->count++;
    trail->entries[place] =
        (entry){.call = trail->notes.word_count, .function = lua_topointer(L, first + 1)};
    pen.keeps = !is_stage;
    gtl_trace_mode before = state->tracing;
    gtl_pen_values(&pen, first + 1);
    trail->entries[place].objects = trail->notes.object_count - pen.floor;
    if (pen.mode == GTL_PEN_WRITES) {
        state->trail = trail;
        state->hears_effects = is_stage;
        trail->phase = NOTING;
    }
    trail->in_stage = true;
    state->tracing = GTL_TRACE_PAUSED;
    int status = lua_pcall(L, lua_gettop(L) - first - 1, LUA_MULTRET, 0);
    state->tracing = before;
    trail->in_stage = !is_stage;
    bool stays = state->trail == trail;
    if (stays)
        drop(state);
    if (status != LUA_OK)
        return lua_error(L);
    if (stays) {
        trail->entries[place].outcome = trail->notes.word_count;
        trail->entries[place].effects = trail->count - place - 1;
        pen.keeps = is_stage;
        gtl_pen_outcome(&pen, first + 1);
    }
    if (stays && pen.mode == GTL_PEN_WRITES) {
        state->trail = trail;
        state->hears_effects = !is_stage;
        trail->phase = NOTING;
    }
    gtl_pen_lift(&pen);
    lua_remove(L, first);
    return lua_gettop(L) - first + 1;
}

/* ---- Catching up ---- */

static _Noreturn void fail_lost(lua_State *L) {
    gtl_fail(L, "gt.grad: the function's call differs from the last one, and what it has done so "
                "far could not be recorded again; call it anew");
}

/* Gives an effect, whose function and arguments are the stack, the outcome that it has had. */
static int take_outcome(lua_State *L, gtl_state *state) {
    gtl_trail *trail = state->trail;
    const entry *effect = &trail->entries[trail->caught_up];
    bool expected = trail->caught_up < trail->done && effect->function == lua_topointer(L, 1);
    push_anchors(L);
    lua_insert(L, 1);
    gtl_pen pen = pen_for(L, state, 1, GTL_PEN_DIFFERS, 0);
    gtl_pen_values(&pen, 3);
    if (!expected || trail->notes.object_count - pen.floor != effect->objects)
        fail_lost(L);
    bool last = ++trail->caught_up == trail->done;
    if (last && trail->failed) {
        drop(state);
        lua_rawgetp(L, 1, &error_key);
        return lua_error(L);
    }
    pen.mode = GTL_PEN_READS;
    pen.at = effect->outcome;
    int results = gtl_pen_push_outcome(&pen);
    gtl_pen_lift(&pen);
    if (pen.mode != GTL_PEN_READS)
        fail_lost(L);
    if (last)
        drop(state);
    return results;
}

/* Runs the stages before an entry, which is the argument. */
static int l_run_stages(lua_State *L) {
    gtl_state *state = gtl_find_state(L);
    gtl_trail *trail = state->trail;
    int end = (int)lua_tointeger(L, 1);
    push_anchors(L);
    while (trail->caught_up < end) {
        const entry *stage = &trail->entries[trail->caught_up++];
        gtl_pen pen = {L, state, &trail->notes, 2, GTL_PEN_READS, stage->call};
        int count = gtl_pen_push_values(&pen);
        gtl_pen_lift(&pen);
        lua_call(L, count - 1, 0);
        if (stage + 1 + stage->effects != trail->entries + trail->caught_up)
            fail_lost(L);
    }
    return 0;
}

/* Brings the tape to where the stage at `place` starts. If some of its effects have been followed,
 * the caller is to run it next, and the last of those ends the catching up. */
static void catch_up(lua_State *L, gtl_state *state, int place) {
    gtl_trail *trail = state->trail;
    gtl_trace_mode before = state->tracing;
    luaL_checkstack(L, 4, NULL);
    lua_pushcfunction(L, l_run_stages);
    lua_pushinteger(L, place);
    trail->phase = CATCHING_UP;
    trail->caught_up = trail->notes.object_count = 0;
    trail->in_stage = state->hears_effects = true;
    state->tracing = GTL_TRACE_PAUSED;
    int status = lua_pcall(L, 1, 0, 0);
    state->tracing = before;
    if (status != LUA_OK) { /* half a tape must not give a gradient, if the script goes on */
        state->trail = trail;
        state->hears_effects = trail->in_stage = false;
        trail->phase = LOST;
        lua_error(L);
    }
    if (place < trail->done)
        trail->caught_up++;
    else if (state->trail)
        drop(state);
}

void gtl_trail_leave(lua_State *L, gtl_state *state) {
    gtl_trail *trail = state->trail;
    if (trail && trail->phase == LOST)
        fail_lost(L);
    if (trail && trail->phase == NOTING)
        drop(state);
    else if (trail && !trail->in_stage)
        catch_up(L, state, trail->done);
}

/* ---- Following ---- */

/* Runs the next effect. If its outcome is a new one, notes that in place of the old. */
static bool follow_effect(lua_State *L, gtl_state *state, int anchors) {
    gtl_trail *trail = state->trail;
    entry *effect = &trail->entries[trail->done++];
    gtl_pen pen = pen_for(L, state, anchors, GTL_PEN_READS, effect->call);
    pen.lends = trail->failed = true;
    lua_call(L, gtl_pen_push_values(&pen) - 1, LUA_MULTRET);
    pen.at = effect->outcome;
    gtl_pen_outcome(&pen, anchors + 1);
    bool same = pen.mode == GTL_PEN_READS;
    if (!same) {
        trail->notes.object_count = pen.floor + effect->objects;
        effect->outcome = trail->notes.word_count;
        pen.mode = GTL_PEN_WRITES;
        gtl_pen_outcome(&pen, anchors + 1);
        if (pen.mode != GTL_PEN_WRITES)
            fail_lost(L);
    }
    trail->failed = false;
    gtl_pen_lift(&pen);
    lua_settop(L, anchors);
    return same;
}

/* Takes the state and the anchors. Gives true and the next stage's results, or nothing. */
static int l_follow_stage(lua_State *L) {
    enum { STATE = 1, ANCHORS };
    gtl_state *state = lua_touserdata(L, STATE);
    gtl_trail *trail = state->trail;
    const entry *stage = &trail->entries[trail->done++];
    for (int i = 0; i < stage->effects; i++)
        if (!follow_effect(L, state, ANCHORS))
            return 0;
    gtl_pen pen = {L, state, &trail->notes, ANCHORS, GTL_PEN_READS, stage->outcome};
    lua_pushboolean(L, true);
    return 1 + gtl_pen_push_outcome(&pen);
}

static int follow(lua_State *L, gtl_state *state, int first) {
    gtl_trail *trail = state->trail;
    int place = trail->done, top = lua_gettop(L);
    push_anchors(L);
    lua_insert(L, first);
    gtl_pen pen = pen_for(L, state, first, GTL_PEN_DIFFERS, 0);
    if (place < trail->count) {
        pen.mode = GTL_PEN_READS;
        pen.at = trail->entries[place].call;
        gtl_pen_values(&pen, first + 1);
    }
    if (pen.mode == GTL_PEN_READS) {
        gtl_trace_mode before = state->tracing;
        lua_pushcfunction(L, l_follow_stage);
        lua_pushlightuserdata(L, state);
        lua_pushvalue(L, first);
        trail->in_stage = true;
        state->tracing = GTL_TRACE_PAUSED;
        int status = lua_pcall(L, 2, LUA_MULTRET, 0);
        state->tracing = before;
        trail->in_stage = false;
        gtl_pen_lift(&pen);
        int results = lua_gettop(L) - top - 2;
        if (status == LUA_OK && results >= 0) {
            for (int i = 0; i < results; i++)
                lua_copy(L, top + 3 + i, first + i);
            lua_settop(L, first + results - 1);
            return results;
        }
        if (status != LUA_OK)
            lua_rawsetp(L, first, &error_key);
        if (trail->done == place + 1) /* no effect has run */
            trail->done = place;
    }
    lua_remove(L, first);
    catch_up(L, state, place);
    return gtl_call_in_mode(L, state, GTL_TRACE_PAUSED, first);
}

int gtl_trail_stage(lua_State *L, gtl_state *state, int first) {
    const gtl_trail *trail = state->trail;
    if (!trail || trail->in_stage)
        return gtl_call_in_mode(L, state, GTL_TRACE_PAUSED, first);
    if (trail->phase == LOST)
        fail_lost(L);
    return trail->phase == NOTING ? note(L, state, first, true) : follow(L, state, first);
}

int gtl_trail_effect(lua_State *L) {
    gtl_state *state = gtl_get_state(L);
    gtl_push_running_function(L);
    lua_insert(L, 1);
    if (lua_gc(L, LUA_GCISRUNNING) >= 0)
        return state->trail->phase == NOTING ? note(L, state, 1, false) : take_outcome(L, state);
    state->hears_effects = false; /* a finaliser made this call, and no stage did */
    int status = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
    state->hears_effects = state->trail != NULL;
    return status == LUA_OK ? lua_gettop(L) : lua_error(L);
}

/* ---- core.trail ---- */

static void forget(gtl_trail *trail) {
    gtl_notes_free(&trail->notes);
    free(trail->entries);
    *trail = (gtl_trail){0};
}

static int l_collect(lua_State *L) {
    forget(luaL_checkudata(L, 1, trail_class));
    return 0;
}

static int l_new(lua_State *L) {
    *(gtl_trail *)lua_newuserdatauv(L, sizeof(gtl_trail), 1) = (gtl_trail){0};
    luaL_setmetatable(L, trail_class);
    return 1;
}

static int l_start(lua_State *L) {
    gtl_state *state = gtl_get_state(L);
    gtl_trail *trail = luaL_checkudata(L, 1, trail_class);
    luaL_argcheck(L, !state->trail && trail->phase == UNUSED, 1, "a trail is in use");
    trail->notes.last_label = luaL_checkinteger(L, 2);
    if (!trail->whole) {
        lua_newtable(L);
        lua_setiuservalue(L, 1, 1);
    }
    lua_getiuservalue(L, 1, 1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &running_key);
    trail->phase = trail->whole ? FOLLOWING : NOTING;
    trail->done = 0;
    state->trail = trail;
    return 0;
}

static int l_stop(lua_State *L) {
    gtl_state *state = gtl_get_state(L);
    gtl_trail *trail = luaL_checkudata(L, 1, trail_class);
    bool followed = trail->phase == FOLLOWING;
    trail->whole = followed || (trail->phase == NOTING && lua_toboolean(L, 2));
    if (state->trail == trail)
        drop(state);
    trail->phase = UNUSED;
    lua_pushboolean(L, false); /* which keeps the key's place */
    lua_rawsetp(L, LUA_REGISTRYINDEX, &running_key);
    if (trail->whole) {
        lua_getiuservalue(L, 1, 1);
        gtl_notes_end_call(L, &trail->notes, lua_gettop(L));
    } else {
        forget(trail);
        lua_pushnil(L);
        lua_setiuservalue(L, 1, 1);
    }
    lua_pushboolean(L, trail->whole);
    lua_pushboolean(L, followed);
    return 2;
}

static int l_stage(lua_State *L) {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    return gtl_trail_stage(L, gtl_get_state(L), 1);
}

static int l_leave(lua_State *L) {
    gtl_trail_leave(L, gtl_get_state(L));
    return 0;
}

void gtl_open_trail(lua_State *L, const gtl_module *module) {
    static const luaL_Reg functions[] = {{"new", l_new},     {"start", l_start}, {"stop", l_stop},
                                         {"stage", l_stage}, {"leave", l_leave}, {0}};
    luaL_newmetatable(L, trail_class);
    lua_pushcfunction(L, l_collect);
    lua_setfield(L, -2, "__gc");
    lua_newtable(L);
    gtl_set_functions(L, -1, module->state, functions);
    lua_setfield(L, module->core, "trail");
}
