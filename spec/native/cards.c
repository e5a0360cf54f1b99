/* Reaches into the CUDA back end where there is no card: presents made-up cards to discovery, and
 * makes host-backed device 1 compile the kernels of what it launches, or lag as if it were doing
 * so. */
#include <stdio.h>
#include <string.h>

#include "bind/bind.h"
#include "cuda/probe.h"

static struct {
    int driver, count, count_error, open_errors[4], opened;
    gt_card cards[4];
} machine;

static int driver_version(void) { return machine.driver; }

static int count(int *out) {
    *out = machine.count;
    return machine.count_error;
}

static int card(int ordinal, gt_card *out) {
    *out = machine.cards[ordinal];
    return 0;
}

static int open_context(int ordinal, bool extra, void **context) {
    (void)extra, (void)context;
    machine.opened |= 1 << ordinal;
    return machine.open_errors[ordinal] ? machine.open_errors[ordinal] : 999;
}

static int field(lua_State *L, const char *key, int absent) {
    int value = lua_getfield(L, -1, key) == LUA_TNIL ? absent : (int)lua_tointeger(L, -1);
    lua_pop(L, 1);
    return value;
}

static void *cuda_symbol(lua_State *L, const char *name) {
    gtl_state *state = gtl_find_state(L);
    void *symbol;
    gtl_check(L, state, gt_cuda_symbol(state->ctx, name, &symbol));
    return symbol;
}

/* present{driver = 13000, error = 0, {name =, capability =, mode =, error =}, ...} */
static int l_present(lua_State *L) {
    *(gt_probe *)cuda_symbol(L, "gt_cuda_probe") =
        (gt_probe){driver_version, count, card, open_context};
    machine.driver = field(L, "driver", 99000);
    machine.count_error = field(L, "error", 0);
    machine.count = (int)GT_MIN(lua_rawlen(L, 1), 4);
    for (int i = 0; i < machine.count; i++, lua_pop(L, 2)) {
        lua_rawgeti(L, 1, i + 1);
        machine.open_errors[i] = field(L, "error", 0);
        machine.cards[i] = (gt_card){.pci_address = "00000000:01:00.0",
                                     .capability = field(L, "capability", 90),
                                     .mode = (gt_compute_mode)field(L, "mode", 0)};
        lua_getfield(L, -1, "name");
        snprintf(machine.cards[i].name, sizeof machine.cards[i].name, "%s", lua_tostring(L, -1));
    }
    return 0;
}

/* The cards on which a context was asked for, as bits. */
static int l_opened(lua_State *L) {
    lua_pushinteger(L, machine.opened);
    return 1;
}

static struct {
    gt_backend backend;
    gt_status (*launch)(gt_lane *, const gt_step *);
    gt_status (*compile)(gt_context *, int, const gt_step *, int *);
    int capability, kernels;
} shadow;

static gt_status compile_and_launch(gt_lane *lane, const gt_step *step) {
    if (shadow.capability)
        GT_TRY(shadow.compile(lane->ctx, shadow.capability, step, &shadow.kernels));
    return shadow.launch(lane, step);
}

/* compile_for(capability, or 0 to stop) -> how many kernels have been compiled since the last call
 */
static int l_compile_for(lua_State *L) {
    gt_context *ctx = gtl_find_state(L)->ctx;
    luaL_argcheck(L, ctx->host_devices, 1, "needs host-backed devices");
    if (!shadow.launch) {
        *(void **)&shadow.compile = cuda_symbol(L, "gt_cuda_compile_step");
        shadow.backend = *ctx->devices[1]->backend;
        shadow.backend.fusions = cuda_symbol(L, "gt_cuda_fusions");
        *(void **)&shadow.backend.accepts = cuda_symbol(L, "gt_cuda_accepts");
        shadow.launch = shadow.backend.launch;
        shadow.backend.launch = compile_and_launch;
        ctx->devices[1]->backend = &shadow.backend;
    }
    shadow.capability = (int)luaL_checkinteger(L, 1);
    lua_pushinteger(L, shadow.kernels);
    shadow.kernels = 0;
    return 1;
}

static struct {
    gt_backend backend;
    const gt_backend *real;
    int waiting, most; /* segments that have been prepared and not launched */
    bool starves;
} lag;

static bool never_ready(gt_lane *lane, const gt_step *steps, int count) {
    (void)steps, (void)count;
    lag.waiting = lane->behind ? lag.waiting + 1 : 1;
    lag.most = GT_MAX(lag.most, lag.waiting);
    return true;
}

/* A backlog needs freed memory to stay in a pool, where a host-backed device has its late blocks.
 */
static gt_status allocate_in_pool(gt_lane *lane, int64_t bytes, bool pinned, gt_block *block) {
    bool late = block->late;
    if (lag.starves && lane->behind && late)
        return GT_ENOMEM;
    block->late = !pinned;
    gt_status status = lag.real->allocate(lane, bytes, pinned, block);
    block->late = late;
    return status;
}

static gt_status launch_or_starve(gt_lane *lane, const gt_step *step) {
    if (!lag.starves || !lane->behind)
        return lag.real->launch(lane, step);
    lag.starves = false;
    return gt_fail(lane->ctx, GT_ENOMEM, "a step has no scratch memory");
}

/* starve(): once there is a backlog, the next segment finds no memory, and nor does one launch. */
static int l_starve(lua_State *L) {
    (void)L;
    lag.starves = true;
    return 0;
}

/* lag() -> the most segments that have been in a backlog since the last call. From the first call
 * on, which must come before any tensor, device 1 is never ready for a new segment. */
static int l_lag(lua_State *L) {
    gt_context *ctx = gtl_find_state(L)->ctx;
    luaL_argcheck(L, ctx->host_devices, 1, "needs host-backed devices");
    if (!lag.real) {
        lag.real = ctx->devices[1]->backend;
        lag.backend = *lag.real;
        lag.backend.prepare = never_ready;
        lag.backend.allocate = allocate_in_pool;
        lag.backend.launch = launch_or_starve;
        ctx->devices[1]->backend = &lag.backend;
    }
    lua_pushinteger(L, lag.most);
    lag.most = 0;
    return 1;
}

/* trusts_attention(cuDNN's version, capability, whether the length is padded) -> boolean */
static int l_trusts_attention(lua_State *L) {
    bool (*is_sound)(size_t, int, bool);
    *(void **)&is_sound = cuda_symbol(L, "gt_dnn_attention_is_sound");
    lua_pushboolean(L, is_sound((size_t)luaL_checkinteger(L, 1), (int)luaL_checkinteger(L, 2),
                                lua_toboolean(L, 3)));
    return 1;
}

/* convolves_in(tensor, capability) -> the bytes of an element that cuDNN gets for such a tensor */
static int l_convolves_in(lua_State *L) {
    gt_dtype (*type_for)(gt_dtype, int);
    *(void **)&type_for = cuda_symbol(L, "gt_dnn_convolution_type");
    gt_dtype type = gtl_check_tensor(L, 1, "convolves_in")->type;
    lua_pushinteger(L, gt_dtype_size(type_for(type, (int)luaL_checkinteger(L, 2))));
    return 1;
}

int luaopen_spec_cards(lua_State *L);

int luaopen_spec_cards(lua_State *L) {
    static const luaL_Reg functions[] = {{"present", l_present},
                                         {"opened", l_opened},
                                         {"compile_for", l_compile_for},
                                         {"trusts_attention", l_trusts_attention},
                                         {"convolves_in", l_convolves_in},
                                         {"lag", l_lag},
                                         {"starve", l_starve},
                                         {0}};
    luaL_newlib(L, functions);
    return 1;
}
