/* Torch7's TH, THC and luaT as a library over gtrun's public C API. The engine knows nothing of it.
 *
 * A module sees structs of its own, th_tensor and th_storage, which stand for Lua's objects. One
 * rule keeps the two in step: Lua's tensor is the truth between calls, and the struct during one.
 * A call takes a *loan* of each tensor that it is given, which fills in the struct and settles the
 * memory. When the call ends, a shape that has changed is written back.
 *
 * Views are plain C, so that OpenMP's threads can make them. Allocation and maths go to Lua, and
 * always through th_in_lua, which also keeps foreign kernels in order with gtrun's queue. */
#ifndef GT_TH_TH_H
#define GT_TH_TH_H

#include <gtrun/gtrun.h>
#include <pthread.h>
#include <stdbool.h>

#define LUAT_LIBRARY
#include "TH/THCore.h"
#include "luaT.h"

/* Puts a tensor or a storage in a list of those that C has made and not yet given up. */
typedef struct th_link {
    struct th_link *next, **back; /* `back` points to what points here; NULL if in no list */
    th_tensor *tensor;            /* one of these two */
    th_storage *storage;
    bool stranded; /* by an error; see references.c */
} th_link;

struct th_storage {
    TH_STORAGE_FIELDS(void)
    int kind;
    THCState *state; /* whose Lua storage has the memory; NULL while it is the allocator's */
    unsigned turn;   /* the state's when `data` and `size` were last read */
    th_link made;
    th_storage *next_dropped;
};

struct th_tensor {
    TH_TENSOR_FIELDS(th_storage)
    int kind;
    long sizes[TH_MAX_DIMS], strides[TH_MAX_DIMS];
    THCState *state; /* that has a Lua tensor for this struct, or NULL */
    bool lent;       /* to a running call */
    bool pinned;     /* Lua reads its fields through the FFI, so it keeps its storage */
    unsigned turn;   /* the state's when its device memory was settled; 0 once it is reshaped */
    th_link made;
};

enum { TH_MAX_DEVICES = 64 };

/* One for each Lua state. */
struct THCState {
    lua_State *L;         /* a coroutine for th_in_lua; NULL once Lua has closed */
    pthread_mutex_t lock; /* recursive; held while L runs */
    int references;       /* Lua's, and one for each storage */
    int calls, depth;     /* of foreign functions and of th_in_lua, that are running */
    unsigned turn;        /* grows whenever a script may have run */
    th_storage *dropped;  /* have no references left, but still hold their Lua storages */
    int device_count;     /* those whose memory the running calls have been shown */
    struct th_device {
        int number;
        void *stream, *context; /* gtrun's; NULL for a host-backed device */
    } devices[TH_MAX_DEVICES];
};

/* A tensor that a call has borrowed, with what it was like then. */
typedef struct {
    th_tensor *tensor;
    th_tensor before;
} th_loan;

/* A foreign function that is running. */
typedef struct th_call {
    struct th_call *outer;
    THCState *state;
    th_link *made;
    th_loan *loans;
    int loan_count, loan_room;
} th_call;

/* Every function reads these, so they take the fixed places that a loader keeps for such uses. */
#define TH_PER_THREAD __attribute__((tls_model("initial-exec"))) _Thread_local
extern TH_PER_THREAD th_call *th_running;    /* NULL on a thread that Lua has not called */
extern TH_PER_THREAD lua_State *th_listener; /* where THError raises; may be NULL */

/* ---- Classes (state.c) ---- */

static inline gt_dtype th_type(int kind) { return (gt_dtype)(kind % TH_CUDA); }
static inline int th_width(int kind) { return gtrun_element_size(th_type(kind)); }
static inline int th_kind_of(const gt_tensor *t) {
    return (int)gtrun_type(t) + (gtrun_is_cuda(t) ? TH_CUDA : 0);
}

typedef struct {
    char text[40];
} th_name;

th_name th_class_name(int kind, const char *noun);     /* "torch.Float" and the noun */
int th_kind_named(const char *name, const char *noun); /* -1 if there is no such class */

/* ---- Lua (state.c) ---- */

THCState *th_state(lua_State *L); /* makes it at first use */
void th_state_release(THCState *state);

/* The tables of a state. All but the last are weak. */
typedef enum {
    TH_TWINS,   /* the address of a struct -> its Lua tensor or generator */
    TH_HANDLES, /* a Lua tensor -> a userdata that holds a reference to its struct */
    TH_STORAGES /* a Lua storage <-> the address of its struct */
} th_table;

void th_push_table(lua_State *L, th_table table);
void th_push_torch(lua_State *L, const char *field);

/* Calls a method of the object at `index` with the arguments on top of the stack, for one result.
 */
void th_method(lua_State *L, int index, const char *name, int arguments);

/* Runs work(L, data) with Lua to itself, and raises what it raises. During a call any thread may.
 */
void th_in_lua(THCState *state, void (*work)(lua_State *L, void *data), void *data);

/* ---- Reference counts (references.c) ---- */

void th_track(th_link *link); /* as made by the running call, if there is one */
void th_untrack(th_link *link);
void th_storage_release(th_storage *storage); /* a reference that is not the module's own */
bool th_storage_try_retain(th_storage *storage);
void th_set_storage(th_tensor *t, th_storage *storage);
void th_let_go(lua_State *L, THCState *state); /* of the dropped storages */
void th_strand(lua_State *L, th_link **made);  /* after an error */

/* ---- Between structs and Lua's objects (twins.c) ---- */

th_storage *th_storage_at(lua_State *L, int index, int kind); /* with a new reference */
void th_push_storage(lua_State *L, th_storage *storage);
void th_push_view(lua_State *L, const th_tensor *t);        /* a new Lua tensor */
void th_read(lua_State *L, int index, th_tensor *t);        /* from the Lua tensor */
void th_write(lua_State *L, int index, const th_tensor *t); /* to it */

/* Work for th_in_lua: each settles the memory, and reads the storage's address and size. */
void th_settle(lua_State *L, void *tensor);
void th_settle_storage(lua_State *L, void *data); /* a th_storage */

th_tensor *th_twin_of(lua_State *L, int index); /* the one struct of a Lua tensor; maybe stale */
void th_pair(lua_State *L, int index, th_tensor *t);  /* makes t that struct */
bool th_push_twin(lua_State *L, const void *address); /* pushes nothing if there is none */

/* ---- Calls (calls.c) ---- */

void th_wrap(lua_State *L); /* replaces the function on top by one that runs it as a call */
void th_lend(th_tensor *t); /* to the running call, unless it has it */

/* ---- The order of kernels (streams.c) ---- */

void th_share_device(lua_State *L, const gt_tensor *t); /* notes it, and makes it current */
void th_give_devices(THCState *state); /* foreign work from now on follows gtrun's so far */
void th_take_devices(THCState *state); /* and the other way round */

#endif
