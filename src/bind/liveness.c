/* core.spend and its relatives: how Lua says when a tensor has been used for the last time.
 *
 * Layers hand each other views, so several tensors in flight may lie in one storage. A container
 * therefore *holds* each value from when it gets it until its last use, and the storage is spent
 * when the last hold goes. Only a storage that was overwritten in the same pass is: whatever else a
 * layer returns may be needed again. Holds lapse with their pass, so an error leaves none behind.
 * lua/nn/internal/liveness.lua is the caller. */
#include "bind/trail.h"
#include "door/life.h"

enum { DEEPEST = 16, FOR_GOOD = 1 << 20 };

/* Lua names one by its place, from 1. */
static const char *const reasons[] = {
    NULL,
    "gt.shareBuffers or optnet lets a layer's gradInput go once backward has used it. "
    "To keep such a value, clone it while it is in use",
    "the layers inside a gt.nn layer keep only what backward needs. To see such a value, "
    "call that layer's forward or backward yourself, as in "
    "block:get(2):forward(block:get(1).output)",
    "optnet lets a layer's output go once the next has used it. "
    "To keep such a value, clone it while it is in use",
    "it was a passing value of gt.grad. To keep such a value, return it from the function",
};

static const char *check_reason(lua_State *L, int index, int absent) {
    lua_Integer reason = luaL_optinteger(L, index, absent);
    luaL_argcheck(L, reason >= 0 && reason < GT_COUNT(reasons), index, "no such reason");
    return reasons[reason];
}

typedef struct {
    gtl_state *state;
    int change;  /* in the count of holds */
    bool spends; /* when that comes to nothing */
    const char *why;
} visit;

static void visit_storage(lua_State *L, const visit *v, gt_storage *storage) {
    gt_context *ctx = v->state->ctx;
    if (storage->escaped) /* other threads may have it */
        return;
    if (storage->held_in != ctx->pass)
        storage->holds = 0;
    storage->held_in = ctx->pass;
    /* One that was never held has been put in a table since, by code that we cannot follow. */
    int holds = storage->holds + v->change;
    storage->holds = holds < 0 || holds > FOR_GOOD / 2 ? FOR_GOOD : holds;
    if (v->spends && storage->holds == 0 && storage->born_in == ctx->pass)
        gtl_check(L, v->state, gt_life_spend(ctx, storage, v->why));
}

/* A tensor, or nested tables of them. Anything else is passed over. */
static void visit_value(lua_State *L, const visit *v, int index, int depth) {
    const gt_tensor *t = gtl_to_tensor(L, index);
    if (t && t->storage)
        visit_storage(L, v, t->storage);
    if (!lua_istable(L, index) || depth == DEEPEST)
        return;
    luaL_checkstack(L, 3, "nested tables");
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
        visit_value(L, v, lua_gettop(L), depth + 1);
}

static int change_holds(lua_State *L, int change, bool spends) {
    visit v = {gtl_get_state(L), change, spends, spends ? check_reason(L, 2, 0) : NULL};
    lua_settop(L, 1);
    visit_value(L, &v, 1, 0);
    return 1;
}

/* Each takes a value and returns it. */
static int l_hold(lua_State *L) { return change_holds(L, 1, false); }
static int l_pin(lua_State *L) { return change_holds(L, FOR_GOOD, false); }
static int l_hand_on(lua_State *L) { return change_holds(L, -1, false); }
/* After the value, a reason for which it is taken at once; with 0 it is only spent. */
static int l_let_go(lua_State *L) { return change_holds(L, -1, true); }

/* -> whether any large Cuda tensor has been written since the last pass began */
static int l_begin_pass(lua_State *L) {
    gt_context *ctx = gtl_context(L);
    lua_pushboolean(L, ctx->wrote_large);
    ctx->wrote_large = false;
    ctx->pass++;
    return 1;
}

/* core.spend(tensor [, reason]) takes the memory of its whole storage, whoever holds it. It
 * returns whether it did, which is not worth while for a small one. */
static int l_spend(lua_State *L) {
    if (gtl_is_effect(L))
        return gtl_trail_effect(L);
    gtl_state *state = gtl_get_state(L);
    const gt_tensor *t = gtl_check_tensor(L, 1, "spend");
    const char *why = check_reason(L, 2, GT_COUNT(reasons) - 1);
    if (t->storage)
        gtl_check(L, state, gt_life_spend(state->ctx, t->storage, why));
    lua_pushboolean(L, t->storage && gt_life_is_taken(t->storage));
    return 1;
}

/* core.is_taken(tensor or storage) */
static int l_is_taken(lua_State *L) {
    const gt_tensor *t = gtl_to_tensor(L, 1);
    const gt_storage *storage = t ? t->storage : gtl_to_storage(L, 1);
    lua_pushboolean(L, storage && gt_life_is_taken(storage));
    return 1;
}

/* core.complete(storage) */
static int l_complete(lua_State *L) {
    gt_life_complete(gtl_check_storage(L, 1, "complete"));
    return 0;
}

void gtl_open_liveness(lua_State *L, const gtl_module *module) {
    static const luaL_Reg functions[] = {
        {"begin_pass", l_begin_pass}, {"hold", l_hold},         {"pin", l_pin},
        {"hand_on", l_hand_on},       {"let_go", l_let_go},     {"spend", l_spend},
        {"is_taken", l_is_taken},     {"complete", l_complete}, {0}};
    gtl_set_functions(L, module->core, module->state, functions);
}
