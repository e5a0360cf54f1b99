/* Objects that Lua states share, their handles, and waits that Ctrl-C and a stop can end. */
#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "modules/threads/threads.h"

/* How often a wait looks for Ctrl-C or a stop, neither of which can signal a condition. */
#define GLANCE_SECONDS 0.05

typedef struct {
    const char *mark;
    gt_shared *object; /* NULL once freed */
} handle;

static const char handle_mark = 0;

pthread_mutex_t gt_shared_lock = PTHREAD_MUTEX_INITIALIZER;
gt_shared *gt_shared_all;

void gt_shared_init_condition(gt_shared *object) {
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(&object->changed, &steady);
    pthread_condattr_destroy(&steady);
}

void gt_shared_retain(gt_shared *object) {
    pthread_mutex_lock(&gt_shared_lock);
    object->references++;
    pthread_mutex_unlock(&gt_shared_lock);
}

void gt_shared_release(gt_shared *object) {
    pthread_mutex_lock(&gt_shared_lock);
    bool last = --object->references == 0;
    if (last) {
        *(object->previous ? &object->previous->next : &gt_shared_all) = object->next;
        if (object->next)
            object->next->previous = object->previous;
    }
    pthread_mutex_unlock(&gt_shared_lock);
    if (!last)
        return;
    if (object->kind->clear)
        object->kind->clear(object);
    pthread_cond_destroy(&object->changed);
    free(object);
}

static handle *push_handle(lua_State *L, const gt_shared_kind *kind) {
    handle *box = gtl_push_finalised(L, sizeof *box);
    *box = (handle){&handle_mark, NULL};
    luaL_setmetatable(L, kind->name);
    return box;
}

void *gt_shared_push_new(lua_State *L, const gt_shared_kind *kind) {
    static lua_Integer last_id;
    handle *box = push_handle(L, kind);
    gt_shared *object = calloc(1, kind->size);
    if (!object)
        gtrun_error(L, "out of host memory");
    gt_shared_init_condition(object);
    object->kind = kind;
    object->references = 1;
    pthread_mutex_lock(&gt_shared_lock);
    object->id = ++last_id;
    object->next = gt_shared_all;
    if (gt_shared_all)
        gt_shared_all->previous = object;
    gt_shared_all = object;
    pthread_mutex_unlock(&gt_shared_lock);
    return box->object = object;
}

void gt_shared_push(lua_State *L, gt_shared *object) {
    push_handle(L, object->kind)->object = object;
    gt_shared_retain(object);
}

int gt_shared_construct(lua_State *L, const gt_shared_kind *kind) {
    if (lua_isnoneornil(L, 1)) {
        gt_shared_push_new(L, kind);
        return 1;
    }
    if (!lua_isnumber(L, 1))
        gtrun_error(L, "%s: expected an id as argument 1, got %s", kind->name,
                    gtl_push_description(L, 1));
    lua_Integer id = lua_tointeger(L, 1);
    handle *box = push_handle(L, kind);
    pthread_mutex_lock(&gt_shared_lock);
    for (gt_shared *object = gt_shared_all; object && !box->object; object = object->next) {
        if (object->id == id && object->kind == kind) {
            box->object = object;
            object->references++;
        }
    }
    pthread_mutex_unlock(&gt_shared_lock);
    if (!box->object)
        gtrun_error(L, "%s: none has the id %lld; it may have been freed or collected", kind->name,
                    id);
    return 1;
}

static handle *to_handle(lua_State *L, int index) {
    handle *box = lua_touserdata(L, index);
    return box && lua_rawlen(L, index) == sizeof *box && box->mark == &handle_mark ? box : NULL;
}

void *gt_shared_check(lua_State *L, int index, const gt_shared_kind *kind) {
    const handle *box = to_handle(L, index);
    if (box && !box->object)
        gtrun_error(L, "threads: %s was used after free()", gtl_push_description(L, index));
    if (!box || (kind && box->object->kind != kind))
        gtrun_error(L, "threads: expected a %s as argument %d, got %s",
                    kind ? kind->name : "shared object", index, gtl_push_description(L, index));
    return box->object;
}

static int l_id(lua_State *L) {
    lua_pushinteger(L, ((const gt_shared *)gt_shared_check(L, 1, NULL))->id);
    return 1;
}

/* The object goes when its last handle, in any thread, has been freed or collected. */
static int l_free(lua_State *L) {
    handle *box = to_handle(L, 1);
    if (box && box->object) {
        gt_shared_release(box->object);
        box->object = NULL;
    }
    return 0;
}

static int l_is_shared(lua_State *L) {
    lua_pushboolean(L, to_handle(L, 1) != NULL);
    return 1;
}

void gt_shared_new_class(lua_State *L, const gt_shared_kind *kind, const luaL_Reg *methods) {
    luaL_newmetatable(L, kind->name);
    lua_pushstring(L, kind->name);
    lua_setfield(L, -2, "__typename");
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    luaL_setfuncs(L, (luaL_Reg[]){{"id", l_id}, {"free", l_free}, {"__gc", l_free}, {0}}, 0);
    luaL_setfuncs(L, methods, 0);
}

/* gtrun and the stock interpreter both answer Ctrl-C with a hook on the very next instruction. */
static bool is_interrupted(lua_State *L) {
    int mask = LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT;
    return L && (lua_gethookmask(L) & mask) == mask && lua_gethookcount(L) == 1;
}

double gt_waiting_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

gt_waiting gt_waiting_start(lua_State *L, int index) {
    double seconds = lua_isnoneornil(L, index) ? INFINITY : luaL_checknumber(L, index);
    lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    lua_State *main_thread = lua_tothread(L, -1);
    lua_pop(L, 1);
    return (gt_waiting){main_thread, gt_waiting_now() + seconds, GT_WAITING};
}

static gt_wait_outcome disturbance(const gt_waiting *waiting) {
    if (waiting->main_thread && gt_thread_is_stopping())
        return GT_STOPPED;
    return is_interrupted(waiting->main_thread) ? GT_INTERRUPTED : GT_WAITING;
}

bool gt_waiting_sleep(gt_waiting *waiting, gt_shared *object) {
    double now = gt_waiting_now();
    if (waiting->outcome == GT_WAITING && !(now < waiting->deadline))
        waiting->outcome = GT_TIMED_OUT;
    if (waiting->outcome != GT_WAITING)
        return false;
    double until = fmin(now + GLANCE_SECONDS, waiting->deadline), whole = floor(until);
    pthread_cond_timedwait(&object->changed, &gt_shared_lock,
                           &(struct timespec){(time_t)whole, (long)((until - whole) * 1e9)});
    /* Before the caller takes what it waited for, which the error would then lose. */
    waiting->outcome = disturbance(waiting);
    return waiting->outcome == GT_WAITING;
}

void gt_waiting_check(lua_State *L, const gt_waiting *waiting) {
    if (waiting->outcome == GT_STOPPED)
        gtrun_error(L, "the thread was stopped");
    if (waiting->outcome == GT_INTERRUPTED) {
        lua_sethook(waiting->main_thread, NULL, 0, 0);
        gtrun_error(L, "interrupted");
    }
}

int luaopen_gtrun_native_threads(lua_State *L) {
    gtrun_open(L);
    lua_newtable(L);
    luaL_setfuncs(L, (luaL_Reg[]){{"is_shared", l_is_shared}, {0}}, 0);
    gt_open_locks(L);
    gt_open_queues(L);
    gt_open_boards(L);
    gt_open_threads(L);
    return 1;
}
