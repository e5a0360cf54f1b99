/* The reference counts of tensors and storages, and what an error does to them.
 *
 * An error jumps past a module's calls of `free`, so each call lists what it has made. After an
 * error those objects are *stranded*: their memory goes at once, but the structs stay for a while,
 * empty, since the module may have stored one in a static variable or in an object of its own. One
 * that is used again is an ordinary object once more. */
#include "th.h"

enum { MAX_STRANDED = 1024 };

/* Guards every count and list here, and each state's `dropped`. */
static pthread_mutex_t books = PTHREAD_MUTEX_INITIALIZER;
static th_link *stranded; /* the newest first */
static int stranded_count;

static void insert(th_link **list, th_link *link) {
    link->next = *list;
    link->back = list;
    if (link->next)
        link->next->back = &link->next;
    *list = link;
}

static void unlink_locked(th_link *link) {
    if (!link->back)
        return;
    *link->back = link->next;
    if (link->next)
        link->next->back = link->back;
    stranded_count -= link->stranded;
    link->back = NULL;
    link->stranded = false;
}

void th_track(th_link *link) {
    if (!th_running)
        return;
    pthread_mutex_lock(&books);
    insert(&th_running->made, link);
    pthread_mutex_unlock(&books);
}

void th_untrack(th_link *link) {
    pthread_mutex_lock(&books);
    unlink_locked(link);
    pthread_mutex_unlock(&books);
}

/* ---- Storages ---- */

/* One that has been dropped is still in its state's table until th_let_go, and must stay dead. */
bool th_storage_try_retain(th_storage *storage) {
    pthread_mutex_lock(&books);
    bool alive = storage->refcount > 0;
    storage->refcount += alive;
    pthread_mutex_unlock(&books);
    return alive;
}

void th_storage_retain(th_storage *storage) {
    if (storage)
        th_storage_try_retain(storage);
}

static void destroy_storage(th_storage *storage) {
    if (storage->state)
        th_state_release(storage->state);
    else if (storage->flag & TH_STORAGE_FREEMEM)
        storage->allocator->free(storage->allocatorContext, storage->data);
    free(storage);
}

/* Any thread may release, so a Lua storage is let go of later, by one that may use Lua. */
void th_storage_release(th_storage *storage) {
    if (!storage)
        return;
    pthread_mutex_lock(&books);
    bool last = --storage->refcount == 0;
    THCState *state = storage->state;
    bool later = last && state && state->L;
    if (later) {
        storage->next_dropped = state->dropped;
        state->dropped = storage;
    }
    pthread_mutex_unlock(&books);
    if (last && !later)
        destroy_storage(storage);
}

void th_storage_free(th_storage *storage) {
    if (storage)
        th_untrack(&storage->made);
    th_storage_release(storage);
}

static void forget_storage(lua_State *L, th_storage *storage) {
    th_push_table(L, TH_STORAGES);
    if (lua_rawgetp(L, -1, storage) != LUA_TNIL) {
        lua_pushvalue(L, -1);
        lua_rawget(L, -3);
        if (lua_touserdata(L, -1) == storage) { /* or it has a newer struct */
            lua_pushvalue(L, -2);
            lua_pushnil(L);
            lua_rawset(L, -5);
        }
        lua_pushnil(L);
        lua_rawsetp(L, -4, storage);
        lua_pop(L, 1);
    }
    lua_pop(L, 2);
}

void th_let_go(lua_State *L, THCState *state) {
    pthread_mutex_lock(&books);
    th_storage *next = state->dropped;
    state->dropped = NULL;
    pthread_mutex_unlock(&books);
    while (next) {
        th_storage *storage = next;
        next = storage->next_dropped;
        forget_storage(L, storage);
        destroy_storage(storage);
    }
}

/* ---- Tensors ---- */

th_tensor *th_new(int kind) {
    th_tensor *t = THAlloc(sizeof *t);
    *t = (th_tensor){.size = t->sizes, .stride = t->strides, .refcount = 1, .kind = kind};
    t->made.tensor = t;
    th_track(&t->made);
    return t;
}

void th_retain(th_tensor *t) { THAtomicIncrementRef(&t->refcount); }

void th_free(th_tensor *t) {
    if (t && THAtomicDecrementRef(&t->refcount)) {
        th_untrack(&t->made);
        th_storage_release(t->storage);
        free(t);
    }
}

void th_set_storage(th_tensor *t, th_storage *storage) {
    if (t->storage != storage) {
        th_storage_retain(storage);
        th_storage_release(t->storage);
        t->storage = storage;
    }
}

/* ---- After an error ---- */

static void empty(lua_State *L, th_link *link) {
    th_storage *storage = link->storage;
    if (link->tensor) {
        th_view(link->tensor, NULL, 0, 0, NULL, NULL);
        link->tensor->refcount = 1;
    } else if (storage->refcount == 1 && storage->state) {
        forget_storage(L, storage);
        storage->data = NULL;
        storage->size = 0;
    }
}

/* NULL once few enough are left. */
static th_link *take_oldest(void) {
    pthread_mutex_lock(&books);
    th_link *oldest = stranded_count > MAX_STRANDED / 2 ? stranded : NULL;
    while (oldest && oldest->next)
        oldest = oldest->next;
    if (oldest)
        unlink_locked(oldest);
    pthread_mutex_unlock(&books);
    return oldest;
}

void th_strand(lua_State *L, th_link **made) {
    bool crowded = false;
    for (th_link *link; (link = *made);) {
        empty(L, link);
        pthread_mutex_lock(&books);
        unlink_locked(link);
        insert(&stranded, link);
        link->stranded = true;
        crowded = ++stranded_count > MAX_STRANDED;
        pthread_mutex_unlock(&books);
    }
    if (!crowded)
        return;
    lua_gc(L, LUA_GCCOLLECT); /* a half-built object's destructor may still free some */
    for (th_link *link; (link = take_oldest());) {
        if (link->tensor)
            th_free(link->tensor);
        else
            th_storage_release(link->storage);
    }
}
