/* The functions on tensors of <gtrun/gtrun.h>. Its gtrun_register is in custom.c. */
#include "bind/api.h"

#include <stdarg.h>
#include <stdio.h>

#include "bind/trace.h"
#include "door/transfer.h"
#include "ops/check.h"
#include "queue/queue.h"

gtl_state *gtl_open_state(lua_State *L, const char *op) {
    gtl_state *state = gtl_find_state(L);
    if (!state)
        gtl_fail(L,
                 "%s: gtrun is not open in this Lua state: call gtrun_open in a module, or "
                 "gtrun_attach in a host",
                 op);
    return state;
}

void gtl_check_version(lua_State *L, int version) {
    if (version < 1 || version > GTRUN_API_VERSION)
        gtl_fail(L,
                 "this code was built for version %d of gtrun's C API, and gtrun %s offers "
                 "versions up to %d: build it again",
                 version, GTRUN_VERSION, GTRUN_API_VERSION);
}

void gtl_check_dtype(lua_State *L, const char *op, int type) {
    if ((unsigned)type >= GT_DTYPE_COUNT)
        gtl_fail(L, "%s: %d is not a gt_dtype", op, type);
}

void gtl_require(lua_State *L, const char *name) {
    lua_getglobal(L, "require");
    lua_pushstring(L, name);
    lua_call(L, 1, 1);
}

void gtrun_open_version(lua_State *L, int version) {
    gtl_check_version(L, version);
    gtl_require(L, "torch");
    lua_pop(L, 1);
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

gt_tensor *gtrun_check_tensor(lua_State *L, int index, int type, int where) {
    if (type != GTRUN_FLOATING)
        gtl_check_dtype(L, __func__, type);
    if (where != GTRUN_CPU && where != GTRUN_CUDA && where != GTRUN_EITHER)
        gtl_fail(L, "%s: expected GTRUN_CPU, GTRUN_CUDA or GTRUN_EITHER, got %d", __func__, where);
    index = lua_absindex(L, index);
    gt_tensor *t = gtl_to_tensor(L, index);
    bool cuda = where == GTRUN_EITHER ? t && t->cuda : where == GTRUN_CUDA;
    if (type == GTRUN_FLOATING && !(t && gt_dtype_is_floating(t->type)))
        gtl_fail(L, "expected a floating-point tensor as argument %d, got %s", index,
                 gtl_describe(L, index).text);
    gt_dtype wanted = type == GTRUN_FLOATING ? t->type : (gt_dtype)type;
    if (!t || t->type != wanted || t->cuda != cuda)
        gtl_fail(L, "expected a %s as argument %d, got %s",
                 gt_class_text(wanted, cuda, "Tensor").text, index, gtl_describe(L, index).text);
    return t;
}

/* NULL comes from gtrun_to_tensor, and stands for an optional operand that was left out. */
static const gt_tensor *given(lua_State *L, const char *op, const gt_tensor *t) {
    if (!t)
        gtl_fail(L, "%s: expected a tensor, got NULL", op);
    return t;
}

/* Torch7 would keep the dimensions before a size of 0, and so give 3 elements for 3x0. */
static int checked_dim(lua_State *L, const char *op, int dim, const int64_t *size) {
    if (dim < 0 || dim > GT_MAX_DIMS)
        gtl_fail(L, "%s: expected 0 to %d dimensions, got %d", op, GT_MAX_DIMS, dim);
    if (dim > 0 && !size)
        gtl_fail(L, "%s: expected sizes, got NULL", op);
    bool empty = false;
    for (int d = 0; d < dim; d++) {
        if (size[d] < 0)
            gtl_fail(L, "%s: sizes must not be negative, got %s", op,
                     gt_sizes_text(dim, size).text);
        empty |= size[d] == 0;
    }
    return empty ? 0 : dim;
}

gt_tensor *gtrun_push_tensor(lua_State *L, gt_dtype type, int device, int dim,
                             const int64_t *size) {
    gtl_state *state = gtl_open_state(L, __func__);
    gt_device *place = state->ctx->devices[0];
    gtl_check_dtype(L, __func__, (int)type);
    dim = checked_dim(L, __func__, dim, size);
    if (device != 0)
        gtl_check(L, state, gt_cuda_device(state->ctx, device, &place));
    gt_tensor *t = gtl_push_tensor(L, state, type, device != 0);
    gtl_check(L, state, gt_tensor_resize_on(state->ctx, t, place, dim, size, NULL));
    return t;
}

gt_tensor *gtrun_push_beside(lua_State *L, gt_dtype type, const gt_tensor *beside, int dim,
                             const int64_t *size) {
    gtl_state *state = gtl_open_state(L, __func__);
    gtl_check_dtype(L, __func__, (int)type);
    dim = checked_dim(L, __func__, dim, size);
    gt_tensor *t = gtl_push_tensor(L, state, type, given(L, __func__, beside)->cuda);
    gtl_check(L, state, gt_result_resize(state->ctx, t, beside, dim, size));
    return t;
}

void gtrun_resize(lua_State *L, gt_tensor *t, const gt_tensor *beside, int dim,
                  const int64_t *size) {
    gtl_state *state = gtl_open_state(L, __func__);
    given(L, __func__, t);
    dim = checked_dim(L, __func__, dim, size);
    gtl_check(L, state, gt_result_resize(state->ctx, t, beside ? beside : t, dim, size));
}

void gtrun_resize_as(lua_State *L, gt_tensor *t, const gt_tensor *like) {
    gtl_state *state = gtl_open_state(L, __func__);
    given(L, __func__, t);
    gtl_check(L, state, gt_result_resize_as(state->ctx, t, given(L, __func__, like)));
}

void gtrun_check_same_size(lua_State *L, const char *what, const gt_tensor *t,
                           const gt_tensor *like) {
    if (!gt_tensor_same_shape(given(L, what, t), given(L, what, like)))
        gtl_fail(L, "%s: expected the size %s, got %s", what, gt_shape_text(like).text,
                 gt_shape_text(t).text);
}

int gtrun_element_size(gt_dtype type) {
    return (unsigned)type < GT_DTYPE_COUNT ? gt_dtype_size(type) : 0;
}

gt_dtype gtrun_type(const gt_tensor *t) { return t ? t->type : GT_U8; }
int gtrun_is_cuda(const gt_tensor *t) { return t && t->cuda; }
int gtrun_device(const gt_tensor *t) { return t && t->storage ? t->storage->device->index : 0; }
int gtrun_dim(const gt_tensor *t) { return t ? t->dim : 0; }
int64_t gtrun_size(const gt_tensor *t, int dim) {
    return dim >= 0 && dim < gtrun_dim(t) ? t->size[dim] : 0;
}
int64_t gtrun_stride(const gt_tensor *t, int dim) {
    return dim >= 0 && dim < gtrun_dim(t) ? t->stride[dim] : 0;
}
int64_t gtrun_count(const gt_tensor *t) { return t ? gt_tensor_count(t) : 0; }
int gtrun_is_contiguous(const gt_tensor *t) { return t && gt_tensor_is_contiguous(t); }

static void *expose(lua_State *L, const char *op, const gt_tensor *t, bool keep) {
    gtl_state *state = gtl_open_state(L, op);
    void *data;
    gtl_trace_exposure(L, state, op, given(L, op, t));
    gtl_check(L, state, gt_tensor_expose(state->ctx, t, keep, &data));
    return data;
}

void *gtrun_data(lua_State *L, const gt_tensor *t) { return expose(L, __func__, t, false); }
void *gtrun_keep_data(lua_State *L, const gt_tensor *t) { return expose(L, __func__, t, true); }

void *gtrun_stream(lua_State *L, const gt_tensor *t) {
    if (gtrun_device(given(L, __func__, t)) == 0)
        return NULL;
    gtl_state *state = gtl_open_state(L, __func__);
    gt_lane *lane;
    gtl_check(L, state, gt_lane_for(state->ctx, t->storage->device, &lane));
    gtl_check(L, state, gt_queue_flush(lane));
    return lane->device->backend->native_stream(lane);
}
