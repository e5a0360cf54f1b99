/* Checks that many ops share. */
#include "ops/check.h"

#include "door/transfer.h"

static gt_status fail_types(gt_context *ctx, const char *op, const gt_tensor *t,
                            const gt_tensor *other) {
    return gt_fail(ctx, GT_EINVAL, "%s: expected a %s, got a %s; convert one of them with %s", op,
                   gt_type_text(t).text, gt_type_text(other).text,
                   t->cuda == other->cuda ? ":typeAs()" : ":cuda() or :float()");
}

gt_status gt_check_beside(gt_context *ctx, const char *op, const gt_tensor *t,
                          const gt_tensor *other) {
    if (!other)
        return GT_OK;
    if (t->cuda != other->cuda)
        return fail_types(ctx, op, t, other);
    gt_device *here = gt_tensor_device(t), *there = gt_tensor_device(other);
    return here && there && here != there ? gt_fail_devices(ctx, op, t, other) : GT_OK;
}

gt_status gt_check_alike(gt_context *ctx, const char *op, const gt_tensor *t,
                         const gt_tensor *other) {
    if (other && t->type != other->type)
        return fail_types(ctx, op, t, other);
    return gt_check_beside(ctx, op, t, other);
}

gt_status gt_check_floating(gt_context *ctx, const char *op, const gt_tensor *t) {
    if (gt_dtype_is_floating(t->type))
        return GT_OK;
    return gt_fail(ctx, GT_EINVAL,
                   "%s: expected a floating-point tensor, got a %s; convert it with %s", op,
                   gt_type_text(t).text, t->cuda ? ":cuda()" : ":float() or :double()");
}

/* Whether NumPy would repeat `small` to the shape of `large`. */
static bool expands_to(const gt_tensor *small, const gt_tensor *large) {
    int extra = large->dim - small->dim;
    for (int d = 0; extra >= 0 && d < small->dim; d++)
        if (small->size[d] != 1 && small->size[d] != large->size[d + extra])
            return false;
    return extra >= 0 && small->dim > 0;
}

static const char *expansion_hint(const gt_tensor *a, const gt_tensor *b) {
    if (!expands_to(a, b) && !expands_to(b, a))
        return "";
    return a->dim == b->dim
               ? "; to repeat the smaller, use expandAs"
               : "; to repeat the smaller, view it with as many dimensions and use expandAs";
}

gt_status gt_check_same_count(gt_context *ctx, const char *op, const gt_tensor *t,
                              const gt_tensor *other) {
    if (gt_tensor_count(t) == gt_tensor_count(other))
        return GT_OK;
    return gt_fail(ctx, GT_EINVAL,
                   "%s: inconsistent tensor size: expected %" PRId64 " elements (%s), got %" PRId64
                   " (%s)%s",
                   op, gt_tensor_count(t), gt_shape_text(t).text, gt_tensor_count(other),
                   gt_shape_text(other).text, expansion_hint(t, other));
}

gt_status gt_check_shape(gt_context *ctx, const char *op, const char *what, const gt_tensor *t,
                         int dim, const int64_t *size) {
    if (!t || gt_tensor_has_shape(t, dim, size))
        return GT_OK;
    return gt_fail(ctx, GT_EINVAL, "%s: expected %s of size %s, got %s", op, what,
                   gt_sizes_text(dim, size).text, gt_shape_text(t).text);
}

gt_status gt_check_exact(gt_context *ctx, const char *op, const char *what, const gt_tensor *t,
                         int64_t limit) {
    int64_t exact = t->type == GT_F16 ? 2048 : t->type == GT_BF16 ? 256 : INT64_MAX;
    if (limit <= exact)
        return GT_OK;
    return gt_fail(ctx, GT_EINVAL,
                   "%s: a %s holds whole numbers exactly only up to %" PRId64
                   ", and these %s go up to %" PRId64 "; keep them in a %s",
                   op, gt_type_text(t).text, exact, what, limit,
                   gt_class_text(GT_I64, t->cuda, "Tensor").text);
}

gt_status gt_check_index_result(gt_context *ctx, const char *op, const gt_tensor *indices,
                                const gt_tensor *t, int64_t limit) {
    GT_TRY(gt_check_beside(ctx, op, t, indices));
    if (indices->type == GT_I64 || (indices->cuda && indices->type == GT_F32 && limit <= 1 << 24))
        return GT_OK;
    return gt_fail(ctx, GT_EINVAL, "%s: expected a %s for the indices, got a %s", op,
                   gt_class_text(GT_I64, t->cuda, "Tensor").text, gt_type_text(indices).text);
}

gt_status gt_as_dense(gt_context *ctx, gt_tensor *t, gt_tensor *holder, const gt_tensor *source,
                      gt_dtype type, gt_device *device) {
    if (source->dim == 0 || (source->type == type && source->storage->device == device &&
                             gt_tensor_is_contiguous(source))) {
        *t = *source;
        return GT_OK;
    }
    GT_TRY(gt_tensor_create(ctx, holder, type, device, source->dim, source->size));
    GT_TRY(gt_transfer(ctx, holder, source, false));
    *t = *holder;
    return GT_OK;
}

gt_status gt_check_statistics(gt_context *ctx, const char *op, const gt_tensor *sums,
                              const gt_tensor *t) {
    if (sums && sums->type != gt_dtype_math(t->type))
        return gt_fail(ctx, GT_EINVAL, "%s: expected a %s for the saved statistics, got a %s", op,
                       gt_class_text(gt_dtype_math(t->type), t->cuda, "Tensor").text,
                       gt_type_text(sums).text);
    return gt_check_beside(ctx, op, t, sums);
}
