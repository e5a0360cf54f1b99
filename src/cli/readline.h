/* Line editing for the prompt. */
#ifndef GT_CLI_READLINE_H
#define GT_CLI_READLINE_H

#include <lua.h>

/* Pushes the table that lua/gtrun/command/repl.lua takes, or nil where GNU readline is not
 * installed. */
void gt_push_readline(lua_State *L);

#endif
