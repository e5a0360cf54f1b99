/* Diagonals, triangles and other small functions of matrices and slices, composed of other ops. */
#include "ops/matrix.h"

#include "ops/pointwise.h"
#include "ops/reduce.h"

gt_status gt_check_matrix(gt_context *ctx, const char *name, const gt_tensor *t) {
    if (t->dim == 2)
        return GT_OK;
    return gt_fail(ctx, GT_EINVAL, "%s: expected a matrix, got a tensor of size %s", name,
                   gt_shape_text(t).text);
}

/* A borrowed vector; empty if the diagonal lies outside the matrix. */
gt_tensor gt_diagonal_of(const gt_tensor *matrix, int64_t diagonal) {
    int64_t row = GT_MAX(-diagonal, 0), column = GT_MAX(diagonal, 0);
    gt_tensor view = *matrix;
    view.size[0] = GT_MIN(matrix->size[0] - row, matrix->size[1] - column);
    view.dim = view.size[0] > 0;
    view.offset += view.dim ? row * matrix->stride[0] + column * matrix->stride[1] : 0;
    view.stride[0] += matrix->stride[1];
    return view;
}

gt_status gt_eye(gt_context *ctx, gt_tensor *out, int64_t rows, int64_t columns) {
    if (rows < 1 || columns < 1)
        return gt_fail(ctx, GT_EINVAL, "eye: expected positive sizes, got %" PRId64 "x%" PRId64,
                       rows, columns);
    GT_TRY(gt_tensor_resize_on(ctx, out, NULL, 2, (int64_t[]){rows, columns}, NULL));
    GT_TRY(gt_fill(ctx, out, gt_whole(0)));
    gt_tensor ones = gt_diagonal_of(out, 0);
    return gt_fill(ctx, &ones, gt_whole(1));
}

gt_status gt_diag(gt_context *ctx, gt_tensor *out, const gt_tensor *in, int64_t diagonal) {
    GT_TRY(gt_check_alike(ctx, "diag", out, in));
    if (in->dim != 1 && in->dim != 2)
        return gt_fail(ctx, GT_EINVAL, "diag: expected a vector or a matrix, got size %s",
                       gt_shape_text(in).text);
    if (in->dim == 2) {
        gt_tensor line = gt_diagonal_of(in, diagonal);
        GT_TRY(gt_result_resize_as(ctx, out, &line));
        return gt_submit_copy(ctx, out, &line);
    }
    GT_TEMPORARY(saved); /* `in` may lie in `out` */
    GT_TRY(gt_tensor_create(ctx, &saved, in->type, in->storage->device, 1, in->size));
    GT_TRY(gt_submit_copy(ctx, &saved, in));
    int64_t side = in->size[0] + GT_MAX(diagonal, -diagonal);
    GT_TRY(gt_result_resize(ctx, out, in, 2, (int64_t[]){side, side}));
    GT_TRY(gt_fill(ctx, out, gt_whole(0)));
    gt_tensor line = gt_diagonal_of(out, diagonal);
    return gt_submit_copy(ctx, &line, &saved);
}

gt_status gt_trace(gt_context *ctx, const gt_tensor *t, gt_scalar *out) {
    GT_TRY(gt_check_matrix(ctx, "trace", t));
    gt_tensor line = gt_diagonal_of(t, 0);
    return gt_reduce(ctx, "trace", GT_RED_SUM, &line, NULL, gt_whole(0), out);
}

gt_status gt_triangle(gt_context *ctx, const char *name, bool upper, gt_tensor *out,
                      const gt_tensor *in, int64_t diagonal) {
    GT_TRY(gt_check_alike(ctx, name, out, in));
    GT_TRY(gt_check_matrix(ctx, name, in));
    GT_TEMPORARY(dropped);
    GT_TRY(gt_tensor_create(ctx, &dropped, GT_U8, in->storage->device, 2, in->size));
    gt_op op = gt_pointwise_op(name, GT_PW_PAST_DIAGONAL, GT_I64, &dropped);
    op.k[0] = gt_whole(in->size[1]);
    op.k[1] = gt_whole(diagonal);
    op.k[2] = gt_whole(upper ? -1 : 1);
    GT_TRY(gt_submit(ctx, &op));
    GT_TRY(gt_result_resize_as(ctx, out, in));
    return gt_apply(ctx, name, GT_PW_WHERE_SCALAR, out, in, &dropped, gt_whole(0));
}

gt_status gt_cross(gt_context *ctx, gt_tensor *out, const gt_tensor *a, const gt_tensor *b,
                   int64_t dim) {
    GT_TRY(gt_check_alike(ctx, "cross", out, a));
    GT_TRY(gt_check_alike(ctx, "cross", a, b));
    GT_TRY(gt_check_shape(ctx, "cross", "a second tensor", b, a->dim, a->size));
    for (int d = 0; dim < 0 && d < a->dim; d++)
        dim = a->size[d] == 3 ? d : dim;
    if (dim < 0 || dim >= a->dim || a->size[dim] != 3)
        return gt_fail(ctx, GT_EINVAL,
                       "cross: expected a dimension of size 3 to work along, got %s",
                       gt_shape_text(a).text);
    GT_TRY(gt_result_resize_as(ctx, out, a));
    int64_t inner = 1;
    for (int d = a->dim - 1; d > dim; d--)
        inner *= a->size[d];
    return gt_submit(
        ctx, &(gt_op){GT_OP_CROSS, "cross", .cross = {.out = out, .a = a, .b = b}, .n = {inner}});
}

gt_status gt_renorm(gt_context *ctx, gt_tensor *out, const gt_tensor *in, double p, int64_t dim,
                    double limit) {
    GT_TRY(gt_check_alike(ctx, "renorm", out, in));
    GT_TRY(gt_check_floating(ctx, "renorm", in));
    GT_TRY(gt_tensor_check_dim(ctx, "renorm", in, dim));
    if (!(p > 0 && limit >= 0))
        return gt_fail(ctx, GT_EINVAL,
                       "renorm: expected a positive p and a limit of at least 0, got %g and %g", p,
                       limit);
    GT_TEMPORARY(holder);
    GT_TEMPORARY(norms);
    gt_tensor rows, slices_first = gt_transposed(in, 0, (int)dim);
    gt_tensor_init(&norms, gt_dtype_math(in->type), in->cuda);
    GT_TRY(gt_as_dense(ctx, &rows, &holder, &slices_first, norms.type, in->storage->device));
    rows = gt_reshaped(&rows, 2, (int64_t[]){in->size[dim], gt_tensor_count(in) / in->size[dim]});
    GT_TRY(gt_norm_dim(ctx, &norms, &rows, p, 1));
    gt_tensor vector = gt_selected(&norms, 1, 0), each = gt_broadcast(&vector, in, (int)dim);
    GT_TRY(gt_result_resize_as(ctx, out, in));
    return gt_apply(ctx, "renorm", GT_PW_LIMIT_NORM, out, in, &each, gt_real(limit));
}
