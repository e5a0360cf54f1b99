/* A Lua module that knows gtrun only through <gtrun/gtrun.h>, as any outside module would. */
#include <dlfcn.h>
#include <gtrun/gtrun.h>
#include <lauxlib.h>
#include <stddef.h>
#include <string.h>

/* Modules that are already built hold these numbers. */
_Static_assert(GT_U8 == 0 && GT_F16 == 5 && GT_F64 == 8 && GTRUN_UPDATES == 2, "constants");
_Static_assert(sizeof(gtrun_array) == 120 && offsetof(gtrun_array, size) == 24, "gtrun_array");
_Static_assert(offsetof(gtrun_arguments, number) == 1200, "gtrun_arguments");
_Static_assert(sizeof(gtrun_operand) == 24 && offsetof(gtrun_op, kernel) == 280, "gtrun_op");
_Static_assert(offsetof(gtrun_launch, shared_bytes) == 48, "gtrun_launch");

/* Copies in the order of the stream, and waits. The CUDA driver is looked up and not linked, so
 * that the module builds without a toolkit. */
static void copy_bytes(lua_State *L, void *stream, void *to, const void *from, size_t bytes) {
    if (!stream) {
        memcpy(to, from, bytes);
        return;
    }
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    int (*copy)(void *, const void *, size_t, void *) =
        driver ? dlsym(driver, "cuMemcpyAsync") : NULL;
    int (*wait)(void *) = driver ? dlsym(driver, "cuStreamSynchronize") : NULL;
    int status = copy && wait ? copy(to, from, bytes, stream) : -1;
    status = status ? status : wait(stream);
    if (driver)
        dlclose(driver);
    if (status)
        luaL_error(L, "the CUDA driver failed with status %d", status);
}

/* Reverses a contiguous tensor of any type, whose elements are `width` bytes, at `data`. */
static void reverse_at(lua_State *L, const gt_tensor *t, void *data, char *buffer, size_t width) {
    size_t count = (size_t)gtrun_count(t), bytes = count * width;
    if (count == 0)
        return;
    void *stream = gtrun_stream(L, t);
    copy_bytes(L, stream, buffer, data, bytes);
    for (size_t i = 0; i < count; i++)
        memcpy(buffer + bytes + i * width, buffer + (count - 1 - i) * width, width);
    copy_bytes(L, stream, data, buffer + bytes, bytes);
}

/* reverse(t [, an address that `keep` gave for t]) */
static int l_reverse(lua_State *L) {
    const gt_tensor *t = gtrun_to_tensor(L, 1);
    luaL_argcheck(L, t && gtrun_is_contiguous(t), 1, "expected a contiguous tensor");
    void *kept = lua_touserdata(L, 2);
    size_t width = (size_t)gtrun_element_size(gtrun_type(t));
    char *buffer = lua_newuserdatauv(L, 2 * (size_t)gtrun_count(t) * width, 0);
    reverse_at(L, t, kept ? kept : gtrun_data(L, t), buffer, width);
    return 0;
}

/* keep(t) -> its address */
static int l_keep(lua_State *L) {
    const gt_tensor *t = gtrun_to_tensor(L, 1);
    luaL_argcheck(L, t, 1, "expected a tensor");
    lua_pushlightuserdata(L, gtrun_keep_data(L, t));
    return 1;
}

/* diagonal(float matrix) -> a new vector on the same device */
static int l_diagonal(lua_State *L) {
    const gt_tensor *m = gtrun_check_tensor(L, 1, GT_F32, GTRUN_EITHER);
    luaL_argcheck(L, gtrun_dim(m) == 2, 1, "expected a matrix");
    int64_t count = gtrun_size(m, 0) < gtrun_size(m, 1) ? gtrun_size(m, 0) : gtrun_size(m, 1);
    const gt_tensor *out = gtrun_push_beside(L, GT_F32, m, 1, &count);
    const float *from = gtrun_data(L, m);
    float *to = gtrun_data(L, out);
    for (int64_t i = 0; i < count; i++)
        copy_bytes(L, gtrun_stream(L, m), to + i,
                   from + i * (gtrun_stride(m, 0) + gtrun_stride(m, 1)), sizeof *to);
    return 1;
}

/* new(type, device, rows) -> a matrix of as many columns as the fourth argument says, or 1 */
static int l_new(lua_State *L) {
    int64_t size[] = {luaL_checkinteger(L, 3), luaL_optinteger(L, 4, 1)};
    gtrun_push_tensor(L, (gt_dtype)luaL_checkinteger(L, 1), (int)luaL_checkinteger(L, 2), 2, size);
    return 1;
}

/* like(anything) -> a new tensor of its sizes */
static int l_like(lua_State *L) {
    const gt_tensor *t = gtrun_to_tensor(L, 1);
    gtrun_resize_as(L, gtrun_push_beside(L, gtrun_type(t), t, 0, NULL), t);
    return 1;
}

/* describe(anything) -> what the accessors say of it */
static int l_describe(lua_State *L) {
    const gt_tensor *t = gtrun_to_tensor(L, 1);
    int64_t facts[] = {gtrun_type(t),  gtrun_is_cuda(t),      gtrun_device(t),
                       gtrun_dim(t),   gtrun_size(t, 0),      gtrun_stride(t, 0),
                       gtrun_count(t), gtrun_is_contiguous(t)};
    for (int i = 0; i < 8; i++)
        lua_pushinteger(L, facts[i]);
    return 8;
}

/* floating(where, anything) -> the tensor */
static int l_floating(lua_State *L) {
    gtrun_check_tensor(L, -1, GTRUN_FLOATING, (int)luaL_checkinteger(L, 1));
    return 1;
}

/* open(version): what a module built for that version of the API would do first */
static int l_open(lua_State *L) {
    gtrun_open_version(L, (int)luaL_checkinteger(L, 1));
    return 0;
}

int luaopen_spec_api(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"reverse", l_reverse},   {"keep", l_keep},         {"diagonal", l_diagonal},
        {"new", l_new},           {"open", l_open},         {"like", l_like},
        {"describe", l_describe}, {"floating", l_floating}, {0}};
    gtrun_open(L);
    luaL_newlib(L, functions);
    return 1;
}
