/* Tensors: strided views of a storage. Nothing here touches elements or allocates memory.
 *
 * A gt_tensor is a plain value. A copy made by assignment borrows the storage, which is how ops
 * make passing views; only gt_tensor_share and gt_tensor_clear count references. */
#ifndef GT_CORE_TENSOR_H
#define GT_CORE_TENSOR_H

#include "core/storage.h"

enum { GT_MAX_DIMS = 12 };

/* As in Torch7, no dimensions means no elements, and no size is zero. No stride is negative. */
typedef struct gt_tensor {
    gt_storage *storage; /* may be NULL while there are no dimensions */
    int64_t offset;
    gt_dtype type;
    bool cuda; /* a Cuda* class, whether a GPU or the host backs it */
    int dim;
    int64_t size[GT_MAX_DIMS], stride[GT_MAX_DIMS];
    int64_t label; /* of a traced value (bind/trace.h), which its views inherit; otherwise 0 */
} gt_tensor;

/* A short text returned by value, for messages: gt_shape_text(t).text. */
typedef struct {
    char text[160];
} gt_text;

gt_text gt_sizes_text(int dim, const int64_t *size); /* "2x3", or "empty" */
gt_text gt_shape_text(const gt_tensor *t);
gt_text gt_class_text(gt_dtype type, bool cuda, const char *kind); /* "torch.CudaHalf" + kind */
gt_text gt_type_text(const gt_tensor *t);
gt_text gt_bytes_text(int64_t bytes); /* "1.50 GiB" */

static inline void gt_tensor_init(gt_tensor *t, gt_dtype type, bool cuda) {
    t->storage = 0;
    t->offset = 0;
    t->type = type;
    t->cuda = cuda;
    t->dim = 0;
    t->label = 0;
}

void gt_tensor_clear(gt_tensor *t);                      /* drops the storage; t becomes empty */
void gt_tensor_share(gt_tensor *t, const gt_tensor *of); /* t becomes an owning copy of `of` */

/* Clears a tensor that no script has seen, so that the plan need not store its value. */
void gt_tensor_discard(gt_tensor *t);

/* Declares a tensor that is discarded when its scope ends. Not for code that may raise in Lua. */
#define GT_TEMPORARY(name) gt_tensor name __attribute__((cleanup(gt_tensor_discard))) = {0}

static inline int64_t gt_tensor_count(const gt_tensor *t) {
    int64_t count = t->dim > 0;
    for (int d = 0; d < t->dim; d++)
        count *= t->size[d];
    return count;
}

/* Elements of storage from the first element to the last, both included. */
static inline int64_t gt_tensor_extent(const gt_tensor *t) {
    int64_t extent = t->dim > 0;
    for (int d = 0; d < t->dim; d++)
        extent += (t->size[d] - 1) * t->stride[d];
    return extent;
}

static inline bool gt_tensor_is_contiguous(const gt_tensor *t) {
    int64_t expected = 1;
    for (int d = t->dim - 1; d >= 0; d--) {
        if (t->size[d] != 1 && t->stride[d] != expected)
            return false;
        expected *= t->size[d];
    }
    return true;
}

bool gt_tensor_has_shape(const gt_tensor *t, int dim, const int64_t *size);
bool gt_tensor_same_shape(const gt_tensor *a, const gt_tensor *b);
bool gt_tensor_same_view(const gt_tensor *a, const gt_tensor *b); /* same elements, same order */
bool gt_tensor_may_overlap(const gt_tensor *a, const gt_tensor *b);
bool gt_tensor_overlaps_itself(const gt_tensor *t);

/* Sets sizes and strides; NULL strides, or a negative one, mean contiguous. A zero size ends the
 * list, as in Torch7. Refuses negative sizes and overflow, leaving t as it was. */
gt_status gt_tensor_set_shape(gt_context *ctx, gt_tensor *t, int dim, const int64_t *size,
                              const int64_t *stride);

/* Refuses a tensor that reaches past its storage, which a script may have shrunk. */
gt_status gt_tensor_check_bounds(gt_context *ctx, const char *op, const gt_tensor *t);
/* The error for a read of memory that has been taken back (queue/room.h). `why` ends with the
 * remedy, if there is one. */
gt_status gt_fail_taken(gt_context *ctx, const char *op, const gt_tensor *t, const char *why);
gt_status gt_tensor_check_dim(gt_context *ctx, const char *op, const gt_tensor *t, int64_t dim);

/* ---- Borrowed views. The caller has checked the arguments. ---- */

gt_tensor gt_narrowed(const gt_tensor *t, int dim, int64_t first, int64_t size);
gt_tensor gt_selected(const gt_tensor *t, int dim, int64_t index); /* a vector keeps one element */
gt_tensor gt_transposed(const gt_tensor *t, int a, int b);
gt_tensor gt_unsqueezed(const gt_tensor *t, int dim);
gt_tensor gt_reshaped(const gt_tensor *contiguous, int dim, const int64_t *size);
/* `vector` runs along `dim` of a tensor shaped like `like`, and repeats along the others. */
gt_tensor gt_broadcast(const gt_tensor *vector, const gt_tensor *like, int dim);
/* `count` elements of a storage as a vector. */
gt_tensor gt_storage_span(gt_storage *storage, int64_t first, int64_t count);

#endif
