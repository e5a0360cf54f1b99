/* The calls to libhdf5 that lua/hdf5 needs. One that fails returns nil and the library's reason.
 *
 * Not every build of the library is thread-safe, so calls lie between enter and leave. Nothing
 * there may call Lua, which could raise or run a finalizer. */
#include <gtrun/gtrun.h>
#include <lauxlib.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"
#include "elements.h"
#include "filters.h"

static const char HANDLE[] = "hdf5 handle";
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

typedef struct {
    bool failed;
    char reason[400];
    int held_count;
    hid_t held[8]; /* closed on leaving */
} visit;

typedef struct {
    int dim;
    hsize_t at[H5S_MAX_RANK];
} extent;

static visit enter(void) {
    pthread_mutex_lock(&library_lock);
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    return (visit){.reason = "libhdf5 gives no reason"};
}

static herr_t note_innermost(unsigned position, const H5E_error2_t *error, void *data) {
    visit *call = data;
    if (position == 0 && error->desc)
        (void)snprintf(call->reason, sizeof call->reason, "%s", error->desc);
    return 0;
}

/* Passes a result on, and keeps the reason of the first failure before another call clears it. */
static int64_t checked(visit *call, int64_t result) {
    if (result < 0 && !call->failed) {
        call->failed = true;
        H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, note_innermost, call);
    }
    return result;
}

static hid_t hold(visit *call, hid_t id) {
    if (checked(call, id) >= 0)
        call->held[call->held_count++] = id;
    return id;
}

static bool leave(visit *call) {
    while (call->held_count > 0)
        H5Idec_ref(call->held[--call->held_count]);
    H5Eclear2(H5E_DEFAULT);
    pthread_mutex_unlock(&library_lock);
    return !call->failed;
}

static int push_failure(lua_State *L, const visit *call) {
    lua_pushnil(L);
    lua_pushstring(L, call->reason);
    return 2;
}

/* Leaves, and returns the value on top of the stack or the failure. */
static int finish(lua_State *L, visit *call) { return leave(call) ? 1 : push_failure(L, call); }

static hid_t *push_handle(lua_State *L) {
    hid_t *handle = lua_newuserdatauv(L, sizeof *handle, 0);
    *handle = -1;
    luaL_setmetatable(L, HANDLE);
    return handle;
}

static hid_t check_handle(lua_State *L, int index) {
    return *(hid_t *)luaL_checkudata(L, index, HANDLE);
}

static extent check_extent(lua_State *L, int index) {
    luaL_checktype(L, index, LUA_TTABLE);
    luaL_argcheck(L, lua_rawlen(L, index) <= H5S_MAX_RANK, index, "too many dimensions");
    extent list = {(int)lua_rawlen(L, index)};
    for (int d = 0; d < list.dim; d++) {
        lua_rawgeti(L, index, d + 1);
        list.at[d] = (hsize_t)lua_tointeger(L, -1);
        lua_pop(L, 1);
    }
    return list;
}

static const gt_tensor *check_dense(lua_State *L, int index) {
    const gt_tensor *t = gtrun_to_tensor(L, index);
    luaL_argcheck(L, t && gtrun_device(t) == 0 && gtrun_is_contiguous(t), index,
                  "expected a contiguous CPU tensor");
    return t;
}

static extent extent_of(const gt_tensor *t) {
    extent size = {gtrun_dim(t)};
    for (int d = 0; d < size.dim; d++)
        size.at[d] = (hsize_t)gtrun_size(t, d);
    return size;
}

static void commit(visit *call, hid_t file) {
    if (checked(call, H5Fflush(file, H5F_SCOPE_LOCAL)) < 0)
        return;
    int error = gt_hdf5_commit(file);
    call->failed = error != 0;
    if (error)
        (void)snprintf(call->reason, sizeof call->reason, "error message = '%s'", strerror(error));
}

/* open(name, "r" | "r+" | "w" | "w-") -> file */
static int l_open(lua_State *L) {
    static const char *const modes[] = {"r", "r+", "w", "w-", NULL};
    const char *name = luaL_checkstring(L, 1);
    int mode = luaL_checkoption(L, 2, NULL, modes);
    hid_t *file = push_handle(L);
    visit call = enter();
    hid_t access = hold(&call, gt_hdf5_access());
    if (mode < 2)
        *file = H5Fopen(name, mode == 0 ? H5F_ACC_RDONLY : H5F_ACC_RDWR, access);
    else
        *file = H5Fcreate(name, mode == 2 ? H5F_ACC_TRUNC : H5F_ACC_EXCL, H5P_DEFAULT, access);
    if (checked(&call, *file) >= 0 && mode > 0)
        commit(&call, *file);
    return finish(L, &call);
}

/* close(handle) -> handle */
static int l_close(lua_State *L) {
    hid_t *handle = luaL_checkudata(L, 1, HANDLE);
    visit call = enter();
    if (*handle >= 0)
        checked(&call, H5Idec_ref(*handle));
    *handle = -1;
    return finish(L, &call);
}

/* commit(file) -> file. Until then its changes may be undone, and a crash undoes them. */
static int l_commit(lua_State *L) {
    hid_t file = check_handle(L, 1);
    visit call = enter();
    commit(&call, file);
    return finish(L, &call);
}

/* roll_back(file): undoes its changes. It must then be closed. */
static int l_roll_back(lua_State *L) {
    hid_t file = check_handle(L, 1);
    visit call = enter();
    gt_hdf5_roll_back(file);
    leave(&call);
    return 0;
}

/* child(group, name) -> handle, "group" | "dataset" | "type"; or false if it has no such member */
static int l_child(lua_State *L) {
    hid_t group = check_handle(L, 1);
    const char *name = luaL_checkstring(L, 2);
    hid_t *child = push_handle(L);
    visit call = enter();
    if (checked(&call, H5Lexists(group, name, H5P_DEFAULT)) > 0)
        *child = checked(&call, H5Oopen(group, name, H5P_DEFAULT));
    H5I_type_t kind = *child >= 0 ? H5Iget_type(*child) : H5I_BADID;
    if (!leave(&call))
        return push_failure(L, &call);
    if (*child < 0)
        lua_pushboolean(L, false);
    lua_pushstring(L, kind == H5I_GROUP ? "group" : kind == H5I_DATASET ? "dataset" : "type");
    return 2;
}

static herr_t list_name(hid_t group, const char *name, const H5L_info_t *link, void *stream) {
    (void)group, (void)link;
    return fprintf(stream, "%s/", name) < 0 ? -1 : 0;
}

static int push_text(lua_State *L) {
    lua_pushstring(L, lua_touserdata(L, 1));
    return 1;
}

/* members(group) -> their names, each followed by a slash */
static int l_members(lua_State *L) {
    hid_t group = check_handle(L, 1);
    char *names = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&names, &length);
    if (!stream)
        return luaL_error(L, "out of host memory");
    visit call = enter();
    checked(&call, H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, NULL, list_name, stream));
    checked(&call, fclose(stream));
    bool listed = leave(&call);
    lua_pushcfunction(L, push_text);
    lua_pushlightuserdata(L, names);
    int status = lua_pcall(L, 1, 1, 0);
    free(names);
    return status != LUA_OK ? lua_error(L) : listed ? 1 : push_failure(L, &call);
}

/* Sizes that promise more than the file holds would be read from whatever follows the data. */
static bool outgrows_storage(visit *call, hid_t dataset, hid_t space, hid_t stored) {
    H5D_layout_t layout = H5Pget_layout(hold(call, H5Dget_create_plist(dataset)));
    if (layout != H5D_CONTIGUOUS && layout != H5D_COMPACT)
        return false;
    hsize_t held = H5Dget_storage_size(dataset);
    double needed = (double)H5Sget_simple_extent_npoints(space) * (double)H5Tget_size(stored);
    return held > 0 && needed > (double)held;
}

/* describe(dataset) -> {sizes..., kind =, numeric =, unsigned =, growable =, null =} */
static int l_describe(lua_State *L) {
    hid_t dataset = check_handle(L, 1);
    extent size = {0}, most = {0};
    bool numeric = false;
    visit call = enter();
    hid_t space = hold(&call, H5Dget_space(dataset)), stored = hold(&call, H5Dget_type(dataset));
    size.dim = (int)checked(&call, H5Sget_simple_extent_dims(space, size.at, most.at));
    const char *kind = gt_hdf5_kind(stored, &numeric);
    bool null = H5Sget_simple_extent_type(space) == H5S_NULL;
    bool is_unsigned = H5Tget_sign(stored) == H5T_SGN_NONE;
    bool damaged = numeric && !call.failed && outgrows_storage(&call, dataset, space, stored);
    for (int d = 0; d < size.dim; d++)
        damaged |= size.at[d] > most.at[d];
    if (!leave(&call))
        return push_failure(L, &call);
    if (damaged)
        return push_failure(L, &(visit){.reason = "its sizes exceed the data that is stored"});
    lua_createtable(L, size.dim, 5);
    for (int d = 0; d < size.dim; d++) {
        lua_pushinteger(L, (lua_Integer)size.at[d]);
        lua_rawseti(L, -2, d + 1);
    }
    lua_pushstring(L, kind);
    lua_setfield(L, -2, "kind");
    const char *names[] = {"numeric", "unsigned", "growable", "null"};
    bool flags[] = {numeric, is_unsigned, most.at[0] > size.at[0], null};
    for (int i = 0; i < 4; i++) {
        lua_pushboolean(L, flags[i]);
        lua_setfield(L, -2, names[i]);
    }
    return 1;
}

/* The block of a dataset that starts at `start` and has the tensor's sizes. */
static hid_t select_block(visit *call, hid_t dataset, const extent *start, const extent *size) {
    hid_t space = hold(call, H5Dget_space(dataset));
    if (start->dim > 0)
        checked(call, H5Sselect_hyperslab(space, H5S_SELECT_SET, start->at, NULL, size->at, NULL));
    return space;
}

/* read(dataset, start, tensor, unsigned) -> tensor. `start` counts from 0. With `unsigned`, a
 * LongTensor gets the bits of values that it cannot hold, which would otherwise be clipped. */
static int l_read(lua_State *L) {
    hid_t dataset = check_handle(L, 1);
    const gt_tensor *t = check_dense(L, 3);
    extent start = check_extent(L, 2), size = extent_of(t);
    bool raw = lua_toboolean(L, 4) && gtrun_type(t) == GT_I64;
    lua_settop(L, 3);
    void *data = gtrun_data(L, t);
    visit call = enter();
    hid_t type = raw ? H5T_NATIVE_UINT64 : hold(&call, gt_hdf5_memory_type(gtrun_type(t)));
    hid_t memory = hold(&call, H5Screate_simple(size.dim, size.at, NULL));
    hid_t block = select_block(&call, dataset, &start, &size);
    if (!call.failed &&
        checked(&call, H5Dread(dataset, type, memory, block, H5P_DEFAULT, data)) < 0)
        gt_hdf5_lacks_filter(hold(&call, H5Dget_create_plist(dataset)), call.reason,
                             sizeof call.reason);
    return finish(L, &call);
}

/* write(dataset, start, tensor) -> tensor. The dataset grows if the block ends beyond it. */
static int l_write(lua_State *L) {
    hid_t dataset = check_handle(L, 1);
    const gt_tensor *t = check_dense(L, 3);
    extent start = check_extent(L, 2), size = extent_of(t), before = {0};
    const void *data = gtrun_data(L, t);
    visit call = enter();
    checked(&call, H5Sget_simple_extent_dims(hold(&call, H5Dget_space(dataset)), before.at, NULL));
    extent after = before;
    after.at[0] = start.at[0] + size.at[0];
    if (!call.failed && after.at[0] > before.at[0])
        checked(&call, H5Dset_extent(dataset, after.at));
    hid_t type = hold(&call, gt_hdf5_memory_type(gtrun_type(t)));
    hid_t memory = hold(&call, H5Screate_simple(size.dim, size.at, NULL));
    hid_t block = select_block(&call, dataset, &start, &size);
    if (!call.failed)
        checked(&call, H5Dwrite(dataset, type, memory, block, H5P_DEFAULT, data));
    return finish(L, &call);
}

/* create_dataset(group, name, tensor, chunk, level) -> dataset, of the tensor's type and sizes and
 * not yet written. With a chunk size its first dimension can grow; a level of 0 is no deflation. */
static int l_create_dataset(lua_State *L) {
    hid_t group = check_handle(L, 1);
    const char *name = luaL_checkstring(L, 2);
    const gt_tensor *t = check_dense(L, 3);
    extent size = gtrun_dim(t) > 0 ? extent_of(t) : (extent){1}, most = size;
    extent chunk = check_extent(L, 4);
    unsigned level = (unsigned)luaL_checkinteger(L, 5);
    hid_t *dataset = push_handle(L);
    visit call = enter();
    hid_t layout = hold(&call, H5Pcreate(H5P_DATASET_CREATE));
    if (chunk.dim > 0) {
        most.at[0] = H5S_UNLIMITED;
        checked(&call, H5Pset_chunk(layout, chunk.dim, chunk.at));
    }
    if (level > 0)
        checked(&call, H5Pset_deflate(layout, level));
    hid_t type = hold(&call, gt_hdf5_memory_type(gtrun_type(t)));
    hid_t space = hold(&call, H5Screate_simple(size.dim, size.at, most.at));
    if (!call.failed)
        *dataset =
            checked(&call, H5Dcreate2(group, name, type, space, H5P_DEFAULT, layout, H5P_DEFAULT));
    return finish(L, &call);
}

/* create_group(group, name) -> group */
static int l_create_group(lua_State *L) {
    hid_t parent = check_handle(L, 1);
    const char *name = luaL_checkstring(L, 2);
    hid_t *group = push_handle(L);
    visit call = enter();
    *group = checked(&call, H5Gcreate2(parent, name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    return finish(L, &call);
}

int luaopen_gtrun_native_hdf5(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"open", l_open},
        {"close", l_close},
        {"commit", l_commit},
        {"roll_back", l_roll_back},
        {"child", l_child},
        {"members", l_members},
        {"describe", l_describe},
        {"read", l_read},
        {"write", l_write},
        {"create_dataset", l_create_dataset},
        {"create_group", l_create_group},
        {NULL, NULL},
    };
    gtrun_open(L);
    visit call = enter();
    gt_hdf5_add_lzf();
    leave(&call);
    luaL_newmetatable(L, HANDLE);
    lua_pushcfunction(L, l_close);
    lua_setfield(L, -2, "__gc");
    luaL_newlib(L, functions);
    lua_pushfstring(L, "%d.%d.%d", H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE);
    lua_setfield(L, -2, "version");
    return 1;
}
