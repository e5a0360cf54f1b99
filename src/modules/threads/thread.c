/* Threads, each with a Lua state of its own: starting them, waiting for them and stopping them. */
#include <lualib.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "modules/threads/threads.h"

enum { STACK_BYTES = 16 << 20 };

/* Ignored by default, so one that arrives late does no harm. */
#define STOP_SIGNAL SIGURG

/* How long the end of the process waits for threads to leave the libraries that it shuts down. */
#define EXIT_SECONDS 1.0

typedef struct {
    gt_shared base;
    pthread_t handle;
    /* What it takes from its parent. */
    char *path, *cpath, *entry;
    gt_message *arguments;
    gtl_heritage *heritage;

    lua_State *_Atomic running; /* while Lua code may be stopped */
    lua_State *state;
    atomic_bool stopping;
    bool started, finished;
    char *error;
} thread;

/* Initial-exec, since a signal handler reads it. */
static _Thread_local thread *current __attribute__((tls_model("initial-exec")));
static atomic_bool exiting;

/* Crews whose work has not been seen to end well. While there is one, the process cannot succeed.
 */
static atomic_int owing;

static void clear(gt_shared *object) {
    thread *t = (thread *)object;
    free(t->path);
    free(t->cpath);
    free(t->entry);
    free(t->error);
    free(t->heritage);
    gt_message_free(t->arguments);
}

static const gt_shared_kind thread_kind = {"threads.Handle", sizeof(thread), clear};

bool gt_thread_is_stopping(void) { return current && current->stopping; }

/* ---- In the new thread ---- */

static void set_package_field(lua_State *L, const char *field, const char *value) {
    lua_getglobal(L, "package");
    lua_pushstring(L, value);
    lua_setfield(L, -2, field);
    lua_pop(L, 1);
}

static void require(lua_State *L, const char *name) {
    lua_getglobal(L, "require");
    lua_pushstring(L, name);
    lua_call(L, 1, 1);
}

static int push_arguments(lua_State *L) {
    gt_message_unpack(L, current->arguments);
    gt_message_free(current->arguments);
    current->arguments = NULL;
    return 1;
}

static int run_entry(lua_State *L) {
    luaL_openlibs(L);
    set_package_field(L, "path", current->path);
    set_package_field(L, "cpath", current->cpath);
    gtl_inherit(L, current->heritage);
    require(L, current->entry);
    lua_pushcfunction(L, push_arguments);
    lua_call(L, 0, 1);
    lua_call(L, 1, 0);
    return 0;
}

static void *run(void *data) {
    thread *t = current = data;
    char *error = NULL;
    lua_State *L = t->state;
    lua_pushcfunction(L, run_entry);
    t->running = L;
    if (!t->stopping && lua_pcall(L, 0, 0, 0) != LUA_OK && !t->stopping)
        error = strdup(lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "an error");
    t->running = NULL;
    lua_sethook(L, NULL, 0, 0);
    gt_unlock_held();
    current = NULL;      /* finalisers may wait for threads of their own */
    bool keep = exiting; /* CUDA may have shut down already */
    if (!keep)
        lua_close(L);
    pthread_mutex_lock(&gt_shared_lock);
    t->error = error;
    t->finished = true;
    pthread_cond_broadcast(&t->base.changed);
    pthread_mutex_unlock(&gt_shared_lock);
    if (!keep)
        gt_shared_release(&t->base);
    return NULL;
}

/* ---- Stopping ---- */

/* The hook stays, so that no pcall can outlast it. */
static void raise_stop(lua_State *L, lua_Debug *where) {
    (void)where;
    luaL_error(L, "the thread was stopped");
}

/* Only the thread itself may set its hook, and a signal handler is allowed to. */
static void on_stop_signal(int number) {
    (void)number;
    lua_State *L = gt_thread_is_stopping() ? current->running : NULL;
    if (L)
        lua_sethook(L, raise_stop, LUA_MASKCOUNT, 1);
}

/* With the lock held. A host that uses the signal keeps it; then only waits notice a stop. */
static void stop(thread *t) {
    if (!t->started || t->finished)
        return;
    t->stopping = true;
    struct sigaction before;
    sigaction(STOP_SIGNAL, NULL, &before);
    if (before.sa_handler != SIG_DFL && before.sa_handler != on_stop_signal)
        return;
    sigaction(STOP_SIGNAL, &(struct sigaction){.sa_handler = on_stop_signal}, NULL);
    pthread_kill(t->handle, STOP_SIGNAL);
}

static thread *other_live_thread(gt_shared *object) {
    thread *t = (thread *)object;
    return object->kind == &thread_kind && t != current && t->started && !t->finished ? t : NULL;
}

static void stop_all(void) {
    exiting = true;
    gt_waiting waiting = {.deadline = gt_waiting_now() + EXIT_SECONDS};
    pthread_mutex_lock(&gt_shared_lock);
    for (gt_shared *object = gt_shared_all; object; object = object->next)
        if (other_live_thread(object))
            stop((thread *)object);
    for (gt_shared *object = gt_shared_all; object; object = object->next) {
        object->references += other_live_thread(object) != NULL; /* keeps it in the list */
        while (other_live_thread(object) && gt_waiting_sleep(&waiting, object))
            continue;
    }
    pthread_mutex_unlock(&gt_shared_lock);
}

/* A thread that calls os.exit means to cut the others short. */
static void at_exit(int status, void *unused) {
    (void)unused;
    stop_all();
    if (status == 0 && owing > 0 && !current) {
        (void)fputs("gtrun: the work of some threads has failed, or was left unfinished\n", stderr);
        exit(EXIT_FAILURE); /* which glibc allows here; it goes on with the other handlers */
    }
}

static void before_fork(void) { pthread_mutex_lock(&gt_shared_lock); }
static void after_fork_in_parent(void) { pthread_mutex_unlock(&gt_shared_lock); }

/* The other threads are not copied, so whoever waits for one must learn that it is gone. */
static void after_fork_in_child(void) {
    owing = 0;
    for (gt_shared *object = gt_shared_all; object; object = object->next) {
        gt_shared_init_condition(object);
        thread *t = other_live_thread(object);
        if (t) {
            t->finished = true;
            t->error = strdup("the process was forked, and threads stay with the parent");
        }
    }
    pthread_mutex_unlock(&gt_shared_lock);
}

static void watch_process(void) {
    on_exit(at_exit, NULL);
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* ---- In the parent ---- */

static int start(thread *t) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_process);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_mutex_lock(&gt_shared_lock);
    int error = pthread_create(&t->handle, &attributes, run, t);
    t->started = error == 0;
    t->base.references += t->started;
    pthread_mutex_unlock(&gt_shared_lock);
    pthread_attr_destroy(&attributes);
    return error;
}

/* (path, cpath, module, list) -> a thread that calls what the module returns with the list */
static int l_start(lua_State *L) {
    const char *path = luaL_checkstring(L, 1), *cpath = luaL_checkstring(L, 2);
    const char *entry = luaL_checkstring(L, 3);
    gt_message **arguments = gt_message_pack(L, 4);
    thread *t = gt_shared_push_new(L, &thread_kind);
    t->arguments = *arguments;
    *arguments = NULL;
    t->heritage = gtl_copy_heritage(L);
    t->path = strdup(path);
    t->cpath = strdup(cpath);
    t->entry = strdup(entry);
    t->state = t->path && t->cpath && t->entry ? luaL_newstate() : NULL;
    if (!t->state)
        gtrun_error(L, "out of host memory");
    int error = start(t);
    if (error) {
        lua_close(t->state);
        gtrun_error(L, "threads: cannot start a thread: %s", strerror(error));
    }
    return 1;
}

/* (thread [, seconds]) -> whether it has ended, and the error that ended it */
static int l_join(lua_State *L) {
    thread *t = gt_shared_check(L, 1, &thread_kind);
    gt_waiting waiting = gt_waiting_start(L, 2);
    pthread_mutex_lock(&gt_shared_lock);
    while (!t->finished && gt_waiting_sleep(&waiting, &t->base))
        continue;
    bool finished = t->finished;
    pthread_mutex_unlock(&gt_shared_lock);
    gt_waiting_check(L, &waiting);
    lua_pushboolean(L, finished);
    lua_pushstring(L, finished ? t->error : NULL);
    return 2;
}

/* (thread): makes its Lua code raise from now on. Does not wait. */
static int l_stop(lua_State *L) {
    thread *t = gt_shared_check(L, 1, &thread_kind);
    pthread_mutex_lock(&gt_shared_lock);
    stop(t);
    pthread_mutex_unlock(&gt_shared_lock);
    return 0;
}

/* (1 or -1) */
static int l_owe(lua_State *L) {
    owing += (int)luaL_checkinteger(L, 1);
    return 0;
}

void gt_open_threads(lua_State *L) {
    gt_shared_new_class(L, &thread_kind, (luaL_Reg[]){{"join", l_join}, {"stop", l_stop}, {0}});
    lua_pop(L, 1);
    luaL_setfuncs(L, (luaL_Reg[]){{"start", l_start}, {"owe", l_owe}, {0}}, 0);
}
