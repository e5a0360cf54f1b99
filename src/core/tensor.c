/* Tensors: strided views of a storage. */
#include "core/tensor.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/backend.h"

/* Counts and extents stay below this, so that sizes in bytes and sums of them cannot overflow. */
#define MAX_ELEMENTS (INT64_C(1) << 58)

gt_text gt_sizes_text(int dim, const int64_t *size) {
    gt_text out = {"empty"};
    size_t used = 0;
    for (int d = 0; d < dim && used < sizeof out.text; d++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%" PRId64,
                                 d ? "x" : "", size[d]);
    return out;
}

gt_text gt_shape_text(const gt_tensor *t) { return gt_sizes_text(t->dim, t->size); }

gt_text gt_class_text(gt_dtype type, bool cuda, const char *kind) {
    gt_text out;
    snprintf(out.text, sizeof out.text, "torch.%s%s%s", cuda ? "Cuda" : "",
             cuda && type == GT_F32 ? "" : gt_dtypes[type].name, kind);
    return out;
}

gt_text gt_type_text(const gt_tensor *t) { return gt_class_text(t->type, t->cuda, "Tensor"); }

gt_text gt_bytes_text(int64_t bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)bytes;
    int unit = 0;
    for (; amount >= 1024; unit++)
        amount /= 1024;
    gt_text out;
    snprintf(out.text, sizeof out.text, "%.*f %s", unit ? 2 : 0, amount, units[unit]);
    return out;
}

void gt_tensor_clear(gt_tensor *t) {
    gt_storage_release(t->storage);
    gt_tensor_init(t, t->type, t->cuda);
}

void gt_tensor_discard(gt_tensor *t) {
    gt_block *block = t->storage && t->storage->references == 1 ? t->storage->block : NULL;
    if (block && gt_block_is_managed(block) && block->life.state == GT_LIVE)
        block->life.state = GT_REPLACED;
    gt_tensor_clear(t);
}

void gt_tensor_share(gt_tensor *t, const gt_tensor *of) {
    gt_storage *old = t->storage;
    if (of->storage)
        gt_storage_retain(of->storage);
    *t = *of;
    gt_storage_release(old);
}

bool gt_tensor_has_shape(const gt_tensor *t, int dim, const int64_t *size) {
    if (t->dim != dim)
        return false;
    for (int d = 0; d < dim; d++)
        if (t->size[d] != size[d])
            return false;
    return true;
}

bool gt_tensor_same_shape(const gt_tensor *a, const gt_tensor *b) {
    return gt_tensor_has_shape(a, b->dim, b->size);
}

bool gt_tensor_same_view(const gt_tensor *a, const gt_tensor *b) {
    if (a == b)
        return true;
    if (a->storage != b->storage || a->offset != b->offset)
        return false;
    if (gt_tensor_is_contiguous(a) && gt_tensor_is_contiguous(b))
        return gt_tensor_count(a) == gt_tensor_count(b);
    if (!gt_tensor_same_shape(a, b))
        return false;
    for (int d = 0; d < a->dim; d++)
        if (a->size[d] > 1 && a->stride[d] != b->stride[d])
            return false;
    return true;
}

/* Column slices of one matrix interleave without touching: recurrent nets write them all day, and
 * attention its three gradients. The dimensions up to `last` count the matrix's rows. */
static bool separate_columns(const gt_tensor *a, const gt_tensor *b, int last) {
    if (a->dim < last + 2 || b->dim < last + 2 || a->stride[last] == 0)
        return false;
    int64_t pitch = a->stride[last], gap = ((b->offset - a->offset) % pitch + pitch) % pitch;
    int64_t a_width = gt_tensor_extent(a), b_width = gt_tensor_extent(b);
    for (int d = 0; d <= last; d++) {
        if (a->stride[d] != b->stride[d] || a->stride[d] % pitch)
            return false;
        a_width -= (a->size[d] - 1) * a->stride[d];
        b_width -= (b->size[d] - 1) * b->stride[d];
    }
    return a_width <= gap && gap + b_width <= pitch;
}

bool gt_tensor_may_overlap(const gt_tensor *a, const gt_tensor *b) {
    if (a->storage != b->storage && a->storage->escaped && b->storage->escaped &&
        a->storage->block && b->storage->block) { /* one may borrow the other's memory */
        const char *x = a->storage->block->data + a->offset * gt_dtype_size(a->type);
        const char *y = b->storage->block->data + b->offset * gt_dtype_size(b->type);
        return x < y + gt_tensor_extent(b) * gt_dtype_size(b->type) &&
               y < x + gt_tensor_extent(a) * gt_dtype_size(a->type);
    }
    return a->storage == b->storage && a->offset < b->offset + gt_tensor_extent(b) &&
           b->offset < a->offset + gt_tensor_extent(a) && !separate_columns(a, b, 0) &&
           !separate_columns(a, b, 1);
}

bool gt_tensor_overlaps_itself(const gt_tensor *t) {
    /* Each dimension must step over all that the dimensions with smaller strides reach. */
    for (int d = 0; d < t->dim; d++) {
        if (t->size[d] == 1)
            continue;
        int64_t reach = 1;
        for (int e = 0; e < t->dim; e++)
            if (e != d && t->stride[e] <= t->stride[d])
                reach += (t->size[e] - 1) * t->stride[e];
        if (t->stride[d] < reach)
            return true;
    }
    return false;
}

gt_status gt_tensor_set_shape(gt_context *ctx, gt_tensor *t, int dim, const int64_t *size,
                              const int64_t *stride) {
    if (dim > GT_MAX_DIMS)
        return gt_fail(ctx, GT_EINVAL, "a tensor has at most %d dimensions, got %d", GT_MAX_DIMS,
                       dim);
    for (int d = 0; d < dim; d++)
        if (size[d] < 0)
            return gt_fail(ctx, GT_EINVAL, "sizes must not be negative, got %s",
                           gt_sizes_text(dim, size).text);
    for (int d = 0; d < dim; d++)
        if (size[d] == 0)
            dim = d;
    int64_t strides[GT_MAX_DIMS], count = 1, extent = 1, next = 1, reach;
    for (int d = dim - 1; d >= 0; d--) {
        strides[d] = stride && stride[d] >= 0 ? stride[d] : next;
        if (__builtin_mul_overflow(count, size[d], &count) || count > MAX_ELEMENTS ||
            __builtin_mul_overflow(strides[d], size[d], &next) || next > MAX_ELEMENTS ||
            __builtin_mul_overflow(strides[d], size[d] - 1, &reach) ||
            (extent += reach) > MAX_ELEMENTS)
            return gt_fail(ctx, GT_EINVAL, "a tensor of size %s is too large to address",
                           gt_sizes_text(dim, size).text);
    }
    t->dim = dim;
    for (int d = 0; d < dim; d++) {
        t->size[d] = size[d];
        t->stride[d] = strides[d];
    }
    return GT_OK;
}

gt_status gt_fail_taken(gt_context *ctx, const char *op, const gt_tensor *t, const char *why) {
    return gt_fail(ctx, GT_EINVAL, "%s: the memory of this %s %s was taken back, because %s", op,
                   gt_shape_text(t).text, gt_type_text(t).text, why);
}

gt_status gt_tensor_check_bounds(gt_context *ctx, const char *op, const gt_tensor *t) {
    int64_t room = t->storage ? t->storage->size : 0;
    if (t->dim == 0 || gt_tensor_extent(t) <= room - t->offset)
        return GT_OK;
    if (t->storage && t->storage->taken_size)
        return gt_fail_taken(ctx, op, t, t->storage->why_taken);
    return gt_fail(ctx, GT_EINVAL,
                   "%s: a %s tensor at offset %" PRId64 " reaches past the end of its storage, "
                   "which has %" PRId64 " elements",
                   op, gt_shape_text(t).text, t->offset + 1, room);
}

gt_status gt_tensor_check_dim(gt_context *ctx, const char *op, const gt_tensor *t, int64_t dim) {
    if (t->dim == 0)
        return gt_fail(ctx, GT_EINVAL,
                       "%s: expected a tensor with dimension %" PRId64 ", got an empty one", op,
                       dim + 1);
    if (dim < 0 || dim >= t->dim)
        return gt_fail(ctx, GT_EINVAL,
                       "%s: dimension %" PRId64 " is out of range 1 to %d for a %s tensor", op,
                       dim + 1, t->dim, gt_shape_text(t).text);
    return GT_OK;
}

gt_tensor gt_narrowed(const gt_tensor *t, int dim, int64_t first, int64_t size) {
    gt_tensor view = *t;
    view.offset += first * t->stride[dim];
    view.size[dim] = size;
    return view;
}

gt_tensor gt_selected(const gt_tensor *t, int dim, int64_t index) {
    gt_tensor view = gt_narrowed(t, dim, index, 1);
    if (view.dim == 1)
        return view;
    view.dim--;
    for (int d = dim; d < view.dim; d++) {
        view.size[d] = t->size[d + 1];
        view.stride[d] = t->stride[d + 1];
    }
    return view;
}

gt_tensor gt_transposed(const gt_tensor *t, int a, int b) {
    gt_tensor view = *t;
    view.size[a] = t->size[b];
    view.size[b] = t->size[a];
    view.stride[a] = t->stride[b];
    view.stride[b] = t->stride[a];
    return view;
}

gt_tensor gt_unsqueezed(const gt_tensor *t, int dim) {
    gt_tensor view = *t;
    view.dim++;
    for (int d = dim; d < t->dim; d++) {
        view.size[d + 1] = t->size[d];
        view.stride[d + 1] = t->stride[d];
    }
    view.size[dim] = 1;
    view.stride[dim] = dim < t->dim ? t->size[dim] * t->stride[dim] : 1;
    return view;
}

gt_tensor gt_reshaped(const gt_tensor *contiguous, int dim, const int64_t *size) {
    gt_tensor view = *contiguous;
    int64_t stride = 1;
    view.dim = dim;
    for (int d = dim - 1; d >= 0; d--) {
        view.size[d] = size[d];
        view.stride[d] = stride;
        stride *= size[d];
    }
    return view;
}

gt_tensor gt_broadcast(const gt_tensor *vector, const gt_tensor *like, int dim) {
    gt_tensor view = *vector;
    view.dim = like->dim;
    for (int d = 0; d < like->dim; d++) {
        view.size[d] = like->size[d];
        view.stride[d] = d == dim ? vector->stride[0] : 0;
    }
    return view;
}

gt_tensor gt_storage_span(gt_storage *storage, int64_t first, int64_t count) {
    return (gt_tensor){.storage = storage,
                       .offset = first,
                       .type = storage->type,
                       .cuda = storage->device->index > 0,
                       .dim = count > 0,
                       .size = {count},
                       .stride = {1}};
}
