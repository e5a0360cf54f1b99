/* Element types, and single values of them. */
#ifndef GT_CORE_DTYPE_H
#define GT_CORE_DTYPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "gtrun/types.h"

enum { GT_DTYPE_COUNT = GT_F64 + 1 };

typedef struct {
    const char *name;   /* as in torch.<name>Tensor */
    const char *c_name; /* in kernel source */
    int size;
} gt_dtype_info;

extern const gt_dtype_info gt_dtypes[GT_DTYPE_COUNT];

static inline int gt_dtype_size(gt_dtype type) { return gt_dtypes[type].size; }
static inline bool gt_dtype_is_floating(gt_dtype type) { return type >= GT_F16; }
static inline bool gt_dtype_is_half(gt_dtype type) { return type == GT_F16 || type == GT_BF16; }

/* The type that arithmetic on `type` is done in: GT_I64, GT_F32 or GT_F64. */
static inline gt_dtype gt_dtype_math(gt_dtype type) {
    return !gt_dtype_is_floating(type) ? GT_I64 : type == GT_F64 ? GT_F64 : GT_F32;
}

/* A number in both its readings, so that a 64-bit integer survives the trip to a LongTensor. */
typedef struct {
    double value;
    int64_t whole;
} gt_scalar;

gt_scalar gt_real(double value); /* `whole` truncates and saturates; NaN gives 0 */
static inline gt_scalar gt_whole(int64_t value) { return (gt_scalar){(double)value, value}; }

/* Host memory only. Storing into a narrower integer wraps. */
gt_scalar gt_element_load(gt_dtype type, const void *element);
void gt_element_store(gt_dtype type, void *element, gt_scalar value);

#endif
