/* From Lua's tensors and storages to the structs that stand for them, and back. */
#include <gtrun/embed.h>

#include "th.h"

static void push_new(lua_State *L, int kind, const char *noun) {
    luaT_pushmetatable(L, th_class_name(kind, noun).text);
    lua_getfield(L, -1, "new");
    lua_remove(L, -2);
    lua_call(L, 0, 1);
}

/* ---- Storages ---- */

/* Makes the Lua storage at `index` the one that has the struct's memory. */
static void tie(lua_State *L, int index, th_storage *storage) {
    index = lua_absindex(L, index);
    th_push_table(L, TH_STORAGES);
    lua_pushvalue(L, index);
    lua_rawsetp(L, -2, storage);
    lua_pushvalue(L, index);
    lua_pushlightuserdata(L, storage);
    lua_rawset(L, -3);
    lua_pop(L, 1);
    if (!storage->state) {
        storage->state = th_state(L);
        THAtomicIncrementRef(&storage->state->references);
    }
}

th_storage *th_storage_at(lua_State *L, int index, int kind) {
    index = lua_absindex(L, index);
    th_push_table(L, TH_STORAGES);
    lua_pushvalue(L, index);
    lua_rawget(L, -2);
    th_storage *storage = lua_touserdata(L, -1);
    lua_pop(L, 2);
    if (!storage || !th_storage_try_retain(storage)) {
        storage = th_storage_over(kind, NULL, 0, &THDefaultAllocator, NULL);
        tie(L, index, storage);
        th_untrack(&storage->made);
    }
    return storage;
}

/* `owner` is a copy of the struct, from when its memory went to Lua. */
static void free_memory(void *owner) {
    th_storage *storage = owner;
    if (storage->flag & TH_STORAGE_FREEMEM)
        storage->allocator->free(storage->allocatorContext, storage->data);
    free(storage);
}

/* The memory does not move, since the module may hold pointers into it. */
static void push_over_memory(lua_State *L, const th_storage *storage) {
    int device = 0;
    if (storage->kind >= TH_CUDA) {
        lua_getglobal(L, "cutorch");
        lua_getfield(L, -1, "getDevice");
        lua_call(L, 0, 1);
        device = (int)lua_tointeger(L, -1);
        lua_pop(L, 2);
    }
    th_storage *owner = THAlloc(sizeof *owner);
    *owner = *storage;
    gtrun_buffer buffer = {.data = storage->data,
                           .type = th_type(storage->kind),
                           .device = device,
                           .dim = 1,
                           .size = &(int64_t){storage->size},
                           .release = free_memory,
                           .owner = owner};
    if (gtrun_wrap(L, &buffer) != LUA_OK) {
        free(owner);
        lua_error(L);
    }
    th_method(L, -1, "storage", 0);
    lua_remove(L, -2);
}

void th_push_storage(lua_State *L, th_storage *storage) {
    if (storage->state && storage->state != th_state(L))
        THError("a C module cannot hand a tensor of one Lua state to another; copy its elements");
    th_push_table(L, TH_STORAGES);
    bool tied = lua_rawgetp(L, -1, storage) != LUA_TNIL;
    lua_remove(L, -2);
    if (tied)
        return;
    lua_pop(L, 1);
    if (storage->size > 0)
        push_over_memory(L, storage);
    else
        push_new(L, storage->kind, "Storage");
    tie(L, -1, storage);
}

/* ---- Tensors ---- */

void th_write(lua_State *L, int index, const th_tensor *t) {
    index = lua_absindex(L, index);
    luaL_checkstack(L, 2 * TH_MAX_DIMS + 8, NULL);
    int top = lua_gettop(L);
    if (t->storage) {
        th_push_storage(L, t->storage);
        lua_pushinteger(L, t->storageOffset + 1);
        for (int d = 0; d < t->nDimension; d++) {
            lua_pushinteger(L, t->size[d]);
            lua_pushinteger(L, t->stride[d]);
        }
        if (t->nDimension == 0)
            lua_pushinteger(L, 0);
    }
    th_method(L, index, "set", lua_gettop(L) - top);
    lua_pop(L, 1);
}

void th_push_view(lua_State *L, const th_tensor *t) {
    push_new(L, t->kind, "Tensor");
    th_write(L, -1, t);
}

/* The Lua tensor at `index` is t's view. Only its range is settled: the rest of a Cuda storage,
 * which may hold all of a model's weights, keeps the layout that gtrun has given it. */
static void settle_at(lua_State *L, int index, th_tensor *t) {
    const gt_tensor *view = gtrun_to_tensor(L, index);
    th_storage *storage = t->storage;
    char *first = gtrun_data(L, view);
    th_push_storage(L, storage);
    storage->size = luaL_len(L, -1);
    lua_pop(L, 1);
    if (first) {
        storage->data = first - t->storageOffset * th_width(t->kind);
        t->turn = storage->turn = storage->state->turn;
        th_share_device(L, view);
    } else if (t->kind < TH_CUDA && storage->size > 0) {
        th_settle_storage(L, storage);
    }
}

void th_settle(lua_State *L, void *tensor) {
    th_push_view(L, tensor);
    settle_at(L, -1, tensor);
    lua_pop(L, 1);
}

void th_settle_storage(lua_State *L, void *data) {
    th_storage *storage = data;
    th_push_storage(L, storage);
    long size = luaL_len(L, -1), stride = 1;
    lua_pop(L, 1);
    if (size == 0)
        storage->data = NULL;
    th_settle(L, &(th_tensor){.size = &size,
                              .stride = &stride,
                              .nDimension = size > 0,
                              .storage = storage,
                              .kind = storage->kind});
}

void th_read(lua_State *L, int index, th_tensor *t) {
    index = lua_absindex(L, index);
    const gt_tensor *view = gtrun_to_tensor(L, index);
    th_method(L, index, "storageOffset", 0);
    th_method(L, index, "storage", 0);
    th_storage *storage = lua_isnil(L, -1) ? NULL : th_storage_at(L, -1, t->kind);
    th_set_storage(t, storage);
    th_storage_release(storage);
    t->storageOffset = lua_tointeger(L, -2) - 1;
    lua_pop(L, 2);
    t->nDimension = gtrun_dim(view);
    for (int d = 0; d < t->nDimension; d++) {
        t->size[d] = gtrun_size(view, d);
        t->stride[d] = gtrun_stride(view, d);
    }
    if (storage)
        settle_at(L, index, t);
}

/* A struct lives as long as its Lua tensor, since a module may keep its address without retaining
 * it, as Torch7 allowed. */
static int collect_handle(lua_State *L) {
    th_tensor **handle = lua_touserdata(L, 1);
    if (*handle)
        (*handle)->state = NULL;
    th_free(*handle);
    *handle = NULL;
    THCState *state = th_state(L);
    if (state->calls == 0)
        th_let_go(L, state);
    return 0;
}

static void note_twin(lua_State *L, int index, const th_tensor *t) {
    th_push_table(L, TH_TWINS);
    lua_pushvalue(L, index);
    lua_rawsetp(L, -2, t);
    lua_pop(L, 1);
}

void th_pair(lua_State *L, int index, th_tensor *t) {
    index = lua_absindex(L, index);
    th_push_table(L, TH_HANDLES);
    lua_pushvalue(L, index);
    th_tensor **handle = lua_newuserdatauv(L, sizeof *handle, 0);
    *handle = NULL;
    if (luaL_newmetatable(L, "gtrun.th.handle")) {
        lua_pushcfunction(L, collect_handle);
        lua_setfield(L, -2, "__gc");
    }
    lua_setmetatable(L, -2);
    th_untrack(&t->made);
    th_retain(t);
    *handle = t;
    t->state = th_state(L);
    lua_rawset(L, -3);
    lua_pop(L, 1);
    note_twin(L, index, t);
}

th_tensor *th_twin_of(lua_State *L, int index) {
    index = lua_absindex(L, index);
    th_push_table(L, TH_HANDLES);
    lua_pushvalue(L, index);
    lua_rawget(L, -2);
    th_tensor **handle = lua_touserdata(L, -1);
    lua_pop(L, 2);
    if (handle && *handle) {
        note_twin(L, index, *handle); /* again, as a finaliser's objects have left weak tables */
        return *handle;
    }
    th_tensor *t = th_new(th_kind_of(gtrun_to_tensor(L, index)));
    th_pair(L, index, t);
    th_free(t);
    return t;
}

bool th_push_twin(lua_State *L, const void *address) {
    th_push_table(L, TH_TWINS);
    bool found = lua_rawgetp(L, -1, address) != LUA_TNIL;
    lua_remove(L, -2);
    lua_pop(L, !found);
    return found;
}
