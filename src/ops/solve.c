/* Linear systems, inverses and Cholesky factors. */
#include "cpu/lapack.h"
#include "ops/columns.h"
#include "ops/matrix.h"
#include "ops/pointwise.h"

static gt_status check_regular(const gt_linalg_call *call, int zero_pivot) {
    if (zero_pivot == 0)
        return GT_OK;
    return gt_fail(call->ctx, GT_EINVAL,
                   "%s: the matrix is singular: diagonal element %d of its triangular factor is 0",
                   call->name, zero_pivot);
}

static gt_status check_factor(const gt_linalg_call *call, const gt_tensor *factor) {
    GT_TEMPORARY(copy);
    gt_linalg_call on_host = gt_linalg_on_host(call);
    gt_tensor diagonal = gt_diagonal_of(factor, 0);
    GT_TRY(gt_columns_read_rows(&on_host, &copy, &diagonal, diagonal.size[0]));
    for (int i = 0; i < diagonal.size[0]; i++)
        if (gt_columns_on_host(&copy)[i] == 0)
            return check_regular(call, i + 1);
    return GT_OK;
}

/* Overwrites b. The options are those of trtrs. */
static gt_status substitute(const gt_linalg_call *call, const char *options,
                            const gt_tensor *triangle, const gt_tensor *b) {
    return gt_columns_run(call, GT_TRIANGULAR_SOLVE, options, (gt_routine_operands){triangle, b},
                          NULL);
}

static gt_status create_pivots(const gt_linalg_call *call, gt_tensor *pivots, int64_t count) {
    return gt_tensor_create(call->ctx, pivots, GT_I32, call->device, 2, (int64_t[]){count, 1});
}

static gt_status create_identity(const gt_linalg_call *call, gt_tensor *m, int64_t side) {
    GT_TRY(gt_columns_create(call, m, side, side));
    gt_tensor by_rows = gt_transposed(m, 0, 1);
    return gt_eye(call->ctx, &by_rows, side, side);
}

static gt_status solve(const gt_linalg_call *call, const gt_tensor *a, const gt_tensor *b) {
    GT_TEMPORARY(pivots);
    GT_TRY(create_pivots(call, &pivots, a->size[0]));
    int info;
    GT_TRY(gt_columns_run(call, GT_LU, "", (gt_routine_operands){a, .vector = &pivots}, &info));
    GT_TRY(check_regular(call, info));
    return gt_columns_run(call, GT_LU_SOLVE, "", (gt_routine_operands){a, b, .vector = &pivots},
                          NULL);
}

/* For the routines that take b, and then a square a. */
static gt_status read_system(const gt_linalg_call *call, gt_tensor *a, gt_tensor *b) {
    GT_TRY(gt_columns_read_square(call, a, call->in[1]));
    return gt_columns_read_rows(call, b, call->in[0], a->size[0]);
}

gt_status gt_gesv(const gt_linalg_call *call) {
    GT_TEMPORARY(a);
    GT_TEMPORARY(b);
    GT_TRY(read_system(call, &a, &b));
    GT_TRY(solve(call, &a, &b));
    GT_TRY(gt_columns_give(call, 1, a));
    return gt_columns_give(call, 0, b);
}

gt_status gt_inverse(const gt_linalg_call *call) {
    GT_TEMPORARY(a);
    GT_TEMPORARY(b);
    GT_TRY(gt_columns_read_square(call, &a, call->in[0]));
    GT_TRY(create_identity(call, &b, a.size[0]));
    GT_TRY(solve(call, &a, &b));
    return gt_columns_give(call, 0, b);
}

gt_status gt_trtrs(const gt_linalg_call *call) {
    GT_TEMPORARY(a);
    GT_TEMPORARY(b);
    GT_TRY(read_system(call, &a, &b));
    GT_TRY(substitute(call, call->option, &a, &b));
    if (call->option[2] != 'U') /* afterwards, so that a GPU does not idle meanwhile */
        GT_TRY(check_factor(call, &a));
    GT_TRY(gt_columns_give(call, 1, a));
    return gt_columns_give(call, 0, b);
}

/* By the QR factors of a, or of its transpose if it is wide. */
gt_status gt_gels(const gt_linalg_call *call) {
    GT_TEMPORARY(a);
    GT_TEMPORARY(b);
    GT_TEMPORARY(x);
    GT_TEMPORARY(tau);
    const gt_tensor *given = call->in[1];
    GT_TRY(gt_check_matrix(call->ctx, call->name, given));
    int64_t rows = given->size[0], columns = given->size[1], least = GT_MIN(rows, columns);
    bool wide = rows < columns;
    gt_tensor tall = wide ? gt_transposed(given, 0, 1) : *given;
    GT_TRY(gt_columns_read(call, &a, &tall));
    GT_TRY(gt_columns_read_rows(call, &b, call->in[0], rows));
    GT_TRY(gt_columns_create(call, &tau, least, 1));
    GT_TRY(gt_columns_run(call, GT_QR, "", (gt_routine_operands){&a, .vector = &tau}, NULL));
    GT_TRY(check_factor(call, &a));
    if (wide) { /* x = q (r' \ b) */
        GT_TRY(substitute(call, "UTN", &a, &b));
        GT_TRY(gt_columns_create(call, &x, columns, b.size[1]));
        GT_TRY(gt_fill(call->ctx, &x, gt_whole(0)));
        gt_tensor top = gt_narrowed(&x, 0, 0, rows);
        GT_TRY(gt_copy(call->ctx, &top, &b, false));
        GT_TRY(gt_columns_run(call, GT_APPLY_Q, "LN", (gt_routine_operands){&a, &x, .vector = &tau},
                              NULL));
        GT_TRY(gt_columns_give(call, 1, gt_transposed(&a, 0, 1)));
        return gt_columns_give(call, 0, x);
    }
    gt_tensor top = gt_narrowed(&b, 0, 0, columns); /* x = r \ (q' b) */
    GT_TRY(gt_columns_run(call, GT_APPLY_Q, "LT", (gt_routine_operands){&a, &b, .vector = &tau},
                          NULL));
    GT_TRY(substitute(call, "UNN", &a, &top));
    GT_TRY(gt_columns_give(call, 1, a));
    return gt_columns_give(call, 0, top);
}

/* The upper factor is the transpose's lower one, transposed; cuSOLVER finds those faster. */
gt_status gt_potrf(const gt_linalg_call *call) {
    GT_TEMPORARY(a);
    const gt_tensor *given = call->in[0];
    bool turns = call->option[0] == 'U' && given->dim == 2 && given->size[0] == given->size[1];
    gt_tensor lower = turns ? gt_transposed(given, 0, 1) : *given;
    GT_TRY(gt_columns_read_square(call, &a, &lower));
    int info;
    GT_TRY(gt_columns_run(call, GT_CHOLESKY, "", (gt_routine_operands){&a}, &info));
    if (info != 0)
        return gt_fail(call->ctx, GT_EINVAL,
                       "potrf: the leading minor of order %d is not positive definite", info);
    GT_TRY(gt_columns_keep_triangle(call, &a, 'L'));
    return gt_columns_give(call, 0, turns ? gt_transposed(&a, 0, 1) : a);
}

static gt_status solve_by_cholesky(const gt_linalg_call *call, const gt_tensor *factor,
                                   const gt_tensor *b) {
    bool upper = call->option[0] == 'U';
    GT_TRY(check_factor(call, factor));
    GT_TRY(substitute(call, upper ? "UTN" : "LNN", factor, b));
    return substitute(call, upper ? "UNN" : "LTN", factor, b);
}

gt_status gt_potri(const gt_linalg_call *call) {
    GT_TEMPORARY(a);
    GT_TEMPORARY(b);
    GT_TRY(gt_columns_read_square(call, &a, call->in[0]));
    GT_TRY(create_identity(call, &b, a.size[0]));
    GT_TRY(solve_by_cholesky(call, &a, &b));
    gt_tensor turned = gt_transposed(&b, 0, 1); /* the mean of the two is exactly symmetric */
    GT_TRY(gt_apply(call->ctx, call->name, GT_PW_ADD, &a, &b, &turned, gt_whole(0)));
    GT_TRY(gt_apply(call->ctx, call->name, GT_PW_MUL_SCALAR, &a, &a, NULL, gt_real(0.5)));
    return gt_columns_give(call, 0, a);
}

gt_status gt_potrs(const gt_linalg_call *call) {
    GT_TEMPORARY(a);
    GT_TEMPORARY(b);
    GT_TRY(read_system(call, &a, &b));
    GT_TRY(solve_by_cholesky(call, &a, &b));
    return gt_columns_give(call, 0, b);
}

gt_status gt_pstrf(const gt_linalg_call *call) {
    GT_TEMPORARY(a);
    GT_TEMPORARY(work);
    GT_TEMPORARY(pivots);
    GT_TRY(gt_columns_read_square(call, &a, call->in[0]));
    int side = (int)a.size[0], rank, info;
    GT_TRY(gt_columns_create(call, &work, side, 2));
    GT_TRY(create_pivots(call, &pivots, side));
    dpstrf_(call->option, &side, gt_columns_on_host(&a), &side, (int *)pivots.storage->block->data,
            &rank, &(double){-1}, gt_columns_on_host(&work), &info, 1);
    if (info != 0)
        return gt_fail(call->ctx, GT_EINVAL,
                       "pstrf: the matrix has rank %d of %d, or is not positive semidefinite", rank,
                       side);
    GT_TRY(gt_columns_keep_triangle(call, &a, call->option[0]));
    GT_TRY(gt_columns_give(call, 1, gt_selected(&pivots, 1, 0)));
    return gt_columns_give(call, 0, a);
}
