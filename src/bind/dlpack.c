/* Sharing tensors with other libraries through DLPack: the C functions, and core.dlpack. */
#include <stdlib.h>
#include <string.h>

#include "bind/embed.h"
#include "bind/trace.h"
#include "door/foreign.h"
#include "door/transfer.h"

static const char capsule_class[] = "gt.dlpack.Capsule";

#ifdef GT_HAVE_DLPACK
#include <dlpack/dlpack.h>

enum { BOOLEAN_CODE = 6 }; /* kDLBool, which headers before 0.8 lack */

static const uint8_t type_codes[GT_DTYPE_COUNT] = {
    [GT_U8] = kDLUInt,     [GT_I8] = kDLInt,    [GT_I16] = kDLInt,
    [GT_I32] = kDLInt,     [GT_I64] = kDLInt,   [GT_F16] = kDLFloat,
    [GT_BF16] = kDLBfloat, [GT_F32] = kDLFloat, [GT_F64] = kDLFloat};

/* It holds the block and not the storage, so a later resize cannot pull the memory away. */
typedef struct {
    DLManagedTensor managed;
    gt_block *block;
    int64_t size[GT_MAX_DIMS], stride[GT_MAX_DIMS];
} exported;

static void delete_exported(DLManagedTensor *managed) {
    gt_block *block = ((exported *)managed)->block;
    if (block)
        gt_device_drain(block->device); /* the receiver's kernels may still be using it */
    gt_block_release(block);
    free(managed);
}

static void call_deleter(void *owner) {
    DLManagedTensor *managed = owner;
    if (managed->deleter)
        managed->deleter(managed);
}

static DLManagedTensor *export_tensor(lua_State *L, gtl_state *state, const gt_tensor *t) {
    void *data;
    gtl_check(L, state, gt_tensor_expose(state->ctx, t, true, &data));
    DLDevice place = {kDLCPU, 0};
    if (data && t->cuda) {
        const gt_device *device = t->storage->device;
        gtl_check(L, state, gt_wait(state->ctx->lanes[device->index], -1));
        if (device->backend->ordinal)
            place = (DLDevice){kDLCUDA, device->backend->ordinal(device)};
    }
    exported *out = calloc(1, sizeof *out);
    if (!out)
        gtl_fail(L, "out of host memory");
    if (data) {
        out->block = t->storage->block;
        gt_block_retain(out->block);
    }
    out->stride[0] = 1; /* an empty tensor goes as a vector of no elements */
    memcpy(out->size, t->size, (size_t)t->dim * sizeof *t->size);
    memcpy(out->stride, t->stride, (size_t)t->dim * sizeof *t->stride);
    DLDataType type = {type_codes[t->type], (uint8_t)(8 * gt_dtype_size(t->type)), 1};
    out->managed = (DLManagedTensor){
        {data, place, GT_MAX(t->dim, 1), type, out->size, out->stride, 0}, out, delete_exported};
    return &out->managed;
}

static gt_dtype type_of(lua_State *L, const char *op, DLDataType type) {
    static const char *const names[] = {"int",    "uint",    "float", "handle",
                                        "bfloat", "complex", "bool"};
    int code = type.code == BOOLEAN_CODE ? kDLUInt : type.code;
    for (int ours = 0; ours < GT_DTYPE_COUNT && type.lanes == 1; ours++)
        if (type_codes[ours] == code && 8 * gt_dtype_size((gt_dtype)ours) == type.bits)
            return (gt_dtype)ours;
    gtl_fail(L, "%s: no tensor class holds %s%d%s (DLPack's type code %d); convert it first", op,
             type.code < GT_COUNT(names) ? names[type.code] : "a type of width ", type.bits,
             type.lanes == 1 ? "" : " vectors", type.code);
}

static int device_of(lua_State *L, gtl_state *state, const char *op, DLDevice place) {
    if (place.device_type == kDLCPU || place.device_type == kDLCUDAHost)
        return 0;
    if (place.device_type != kDLCUDA && place.device_type != kDLCUDAManaged)
        gtl_fail(L, "%s: expected memory of the CPU or of CUDA, got DLPack's device type %d", op,
                 (int)place.device_type);
    gt_context *ctx = state->ctx;
    gtl_check(L, state, gt_discover(ctx));
    for (int i = 1; i <= ctx->device_count && !ctx->host_devices; i++)
        if (ctx->devices[i]->backend->ordinal(ctx->devices[i]) == place.device_id)
            return i;
    gtl_fail(L, "%s: the memory is on CUDA's device %d, which this Lua state does not use", op,
             place.device_id);
}

static void push_imported(lua_State *L, gtl_state *state, const char *op,
                          DLManagedTensor *managed) {
    const DLTensor *from = &managed->dl_tensor;
    bool scalar = from->ndim == 0;
    gtrun_buffer buffer = {.data = from->data ? (char *)from->data + from->byte_offset : NULL,
                           .type = type_of(L, op, from->dtype),
                           .device = device_of(L, state, op, from->device),
                           .dim = scalar ? 1 : from->ndim,
                           .size = scalar ? (const int64_t[]){1} : from->shape,
                           .stride = scalar ? NULL : from->strides,
                           .release = call_deleter,
                           .owner = managed};
    gtl_push_wrapped(L, state, op, &buffer);
}

#else

typedef struct DLManagedTensor DLManagedTensor;

static _Noreturn void refuse(lua_State *L, ...) {
    gtl_fail(L, "this gtrun was built without DLPack; install libdlpack-dev and build it again");
}

#define call_deleter(managed) (void)(managed)
#define export_tensor(L, ...) (refuse(L, __VA_ARGS__), NULL)
#define push_imported refuse

#endif

/* ---- For hosts ---- */

static int to_dlpack(lua_State *L) {
    static const char op[] = "gtrun_to_dlpack";
    DLManagedTensor **out = lua_touserdata(L, 1);
    if (!out)
        gtl_fail(L, "%s: expected a place for the result, got NULL", op);
    gtl_state *state = gtl_open_state(L, op);
    *out = export_tensor(L, state, gtl_protected_tensor(L, op));
    return 0;
}

int gtrun_to_dlpack(lua_State *L, int index, DLManagedTensor **out) {
    return gtl_protect(L, to_dlpack, (void *)out, index, 0, 0);
}

static int from_dlpack(lua_State *L) {
    static const char op[] = "gtrun_from_dlpack";
    if (!lua_touserdata(L, 1))
        gtl_fail(L, "%s: expected a DLManagedTensor, got NULL", op);
    push_imported(L, gtl_open_state(L, op), op, lua_touserdata(L, 1));
    return 1;
}

int gtrun_from_dlpack(lua_State *L, DLManagedTensor *managed) {
    return gtl_protect(L, from_dlpack, managed, 0, 0, 1);
}

/* ---- For Lua. A capsule owns a DLManagedTensor until it is used, once. ---- */

static DLManagedTensor **check_capsule(lua_State *L, const char *op, const char *expected) {
    DLManagedTensor **capsule = luaL_testudata(L, 1, capsule_class);
    if (!capsule)
        gtl_fail_argument(L, 1, op, expected);
    if (!*capsule)
        gtl_fail(L, "%s: the capsule has already been used; export the tensor again", op);
    return capsule;
}

/* (tensor) -> capsule */
static int l_export(lua_State *L) {
    const gt_tensor *t = gtl_check_tensor(L, 1, "dlpack.export");
    gtl_trace_exposure(L, gtl_get_state(L), "dlpack.export", t);
    DLManagedTensor **capsule = lua_newuserdatauv(L, sizeof *capsule, 0);
    *capsule = NULL;
    luaL_setmetatable(L, capsule_class);
    *capsule = export_tensor(L, gtl_get_state(L), t);
    return 1;
}

/* (capsule, or a DLManagedTensor's address as a light userdata) -> tensor */
static int l_import(lua_State *L) {
    static const char op[] = "dlpack.import";
    DLManagedTensor *address = lua_islightuserdata(L, 1) ? lua_touserdata(L, 1) : NULL;
    DLManagedTensor **source =
        address ? &address : check_capsule(L, op, "a capsule or a DLManagedTensor's address");
    push_imported(L, gtl_get_state(L), op, *source);
    *source = NULL;
    return 1;
}

/* (capsule) -> a light userdata, whose receiver must call the deleter */
static int l_release(lua_State *L) {
    DLManagedTensor **capsule = check_capsule(L, "dlpack.release", "a capsule");
    lua_pushlightuserdata(L, *capsule);
    *capsule = NULL;
    return 1;
}

static int l_collect(lua_State *L) {
    DLManagedTensor **capsule = luaL_testudata(L, 1, capsule_class);
    if (capsule && *capsule) {
        call_deleter(*capsule);
        *capsule = NULL;
    }
    return 0;
}

void gtl_open_dlpack(lua_State *L, const gtl_module *module) {
    static const luaL_Reg functions[] = {
        {"export", l_export}, {"import", l_import}, {"release", l_release}, {0}};
    luaL_newmetatable(L, capsule_class);
    lua_pushcfunction(L, l_collect);
    lua_setfield(L, -2, "__gc");
    lua_newtable(L);
    gtl_set_functions(L, -1, module->state, functions);
    lua_setfield(L, module->core, "dlpack");
}
