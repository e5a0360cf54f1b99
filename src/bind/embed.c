/* The functions for hosts, of <gtrun/embed.h>. Each runs its body in a protected call, since an
 * error outside one would end the process. */
#include "bind/embed.h"

#include "door/foreign.h"
#include "ops/pointwise.h"

/* ---- Protected calls ---- */

static int as_text(lua_State *L) {
    luaL_tolstring(L, 1, NULL);
    return 1;
}

int gtl_protect(lua_State *L, lua_CFunction body, const void *data, int index, int arguments,
                int results) {
    enum { PUSHED = 4 };
    int base = lua_gettop(L) - arguments;
    if (!lua_checkstack(L, PUSHED + GT_MAX(results, 0))) {
        lua_settop(L, GT_MIN(base, lua_gettop(L) - 1));
        lua_pushliteral(L, "Lua's stack is full: pop the results and messages of earlier calls");
        return LUA_ERRMEM;
    }
    index = index == 0 ? 0 : lua_absindex(L, index);
    bool exists = index < LUA_REGISTRYINDEX || (index > 0 && index <= base);
    lua_pushcfunction(L, as_text);
    lua_pushcfunction(L, body);
    lua_pushlightuserdata(L, (void *)data);
    if (exists)
        lua_pushvalue(L, index);
    else
        lua_pushnil(L);
    lua_rotate(L, base + 1, PUSHED);
    int status = lua_pcall(L, 2 + arguments, results, base + 1);
    lua_remove(L, base + 1);
    return status;
}

gt_tensor *gtl_protected_tensor(lua_State *L, const char *op) {
    gt_tensor *t = gtl_to_tensor(L, 2);
    if (!t)
        gtl_fail(L, "%s: expected a tensor at that index, got %s", op, gtl_describe(L, 2).text);
    return t;
}

/* ---- Opening, loading and calling ---- */

typedef struct {
    int options, version;
} attachment;

static int attach(lua_State *L) {
    const attachment *wanted = lua_touserdata(L, 1);
    luaL_checkversion(L);
    gtl_check_version(L, wanted->version); /* first: a later version may have more options */
    if (wanted->options & ~(GTRUN_COMPAT | GTRUN_LAUNCHER | GTRUN_HOST_BACKED))
        gtl_fail(L, "gtrun_attach: %d is not a set of its options", wanted->options);
    gtl_add_packages(L);
    gtrun_open_version(L, wanted->version);
    gtl_require(L, "gtrun.core");
    lua_pushboolean(L, true);
    lua_setfield(L, -2, "embedded");
    gtl_state *state = gtl_open_state(L, "gtrun_attach");
    if (wanted->options & GTRUN_HOST_BACKED)
        gtl_check(L, state, gt_use_host_devices(state->ctx, 1));
    if (wanted->options & (GTRUN_COMPAT | GTRUN_LAUNCHER)) {
        gtl_require(L, wanted->options & GTRUN_LAUNCHER ? "gtrun.launcher" : "gtrun.luajit");
        lua_call(L, 0, 0);
    }
    return 0;
}

int gtrun_attach_version(lua_State *L, int options, int version) {
    return gtl_protect(L, attach, &(attachment){options, version}, 0, 0, 0);
}

static int load(lua_State *L) {
    gtl_open_state(L, "gtrun_load");
    gtl_require(L, "torch");
    lua_getfield(L, -1, "load");
    lua_pushstring(L, lua_touserdata(L, 1));
    lua_call(L, 1, 1);
    return 1;
}

int gtrun_load(lua_State *L, const char *file) { return gtl_protect(L, load, file, 0, 0, 1); }

static int call(lua_State *L) {
    const char *method = lua_touserdata(L, 1);
    bool indexable = lua_istable(L, 2) || lua_type(L, 2) == LUA_TUSERDATA;
    if (!method || !indexable || lua_getfield(L, 2, method) == LUA_TNIL)
        gtl_fail(L, "gtrun_call: expected an object with the method '%s' at that index, got %s",
                 method ? method : "", gtl_describe(L, 2).text);
    lua_replace(L, 1);
    lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
    return lua_gettop(L);
}

static int refuse_index(lua_State *L) {
    gtl_fail(L, "gtrun_call: the index %d is of an argument; push the object before its arguments",
             *(const int *)lua_touserdata(L, 1));
}

static int refuse_counts(lua_State *L) {
    const int *counts = lua_touserdata(L, 1);
    gtl_fail(L, "gtrun_call: cannot take %d arguments and give %d results with %d values stacked",
             counts[0], counts[1], counts[2]);
}

int gtrun_call(lua_State *L, int index, const char *method, int arguments, int results) {
    /* Lua keeps a call's number of results in a short. */
    if (arguments < 0 || arguments > lua_gettop(L) || results < LUA_MULTRET || results > INT16_MAX)
        return gtl_protect(L, refuse_counts, (int[]){arguments, results, lua_gettop(L)}, 0, 0, 0);
    int depth = lua_gettop(L) - lua_absindex(L, index);
    if (index != 0 && depth >= 0 && depth < arguments)
        return gtl_protect(L, refuse_index, &index, 0, arguments, 0);
    return gtl_protect(L, call, method, index, arguments, results);
}

/* ---- The host's memory ---- */

void gtl_push_wrapped(lua_State *L, gtl_state *state, const char *op, const gtrun_buffer *buffer) {
    gtl_check_dtype(L, op, (int)buffer->type);
    gt_tensor *t = gtl_push_tensor(L, state, buffer->type, buffer->device != 0);
    gtl_check(L, state, gt_tensor_wrap(state->ctx, op, t, buffer));
}

typedef struct {
    const gtrun_buffer *buffer;
    int version; /* which fields the buffer has */
} wrapping;

static int wrap(lua_State *L) {
    const wrapping *wanted = lua_touserdata(L, 1);
    const gtrun_buffer *buffer = wanted->buffer;
    gtl_check_version(L, wanted->version);
    if (!buffer)
        gtl_fail(L, "gtrun_wrap: expected a gtrun_buffer, got NULL");
    gtl_push_wrapped(L, gtl_open_state(L, "gtrun_wrap"), "gtrun_wrap", buffer);
    return 1;
}

int gtrun_wrap_version(lua_State *L, const gtrun_buffer *buffer, int version) {
    return gtl_protect(L, wrap, &(wrapping){buffer, version}, 0, 0, 1);
}

static int unwrap(lua_State *L) {
    static const char op[] = "gtrun_unwrap";
    gtl_state *state = gtl_open_state(L, op);
    gtl_check(L, state, gt_tensor_unwrap(state->ctx, op, gtl_protected_tensor(L, op)));
    return 0;
}

int gtrun_unwrap(lua_State *L, int index) { return gtl_protect(L, unwrap, NULL, index, 0, 0); }

static int read_into(lua_State *L) {
    static const char op[] = "gtrun_read";
    gtl_state *state = gtl_open_state(L, op);
    const gtrun_buffer *buffer = lua_touserdata(L, 1);
    const gt_tensor *from = gtl_protected_tensor(L, op);
    if (gt_tensor_count(from) != buffer->size[0])
        gtl_fail(L, "%s: expected a tensor of %" PRId64 " elements, got the size %s", op,
                 buffer->size[0], gt_shape_text(from).text);
    gtl_push_wrapped(L, state, op, buffer);
    gtl_check(L, state, gt_copy(state->ctx, gtl_to_tensor(L, -1), from, false));
    return 0;
}

int gtrun_read(lua_State *L, int index, gt_dtype type, void *to, int64_t count) {
    gtrun_buffer buffer = {.data = to, .type = type, .dim = 1, .size = &count};
    return gtl_protect(L, read_into, &buffer, index, 0, 0);
}

static int wait_for_devices(lua_State *L) {
    gtl_state *state = gtl_open_state(L, "gtrun_wait");
    gtl_check(L, state, gt_wait_all(state->ctx));
    return 0;
}

int gtrun_wait(lua_State *L) { return gtl_protect(L, wait_for_devices, NULL, 0, 0, 0); }
