/* Storages. One that is made during a call has a Lua storage's memory, so that Lua can take it over
 * as it is. One that another thread makes, or that is given its memory, has an allocator's. */
#include "th.h"

static void *default_malloc(void *context, ptrdiff_t bytes) {
    (void)context;
    return THAlloc(bytes);
}

static void *default_realloc(void *context, void *memory, ptrdiff_t bytes) {
    (void)context;
    return THRealloc(memory, bytes);
}

static void default_free(void *context, void *memory) {
    (void)context;
    THFree(memory);
}

THAllocator THDefaultAllocator = {default_malloc, default_realloc, default_free};

th_storage *th_storage_over(int kind, void *data, ptrdiff_t size, THAllocator *allocator,
                            void *context) {
    th_storage *storage = THAlloc(sizeof *storage);
    *storage = (th_storage){
        .data = data,
        .size = size,
        .refcount = 1,
        .flag = TH_STORAGE_REFCOUNTED | TH_STORAGE_RESIZABLE | TH_STORAGE_FREEMEM,
        .allocator = allocator,
        .allocatorContext = context,
        .kind = kind,
        .made.storage = storage,
    };
    th_track(&storage->made);
    return storage;
}

th_storage *th_storage_new(int kind, ptrdiff_t size) {
    th_storage *storage = th_storage_over(kind, NULL, 0, &THDefaultAllocator, NULL);
    th_storage_resize(storage, size);
    return storage;
}

typedef struct {
    th_storage *storage;
    ptrdiff_t size;
} resizing;

static void resize_in_lua(lua_State *L, void *data) {
    const resizing *r = data;
    th_push_storage(L, r->storage);
    lua_pushinteger(L, r->size);
    th_method(L, -2, "resize", 1);
    th_settle_storage(L, r->storage);
}

void th_storage_resize(th_storage *storage, ptrdiff_t size) {
    ptrdiff_t bytes;
    if (size < 0 || __builtin_mul_overflow(size, th_width(storage->kind), &bytes))
        THError("a storage cannot have %td elements", size);
    if (!(storage->flag & TH_STORAGE_RESIZABLE))
        THError("this storage cannot be resized");
    if (storage->made.stranded)
        th_untrack(&storage->made);
    THCState *state = storage->state;
    if (!state && !storage->data && th_running)
        state = th_running->state;
    if (state || storage->kind >= TH_CUDA) {
        th_in_lua(state, resize_in_lua, &(resizing){storage, size});
    } else if (storage->allocator->realloc) {
        storage->data =
            storage->allocator->realloc(storage->allocatorContext, storage->data, bytes);
        storage->size = size;
    } else {
        THError("this storage's allocator cannot resize it");
    }
}

void *th_storage_data(const th_storage *constant) {
    th_storage *storage = (th_storage *)constant;
    THCState *state = storage->state;
    bool stale = state && (storage->turn != state->turn || storage->kind >= TH_CUDA);
    if (stale && th_running && th_running->state == state)
        th_in_lua(state, th_settle_storage, storage);
    return storage->data;
}

/* One element of a storage, as a tensor that needs no freeing. */
#define ELEMENT(of, place)                                                                         \
    (&(th_tensor){.size = &(long){1},                                                              \
                  .stride = &(long){1},                                                            \
                  .nDimension = 1,                                                                 \
                  .storage = (th_storage *)(of),                                                   \
                  .storageOffset = (place),                                                        \
                  .kind = (of)->kind})

long double th_device_get(const th_storage *storage, ptrdiff_t place) {
    return th_torch("sum", "T", ELEMENT(storage, place));
}

void th_device_set(th_storage *storage, ptrdiff_t place, long double value) {
    th_torch(":fill", "Tn", ELEMENT(storage, place), value);
}
