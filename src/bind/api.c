/* The public C API of <gtrun/gtrun.h>. */
#include <stdarg.h>
#include <stdio.h>

#include "bind/custom.h"
#include "queue/queue.h"
#include "queue/transfer.h"

static gtl_state *state_of(lua_State *L) {
    gtl_state *state = gtl_find_state(L);
    if (!state)
        gtl_fail(L, "torch is not loaded: call gtrun_open(L) first");
    return state;
}

static void check_version(lua_State *L, int version) {
    if (version < 1 || version > GTRUN_API_VERSION)
        gtl_fail(L,
                 "this module was built for version %d of gtrun's C API, and gtrun %s offers "
                 "versions up to %d: build it again",
                 version, GTRUN_VERSION, GTRUN_API_VERSION);
}

void gtrun_open_version(lua_State *L, int version) {
    check_version(L, version);
    lua_getglobal(L, "require");
    lua_pushliteral(L, "torch");
    lua_call(L, 1, 0);
}

void gtrun_error(lua_State *L, const char *format, ...) {
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    gtl_fail(L, "%s", message);
}

gt_tensor *gtrun_to_tensor(lua_State *L, int index) { return gtl_to_tensor(L, index); }

static void check_type(lua_State *L, gt_dtype type) {
    if ((unsigned)type >= GT_DTYPE_COUNT)
        gtl_fail(L, "%d is not a gt_dtype", (int)type);
}

gt_tensor *gtrun_check_tensor(lua_State *L, int index, gt_dtype type, int cuda) {
    check_type(L, type);
    gt_tensor *t = gtl_to_tensor(L, index);
    if (cuda == GTRUN_EITHER)
        cuda = t && t->cuda;
    if (!t || t->type != type || t->cuda != (cuda != 0))
        gtl_fail(L, "expected a %s as argument %d, got %s",
                 gt_class_text(type, cuda, "Tensor").text, index, gtl_describe(L, index).text);
    return t;
}

gt_tensor *gtrun_push_tensor(lua_State *L, gt_dtype type, int device, int dim,
                             const int64_t *size) {
    gtl_state *state = state_of(L);
    gt_device *place = state->ctx->devices[0];
    check_type(L, type);
    if (device != 0)
        gtl_check(L, state, gt_cuda_device(state->ctx, device, &place));
    gt_tensor *t = gtl_push_tensor(L, state, type, device != 0);
    gtl_check(L, state, gt_tensor_resize_on(state->ctx, t, place, GT_MAX(dim, 0), size, NULL));
    return t;
}

void gtrun_resize(lua_State *L, gt_tensor *t, const gt_tensor *beside, int dim,
                  const int64_t *size) {
    gtl_state *state = state_of(L);
    gtl_check(L, state, gt_result_resize(state->ctx, t, beside ? beside : t, GT_MAX(dim, 0), size));
}

void gtrun_resize_as(lua_State *L, gt_tensor *t, const gt_tensor *like) {
    gtl_state *state = state_of(L);
    gtl_check(L, state, gt_result_resize_as(state->ctx, t, like));
}

void gtrun_check_same_size(lua_State *L, const char *what, const gt_tensor *t,
                           const gt_tensor *like) {
    if (!gt_tensor_same_shape(t, like))
        gtl_fail(L, "%s: expected the size %s, got %s", what, gt_shape_text(like).text,
                 gt_shape_text(t).text);
}

int gtrun_element_size(gt_dtype type) {
    return (unsigned)type < GT_DTYPE_COUNT ? gt_dtype_size(type) : 0;
}

gt_dtype gtrun_type(const gt_tensor *t) { return t->type; }
int gtrun_device(const gt_tensor *t) { return t->storage ? t->storage->device->index : 0; }
int gtrun_dim(const gt_tensor *t) { return t->dim; }
int64_t gtrun_size(const gt_tensor *t, int dim) {
    return dim >= 0 && dim < t->dim ? t->size[dim] : 0;
}
int64_t gtrun_stride(const gt_tensor *t, int dim) {
    return dim >= 0 && dim < t->dim ? t->stride[dim] : 0;
}
int64_t gtrun_count(const gt_tensor *t) { return gt_tensor_count(t); }
int gtrun_is_contiguous(const gt_tensor *t) { return gt_tensor_is_contiguous(t); }

static void *expose(lua_State *L, const gt_tensor *t, bool keep) {
    gtl_state *state = state_of(L);
    void *data;
    gtl_check(L, state, gt_tensor_expose(state->ctx, t, keep, &data));
    return data;
}

void *gtrun_data(lua_State *L, const gt_tensor *t) { return expose(L, t, false); }
void *gtrun_keep_data(lua_State *L, const gt_tensor *t) { return expose(L, t, true); }

void *gtrun_stream(lua_State *L, const gt_tensor *t) {
    if (gtrun_device(t) == 0)
        return NULL;
    gtl_state *state = state_of(L);
    gt_lane *lane;
    gtl_check(L, state, gt_lane_for(state->ctx, t->storage->device, &lane));
    gtl_check(L, state, gt_queue_flush(lane));
    return lane->device->backend->native_stream(lane);
}

static void add_operand(lua_State *L, gt_custom *custom, const gtrun_operand *operand) {
    bool generic = operand->type == GTRUN_FLOATING;
    if ((unsigned)operand->access > GTRUN_UPDATES ||
        (!generic && (unsigned)operand->type >= GT_DTYPE_COUNT))
        gtl_fail(L, "gtrun_register: %s: the access or the type of %s is not valid", custom->name,
                 operand->name);
    if (operand->optional && custom->parameter_count == 0)
        gtl_fail(L, "gtrun_register: %s: the first tensor cannot be optional", custom->name);
    gtl_add_parameter(L, custom, operand->name,
                      (gt_parameter){.access = "rwu"[operand->access],
                                     .type = generic ? GT_F32 : (gt_dtype)operand->type,
                                     .generic = generic,
                                     .optional = operand->optional});
}

void gtrun_register_version(lua_State *L, const gtrun_op *op, int version) {
    check_version(L, version);
    gtl_state *state = state_of(L);
    if (!op->name || !lua_istable(L, -1))
        gtl_fail(L, "gtrun_register: expected an op with a name, and a table on top of the stack");
    if (!op->source != !op->kernel || (!op->source && !op->cpu))
        gtl_fail(L, "gtrun_register: %s needs a CPU function, or CUDA source and its kernel's name",
                 op->name);
    gt_custom *custom = gtl_push_custom(L, op->name, op->source, op->kernel);
    custom->prepare = op->prepare;
    custom->cpu = op->cpu;
    for (int i = 0; i < GTRUN_MAX_TENSORS && op->tensors[i].name; i++)
        add_operand(L, custom, &op->tensors[i]);
    for (int i = 0; i < op->numbers; i++)
        gtl_add_parameter(L, custom, "", (gt_parameter){.type = GT_F64});
    gtl_finish_custom(L, state);
    lua_setfield(L, -2, op->name);
}
