/* The shapes of tensors. Only growing a storage and settling device memory need Lua. */
#include "th.h"

/* A module may use a tensor that it kept from an earlier call. That begins a new loan. */
th_tensor *th_current(const th_tensor *constant) {
    th_tensor *t = (th_tensor *)constant;
    if (t->made.stranded)
        th_untrack(&t->made);
    if (t->state && !t->lent && th_running && th_running->state == t->state)
        th_lend(t);
    return t;
}

/* A tensor's own range of device memory is all that has been put in row-major order. */
static void settle_if_stale(th_tensor *t) {
    THCState *state = t->storage ? t->storage->state : NULL;
    if (state && th_running && th_running->state == state &&
        (t->kind >= TH_CUDA ? t->turn : t->storage->turn) != state->turn)
        th_in_lua(state, th_settle, t);
}

void *th_data(const th_tensor *constant) {
    th_tensor *t = th_current(constant);
    settle_if_stale(t);
    char *data = t->storage ? t->storage->data : NULL;
    return data ? data + t->storageOffset * th_width(t->kind) : NULL;
}

ptrdiff_t th_count(const th_tensor *t) {
    ptrdiff_t count = th_current(t)->nDimension > 0;
    for (int d = 0; d < t->nDimension; d++)
        count *= t->size[d];
    return count;
}

int th_check_dim(const th_tensor *t, int dim) {
    if (dim < 0 || dim >= th_current(t)->nDimension)
        THError("dimension %d is out of range for a tensor that has %d", dim + 1, t->nDimension);
    return dim;
}

int th_is_contiguous(const th_tensor *t) {
    long expected = 1;
    for (int d = th_current(t)->nDimension - 1; d >= 0; d--) {
        if (t->size[d] != 1 && t->stride[d] != expected)
            return false;
        expected *= t->size[d];
    }
    return true;
}

int th_has_size(const th_tensor *t, int dim, const long *size) {
    return th_current(t)->nDimension == dim &&
           (dim == 0 || memcmp(t->size, size, (size_t)dim * sizeof *size) == 0);
}

int th_device(const th_tensor *t) { return (int)th_torch(":getDevice", "T", t) - 1; }

ptrdiff_t th_place(const th_tensor *t, int dim, long i, long j, long k, long l) {
    const long index[] = {i, j, k, l};
    if (th_current(t)->nDimension != dim)
        THError("expected a tensor of %d dimensions, got one of %d", dim, t->nDimension);
    ptrdiff_t place = t->storageOffset;
    for (int d = 0; d < dim; d++) {
        if (index[d] < 0 || index[d] >= t->size[d])
            THError("index %ld is out of range 1 to %ld", index[d] + 1, t->size[d]);
        place += index[d] * t->stride[d];
    }
    return place;
}

/* Changes t only once there is memory for the shape. The lists may be t's own. */
static th_tensor *take_shape(th_tensor *t, int dim, const long *size, const long *stride) {
    long sizes[TH_MAX_DIMS], strides[TH_MAX_DIMS], reach;
    if (dim > TH_MAX_DIMS)
        THError("a tensor has at most %d dimensions, got %d", TH_MAX_DIMS, dim);
    ptrdiff_t end = t->storageOffset + 1, packed = 1;
    for (int d = dim - 1; d >= 0; d--) {
        sizes[d] = size[d];
        strides[d] = stride && stride[d] >= 0 ? stride[d] : packed;
        if (__builtin_mul_overflow(sizes[d], strides[d], &packed) ||
            __builtin_mul_overflow(sizes[d] - 1, strides[d], &reach) ||
            __builtin_add_overflow(end, reach, &end))
            THError("a tensor of these sizes would have too many elements");
    }
    if (dim > 0 && !t->storage) {
        t->storage = th_storage_new(t->kind, end);
        th_untrack(&t->storage->made); /* its one reference is the tensor's */
    } else if (dim > 0 && end > t->storage->size) {
        th_storage_data(t->storage); /* Lua may have grown it already */
        if (end > t->storage->size)
            th_storage_resize(t->storage, end);
    }
    t->nDimension = dim;
    memcpy(t->size, sizes, (size_t)dim * sizeof *sizes);
    memcpy(t->stride, strides, (size_t)dim * sizeof *strides);
    t->turn = 0;
    settle_if_stale(t); /* for code that goes on to read t->storage->data */
    return t;
}

static int leading_sizes(int dim, const long *size) {
    int count = 0;
    while (count < dim && size[count] > 0)
        count++;
    return count;
}

th_tensor *th_resize(th_tensor *t, int dim, const long *size, const long *stride) {
    dim = leading_sizes(dim, size);
    bool same = th_has_size(t, dim, size);
    for (int d = 0; same && stride && d < dim; d++)
        same = stride[d] < 0 || stride[d] == t->stride[d];
    return same ? t : take_shape(t, dim, size, stride);
}

th_tensor *th_view(th_tensor *t, th_storage *storage, ptrdiff_t offset, int dim, const long *size,
                   const long *stride) {
    if (offset < 0)
        THError("a storage offset cannot be negative, got %td", offset);
    th_set_storage(th_current(t), storage);
    t->storageOffset = offset;
    t->nDimension = 0;
    return take_shape(t, leading_sizes(dim, size), size, stride);
}

th_tensor *th_set(th_tensor *t, const th_tensor *source) {
    th_current(t);
    if (source && source != t) {
        th_set_storage(t, th_current(source)->storage);
        t->storageOffset = source->storageOffset;
        t->nDimension = source->nDimension;
        t->turn = source->turn; /* a part of a settled range is settled */
        memcpy(t->size, source->size, (size_t)t->nDimension * sizeof *t->size);
        memcpy(t->stride, source->stride, (size_t)t->nDimension * sizeof *t->stride);
    }
    return t;
}

static void remove_dim(th_tensor *t, int dim) {
    t->nDimension--;
    for (int d = dim; d < t->nDimension; d++) {
        t->size[d] = t->size[d + 1];
        t->stride[d] = t->stride[d + 1];
    }
}

static void insert_dim(th_tensor *t, int dim, long size, long stride) {
    if (t->nDimension == TH_MAX_DIMS)
        THError("a tensor has at most %d dimensions", TH_MAX_DIMS);
    for (int d = t->nDimension++; d > dim; d--) {
        t->size[d] = t->size[d - 1];
        t->stride[d] = t->stride[d - 1];
    }
    t->size[dim] = size;
    t->stride[dim] = stride;
}

th_tensor *th_narrow(th_tensor *t, const th_tensor *source, int dim, long first, long size) {
    source = source ? source : t;
    long length = source->size[th_check_dim(source, dim)];
    if (first < 0 || size < 1 || size > length - first)
        THError("%ld elements from %ld are out of range 1 to %ld", size, first + 1, length);
    th_set(t, source);
    t->storageOffset += first * t->stride[dim];
    t->size[dim] = size;
    return t;
}

th_tensor *th_select(th_tensor *t, const th_tensor *source, int dim, long index) {
    if (th_current(source ? source : t)->nDimension < 2)
        THError("cannot select on a vector");
    remove_dim(th_narrow(t, source, dim, index, 1), dim);
    return t;
}

th_tensor *th_transpose(th_tensor *t, const th_tensor *source, int a, int b) {
    th_set(t, source);
    long size = t->size[th_check_dim(t, a)], stride = t->stride[a];
    t->size[a] = t->size[th_check_dim(t, b)];
    t->stride[a] = t->stride[b];
    t->size[b] = size;
    t->stride[b] = stride;
    return t;
}

th_tensor *th_unfold(th_tensor *t, const th_tensor *source, int dim, long size, long step) {
    th_set(t, source);
    long length = t->size[th_check_dim(t, dim)];
    if (size < 1 || size > length || step < 1)
        THError("cannot unfold %ld elements into slices of %ld, %ld apart", length, size, step);
    insert_dim(t, t->nDimension, size, t->stride[dim]);
    t->size[dim] = (length - size) / step + 1;
    t->stride[dim] *= step;
    return t;
}

th_tensor *th_squeeze(th_tensor *t, const th_tensor *source, int dim) {
    for (int d = th_set(t, source)->nDimension - 1; d >= 0 && t->nDimension > 1; d--)
        if (t->size[d] == 1 && (dim < 0 || d == dim))
            remove_dim(t, d);
    return t;
}

th_tensor *th_unsqueeze(th_tensor *t, const th_tensor *source, int dim) {
    bool last = dim == th_set(t, source)->nDimension && dim > 0;
    insert_dim(t, dim, 1, last ? 1 : t->size[th_check_dim(t, dim)] * t->stride[dim]);
    return t;
}

th_tensor *th_reshape(th_tensor *t, const th_tensor *source, int dim, const long *size) {
    long sizes[TH_MAX_DIMS], count = th_count(source), known = 1;
    if (!th_is_contiguous(source) || dim > TH_MAX_DIMS)
        THError("a view needs a contiguous tensor, and at most %d sizes", TH_MAX_DIMS);
    for (int d = 0; d < dim; d++)
        known *= size[d] == -1 ? 1 : size[d];
    long total = dim > 0;
    for (int d = 0; d < dim; d++)
        total *= sizes[d] = size[d] == -1 && known > 0 ? count / known : size[d];
    if (total != count)
        THError("a view of %ld elements cannot have %ld", count, total);
    return th_view(t, source->storage, source->storageOffset, dim, sizes, NULL);
}
