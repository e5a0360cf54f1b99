/* Memory blocks, and the storages that give them a type and a device. */
#ifndef GT_CORE_STORAGE_H
#define GT_CORE_STORAGE_H

#include "core/block.h"
#include "core/dtype.h"
#include "core/status.h"

typedef struct gt_tags gt_tags;
typedef struct gt_scales gt_scales;

/* A copy of the matrix at a range of a storage (door/aligned.h), in a list. */
typedef struct gt_aligned {
    struct gt_aligned *next;
    struct gt_storage *storage; /* of the copy; may be NULL */
    int64_t begin, end, columns;
    uint64_t stream; /* the only one that uses it */
    bool current;    /* nothing has written to the range since */
} gt_aligned;

void gt_aligned_remove(gt_aligned **link); /* unlinks and frees it */

/* What a storage is to the scale of half gradients (door/scale.h). */
typedef enum {
    GT_SCALE_ORDINARY,
    GT_SCALE_NEVER,  /* parameters and their gradients, which always hold true values */
    GT_SCALE_SOURCE, /* a criterion's float gradient, which may start a scale when it becomes half
                      */
} gt_scale_role;

/* When additions to a 16-bit storage go through its float copy (door/master.h). */
typedef enum { GT_MASTER_NONE, GT_MASTER_OF_SUMS, GT_MASTER_OF_PARAMETERS } gt_master_role;

typedef struct gt_storage {
    atomic_int references;
    gt_dtype type;
    int64_t size;      /* in elements */
    gt_block *block;   /* NULL while empty */
    gt_device *device; /* fixed while it has a block */
    gt_device *pinned; /* host memory that is page-locked for this device, or NULL */
    gt_tags *tags;     /* ranges not held in plain form (door/tags.h), or NULL */
    gt_aligned *aligned;
    gt_scales *scales; /* ranges that hold scaled values (door/scale.h), or NULL */
    gt_scale_role scale_role;
    /* For door/master.h. */
    struct gt_storage *_Atomic master; /* the float copy; in a copy, the one that it replaced */
    int64_t master_begin; /* in a copy, the position that its first element stands for */
    gt_master_role master_role;
    uint16_t *terms; /* counts of those added since the sums were zeroed */
    bool has_terms;
    bool escaped;  /* foreign code has the pointer: never tag it, nor defer ops on it */
    bool fixed;    /* the memory is borrowed, so the storage cannot be resized */
    bool stand_in; /* a passing window on another storage's block, which it cannot replace */
    /* On the CPU, once its memory has been taken back (door/life.h): the size it had, and why. */
    int64_t taken_size;
    const char *why_taken;
    /* For bind/liveness.c: the passes in which it was last overwritten and last held. */
    uint64_t born_in, held_in;
    int holds;
} gt_storage;

static inline char *gt_storage_address(const gt_storage *storage, int64_t position) {
    return storage->block->data + position * gt_dtype_size(storage->type);
}

/* Empty, with one reference. */
gt_status gt_storage_create(gt_context *ctx, gt_dtype type, gt_device *device, gt_storage **out);

/* Makes an empty storage a window on `size` elements at `data`, inside the memory of `base`.
 * Neither can be resized afterwards, or each would lose sight of the other's writes. */
gt_status gt_storage_borrow(gt_context *ctx, gt_storage *storage, gt_storage *base, char *data,
                            int64_t size);

static inline void gt_storage_retain(gt_storage *storage) {
    atomic_fetch_add_explicit(&storage->references, 1, memory_order_relaxed);
}

void gt_storage_release(gt_storage *storage); /* takes NULL */

#endif
