/* Calls from Lua into a module, with the loans that last as long, and calls from it back to Lua. */
#include "th.h"

static void read_loan(lua_State *L, void *data) {
    th_loan *loan = data;
    int references = loan->before.refcount;
    if (th_push_twin(L, loan->tensor)) {
        th_read(L, -1, loan->tensor);
        lua_pop(L, 1);
    }
    loan->before = *loan->tensor;
    loan->before.refcount = references;
}

void th_lend(th_tensor *t) {
    th_call *call = th_running;
    if (t->lent)
        return;
    if (call->loan_count == call->loan_room) {
        int room = 2 * call->loan_room + 8;
        call->loans = THRealloc(call->loans, room * (ptrdiff_t)sizeof *call->loans);
        call->loan_room = room;
    }
    th_untrack(&t->made);
    th_retain(t);
    t->lent = true;
    th_loan *loan = &call->loans[call->loan_count++];
    *loan = (th_loan){t, *t};
    if (t->state)
        th_in_lua(call->state, read_loan, loan);
}

static bool has_changed(const th_loan *loan) {
    const th_tensor *t = loan->tensor, *before = &loan->before;
    size_t bytes = (size_t)t->nDimension * sizeof(long);
    return t->storage != before->storage || t->storageOffset != before->storageOffset ||
           t->nDimension != before->nDimension || memcmp(t->size, before->sizes, bytes) != 0 ||
           memcmp(t->stride, before->strides, bytes) != 0;
}

/* Hands the loans back to Lua, with the shapes that the module has given them. */
static int write_loans(lua_State *L) {
    const th_call *call = th_running;
    for (int i = 0; i < call->loan_count; i++) {
        th_tensor *t = call->loans[i].tensor;
        if (has_changed(&call->loans[i]) && th_push_twin(L, t)) {
            th_write(L, -1, t);
            lua_pop(L, 1);
        }
    }
    return 0;
}

static void end_loans(th_call *call, bool failed) {
    for (int i = 0; i < call->loan_count; i++) {
        th_tensor *t = call->loans[i].tensor;
        t->lent = false;
        /* An error has skipped the `free` that goes with a `newContiguous`. */
        if (failed)
            t->refcount = THMin(t->refcount, call->loans[i].before.refcount);
        /* If only the loan and the Lua tensor hold it, it must not keep Lua from freeing memory. */
        if (t->state && t->refcount == 2 && !t->pinned)
            th_set_storage(t, NULL);
        th_free(t);
    }
    free(call->loans);
}

/* The error on top was raised one level further from the script than its function knew. */
static _Noreturn void raise_again(lua_State *L) {
    lua_Debug frame;
    if (lua_type(L, -1) != LUA_TSTRING || strstr(lua_tostring(L, -1), ".lua:"))
        lua_error(L);
    const char *message = lua_tostring(L, -1);
    if (lua_getstack(L, 0, &frame) && lua_getinfo(L, "n", &frame) && frame.name)
        message = luaL_gsub(L, message, "to '?'", lua_pushfstring(L, "to '%s'", frame.name));
    gtrun_error(L, "%s", message);
}

/* The upvalue is the module's function. */
static int run_call(lua_State *L) {
    THCState *state = th_state(L);
    lua_State *listener = th_listener;
    th_call call = {.outer = th_running, .state = state};
    th_running = &call;
    th_listener = L;
    state->calls++;
    state->turn++;
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    bool failed = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0) != LUA_OK;
    (void)lua_checkstack(L, LUA_MINSTACK);
    th_take_devices(state);
    lua_pushcfunction(L, write_loans);
    failed |= lua_pcall(L, 0, 0, 0) != LUA_OK;
    th_running = call.outer;
    th_listener = listener;
    if (--state->calls == 0)
        state->device_count = 0;
    end_loans(&call, failed);
    if (failed)
        th_strand(L, &call.made);
    while (call.made)
        th_untrack(call.made);
    th_let_go(L, state);
    if (failed)
        raise_again(L);
    return lua_gettop(L);
}

void th_wrap(lua_State *L) {
    th_state(L);
    lua_pushcclosure(L, run_call, 1);
}

void luaT_pushcclosure(lua_State *L, lua_CFunction function, int upvalues) {
    lua_pushcclosure(L, function, upvalues);
    th_wrap(L);
}

static void mark_loans(const th_call *call, bool lent) {
    for (int i = 0; i < call->loan_count; i++)
        call->loans[i].tensor->lent = lent;
}

static void read_loans(lua_State *L, void *data) {
    th_call *call = data;
    for (int i = 0; i < call->loan_count; i++)
        read_loan(L, &call->loans[i]);
}

/* Lua has the tensors back for as long as it runs. */
int luaT_pcall(lua_State *L, int arguments, int results, int handler) {
    th_call *call = th_running;
    if (!call)
        return lua_pcall(L, arguments, results, handler);
    th_take_devices(call->state);
    write_loans(L);
    mark_loans(call, false);
    int status = lua_pcall(L, arguments, results, handler);
    mark_loans(call, true);
    call->state->turn++;
    th_in_lua(call->state, read_loans, call);
    return status;
}

void luaT_call(lua_State *L, int arguments, int results) {
    if (luaT_pcall(L, arguments, results, 0) != LUA_OK)
        lua_error(L);
}
