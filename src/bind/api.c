/* The public C API of <gtrun/gtrun.h>. */
#include "bind/bind.h"
#include "gtrun/gtrun.h"
#include "queue/transfer.h"

static gtl_state *state_of(lua_State *L) {
    gtl_state *state = gtl_find_state(L);
    if (!state)
        gtl_fail(L, "torch is not loaded: call gtrun_open(L) first");
    return state;
}

void gtrun_open_version(lua_State *L, int version) {
    if (version < 1 || version > GTRUN_API_VERSION)
        gtl_fail(L,
                 "this module was built for version %d of gtrun's C API, and gtrun %s offers "
                 "versions up to %d: build it again",
                 version, GTRUN_VERSION, GTRUN_API_VERSION);
    lua_getglobal(L, "require");
    lua_pushliteral(L, "torch");
    lua_call(L, 1, 0);
}

gt_tensor *gtrun_to_tensor(lua_State *L, int index) { return gtl_to_tensor(L, index); }

static void check_type(lua_State *L, gt_dtype type) {
    if ((unsigned)type >= GT_DTYPE_COUNT)
        gtl_fail(L, "%d is not a gt_dtype", (int)type);
}

gt_tensor *gtrun_check_tensor(lua_State *L, int index, gt_dtype type, int cuda) {
    check_type(L, type);
    gt_tensor *t = gtl_to_tensor(L, index);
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
    return lane->device->backend->native_stream(lane);
}
