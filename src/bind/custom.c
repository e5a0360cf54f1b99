/* Lua functions for the ops that users add, with gtrun_register or gt.kernel. */
#include "bind/custom.h"

#include <stdio.h>
#include <string.h>

#include "bind/api.h"
#include "bind/trace.h"
#include "ops/custom.h"

/* Gives the userdata on top of the stack a copy of a string, as its user value `slot`. */
static const char *keep_string(lua_State *L, int slot, const char *text) {
    const char *kept = lua_pushstring(L, text);
    lua_setiuservalue(L, -2, slot);
    return kept;
}

/* Copies the strings, of which the last two may be NULL. */
static gt_custom *push_custom(lua_State *L, const char *name, const char *source,
                              const char *kernel) {
    gt_custom *custom = lua_newuserdatauv(L, sizeof *custom, 3);
    *custom = (gt_custom){0};
    custom->name = keep_string(L, 1, name);
    custom->source = keep_string(L, 2, source);
    custom->kernel = keep_string(L, 3, kernel);
    return custom;
}

static void add_parameter(lua_State *L, gt_custom *custom, const char *name,
                          gt_parameter parameter) {
    if (parameter.access ? custom->tensor_count == GTRUN_MAX_TENSORS
                         : custom->parameter_count - custom->tensor_count == GTRUN_MAX_NUMBERS)
        gtl_fail(L, "%s: an op takes at most %d tensors and %d numbers", custom->name,
                 GTRUN_MAX_TENSORS, GTRUN_MAX_NUMBERS);
    snprintf(parameter.name, sizeof parameter.name, "%s", name);
    custom->parameters[custom->parameter_count++] = parameter;
    custom->tensor_count += parameter.access != 0;
    custom->generic |= parameter.generic;
}

/* The size on top of the stack, which it pops. In a gtrun_launch, 0 would ask for the default. */
static int64_t take_size(lua_State *L, const char *op, const char *key, int64_t least) {
    int exact;
    int64_t size = lua_tointegerx(L, -1, &exact);
    if (!exact || size < least)
        gtl_fail(L, "%s: expected whole numbers from %" PRId64 " as the launch's %s, got %s", op,
                 least, key, luaL_tolstring(L, -1, NULL));
    lua_pop(L, 1);
    return size;
}

static void take_sizes(lua_State *L, const char *op, const char *key, int64_t *sizes) {
    if (!lua_istable(L, -1)) {
        sizes[0] = take_size(L, op, key, 1);
        return;
    }
    lua_Unsigned count = lua_rawlen(L, -1);
    if (count < 1 || count > 3)
        gtl_fail(L, "%s: expected one to three sizes as the launch's %s", op, key);
    for (int d = 0; d < (int)count; d++) {
        lua_rawgeti(L, -1, d + 1);
        sizes[d] = take_size(L, op, key, 1);
    }
    lua_pop(L, 1);
}

/* The first argument: {blocks =, threads =, sharedBytes =}. */
static void take_launch(lua_State *L, const char *op, gtrun_launch *launch) {
    for (lua_pushnil(L); lua_next(L, 1);) {
        const char *key = lua_type(L, -2) == LUA_TSTRING ? lua_tostring(L, -2) : "";
        if (strcmp(key, "blocks") == 0)
            take_sizes(L, op, key, launch->blocks);
        else if (strcmp(key, "threads") == 0)
            take_sizes(L, op, key, launch->threads);
        else if (strcmp(key, "sharedBytes") == 0)
            launch->shared_bytes = take_size(L, op, key, 0);
        else
            gtl_fail(L, "%s: a launch has blocks, threads and sharedBytes, got the key %s", op,
                     luaL_tolstring(L, -2, NULL));
    }
}

static void take_arguments(lua_State *L, const gt_custom *custom, int first, gt_custom_call *call) {
    if (lua_gettop(L) >= first + custom->parameter_count)
        gtl_fail(L, "%s: expected %d arguments, got %d", custom->name, custom->parameter_count,
                 lua_gettop(L) - first + 1);
    for (int i = 0, tensors = 0; i < custom->parameter_count; i++) {
        const gt_parameter *parameter = &custom->parameters[i];
        int at = first + i;
        if (parameter->access)
            call->tensor[tensors++] = parameter->optional && lua_isnoneornil(L, at)
                                          ? NULL
                                          : gtl_check_tensor(L, at, custom->name);
        else if (parameter->is_boolean && lua_isboolean(L, at))
            call->number[i - tensors] = gt_whole(lua_toboolean(L, at));
        else
            call->number[i - tensors] = gtl_check_scalar(L, at, custom->name);
    }
}

/* An input that is also a result goes on as a copy, so that resizing the result leaves it alone. */
static void prepare(lua_State *L, const gt_custom *custom, gt_custom_call *call,
                    gt_tensor *before) {
    for (int i = 0; i < custom->tensor_count; i++)
        for (int j = 0; call->tensor[i] && j < custom->tensor_count; j++)
            if (call->tensor[j] == call->tensor[i] && custom->parameters[i].access == GT_READ &&
                custom->parameters[j].access != GT_READ)
                call->tensor[i] = memcpy(&before[i], call->tensor[j], sizeof *before);
    double numbers[GTRUN_MAX_NUMBERS];
    for (int i = 0; i < GTRUN_MAX_NUMBERS; i++)
        numbers[i] = call->number[i].value;
    custom->prepare(L, call->tensor, numbers, &call->launch);
}

/* op([launch,] arguments...) -> the tensors that it writes */
static int l_call(lua_State *L) {
    gtl_state *state = gtl_get_state(L);
    gt_custom *custom = lua_touserdata(L, lua_upvalueindex(2));
    if (gtl_is_tracing(L))
        return gtl_trace_foreign(L, custom->name);
    gt_custom_call call = {0};
    gt_tensor before[GT_MAX_OPERANDS];
    int first = custom->raw && lua_istable(L, 1) ? 2 : 1, results = 0;
    if (first == 2)
        take_launch(L, custom->name, &call.launch);
    take_arguments(L, custom, first, &call);
    lua_settop(L, first + custom->parameter_count - 1);
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    gtl_check(L, state, gt_custom_check(state->ctx, custom, &call));
    if (custom->prepare)
        prepare(L, custom, &call, before);
    gtl_check(L, state, gt_custom_submit(state->ctx, custom, &call));
    for (int i = 0; i < custom->parameter_count; i++) {
        gt_access access = custom->parameters[i].access;
        if (access && access != GT_READ) {
            lua_pushvalue(L, first + i);
            results++;
        }
    }
    return results;
}

/* Replaces the op on top of the stack by the function that calls it. */
static void finish_custom(lua_State *L, gtl_state *state) {
    gt_custom *custom = lua_touserdata(L, -1);
    if (custom->tensor_count == 0)
        gtl_fail(L, "%s: an op needs at least one tensor, which says where it runs", custom->name);
    gtl_check(L, state, gt_custom_choose_kind(state->ctx, custom));
    gtl_anchor(L);
    lua_pushlightuserdata(L, state);
    lua_insert(L, -2);
    lua_pushcclosure(L, l_call, 2);
}

static void add_operand(lua_State *L, gt_custom *custom, const gtrun_operand *operand) {
    bool generic = operand->type == GTRUN_FLOATING;
    if ((unsigned)operand->access > GTRUN_UPDATES ||
        (!generic && (unsigned)operand->type >= GT_DTYPE_COUNT))
        gtl_fail(L, "gtrun_register: %s: the access or the type of %s is not valid", custom->name,
                 operand->name);
    if (operand->optional && custom->parameter_count == 0)
        gtl_fail(L, "gtrun_register: %s: the first tensor cannot be optional", custom->name);
    add_parameter(L, custom, operand->name,
                  (gt_parameter){.access = (gt_access)(GT_READ + operand->access),
                                 .type = generic ? GT_F32 : (gt_dtype)operand->type,
                                 .generic = generic,
                                 .optional = operand->optional});
}

void gtrun_register_version(lua_State *L, const gtrun_op *op, int version) {
    gtl_check_version(L, version);
    gtl_state *state = gtl_open_state(L, "gtrun_register");
    if (!op || !op->name || !lua_istable(L, -1))
        gtl_fail(L, "gtrun_register: expected an op with a name, and a table on top of the stack");
    if (!op->source != !op->kernel || (!op->source && !op->cpu))
        gtl_fail(L, "gtrun_register: %s needs a CPU function, or CUDA source and its kernel's name",
                 op->name);
    if (op->numbers < 0)
        gtl_fail(L, "gtrun_register: %s cannot take %d numbers", op->name, op->numbers);
    gt_custom *custom = push_custom(L, op->name, op->source, op->kernel);
    custom->prepare = op->prepare;
    custom->cpu = op->cpu;
    for (int i = 0; i < GTRUN_MAX_TENSORS && op->tensors[i].name; i++)
        add_operand(L, custom, &op->tensors[i]);
    for (int i = 0; i < op->numbers; i++)
        add_parameter(L, custom, "", (gt_parameter){.type = GT_F64});
    finish_custom(L, state);
    lua_setfield(L, -2, op->name);
}

static bool has_flag(lua_State *L, const char *key) {
    lua_getfield(L, -1, key);
    bool set = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return set;
}

/* core.kernel(name, source, parameters) -> function; see gt.kernel.Parameter */
static int l_kernel(lua_State *L) {
    const char *name = luaL_checkstring(L, 1);
    luaL_checktype(L, 3, LUA_TTABLE);
    gt_custom *custom = push_custom(L, name, luaL_checkstring(L, 2), name);
    custom->raw = true;
    for (int i = 1; lua_rawgeti(L, 3, i) == LUA_TTABLE; i++) {
        gt_parameter parameter = {.generic = has_flag(L, "generic"),
                                  .is_unsigned = has_flag(L, "unsigned"),
                                  .is_boolean = has_flag(L, "boolean")};
        if (has_flag(L, "pointer"))
            parameter.access = has_flag(L, "constant") ? GT_READ : GT_UPDATE;
        lua_getfield(L, -1, "kind");
        const char *kind = luaL_checkstring(L, -1);
        while (parameter.type < GT_F64 && strcmp(gt_dtypes[parameter.type].name, kind) != 0)
            parameter.type++;
        lua_getfield(L, -2, "name");
        add_parameter(L, custom, luaL_checkstring(L, -1), parameter);
        lua_pop(L, 3);
    }
    lua_pop(L, 1);
    finish_custom(L, gtl_get_state(L));
    return 1;
}

void gtl_open_custom(lua_State *L, const gtl_module *module) {
    gtl_set_functions(L, module->core, module->state, (luaL_Reg[]){{"kernel", l_kernel}, {0}});
}
