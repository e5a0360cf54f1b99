/* Eigenvalues, singular values and QR factors. */
#include <math.h>

#include "cpu/lapack.h"
#include "ops/columns.h"
#include "ops/pointwise.h"
#include "ops/reduce.h"

/* The iterations may never end on anything else. */
static gt_status check_finite(const gt_linalg_call *call, const gt_tensor *a) {
    gt_scalar count;
    gt_tensor as_it_lies = gt_transposed(a, 0, 1);
    GT_TRY(gt_reduce(call->ctx, call->name, GT_RED_COUNT_NOT_FINITE, &as_it_lies, NULL, gt_whole(0),
                     &count));
    if (count.whole == 0)
        return GT_OK;
    GT_TEMPORARY(copy);
    gt_linalg_call on_host = gt_linalg_on_host(call);
    GT_TRY(gt_columns_read(&on_host, &copy, a));
    const double *elements = gt_columns_on_host(&copy);
    int64_t i = 0;
    while (isfinite(elements[i]))
        i++;
    return gt_fail(call->ctx, GT_EINVAL,
                   "%s: expected finite elements, got %g in row %d, column %d", call->name,
                   elements[i], (int)(i % a->size[0]) + 1, (int)(i / a->size[0]) + 1);
}

static gt_status check_converged(const gt_linalg_call *call, int info) {
    if (info == 0)
        return GT_OK;
    return gt_fail(call->ctx, GT_EINVAL, "%s: the iteration did not converge (LAPACK's info is %d)",
                   call->name, info);
}

static gt_tensor first_column(const gt_tensor *m) { return gt_selected(m, 1, 0); }

gt_status gt_symeig(const gt_linalg_call *call) {
    GT_TEMPORARY(a);
    GT_TEMPORARY(values);
    GT_TRY(gt_columns_read_square(call, &a, call->in[0]));
    GT_TRY(gt_columns_keep_triangle(call, &a, call->option[1]));
    GT_TRY(check_finite(call, &a));
    GT_TRY(gt_columns_create(call, &values, a.size[0], 1));
    int info;
    GT_TRY(gt_columns_run(call, GT_SYMMETRIC_EIGEN, call->option,
                          (gt_routine_operands){&a, .vector = &values}, &info));
    GT_TRY(check_converged(call, info));
    if (call->option[0] == 'V')
        GT_TRY(gt_columns_give(call, 1, a));
    return gt_columns_give(call, 0, first_column(&values));
}

/* With a room of -1, LAPACK only says in *work how much it wants. */
static int run_eig(const char *job, const gt_tensor *a, const gt_tensor *values,
                   const gt_tensor *vectors, double *work, int room) {
    int info, side = (int)a->size[0];
    double *parts = gt_columns_on_host(values);
    dgeev_("N", job, &side, gt_columns_on_host(a), &side, parts, parts + side, NULL, &(int){1},
           gt_columns_on_host(vectors), &side, work, &room, &info, 1, 1);
    return info;
}

gt_status gt_eig(const gt_linalg_call *call) {
    GT_TEMPORARY(a);
    GT_TEMPORARY(values);
    GT_TEMPORARY(vectors);
    GT_TEMPORARY(work);
    GT_TRY(gt_columns_read_square(call, &a, call->in[0]));
    GT_TRY(check_finite(call, &a));
    bool wants_vectors = call->option[0] == 'V';
    GT_TRY(gt_columns_create(call, &values, a.size[0], 2));
    GT_TRY(gt_columns_create(call, &vectors, a.size[0], wants_vectors ? a.size[0] : 1));
    double room = 1;
    run_eig(call->option, &a, &values, &vectors, &room, -1);
    GT_TRY(gt_columns_create(call, &work, (int64_t)room, 1));
    GT_TRY(check_converged(
        call, run_eig(call->option, &a, &values, &vectors, gt_columns_on_host(&work), (int)room)));
    if (wants_vectors)
        GT_TRY(gt_columns_give(call, 1, vectors));
    return gt_columns_give_rows(call, 0, values);
}

gt_status gt_svd(const gt_linalg_call *call) {
    GT_TEMPORARY(a);
    GT_TEMPORARY(u);
    GT_TEMPORARY(s);
    GT_TEMPORARY(v);
    GT_TRY(gt_columns_read(call, &a, call->in[0]));
    GT_TRY(check_finite(call, &a));
    int64_t rows = a.size[0], columns = a.size[1], least = GT_MIN(rows, columns);
    bool all = call->option[0] == 'A';
    GT_TRY(gt_columns_create(call, &u, rows, all ? rows : least));
    GT_TRY(gt_columns_create(call, &s, least, 1));
    GT_TRY(gt_columns_create(call, &v, columns, all ? columns : least));
    int info;
    GT_TRY(
        gt_columns_run(call, GT_SVD, call->option, (gt_routine_operands){&a, &u, &v, &s}, &info));
    if (info != 0 && call->device->index > 0) { /* a GPU's Jacobi method stalls on a few matrices */
        gt_linalg_call on_host = gt_linalg_on_host(call);
        return gt_svd(&on_host);
    }
    GT_TRY(check_converged(call, info));
    GT_TRY(gt_columns_give(call, 0, u));
    GT_TRY(gt_columns_give(call, 1, first_column(&s)));
    return gt_columns_give_rows(call, 2, v);
}

static gt_status reflect(const gt_linalg_call *call, gt_tensor *a, gt_tensor *tau) {
    GT_TRY(gt_columns_read(call, a, call->in[0]));
    GT_TRY(gt_columns_create(call, tau, GT_MIN(a->size[0], a->size[1]), 1));
    return gt_columns_run(call, GT_QR, "", (gt_routine_operands){a, .vector = tau}, NULL);
}

/* Gives the first columns of Q, one for each reflector, as the first result. */
static gt_status give_q(const gt_linalg_call *call, const gt_tensor *a, const gt_tensor *tau) {
    GT_TRY(gt_columns_run(call, GT_FORM_Q, "", (gt_routine_operands){a, .vector = tau}, NULL));
    return gt_columns_give(call, 0, gt_narrowed(a, 1, 0, tau->size[0]));
}

gt_status gt_geqrf(const gt_linalg_call *call) {
    GT_TEMPORARY(a);
    GT_TEMPORARY(tau);
    GT_TRY(reflect(call, &a, &tau));
    GT_TRY(gt_columns_give(call, 0, a));
    return gt_columns_give(call, 1, first_column(&tau));
}

gt_status gt_qr(const gt_linalg_call *call) {
    GT_TEMPORARY(a);
    GT_TEMPORARY(tau);
    GT_TEMPORARY(r);
    GT_TRY(reflect(call, &a, &tau));
    gt_tensor top = gt_narrowed(&a, 0, 0, tau.size[0]);
    GT_TRY(gt_columns_read(call, &r, &top));
    GT_TRY(gt_columns_keep_triangle(call, &r, 'U'));
    GT_TRY(give_q(call, &a, &tau));
    return gt_columns_give_rows(call, 1, r);
}

static gt_status read_reflectors(const gt_linalg_call *call, gt_tensor *a, gt_tensor *tau) {
    GT_TRY(gt_columns_read(call, a, call->in[0]));
    const gt_tensor *factors = call->in[1];
    int most = (int)GT_MIN(a->size[0], a->size[1]);
    if (factors->dim != 1 || factors->size[0] > most)
        return gt_fail(call->ctx, GT_EINVAL,
                       "%s: expected tau to be a vector of at most %d elements, got size %s",
                       call->name, most, gt_shape_text(factors).text);
    return gt_columns_read_rows(call, tau, factors, factors->size[0]);
}

gt_status gt_orgqr(const gt_linalg_call *call) {
    GT_TEMPORARY(a);
    GT_TEMPORARY(tau);
    GT_TRY(read_reflectors(call, &a, &tau));
    return give_q(call, &a, &tau);
}

gt_status gt_ormqr(const gt_linalg_call *call) {
    GT_TEMPORARY(a);
    GT_TEMPORARY(tau);
    GT_TEMPORARY(c);
    GT_TRY(read_reflectors(call, &a, &tau));
    GT_TRY(gt_columns_read(call, &c, call->in[2]));
    bool left = call->option[0] == 'L';
    if (c.size[!left] != a.size[0])
        return gt_fail(call->ctx, GT_EINVAL, "ormqr: expected a matrix with %d %s, got size %s",
                       (int)a.size[0], left ? "rows" : "columns", gt_shape_text(&c).text);
    GT_TRY(gt_columns_run(call, GT_APPLY_Q, call->option,
                          (gt_routine_operands){&a, &c, .vector = &tau}, NULL));
    return gt_columns_give(call, 0, c);
}
