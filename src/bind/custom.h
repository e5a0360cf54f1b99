/* What the bindings of users' ops and of their formulas share. */
#ifndef GT_BIND_CUSTOM_H
#define GT_BIND_CUSTOM_H

#include "bind/bind.h"

/* Keeps the value on top of the stack until the state closes: queued ops and graphs point into it.
 * Returns a number that no other such value has. */
static inline int gtl_anchor(lua_State *L) {
    lua_pushvalue(L, -1);
    return luaL_ref(L, LUA_REGISTRYINDEX);
}

#endif
