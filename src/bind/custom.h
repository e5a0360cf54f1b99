/* Making Lua functions of the ops that users add: push one, add its parameters, and finish it. */
#ifndef GT_BIND_CUSTOM_H
#define GT_BIND_CUSTOM_H

#include "bind/bind.h"
#include "core/custom.h"

/* Copies the strings, of which the last two may be NULL. */
gt_custom *gtl_push_custom(lua_State *L, const char *name, const char *source, const char *kernel);
void gtl_add_parameter(lua_State *L, gt_custom *custom, const char *name, gt_parameter parameter);
/* Replaces the op on top of the stack by the function that calls it. */
void gtl_finish_custom(lua_State *L, gtl_state *state);

/* Keeps the value on top of the stack until the state closes: queued ops and graphs point into it.
 * Returns a number that no other such value has. */
static inline int gtl_anchor(lua_State *L) {
    lua_pushvalue(L, -1);
    return luaL_ref(L, LUA_REGISTRYINDEX);
}

/* Gives the userdata on top of the stack a copy of a string, as its user value `slot`. */
static inline const char *gtl_keep_string(lua_State *L, int slot, const char *text) {
    const char *kept = lua_pushstring(L, text);
    lua_setiuservalue(L, -2, slot);
    return kept;
}

#endif
