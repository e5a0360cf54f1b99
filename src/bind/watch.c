/* core.watch and its relatives (door/watch.h). lua/gt/nn/lastForward.lua is the caller. */
#include "door/watch.h"

#include "bind/bind.h"

enum { DEEPEST = 4 };

static const char CLASS[] = "gtrun.Watch";

/* Whether a tensor, or any in nested tables, lies in the storage. */
static bool uses_storage(lua_State *L, int index, const gt_storage *storage, int depth) {
    const gt_tensor *t = gtl_to_tensor(L, index);
    if (!lua_istable(L, index) || depth == DEEPEST)
        return t && t->storage == storage;
    luaL_checkstack(L, 3, "nested tables");
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        if (uses_storage(L, lua_gettop(L), storage, depth + 1)) {
            lua_pop(L, 2);
            return true;
        }
    }
    return false;
}

/* core.watch(tensor, among) -> a watch, if the tensor shares a storage with something in `among`.
 * A traced value gets none: its tape may drop it and compute it again. */
static int l_watch(lua_State *L) {
    gtl_state *state = gtl_get_state(L);
    const gt_tensor *t = gtl_check_tensor(L, 1, "watch");
    lua_settop(L, 2);
    if (t->dim == 0 || t->label || !uses_storage(L, 2, t->storage, 0))
        return 0;
    gt_watch *watch = gtl_new_object(L, state, sizeof *watch, 0);
    *watch = (gt_watch){0};
    luaL_setmetatable(L, CLASS);
    gt_watch_start(state->ctx, watch, t);
    return 1;
}

/* core.watched(watch) -> a tensor of what it holds */
static int l_watched(lua_State *L) {
    const gt_watch *watch = luaL_checkudata(L, 1, CLASS);
    gtl_push_view(L, gtl_get_state(L), &watch->held);
    return 1;
}

/* core.unwatch(watch) */
static int l_unwatch(lua_State *L) {
    gt_watch_stop(luaL_checkudata(L, 1, CLASS));
    return 0;
}

static int l_release(lua_State *L) {
    gt_watch *watch = luaL_checkudata(L, 1, CLASS);
    gt_watch_stop(watch);
    gt_tensor_clear(&watch->held);
    return 0;
}

void gtl_open_watches(lua_State *L, const gtl_module *module) {
    static const luaL_Reg functions[] = {
        {"watch", l_watch}, {"watched", l_watched}, {"unwatch", l_unwatch}, {0}};
    gtl_set_functions(L, module->core, module->state, functions);
    luaL_newmetatable(L, CLASS);
    lua_pushcfunction(L, l_release);
    lua_setfield(L, -2, "__gc");
    lua_pop(L, 1);
}
