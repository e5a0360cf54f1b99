/* The module gtrun.core: its state, its errors, and its hold on Lua's collector. */
#include <stdarg.h>
#include <stdio.h>

#include "bind/bind.h"
#include "gtrun/gtrun.h"

static const char state_key = 0;

/* Garbage may reach a quarter of the live bytes, or MIN_GARBAGE, or what makes a collection of the
 * Lua heap cheap by comparison. A GPU fills memory far faster, so its bytes count for less. */
enum { MIN_GARBAGE = 32 << 20, HEAP_FACTOR = 8, GPU_DISCOUNT = 16 };

gtl_state *gtl_find_state(lua_State *L) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &state_key);
    gtl_state *state = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return state && state->ctx ? state : NULL;
}

void gtl_fail(lua_State *L, const char *format, ...) {
    char message[2400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    luaL_checkstack(L, 3, message);
    const gtl_state *state = gtl_find_state(L);
    if (state && state->error_locator != LUA_NOREF) {
        lua_rawgeti(L, LUA_REGISTRYINDEX, state->error_locator);
        lua_pushstring(L, message);
        if (lua_pcall(L, 1, 1, 0) == LUA_OK)
            lua_error(L);
    }
    luaL_error(L, "%s", message);
    __builtin_unreachable();
}

static int64_t device_bytes(const gt_context *ctx) {
    int64_t bytes = 0;
    for (int i = 1; i <= ctx->device_count; i++)
        bytes += ctx->devices[i]->bytes;
    return bytes;
}

static int64_t tensor_bytes(const gt_context *ctx) {
    return ctx->devices[0]->bytes + device_bytes(ctx) / (ctx->host_devices ? 1 : GPU_DISCOUNT);
}

static int64_t next_collection(lua_State *L, int64_t live) {
    int64_t heap = (int64_t)lua_gc(L, LUA_GCCOUNT) * 1024;
    return live + GT_MAX(GT_MAX(MIN_GARBAGE, live / 4), heap * HEAP_FACTOR);
}

/* That discount would let a loop that makes a new batch on each turn hold half a gigabyte of old
 * ones. So a device's garbage goes sooner, once the device has done so much work that a collection
 * adds about a hundredth to it. While the device is busy a collection hides behind its work, so it
 * comes the sooner the more there is to gain: that keeps the gradients that gt.grad gave on earlier
 * turns few. Work is counted in bytes moved, so that runs repeat. */
static bool is_worth_collecting_early(lua_State *L, gtl_state *state) {
    enum { WORK_PER_HEAP_BYTE = 1 << 17 };
    const gt_context *ctx = state->ctx;
    int64_t bytes = device_bytes(ctx);
    int64_t live = state->least_on_devices = GT_MIN(state->least_on_devices, bytes);
    int64_t gain = ctx->counts.bytes > ctx->bytes_at_wait ? (bytes - live) / MIN_GARBAGE : 1;
    return bytes - live > GT_MAX(MIN_GARBAGE, live / 8) &&
           (ctx->counts.bytes - state->work_at_collection) / WORK_PER_HEAP_BYTE * gain >
               (int64_t)lua_gc(L, LUA_GCCOUNT) * 1024;
}

void gtl_pace_collector(lua_State *L, gtl_state *state) {
    state->ctx->allocated = false;
    int64_t bytes = tensor_bytes(state->ctx);
    bool due = is_worth_collecting_early(L, state) || bytes > state->collect_at;
    if (due && lua_gc(L, LUA_GCISRUNNING) > 0) {
        lua_gc(L, LUA_GCCOLLECT);
        state->collect_at = next_collection(L, tensor_bytes(state->ctx));
        state->least_on_devices = device_bytes(state->ctx);
        state->work_at_collection = state->ctx->counts.bytes;
    } else if (bytes < state->collect_at / 2 - MIN_GARBAGE) {
        state->collect_at = next_collection(L, bytes);
    }
}

/* Lua frees an object with a finaliser one cycle after it dies, and takes it for live when it
 * schedules that cycle. A loop that makes views thus lengthens each cycle by the garbage of the
 * last, without end. The collector's mode and settings are the host's, so they are left alone:
 * instead the heap is measured afresh whenever it has grown further than an ordinary cycle lets it.
 */
static void bound_heap(lua_State *L, gtl_state *state) {
    enum { GROWTH = 3, SLACK = 4 << 20 };
    if (lua_gc(L, LUA_GCISRUNNING) <= 0) /* stopped by the script, or in a finaliser */
        return;
    if ((int64_t)lua_gc(L, LUA_GCCOUNT) * 1024 > state->heap_limit) {
        lua_gc(L, LUA_GCCOLLECT); /* finalises */
        lua_gc(L, LUA_GCCOLLECT); /* frees */
        state->heap_limit = INT64_MAX;
    }
    int64_t heap = (int64_t)lua_gc(L, LUA_GCCOUNT) * 1024;
    state->heap_limit = GT_MIN(state->heap_limit, heap * GROWTH + SLACK);
}

void *gtl_new_object(lua_State *L, gtl_state *state, size_t size, int user_values) {
    enum { OBJECTS_BETWEEN_LOOKS = 1024 };
    if (++state->objects % OBJECTS_BETWEEN_LOOKS == 0)
        bound_heap(L, state);
    return lua_newuserdatauv(L, size, user_values);
}

static void collect_now(void *data) { lua_gc(((gtl_state *)data)->main_thread, LUA_GCCOLLECT); }

void gtl_set_functions(lua_State *L, int index, gtl_state *state, const luaL_Reg *functions) {
    lua_pushvalue(L, index);
    lua_pushlightuserdata(L, state);
    luaL_setfuncs(L, functions, 1);
    lua_pop(L, 1);
}

void gtl_new_class(lua_State *L, const gtl_module *module, const char *name) {
    lua_newtable(L);
    lua_pushstring(L, name);
    lua_pushvalue(L, -1);
    lua_setfield(L, -3, "__typename");
    lua_setfield(L, -2, "__name");
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    lua_pushvalue(L, -1);
    lua_setfield(L, module->classes, name);
}

static int l_element_size(lua_State *L) {
    lua_pushvalue(L, lua_upvalueindex(1));
    return 1;
}

void gtl_new_typed_class(lua_State *L, const gtl_module *module, gt_dtype type, bool cuda,
                         const char *kind) {
    gtl_new_class(L, module, gt_class_text(type, cuda, kind).text);
    lua_pushinteger(L, gt_dtype_size(type));
    lua_pushcclosure(L, l_element_size, 1);
    lua_setfield(L, -2, "elementSize");
}

static int close_state(lua_State *L) {
    gtl_state *state = lua_touserdata(L, 1);
    if (state->ctx)
        gt_context_destroy(state->ctx);
    state->ctx = NULL;
    return 0;
}

/* Made before any tensor, so that Lua finalises it after them all. */
static gtl_state *new_state(lua_State *L) {
    gtl_state *state = lua_newuserdatauv(L, sizeof *state, 1);
    *state = (gtl_state){.error_locator = LUA_NOREF,
                         .default_type = GT_F64,
                         .collect_at = MIN_GARBAGE,
                         .heap_limit = INT64_MAX};
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, close_state);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &state_key);
    lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    state->main_thread = lua_tothread(L, -1);
    lua_pop(L, 1);
    state->ctx = gt_context_create();
    if (!state->ctx)
        gtl_fail(L, "out of host memory");
    state->ctx->collect = collect_now;
    state->ctx->collect_data = state;
    return state;
}

/* core.set_error_locator(function(message) -> message) */
static int l_set_error_locator(lua_State *L) {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_settop(L, 1);
    gtl_get_state(L)->error_locator = luaL_ref(L, LUA_REGISTRYINDEX);
    return 0;
}

static int new_field(lua_State *L, int core, const char *name) {
    lua_newtable(L);
    lua_pushvalue(L, -1);
    lua_setfield(L, core, name);
    return lua_gettop(L);
}

/* Tensor classes come last: they copy the methods that the others have declared. */
static gtl_opener *const openers[] = {
    gtl_open_views,    gtl_open_elements, gtl_open_pointwise, gtl_open_reduce,   gtl_open_blas,
    gtl_open_index,    gtl_open_random,   gtl_open_layers,    gtl_open_devices,  gtl_open_settings,
    gtl_open_liveness, gtl_open_system,   gtl_open_gzip,      gtl_open_maths,    gtl_open_linalg,
    gtl_open_files,    gtl_open_rnn,      gtl_open_custom,    gtl_open_formulas, gtl_open_locations,
    gtl_open_dlpack,   gtl_open_trace,    gtl_open_trees,     gtl_open_scale,    gtl_open_attention,
    gtl_open_watches,  gtl_open_trail,    gtl_open_storages,  gtl_open_tensors,
};

int luaopen_gtrun_core(lua_State *L) {
    if (gtl_find_state(L)) { /* a script has cleared package.loaded */
        lua_rawgetp(L, LUA_REGISTRYINDEX, &state_key);
        lua_getiuservalue(L, -1, 1);
        return 1;
    }
    gtl_module module = {.state = new_state(L)};
    lua_newtable(L);
    module.core = lua_gettop(L);
    module.torch = new_field(L, module.core, "torch");
    module.nn = new_field(L, module.core, "nn");
    module.classes = new_field(L, module.core, "classes");
    lua_newtable(L);
    module.methods = lua_gettop(L);
    lua_pushliteral(L, GTRUN_VERSION);
    lua_setfield(L, module.core, "version");
    gtl_set_functions(L, module.core, module.state,
                      (luaL_Reg[]){{"set_error_locator", l_set_error_locator}, {0}});
    for (int i = 0; i < GT_COUNT(openers); i++) {
        openers[i](L, &module);
        lua_settop(L, module.methods);
    }
    lua_rawgetp(L, LUA_REGISTRYINDEX, &state_key);
    lua_pushvalue(L, module.core);
    lua_setiuservalue(L, -2, 1);
    lua_settop(L, module.core);
    return 1;
}
