/* gtrun inside a program of your own. See docs/embedding.md.
 *
 * Unlike those of <gtrun/gtrun.h>, these functions raise no Lua error, so plain C may call them.
 * Each returns LUA_OK, or else another status of lua_pcall with a message pushed in place of its
 * results. lua_close closes gtrun with the state. */
#ifndef GTRUN_EMBED_H
#define GTRUN_EMBED_H

#include "gtrun/gtrun.h"

#ifdef __cplusplus
extern "C" {
#endif

struct DLManagedTensor; /* from <dlpack/dlpack.h> */

/* Options of gtrun_attach, to be joined with |. */
enum {
    GTRUN_COMPAT = 1,      /* give the standard library Lua 5.1's names and number formats */
    GTRUN_LAUNCHER = 2,    /* that, and all else that a script finds under the gtrun command */
    GTRUN_HOST_BACKED = 4, /* keep Cuda tensors in host memory, as --device host does */
};

/* Lets `require` find gtrun's packages, and loads torch. The standard libraries must be open. */
#define gtrun_attach(L, options) gtrun_attach_version(L, options, GTRUN_API_VERSION)
int gtrun_attach_version(struct lua_State *L, int options, int version);

/* Pushes what torch.load reads from a file. */
int gtrun_load(struct lua_State *L, const char *file);

/* Calls a method of the object at `index`. Pops the arguments, which lie on top of the stack and
 * above the object, and pushes `results` results. */
int gtrun_call(struct lua_State *L, int index, const char *method, int arguments, int results);

/* Memory of the host's. Fields that are left out are zero, which is their default. */
typedef struct {
    void *data; /* aligned to the size of an element */
    gt_dtype type;
    int device; /* 0 for the CPU, otherwise as cutorch numbers it */
    int dim;
    const int64_t *size;
    const int64_t *stride; /* in elements; NULL for contiguous */
    /* Called once, with `owner`, when nothing uses the memory any more. May be NULL. It runs on the
     * thread that lets go last, and must not call Lua. */
    void (*release)(void *owner);
    void *owner;
} gtrun_buffer;

/* Pushes a tensor over the memory, with no copy. After a failure `release` is never called. */
#define gtrun_wrap(L, ...) gtrun_wrap_version(L, __VA_ARGS__, GTRUN_API_VERSION)
int gtrun_wrap_version(struct lua_State *L, const gtrun_buffer *buffer, int version);

/* Takes back the memory of the wrapped tensor at `index`, once all work on it has finished. Views
 * that a model still holds then raise an error where they would have touched it. */
int gtrun_unwrap(struct lua_State *L, int index);

/* Copies the tensor at `index`, of any type and device, into `count` elements of host memory in
 * row-major order. Waits for the device. */
int gtrun_read(struct lua_State *L, int index, gt_dtype type, void *to, int64_t count);

/* Waits until this state's work on every device has finished. */
int gtrun_wait(struct lua_State *L);

/* Shares the memory of the tensor at `index`. The receiver calls the deleter, from any thread, and
 * may do so after lua_close. */
int gtrun_to_dlpack(struct lua_State *L, int index, struct DLManagedTensor **out);

/* Pushes a tensor over the same memory, and takes on calling the deleter unless it fails. */
int gtrun_from_dlpack(struct lua_State *L, struct DLManagedTensor *managed);

#ifdef __cplusplus
}
#endif

#endif
