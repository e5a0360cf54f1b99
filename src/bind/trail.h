/* The trail: how a call of gt.grad that does what the last one did runs none of the tape's Lua.
 *
 * The script's function always runs. It reaches the tape only in *stages*: calls of a Lua function,
 * such as the tracer or gt.linear, with tracing paused. A stage in turn reaches elements and memory
 * only through its *effects*: calls of bindings. What a stage does follows from its arguments as
 * bind/notes.h sees them, from the stages before it, and from the outcomes of its effects.
 *
 * So a trail *notes* one call's stages and effects, and later calls *follow* it. A stage whose
 * arguments match is not run: its effects are, and it gives the results that it gave before.
 * Effects are ordinary calls, which check their operands, draw new random numbers and pass the
 * door.
 *
 * Meanwhile the tape stays blank. At the first difference, in a stage's arguments or in an effect's
 * outcome, it *catches up*: the stages so far do run, with arguments made from the notes, but each
 * effect only takes the outcome that it has had already. The call has then *left* the trail, and
 * goes on as if there had been none.
 *
 * Whatever else looks at the tape, or lets a stage depend on anything more, must leave the trail
 * first. A call that does so is not noted. lua/gt/grad/trail.lua decides which calls are. */
#ifndef GT_BIND_TRAIL_H
#define GT_BIND_TRAIL_H

#include "bind/bind.h"

/* Calls the function at stack index `first` as a stage, with all above it. Gives the count of
 * results, which take their place. */
int gtl_trail_stage(lua_State *L, gtl_state *state, int first);

/* A binding that touches elements or memory, or whose result depends on them, starts with
 *
 *     if (gtl_is_effect(L))
 *         return gtl_trail_effect(L);
 *
 * which may call it again. Bindings with a signature all do. */
int gtl_trail_effect(lua_State *L);

static inline bool gtl_is_effect(lua_State *L) { return gtl_get_state(L)->hears_effects; }

/* Afterwards the tape is whole, and the call goes on without a trail. */
void gtl_trail_leave(lua_State *L, gtl_state *state);

#endif
