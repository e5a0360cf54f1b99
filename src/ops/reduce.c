/* Reductions. */
#include "ops/reduce.h"

#include <math.h>

#include "door/transfer.h"
#include "ops/pointwise.h"

static gt_status fail_empty(gt_context *ctx, const char *name) {
    return gt_fail(ctx, GT_EINVAL, "%s: expected a tensor with elements, got an empty one", name);
}

gt_status gt_reduce(gt_context *ctx, const char *name, gt_reduction reduction, const gt_tensor *a,
                    const gt_tensor *b, gt_scalar k, gt_scalar *out) {
    if (b) {
        GT_TRY(gt_check_alike(ctx, name, a, b));
        GT_TRY(gt_check_same_count(ctx, name, a, b));
    }
    if (a->dim == 0) {
        gt_combiner by = gt_reductions[reduction].combiner;
        *out = gt_whole(by == GT_BY_PRODUCT);
        return by == GT_BY_SUM || by == GT_BY_PRODUCT ? GT_OK : fail_empty(ctx, name);
    }
    gt_mailbox total;
    GT_TRY(gt_mailbox_open(ctx, &total, a->storage->device,
                           gt_dtype_is_floating(a->type) ? GT_F64 : GT_I64));
    gt_op op = {GT_OP_REDUCE_ALL, name, .reduce = {.total = &total.tensor, .a = a, .b = b},
                .n = {reduction}, .k = {k}};
    GT_TRY(gt_submit(ctx, &op));
    return gt_mailbox_read(ctx, &total, out);
}

gt_status gt_reduce_into(gt_context *ctx, const char *name, gt_reduction reduction, gt_tensor *out,
                         const gt_tensor *in, double factor) {
    GT_TRY(gt_check_floating(ctx, name, out));
    GT_TRY(gt_check_beside(ctx, name, in, out));
    if (in->dim == 0)
        return fail_empty(ctx, name);
    GT_TEMPORARY(total);
    int64_t one = 1;
    GT_TRY(gt_tensor_create(ctx, &total, gt_dtype_is_floating(in->type) ? GT_F64 : GT_I64,
                            in->storage->device, 1, &one));
    GT_TRY(gt_result_resize(ctx, out, in, 1, &one));
    GT_TRY(gt_submit(ctx, &(gt_op){GT_OP_REDUCE_ALL, name, .reduce = {.total = &total, .a = in},
                                   .n = {reduction}}));
    gt_op scale = gt_pointwise_op(name, GT_PW_MUL_SCALAR, GT_F64, out);
    scale.pointwise.a = &total;
    scale.k[0] = gt_real(factor);
    return gt_submit(ctx, &scale);
}

void gt_split_at(const gt_tensor *t, int64_t dim, int64_t *n) {
    n[0] = n[1] = n[2] = 1;
    for (int d = 0; d < t->dim; d++)
        n[d < dim ? 0 : d == dim ? 1 : 2] *= t->size[d];
}

static gt_status resize_reduced(gt_context *ctx, gt_tensor *out, const gt_tensor *in, int64_t dim) {
    gt_tensor shape = gt_narrowed(in, (int)dim, 0, 1);
    return gt_result_resize(ctx, out, in, shape.dim, shape.size);
}

static gt_status submit_along(gt_context *ctx, const char *name, gt_reduction reduction,
                              gt_tensor *out, const gt_tensor *in, int64_t dim, gt_scalar k,
                              double divisor) {
    GT_TRY(resize_reduced(ctx, out, in, dim));
    gt_op op = {GT_OP_REDUCE_DIM, name, .reduce_dim = {.out = out, .in = in}, .n = {reduction},
                .k = {k, gt_real(divisor)}};
    gt_split_at(in, dim, &op.n[1]);
    return gt_submit(ctx, &op);
}

static gt_status check_along(gt_context *ctx, const char *name, const gt_tensor *out,
                             const gt_tensor *in, int64_t dim) {
    GT_TRY(gt_check_alike(ctx, name, out, in));
    return gt_tensor_check_dim(ctx, name, in, dim);
}

gt_status gt_reduce_dim(gt_context *ctx, const char *name, gt_reduction reduction, gt_tensor *out,
                        const gt_tensor *in, int64_t dim, gt_scalar k, double divisor) {
    GT_TRY(check_along(ctx, name, out, in, dim));
    return submit_along(ctx, name, reduction, out, in, dim, k, divisor);
}

gt_status gt_extreme_dim(gt_context *ctx, const char *name, bool largest, gt_tensor *values,
                         gt_tensor *indices, const gt_tensor *in, int64_t dim) {
    GT_TRY(check_along(ctx, name, values, in, dim));
    GT_TRY(gt_check_index_result(ctx, name, indices, in, in->size[dim]));
    GT_TRY(resize_reduced(ctx, values, in, dim));
    GT_TRY(resize_reduced(ctx, indices, in, dim));
    gt_op op = {GT_OP_ARG_EXTREME, name,
                .arg_extreme = {.values = values, .indices = indices, .in = in}, .n = {largest}};
    gt_split_at(in, dim, &op.n[1]);
    return gt_submit(ctx, &op);
}

gt_status gt_mean(gt_context *ctx, const char *name, const gt_tensor *t, double *out) {
    GT_TRY(gt_check_floating(ctx, name, t));
    if (t->dim == 0)
        return fail_empty(ctx, name);
    gt_scalar sum;
    GT_TRY(gt_reduce(ctx, name, GT_RED_SUM, t, NULL, gt_whole(0), &sum));
    *out = sum.value / (double)gt_tensor_count(t);
    return GT_OK;
}

gt_status gt_variance(gt_context *ctx, const char *name, const gt_tensor *t, bool biased,
                      double *out) {
    gt_scalar squares;
    GT_TRY(gt_mean(ctx, name, t, out));
    GT_TRY(gt_reduce(ctx, name, GT_RED_SQUARES_AROUND, t, NULL, gt_real(*out), &squares));
    *out = squares.value / (double)(gt_tensor_count(t) - !biased);
    return GT_OK;
}

gt_status gt_variance_dim(gt_context *ctx, const char *name, gt_tensor *out, const gt_tensor *in,
                          int64_t dim, bool biased, bool root) {
    GT_TRY(check_along(ctx, name, out, in, dim));
    GT_TRY(gt_check_floating(ctx, name, in));
    GT_TEMPORARY(totals);
    GT_TEMPORARY(centred);
    gt_scalar zero = gt_whole(0);
    double length = (double)in->size[dim];
    gt_tensor_init(&totals, gt_dtype_math(in->type), in->cuda);
    GT_TRY(gt_tensor_create(ctx, &centred, totals.type, in->storage->device, in->dim, in->size));
    GT_TRY(submit_along(ctx, name, GT_RED_SUM, &totals, in, dim, zero, length));
    gt_tensor means = totals;
    means.size[dim] = in->size[dim];
    means.stride[dim] = 0;
    GT_TRY(gt_apply(ctx, name, GT_PW_SUB, &centred, in, &means, zero));
    GT_TRY(submit_along(ctx, name, GT_RED_SQUARES_AROUND, &totals, &centred, dim, zero,
                        length - !biased));
    GT_TRY(gt_result_resize_as(ctx, out, &totals));
    return gt_apply(ctx, name, root ? GT_PW_SQRT : GT_PW_COPY, out, &totals, NULL, zero);
}

/* The reduction that a p-norm is the p-th root of, if *rooted is set, and otherwise equals. */
static gt_reduction norm_reduction(double p, gt_scalar *k, bool *rooted) {
    *rooted = p != 0 && p != 1 && p != INFINITY;
    *k = gt_real(p == 2 ? 0 : p);
    if (!*rooted)
        return p == 0 ? GT_RED_COUNT_OTHER : p == 1 ? GT_RED_ABS_SUM : GT_RED_ABS_MAX;
    return p == 2 ? GT_RED_SQUARES_AROUND : GT_RED_POWER_SUM;
}

gt_status gt_norm(gt_context *ctx, const char *name, const gt_tensor *a, const gt_tensor *b,
                  double p, double *out) {
    GT_TRY(gt_check_floating(ctx, name, a));
    gt_scalar k, total = gt_whole(0);
    bool rooted;
    gt_reduction reduction = norm_reduction(p, &k, &rooted);
    GT_TEMPORARY(difference);
    if (b) {
        GT_TRY(gt_check_alike(ctx, name, a, b));
        GT_TRY(gt_check_same_count(ctx, name, a, b));
    }
    if (b && p == 2) {
        reduction = GT_RED_SQUARED_DISTANCE;
    } else if (b && a->dim > 0) {
        GT_TRY(gt_tensor_create(ctx, &difference, gt_dtype_math(a->type), a->storage->device,
                                a->dim, a->size));
        GT_TRY(gt_apply(ctx, name, GT_PW_SUB, &difference, a, b, k));
        a = &difference;
        b = NULL;
    }
    if (a->dim > 0)
        GT_TRY(gt_reduce(ctx, name, reduction, a, b, k, &total));
    *out = !rooted ? total.value : p == 2 ? sqrt(total.value) : pow(total.value, 1 / p);
    return GT_OK;
}

gt_status gt_norm_dim(gt_context *ctx, gt_tensor *out, const gt_tensor *in, double p, int64_t dim) {
    GT_TRY(check_along(ctx, "norm", out, in, dim));
    GT_TRY(gt_check_floating(ctx, "norm", in));
    gt_scalar k;
    bool rooted;
    gt_reduction reduction = norm_reduction(p, &k, &rooted);
    if (!rooted)
        return submit_along(ctx, "norm", reduction, out, in, dim, k, 1);
    GT_TEMPORARY(totals);
    gt_tensor_init(&totals, GT_F64, in->cuda);
    GT_TRY(submit_along(ctx, "norm", reduction, &totals, in, dim, k, 1));
    GT_TRY(gt_result_resize_as(ctx, out, &totals));
    return gt_apply(ctx, "norm", p == 2 ? GT_PW_SQRT : GT_PW_POW_SCALAR, out, &totals, NULL,
                    gt_real(1 / p));
}
