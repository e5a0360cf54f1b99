/* Tracing: how gt.grad and gt.trace see a function's tensor calls (lua/gt/grad/dispatch.lua).
 *
 * While tracing is on, each binding that reads or writes elements hands its call to the tracer, a
 * Lua function, which runs with tracing paused. Views need no such help: a traced value carries a
 * label, which its views inherit, and its geometry tells the rest. */
#ifndef GT_BIND_TRACE_H
#define GT_BIND_TRACE_H

#include "bind/bind.h"

/* For our own closures. */
static inline bool gtl_is_tracing(lua_State *L) {
    return gtl_get_state(L)->tracing == GTL_TRACE_ON;
}

/* A negative label marks what Torch7 would have given as a number, such as a sum. */
static inline bool gtl_stands_for_number(const gt_tensor *t) {
    return t->label < 0 && t->dim == 1 && t->size[0] == 1;
}

/* A traced value's memory is reused once its call returns, so it must not be touched again. */
_Noreturn void gtl_fail_expired(lua_State *L, const char *op);

static inline void gtl_check_unexpired(lua_State *L, const char *op, const gt_tensor *t) {
    const gtl_state *state = t->label ? gtl_find_state(L) : NULL;
    if (state && state->tracing == GTL_TRACE_OFF)
        gtl_fail_expired(L, op);
}

void gtl_push_running_function(lua_State *L);

/* Pushes the tracer and its first arguments: the running binding, `name`, and `signature` or nil.
 */
void gtl_push_trace_call(lua_State *L, const gtl_state *state, const char *name,
                         const char *signature);

/* Calls the function at stack index `first` with all above it, and gives the count of results. The
 * mode is put back afterwards, also on an error, and the function cannot yield. */
int gtl_call_in_mode(lua_State *L, gtl_state *state, gtl_trace_mode mode, int first);

/* Each of these hands the running binding's call to the tracer, and is the binding's result. */
int gtl_trace(lua_State *L, const char *name);
int gtl_trace_foreign(lua_State *L, const char *op); /* an op that a script or a module made */
/* The tracer gets the view, and the value at stack index `value` unless that is 0. */
int gtl_trace_view(lua_State *L, const char *name, const gt_tensor *view, int value);

/* Before foreign code gets t's address. Raises if a gradient would be lost there. */
void gtl_trace_exposure(lua_State *L, gtl_state *state, const char *op, const gt_tensor *t);

#endif
