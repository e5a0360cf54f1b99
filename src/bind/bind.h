/* What all Lua bindings share. Every function here may raise a Lua error, so a caller must hold
 * nothing that the collector does not own. */
#ifndef GT_BIND_BIND_H
#define GT_BIND_BIND_H

#include <lauxlib.h>
#include <lua.h>

#include "ops/check.h"

/* Whether a gt.grad or gt.trace call is running (bind/trace.h). */
typedef enum {
    GTL_TRACE_OFF,
    GTL_TRACE_ON,     /* bindings hand their calls to the tracer */
    GTL_TRACE_PAUSED, /* the tracer itself is running, and bindings work as ever */
} gtl_trace_mode;

typedef struct gtl_trail gtl_trail;

/* One for each Lua state. Every binding has it as its first upvalue. */
typedef struct {
    gt_context *ctx;
    lua_State *main_thread;
    /* Registry references to metatables, by [cuda][type]. */
    int tensor_class[2][GT_DTYPE_COUNT], storage_class[2][GT_DTYPE_COUNT];
    int error_locator; /* see lua/gtrun/base/errors.lua */
    gt_dtype default_type;
    bool default_cuda;
    bool shares_cuda; /* it has sent a Cuda storage to another state, or received one */
    bool repeatable;  /* its fresh seeds come from `seeds`, and not from the system */
    gt_generator seeds;
    int64_t collect_at; /* tensor bytes at which the collector runs next */
    /* The fewest bytes that Cuda tensors have held since it last did, and gt_counts.bytes then. */
    int64_t least_on_devices, work_at_collection;
    int64_t heap_limit; /* bytes of Lua's own heap at which it runs */
    gtl_trace_mode tracing;
    int tracer;         /* a registry reference to the function that takes traced calls */
    gtl_trail *trail;   /* that the running call is on (bind/trail.h), or NULL */
    bool hears_effects; /* it is to be told of them */
    unsigned objects;   /* made by gtl_new_object; wraps */
} gtl_state;

/* A userdata is recognised by its size and its mark, which costs less than asking for its
 * metatable and cannot be forged from Lua. */
typedef struct {
    const char *mark;
    gt_tensor tensor;
    int place; /* where bind/notes.c may have it among its objects */
} gtl_tensor_box;

typedef struct {
    const char *mark;
    gt_storage *storage;
} gtl_storage_box;

extern const char gtl_tensor_mark, gtl_storage_mark;

/* ---- State and errors (state.c) ---- */

_Noreturn void gtl_fail(lua_State *L, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

static inline gtl_state *gtl_get_state(lua_State *L) {
    gtl_state *state = lua_touserdata(L, lua_upvalueindex(1));
    if (!state->ctx)
        gtl_fail(L, "torch has been closed");
    return state;
}

static inline gt_context *gtl_context(lua_State *L) { return gtl_get_state(L)->ctx; }

/* For code that is not one of our closures. NULL until gtrun.core is loaded. */
gtl_state *gtl_find_state(lua_State *L);

/* Runs the collector if tensor memory has grown enough since it last ran. */
void gtl_pace_collector(lua_State *L, gtl_state *state);

/* Pushes a userdata that is to have a finaliser, and keeps the heap bounded however many are made.
 */
void *gtl_new_object(lua_State *L, gtl_state *state, size_t size, int user_values);

/* Raises the context's message unless the status is GT_OK. */
static inline void gtl_check(lua_State *L, gtl_state *state, gt_status status) {
    if (status != GT_OK)
        gtl_fail(L, "%s", state->ctx->error);
    if (state->ctx->allocated)
        gtl_pace_collector(L, state);
}

/* Adds the functions to the table at `index`, each with the state as its upvalue. */
void gtl_set_functions(lua_State *L, int index, gtl_state *state, const luaL_Reg *functions);

/* ---- Values (values.c) ---- */

static inline gt_tensor *gtl_to_tensor(lua_State *L, int index) {
    gtl_tensor_box *box = lua_touserdata(L, index);
    return box && lua_rawlen(L, index) == sizeof *box && box->mark == &gtl_tensor_mark
               ? &box->tensor
               : NULL;
}

gt_storage *gtl_to_storage(lua_State *L, int index);
gt_generator *gtl_to_generator(lua_State *L, int index); /* random.c */

/* Numbers, and strings that spell one. */
bool gtl_to_scalar(lua_State *L, int index, gt_scalar *out);

/* For messages: "a torch.FloatTensor", "a string", "nothing". */
gt_text gtl_describe(lua_State *L, int index);

/* "<op>: expected <what> as argument <index>, got ..." */
_Noreturn void gtl_fail_argument(lua_State *L, int index, const char *op, const char *what);

gt_tensor *gtl_check_tensor(lua_State *L, int index, const char *op);
gt_storage *gtl_check_storage(lua_State *L, int index, const char *op);
gt_scalar gtl_check_scalar(lua_State *L, int index, const char *op);
int64_t gtl_check_whole(lua_State *L, int index, const char *op); /* truncates, as Lua 5.1 did */
int gtl_check_dim(lua_State *L, int index, const char *op,
                  const gt_tensor *t); /* gives it from 0 */

/* Reads a LongStorage, or the numbers from `index` to the top, and returns how many. */
int gtl_check_sizes(lua_State *L, int index, const char *op, int64_t size[GT_MAX_DIMS]);
bool gtl_is_sizes(lua_State *L, int index); /* a LongStorage */

gt_tensor *gtl_push_tensor(lua_State *L, gtl_state *state, gt_dtype type, bool cuda); /* empty */
gt_tensor *gtl_push_view(lua_State *L, gtl_state *state, const gt_tensor *view);
void gtl_push_storage(lua_State *L, gtl_state *state, gt_storage *storage); /* shares it */
gt_storage *gtl_push_new_storage(lua_State *L, gtl_state *state, gt_dtype type, bool cuda,
                                 int64_t size);
void gtl_push_sizes(lua_State *L, gtl_state *state, int count, const int64_t *values);

/* An integer for the integer types, otherwise a float. */
static inline void gtl_push_scalar(lua_State *L, gt_dtype type, gt_scalar value) {
    if (gt_dtype_is_floating(type))
        lua_pushnumber(L, value.value);
    else
        lua_pushinteger(L, value.whole);
}

/* An element in host memory. Scripts loop over these, so floats take the shortest way. */
static inline void gtl_push_element(lua_State *L, gt_dtype type, const char *data,
                                    int64_t position) {
    if (type == GT_F32)
        lua_pushnumber(L, ((const float *)data)[position]);
    else if (type == GT_F64)
        lua_pushnumber(L, ((const double *)data)[position]);
    else
        gtl_push_scalar(L, type, gt_element_load(type, data + position * gt_dtype_size(type)));
}

/* Stores the number at `index` likewise. False if it is none, or a fraction for an integer type. */
static inline bool gtl_store_element(lua_State *L, int index, gt_dtype type, char *data,
                                     int64_t position) {
    int exact;
    gt_scalar value = {0};
    if (gt_dtype_is_floating(type))
        value.value = lua_tonumberx(L, index, &exact);
    else
        value.whole = lua_tointegerx(L, index, &exact);
    if (!exact)
        return false;
    if (type == GT_F32)
        ((float *)data)[position] = (float)value.value;
    else if (type == GT_F64)
        ((double *)data)[position] = value.value;
    else
        gt_element_store(type, data + position * gt_dtype_size(type), value);
    return true;
}

/* ---- Each file's share of the module ---- */

/* Stack indices of the tables that are being filled. */
typedef struct {
    gtl_state *state;
    int core;    /* require 'gtrun.core' */
    int torch;   /* core.torch: functions of `torch` */
    int nn;      /* core.nn: the layers' ops */
    int classes; /* core.classes: metatables by name */
    int methods; /* copied into every tensor class */
} gtl_module;

/* Makes a class's metatable, registers it, and leaves it on the stack. */
void gtl_new_class(lua_State *L, const gtl_module *module, const char *name);
/* The same for a "Tensor" or a "Storage". Its `elementSize` needs no object, as in Torch7. */
void gtl_new_typed_class(lua_State *L, const gtl_module *module, gt_dtype type, bool cuda,
                         const char *kind);

typedef void gtl_opener(lua_State *L, const gtl_module *module);
gtl_opener gtl_open_views, gtl_open_elements, gtl_open_pointwise, gtl_open_reduce, gtl_open_blas;
gtl_opener gtl_open_index, gtl_open_random, gtl_open_layers, gtl_open_scale, gtl_open_devices,
    gtl_open_system;
gtl_opener gtl_open_attention, gtl_open_rnn, gtl_open_custom, gtl_open_formulas;
gtl_opener gtl_open_liveness, gtl_open_settings, gtl_open_storages, gtl_open_tensors;
gtl_opener gtl_open_gzip, gtl_open_grids;
gtl_opener gtl_open_locations, gtl_open_dlpack;
gtl_opener gtl_open_maths, gtl_open_linalg;
gtl_opener gtl_open_files, gtl_open_trace, gtl_open_trail, gtl_open_trees, gtl_open_watches;

/* __index and __newindex of tensors (subscript.c). The second upvalue is the class. */
int gtl_tensor_index(lua_State *L);
int gtl_tensor_newindex(lua_State *L);

/* Fills a tensor, which it resizes, from nested tables of numbers (elements.c). */
void gtl_fill_from_table(lua_State *L, gtl_state *state, gt_tensor *t, int index);
/* Pushes nested tables of the tensor's elements. */
void gtl_push_table(lua_State *L, gtl_state *state, const gt_tensor *t);

int luaopen_gtrun_core(lua_State *L);

#endif
