/* What the functions for hosts share with the gtrun program and with DLPack's. */
#ifndef GT_BIND_EMBED_H
#define GT_BIND_EMBED_H

#include "bind/api.h"
#include "gtrun/embed.h"

/* Lets `require` find gtrun.core, and the bundled packages before any others. */
void gtl_add_packages(lua_State *L);

/* Calls `body` with `data` as a light userdata, then the value at `index` (nil for 0), then the
 * top `arguments` values, which are popped. Returns as the functions of <gtrun/embed.h> do. */
int gtl_protect(lua_State *L, lua_CFunction body, const void *data, int index, int arguments,
                int results);

/* The value that gtl_protect took from `index`, which must be a tensor. */
gt_tensor *gtl_protected_tensor(lua_State *L, const char *op);

void gtl_push_wrapped(lua_State *L, gtl_state *state, const char *op, const gtrun_buffer *buffer);

#endif
