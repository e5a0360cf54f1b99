/* The C half of the threads package: objects that several Lua states share, the values that pass
 * between them, and the threads themselves. */
#ifndef GT_MODULES_THREADS_H
#define GT_MODULES_THREADS_H

#include <lauxlib.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "bind/bundled.h"

/* ---- Shared objects (shared.c) ---- */

typedef struct gt_shared gt_shared;

typedef struct {
    const char *name; /* of its Lua class */
    size_t size;
    void (*clear)(gt_shared *object); /* may be NULL */
} gt_shared_kind;

/* The first member of a mutex, a condition, a queue, a board or a thread. One lock guards them all,
 * and is never held across a call into Lua. */
struct gt_shared {
    const gt_shared_kind *kind;
    lua_Integer id;
    int references;
    pthread_cond_t changed;
    gt_shared *previous, *next;
};

extern pthread_mutex_t gt_shared_lock;
extern gt_shared *gt_shared_all;

void gt_shared_init_condition(gt_shared *object);
void gt_shared_retain(gt_shared *object);
void gt_shared_release(gt_shared *object);

/* Each handle that these push holds one reference. A new object is zeroed. */
void *gt_shared_push_new(lua_State *L, const gt_shared_kind *kind);
void gt_shared_push(lua_State *L, gt_shared *object);
/* A constructor: a new object, or the one whose id is argument 1. */
int gt_shared_construct(lua_State *L, const gt_shared_kind *kind);

void *gt_shared_check(lua_State *L, int index, const gt_shared_kind *kind);

/* Makes the Lua class, with `id`, `free` and `methods`, and leaves it on the stack. */
void gt_shared_new_class(lua_State *L, const gt_shared_kind *kind, const luaL_Reg *methods);

/* ---- Waiting (shared.c) ---- */

typedef enum { GT_WAITING, GT_TIMED_OUT, GT_INTERRUPTED, GT_STOPPED } gt_wait_outcome;

typedef struct {
    lua_State *main_thread; /* whose Ctrl-C ends the wait, or NULL for none */
    double deadline;
    gt_wait_outcome outcome;
} gt_waiting;

double gt_waiting_now(void); /* seconds on the clock of deadlines */

/* A wait of as many seconds as the argument at `index` says; endless if that is nil. */
gt_waiting gt_waiting_start(lua_State *L, int index);
/* With the lock held: sleeps until the object may have changed. False when the wait must end. */
bool gt_waiting_sleep(gt_waiting *waiting, gt_shared *object);
/* With the lock released: raises if the wait was interrupted or the thread is being stopped. */
void gt_waiting_check(lua_State *L, const gt_waiting *waiting);

/* ---- Messages (message.c) ---- */

/* A list of numbers, strings, booleans, storages and shared objects that belongs to no state. */
typedef struct gt_message gt_message;

/* Copies the list at `index` into a message, which a new object on the stack owns through the
 * pointer that is returned. Setting that to NULL takes the message over. */
gt_message **gt_message_pack(lua_State *L, int index);
gt_message **gt_message_push_owner(lua_State *L);                /* the same object, still empty */
void gt_message_unpack(lua_State *L, const gt_message *message); /* pushes the list */
void gt_message_add_strings(lua_State *L, const gt_message *message); /* to the list on top */
gt_message *gt_message_retain(gt_message *message); /* it then takes one more to free it */
void gt_message_free(gt_message *message);          /* takes NULL */

/* ---- Each file's share of the module, whose table is on top of the stack ---- */

void gt_open_locks(lua_State *L);
void gt_open_queues(lua_State *L);
void gt_open_boards(lua_State *L);
void gt_open_threads(lua_State *L);

void gt_unlock_held(void); /* the mutexes that the calling thread has locked */
bool gt_thread_is_stopping(void);

int luaopen_gtrun_native_threads(lua_State *L);

#endif
