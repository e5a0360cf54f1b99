/* gtrun's C API: what a Lua C module needs to work on tensors. See docs/c-api.md.
 *
 * Functions that take a lua_State may raise a Lua error. Dimensions count from 0, and strides count
 * elements. A gt_tensor is valid for as long as its Lua object is. */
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

/* The tensor at a stack index, or NULL. */
gt_tensor *gtrun_to_tensor(struct lua_State *L, int index);

/* The tensor at a stack index. Raises unless it has this type, and is a Cuda tensor if and only if
 * `cuda` is nonzero. */
gt_tensor *gtrun_check_tensor(struct lua_State *L, int index, gt_dtype type, int cuda);

/* Pushes a contiguous tensor whose elements are not initialised. Device 0 is the CPU. */
gt_tensor *gtrun_push_tensor(struct lua_State *L, gt_dtype type, int device, int dim,
                             const int64_t *size);

gt_dtype gtrun_type(const gt_tensor *t);
int gtrun_device(const gt_tensor *t); /* 0 for the CPU, otherwise as cutorch numbers it */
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

/* The cudaStream_t on which to order work on t, with its device made current. NULL if t's memory is
 * on the host. */
void *gtrun_stream(struct lua_State *L, const gt_tensor *t);

#ifdef __cplusplus
}
#endif

#endif
