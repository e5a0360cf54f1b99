/* What the functions of the public headers share. `op` names the function, for messages. */
#ifndef GT_BIND_API_H
#define GT_BIND_API_H

#include "bind/bind.h"
#include "gtrun/gtrun.h"

/* Raises unless gtrun is open in this state. */
gtl_state *gtl_open_state(lua_State *L, const char *op);

/* Raises unless this gtrun offers that version of the API. */
void gtl_check_version(lua_State *L, int version);

void gtl_check_dtype(lua_State *L, const char *op, int type);

/* Pushes what `require` gives. */
void gtl_require(lua_State *L, const char *name);

#endif
