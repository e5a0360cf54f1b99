/* What bundled modules need beyond <gtrun/gtrun.h>: a Lua state that takes after another, and
 * storages that pass between states. Not installed, and free to change with any release. Functions
 * that take a lua_State may raise. */
#ifndef GT_BIND_BUNDLED_H
#define GT_BIND_BUNDLED_H

#include <stddef.h>

#include "gtrun/gtrun.h"

/* Pushes a value's description for a message, such as "a torch.FloatTensor", and returns it. */
const char *gtl_push_description(struct lua_State *L, int index);

/* Pushes a userdata that is to have a finaliser. Unlike Lua's own function, this keeps the heap
 * bounded in a loop that makes many. */
void *gtl_push_finalised(struct lua_State *L, size_t size);

/* ---- New states ---- */

/* A state's switches and its kind of devices. */
typedef struct gtl_heritage gtl_heritage;

/* The caller frees it with free(). */
gtl_heritage *gtl_copy_heritage(struct lua_State *L);

/* Opens gtrun in a new state, whose standard libraries are open. */
void gtl_inherit(struct lua_State *L, const gtl_heritage *heritage);

/* ---- Shared storages ---- */

typedef struct gt_storage gt_storage;

/* A reference to the storage at `index`, which any thread may push or release; NULL if it is none.
 */
gt_storage *gtl_share_storage(struct lua_State *L, int index);
void gtl_push_shared_storage(struct lua_State *L, gt_storage *storage);
void gtl_release_shared_storage(gt_storage *storage);

/* Before another thread is let go on: finishes this state's work, if it shares any Cuda storage. */
void gtl_hand_off(struct lua_State *L);

#endif
