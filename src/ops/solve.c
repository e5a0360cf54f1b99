/* Linear systems, inverses and Cholesky factors. */
#include "cpu/lapack.h"
#include "ops/columns.h"
#include "ops/pointwise.h"

static gt_status check_regular(const gt_linalg_call *call, int zero_pivot) {
    if (zero_pivot == 0)
        return GT_OK;
    return gt_fail(call->ctx, GT_EINVAL,
                   "%s: the matrix is singular: diagonal element %d of its triangular factor is 0",
                   call->name, zero_pivot);
}

static gt_status check_factor(const gt_linalg_call *call, const gt_columns *factor) {
    for (int i = 0; i < factor->rows; i++)
        if (factor->data[(int64_t)i * factor->rows + i] == 0)
            return check_regular(call, i + 1);
    return GT_OK;
}

/* Makes `pivots` (a GT_TEMPORARY) room for LAPACK's integers. */
static gt_status create_pivots(const gt_linalg_call *call, gt_tensor *pivots, int64_t count) {
    return gt_tensor_create(call->ctx, pivots, GT_I32, call->ctx->devices[0], 1, &count);
}

static gt_status solve(const gt_linalg_call *call, gt_columns *a, gt_columns *b) {
    GT_TEMPORARY(pivots);
    GT_TRY(create_pivots(call, &pivots, a->rows));
    int info;
    dgesv_(&a->rows, &b->columns, a->data, &a->rows, (int *)pivots.storage->block->data, b->data,
           &b->rows, &info);
    return check_regular(call, info);
}

gt_status gt_gesv(const gt_linalg_call *call) {
    GT_COLUMNS(a);
    GT_COLUMNS(b);
    GT_TRY(gt_columns_read_square(call, &a, 1));
    GT_TRY(gt_columns_read_rows(call, &b, 0, a.rows));
    GT_TRY(solve(call, &a, &b));
    GT_TRY(gt_columns_give(call, 1, a.tensor));
    return gt_columns_give(call, 0, b.tensor);
}

gt_status gt_inverse(const gt_linalg_call *call) {
    GT_COLUMNS(a);
    GT_COLUMNS(b);
    GT_TRY(gt_columns_read_square(call, &a, 0));
    GT_TRY(gt_columns_create(call, &b, a.rows, a.rows));
    for (int64_t i = 0; i < b.rows; i++)
        b.data[i * b.rows + i] = 1;
    GT_TRY(solve(call, &a, &b));
    return gt_columns_give(call, 0, b.tensor);
}

gt_status gt_trtrs(const gt_linalg_call *call) {
    GT_COLUMNS(a);
    GT_COLUMNS(b);
    GT_TRY(gt_columns_read_square(call, &a, 1));
    GT_TRY(gt_columns_read_rows(call, &b, 0, a.rows));
    int info;
    dtrtrs_(&call->option[0], &call->option[1], &call->option[2], &a.rows, &b.columns, a.data,
            &a.rows, b.data, &b.rows, &info, 1, 1, 1);
    GT_TRY(check_regular(call, info));
    GT_TRY(gt_columns_give(call, 1, a.tensor));
    return gt_columns_give(call, 0, b.tensor);
}

gt_status gt_gels(const gt_linalg_call *call) {
    GT_COLUMNS(a);
    GT_COLUMNS(b);
    GT_COLUMNS(x);
    GT_TRY(gt_columns_read(call, &a, 1));
    GT_TRY(gt_columns_read_rows(call, &b, 0, a.rows));
    GT_TRY(gt_columns_create(call, &x, GT_MAX(a.rows, a.columns), b.columns));
    gt_tensor given = gt_narrowed(&x.tensor, 0, 0, a.rows);
    GT_TRY(gt_copy(call->ctx, &given, &b.tensor, false));
    int info;
    GT_WITH_WORK(call, dgels_("N", &a.rows, &a.columns, &x.columns, a.data, &a.rows, x.data,
                              &x.rows, work, &room, &info, 1));
    GT_TRY(check_regular(call, info));
    GT_TRY(gt_columns_give(call, 1, a.tensor));
    return gt_columns_give(call, 0, gt_narrowed(&x.tensor, 0, 0, a.columns));
}

gt_status gt_potrf(const gt_linalg_call *call) {
    GT_COLUMNS(a);
    GT_TRY(gt_columns_read_square(call, &a, 0));
    int info;
    dpotrf_(call->option, &a.rows, a.data, &a.rows, &info, 1);
    if (info != 0)
        return gt_fail(call->ctx, GT_EINVAL,
                       "potrf: the leading minor of order %d is not positive definite", info);
    gt_columns_keep_triangle(&a, call->option[0]);
    return gt_columns_give(call, 0, a.tensor);
}

gt_status gt_potri(const gt_linalg_call *call) {
    GT_COLUMNS(a);
    GT_TRY(gt_columns_read_square(call, &a, 0));
    int info;
    dpotri_(call->option, &a.rows, a.data, &a.rows, &info, 1);
    GT_TRY(check_regular(call, info));
    for (int64_t column = 0; column < a.rows; column++) {
        for (int64_t row = 0; row < column; row++) {
            double *upper = &a.data[column * a.rows + row], *lower = &a.data[row * a.rows + column];
            *upper = *lower = call->option[0] == 'U' ? *upper : *lower;
        }
    }
    return gt_columns_give(call, 0, a.tensor);
}

gt_status gt_potrs(const gt_linalg_call *call) {
    GT_COLUMNS(a);
    GT_COLUMNS(b);
    GT_TRY(gt_columns_read_square(call, &a, 1));
    GT_TRY(gt_columns_read_rows(call, &b, 0, a.rows));
    GT_TRY(check_factor(call, &a));
    int info;
    dpotrs_(call->option, &a.rows, &b.columns, a.data, &a.rows, b.data, &b.rows, &info, 1);
    return gt_columns_give(call, 0, b.tensor);
}

gt_status gt_pstrf(const gt_linalg_call *call) {
    GT_COLUMNS(a);
    GT_COLUMNS(work);
    GT_TEMPORARY(pivots);
    GT_TRY(gt_columns_read_square(call, &a, 0));
    GT_TRY(gt_columns_create(call, &work, a.rows, 2));
    GT_TRY(create_pivots(call, &pivots, a.rows));
    int rank, info;
    dpstrf_(call->option, &a.rows, a.data, &a.rows, (int *)pivots.storage->block->data, &rank,
            &(double){-1}, work.data, &info, 1);
    if (info != 0)
        return gt_fail(call->ctx, GT_EINVAL,
                       "pstrf: the matrix has rank %d of %d, or is not positive semidefinite", rank,
                       a.rows);
    gt_columns_keep_triangle(&a, call->option[0]);
    GT_TRY(gt_columns_give(call, 1, pivots));
    return gt_columns_give(call, 0, a.tensor);
}
