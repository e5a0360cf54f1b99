/* Selecting and placing elements by index, and joining tensors. */
#include "ops/index.h"

#include "ops/channels.h"
#include "ops/pointwise.h"

/* Checks the index's type, and brings it to t's device. */
static gt_status prepare_index(gt_context *ctx, const char *name, gt_tensor *ready,
                               gt_tensor *holder, const gt_tensor *index, const gt_tensor *t,
                               int64_t dim) {
    GT_TRY(gt_tensor_check_dim(ctx, name, t, dim));
    if (index->type != GT_I64 && !(t->cuda && index->cuda))
        return gt_fail(ctx, GT_EINVAL, "%s: expected a %s of indices, got a %s", name,
                       gt_class_text(GT_I64, t->cuda, "Tensor").text, gt_type_text(index).text);
    GT_TRY(gt_check_exact(ctx, name, "indices", index, t->size[dim]));
    *ready = *index;
    if (index->cuda || !t->cuda)
        return gt_check_beside(ctx, name, t, index);
    return gt_as_dense(ctx, ready, holder, index, index->type, t->storage->device);
}

static gt_status check_vector(gt_context *ctx, const char *name, const gt_tensor *index) {
    if (index->dim <= 1)
        return GT_OK;
    return gt_fail(ctx, GT_EINVAL, "%s: expected a vector of indices, got a %s tensor", name,
                   gt_shape_text(index).text);
}

gt_status gt_index_select(gt_context *ctx, const char *name, gt_tensor *out,
                          const gt_tensor *source, int64_t dim, const gt_tensor *index) {
    GT_TEMPORARY(holder);
    gt_tensor vector;
    GT_TRY(gt_check_alike(ctx, name, out, source));
    GT_TRY(check_vector(ctx, name, index));
    GT_TRY(prepare_index(ctx, name, &vector, &holder, index, source, dim));
    if (index->dim == 0)
        return gt_result_resize(ctx, out, source, 0, NULL);
    gt_tensor shape = gt_narrowed(source, (int)dim, 0, index->size[0]);
    GT_TRY(gt_result_resize(ctx, out, source, shape.dim, shape.size));
    gt_tensor each = gt_broadcast(&vector, out, (int)dim);
    return gt_submit(ctx, &(gt_op){GT_OP_GATHER, name,
                                   .gather = {.out = out, .source = source, .index = &each},
                                   .n = {dim}});
}

/* Scatters `source`, or `value` if that is NULL, by an index of the source's shape. */
static gt_status scatter(gt_context *ctx, const char *name, const gt_tensor *t, int64_t dim,
                         const gt_tensor *index, const gt_tensor *source, bool add,
                         gt_scalar value) {
    GT_TEMPORARY(one);
    gt_tensor repeated;
    if (!source) {
        GT_TRY(gt_tensor_create(ctx, &one, t->type, t->storage->device, 1, &(int64_t){1}));
        GT_TRY(gt_apply(ctx, name, GT_PW_FILL, &one, NULL, NULL, value));
        repeated = gt_broadcast(&one, index, -1);
        source = &repeated;
    }
    return gt_submit(ctx, &(gt_op){GT_OP_SCATTER, name,
                                   .scatter = {.out = t, .source = source, .index = index},
                                   .n = {dim, add}, .k = {value}});
}

gt_status gt_index_place(gt_context *ctx, const char *name, gt_placement how, const gt_tensor *t,
                         int64_t dim, const gt_tensor *index, const gt_tensor *source,
                         gt_scalar value) {
    GT_TEMPORARY(holder);
    GT_TEMPORARY(source_holder);
    gt_tensor vector, dense;
    GT_TRY(gt_check_alike(ctx, name, t, source));
    GT_TRY(check_vector(ctx, name, index));
    GT_TRY(prepare_index(ctx, name, &vector, &holder, index, t, dim));
    if (index->dim == 0 && (!source || source->dim == 0))
        return GT_OK;
    gt_tensor shape = gt_narrowed(t, (int)dim, 0, gt_tensor_count(index));
    if (source && !gt_tensor_same_shape(source, &shape)) {
        /* Slices pair up by count, as in copy. */
        if (source->dim <= dim || source->size[dim] != shape.size[dim] || dim != 0 ||
            gt_tensor_count(source) != gt_tensor_count(&shape))
            return gt_check_shape(ctx, name, "a source", source, shape.dim, shape.size);
        GT_TRY(gt_as_dense(ctx, &dense, &source_holder, source, t->type, t->storage->device));
        dense = gt_reshaped(&dense, shape.dim, shape.size);
        source = &dense;
    }
    gt_tensor each = gt_broadcast(&vector, &shape, (int)dim);
    return scatter(ctx, name, t, dim, &each, source, how == GT_PLACE_ADD, value);
}

static gt_status check_index_shape(gt_context *ctx, const char *name, const gt_tensor *t,
                                   int64_t dim, const gt_tensor *index) {
    gt_tensor shape = gt_narrowed(t, (int)dim, 0, dim < index->dim ? index->size[dim] : 1);
    return gt_check_shape(ctx, name, "indices", index, shape.dim, shape.size);
}

gt_status gt_gather(gt_context *ctx, gt_tensor *out, const gt_tensor *source, int64_t dim,
                    const gt_tensor *index) {
    GT_TEMPORARY(holder);
    gt_tensor ready;
    GT_TRY(gt_check_alike(ctx, "gather", out, source));
    GT_TRY(prepare_index(ctx, "gather", &ready, &holder, index, source, dim));
    GT_TRY(check_index_shape(ctx, "gather", source, dim, index));
    GT_TRY(gt_result_resize(ctx, out, source, index->dim, index->size));
    return gt_submit(ctx, &(gt_op){GT_OP_GATHER, "gather",
                                   .gather = {.out = out, .source = source, .index = &ready},
                                   .n = {dim}});
}

gt_status gt_scatter(gt_context *ctx, const gt_tensor *t, int64_t dim, const gt_tensor *index,
                     const gt_tensor *source, bool add, gt_scalar value) {
    GT_TEMPORARY(holder);
    gt_tensor ready, used;
    GT_TRY(gt_check_alike(ctx, "scatter", t, source));
    GT_TRY(prepare_index(ctx, "scatter", &ready, &holder, index, t, dim));
    GT_TRY(check_index_shape(ctx, "scatter", t, dim, index));
    if (source) { /* it may be longer than the index along dim */
        used = *source;
        if (dim < source->dim && source->size[dim] > index->size[dim])
            used.size[dim] = index->size[dim];
        GT_TRY(gt_check_shape(ctx, "scatter", "a source", &used, index->dim, index->size));
    }
    return scatter(ctx, "scatter", t, dim, &ready, source ? &used : NULL, add, value);
}

static int64_t size_or_one(const gt_tensor *t, int d) { return d < t->dim ? t->size[d] : 1; }

static gt_status joined_shape(gt_context *ctx, const gt_tensor *parts, int count, int dim,
                              gt_tensor *shape) {
    const gt_tensor *first = NULL;
    int64_t length = 0;
    for (const gt_tensor *part = parts; part < parts + count; part++) {
        if (part->dim == 0)
            continue;
        first = first ? first : part;
        GT_TRY(gt_check_alike(ctx, "cat", first, part));
        for (int d = 0; d < shape->dim; d++) {
            shape->size[d] = size_or_one(first, d);
            if (d != dim && size_or_one(part, d) != shape->size[d])
                return gt_fail(
                    ctx, GT_EINVAL,
                    "cat: expected sizes that differ only in dimension %d, got %s and %s", dim + 1,
                    gt_shape_text(first).text, gt_shape_text(part).text);
        }
        if (__builtin_add_overflow(length, size_or_one(part, dim), &length))
            return gt_fail(ctx, GT_EINVAL, "cat: the result is too large to address");
    }
    shape->size[dim] = length;
    return GT_OK;
}

gt_status gt_cat(gt_context *ctx, gt_tensor *out, const gt_tensor *parts, int count, int64_t dim) {
    const gt_tensor *widest = parts;
    bool aliased = false;
    for (int i = 0; i < count; i++) {
        GT_TRY(gt_check_alike(ctx, "cat", out, &parts[i]));
        widest = parts[i].dim > widest->dim ? &parts[i] : widest;
        aliased |= out->storage && parts[i].storage == out->storage;
    }
    if (dim < -1 || dim >= GT_MAX_DIMS)
        return gt_fail(ctx, GT_EINVAL, "cat: dimension %" PRId64 " is out of range 1 to %d",
                       dim + 1, GT_MAX_DIMS);
    if (widest->dim == 0)
        return gt_result_resize(ctx, out, widest, 0, NULL);
    int along = dim < 0 ? widest->dim - 1 : (int)dim;
    gt_tensor shape = {.dim = GT_MAX(widest->dim, along + 1)};
    GT_TRY(joined_shape(ctx, parts, count, along, &shape));
    GT_TEMPORARY(joined);
    gt_tensor *target = aliased ? &joined : out;
    gt_tensor_init(&joined, out->type, out->cuda);
    GT_TRY(gt_result_resize(ctx, target, widest, shape.dim, shape.size));
    bool done = false;
    if (along == 1)
        GT_TRY(gt_try_join_channels(ctx, target, parts, count, &done));
    int64_t at = 0;
    for (const gt_tensor *part = parts; !done && part < parts + count; part++) {
        if (part->dim == 0)
            continue;
        gt_tensor place = gt_narrowed(target, along, at, size_or_one(part, along));
        GT_TRY(gt_apply(ctx, "cat", GT_PW_COPY, &place, part, NULL, gt_whole(0)));
        at += place.size[along];
    }
    if (!aliased)
        return GT_OK;
    GT_TRY(gt_result_resize_as(ctx, out, &joined));
    return gt_submit_copy(ctx, out, &joined);
}
