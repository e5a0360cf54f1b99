/* gtrun's C API: what a Lua C module needs to work on tensors and to add ops. See
 * docs/extending.md.
 *
 * Functions that take a lua_State may raise a Lua error. Dimensions count from 0, and strides count
 * elements. A gt_tensor is valid for as long as its Lua object is. Given NULL for a tensor, the
 * functions that take a lua_State raise, and the others return 0. */
#ifndef GTRUN_GTRUN_H
#define GTRUN_GTRUN_H

#include <stdint.h>

#include "gtrun/types.h"

#define GTRUN_VERSION "0.1.0"
#define GTRUN_API_VERSION 1

#ifdef __cplusplus
extern "C" {
#endif

struct lua_State;
typedef struct gt_tensor gt_tensor;

/* Call this first in luaopen_*. Loads torch, and raises if the module was built for a newer API. */
#define gtrun_open(L) gtrun_open_version(L, GTRUN_API_VERSION)
void gtrun_open_version(struct lua_State *L, int version);

/* Raises a printf-style message, with the script's line and the layer that was running. */
void gtrun_error(struct lua_State *L, const char *format, ...)
    __attribute__((noreturn, format(printf, 2, 3)));

/* ---- Tensors ---- */

/* The tensor at a stack index, or NULL. */
gt_tensor *gtrun_to_tensor(struct lua_State *L, int index);

/* In place of a gt_dtype: GT_F16, GT_BF16, GT_F32 or GT_F64. */
enum { GTRUN_FLOATING = -1 };

/* The tensor at a stack index. Raises unless it has this type, a gt_dtype or GTRUN_FLOATING, and is
 * where one of these says. */
enum { GTRUN_CPU, GTRUN_CUDA, GTRUN_EITHER = -1 };
gt_tensor *gtrun_check_tensor(struct lua_State *L, int index, int type, int where);

/* Pushes a contiguous tensor whose elements are not initialised. Device 0 is the CPU. Here and
 * below, any size of 0 gives an empty tensor. */
gt_tensor *gtrun_push_tensor(struct lua_State *L, gt_dtype type, int device, int dim,
                             const int64_t *size);

/* The same on the device of `beside`, and a Cuda tensor if that is one, even an empty one. */
gt_tensor *gtrun_push_beside(struct lua_State *L, gt_dtype type, const gt_tensor *beside, int dim,
                             const int64_t *size);

/* Resizes t. If it has no memory yet, it gets it on the device of `beside`, which may be NULL. */
void gtrun_resize(struct lua_State *L, gt_tensor *t, const gt_tensor *beside, int dim,
                  const int64_t *size);
void gtrun_resize_as(struct lua_State *L, gt_tensor *t, const gt_tensor *like);

/* Raises unless t has the sizes of `like`. The message starts with `what`: "scale: gradOutput". */
void gtrun_check_same_size(struct lua_State *L, const char *what, const gt_tensor *t,
                           const gt_tensor *like);

int gtrun_element_size(gt_dtype type); /* in bytes; 0 if there is no such type */
gt_dtype gtrun_type(const gt_tensor *t);
int gtrun_is_cuda(const gt_tensor *t);
int gtrun_device(const gt_tensor *t); /* as cutorch numbers it; 0 for the CPU, or no memory yet */
int gtrun_dim(const gt_tensor *t);
int64_t gtrun_size(const gt_tensor *t, int dim);   /* 0 if there is no such dimension */
int64_t gtrun_stride(const gt_tensor *t, int dim); /* likewise */
int64_t gtrun_count(const gt_tensor *t);
int gtrun_is_contiguous(const gt_tensor *t);

/* The address of the first element, in device memory for a Cuda tensor; NULL if t is empty. Queued
 * work is launched first, on gtrun_stream. The address is borrowed: use it only until your function
 * returns or calls Lua. */
void *gtrun_data(struct lua_State *L, const gt_tensor *t);

/* The same address, good until the storage is resized or freed. From then on the storage's ops are
 * no longer deferred or fused. */
void *gtrun_keep_data(struct lua_State *L, const gt_tensor *t);

/* The cudaStream_t on which to order work on t, with its device made current and the queued work
 * launched. NULL if t's memory is on the host. */
void *gtrun_stream(struct lua_State *L, const gt_tensor *t);

/* ---- Ops ---- */

typedef enum {
    GTRUN_READS,
    GTRUN_WRITES, /* sets every element, and reads none */
    GTRUN_UPDATES,
} gtrun_access;

typedef struct {
    const char *name;
    gtrun_access access;
    int type;     /* a gt_dtype, or GTRUN_FLOATING: one type for all such operands of a call */
    int optional; /* may be nil; not the first */
} gtrun_operand;

/* How a kernel is launched. A size left at 0 is 1, except that there are then 256 threads[0], and
 * enough blocks[0] to give each element of the first tensor a thread. */
typedef struct {
    int64_t blocks[3], threads[3], shared_bytes;
} gtrun_launch;

typedef struct {
    const char *name;
    gtrun_operand tensors[GTRUN_MAX_TENSORS]; /* up to the first without a name */
    int numbers;                              /* how many follow the tensors in a call */
    /* Runs at every call, once types and devices are checked: checks sizes, resizes the results,
     * and may fill in the launch. It may raise, and may be NULL. */
    void (*prepare)(struct lua_State *L, gt_tensor *const *tensor, const double *number,
                    gtrun_launch *launch);
    /* Returns NULL, or a constant text that says what is wrong. It gets 16-bit floats as floats.
     * It may run after the call has returned, and so must not use Lua. NULL for a GPU-only op. */
    const char *(*cpu)(const gtrun_arguments *arguments);
    /* CUDA source, and the name of its `__global__ void kernel(gtrun_arguments)`, which is a
     * template of the element type if an operand is GTRUN_FLOATING. If they are NULL, Cuda tensors
     * are copied to the host and back. */
    const char *source, *kernel;
} gtrun_op;

/* Makes the op a function, op->name, of the table on top of the stack. Copies what it needs. */
#define gtrun_register(L, ...) gtrun_register_version(L, __VA_ARGS__, GTRUN_API_VERSION)
void gtrun_register_version(struct lua_State *L, const gtrun_op *op, int version);

/* Declares `const char name[]`, which holds the text of a file as CUDA source whose errors name
 * that file's lines. `path` is a string literal, from the folder where the compiler runs, or
 * __FILE__. */
#define GTRUN_SOURCE(name, path)                                                                   \
    __asm__(".pushsection .rodata\n.Lgtrun_source_" #name ":\n"                                    \
            ".ascii \"#line 1 \\\"" path "\\\"\\n\"\n.incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern __attribute__((visibility("hidden"))) const char name[] __asm__(".Lgtrun_"              \
                                                                           "source_" #name)

#ifdef __cplusplus
}
#endif

#endif
