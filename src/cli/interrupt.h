/* Ctrl-C in the gtrun program. */
#ifndef GT_CLI_INTERRUPT_H
#define GT_CLI_INTERRUPT_H

#include <lua.h>

/* Makes SIGINT an error in this state, whose standard libraries are open. It must stay open until
 * the signal's action is reset. Adds the module gtrun.interrupt, a function that the prompt calls
 * to say that the last Ctrl-C has done its work. */
void gt_catch_interrupts(lua_State *L);

#endif
