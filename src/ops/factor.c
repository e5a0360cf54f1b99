/* Eigenvalues, singular values and QR factors. */
#include <math.h>

#include "cpu/lapack.h"
#include "ops/columns.h"
#include "ops/pointwise.h"

/* LAPACK's iterations may never end on anything else. */
static gt_status check_finite(const gt_linalg_call *call, const gt_columns *a) {
    for (int64_t i = 0; i < (int64_t)a->rows * a->columns; i++)
        if (!isfinite(a->data[i]))
            return gt_fail(call->ctx, GT_EINVAL,
                           "%s: expected finite elements, got %g in row %d, column %d", call->name,
                           a->data[i], (int)(i % a->rows) + 1, (int)(i / a->rows) + 1);
    return GT_OK;
}

static gt_status check_converged(const gt_linalg_call *call, int info) {
    if (info == 0)
        return GT_OK;
    return gt_fail(call->ctx, GT_EINVAL, "%s: the iteration did not converge (LAPACK's info is %d)",
                   call->name, info);
}

static gt_tensor first_column(const gt_columns *m) { return gt_selected(&m->tensor, 1, 0); }

gt_status gt_symeig(const gt_linalg_call *call) {
    GT_COLUMNS(a);
    GT_COLUMNS(values);
    GT_TRY(gt_columns_read_square(call, &a, 0));
    gt_columns_keep_triangle(&a, call->option[1]);
    GT_TRY(check_finite(call, &a));
    GT_TRY(gt_columns_create(call, &values, a.rows, 1));
    int info;
    GT_WITH_WORK(call, dsyev_(&call->option[0], &call->option[1], &a.rows, a.data, &a.rows,
                              values.data, work, &room, &info, 1, 1));
    GT_TRY(check_converged(call, info));
    if (call->option[0] == 'V')
        GT_TRY(gt_columns_give(call, 1, a.tensor));
    return gt_columns_give(call, 0, first_column(&values));
}

gt_status gt_eig(const gt_linalg_call *call) {
    GT_COLUMNS(a);
    GT_COLUMNS(values);
    GT_COLUMNS(vectors);
    GT_TRY(gt_columns_read_square(call, &a, 0));
    GT_TRY(check_finite(call, &a));
    bool wants_vectors = call->option[0] == 'V';
    GT_TRY(gt_columns_create(call, &values, a.rows, 2));
    GT_TRY(gt_columns_create(call, &vectors, a.rows, wants_vectors ? a.rows : 1));
    int info;
    GT_WITH_WORK(call, dgeev_("N", call->option, &a.rows, a.data, &a.rows, values.data,
                              values.data + a.rows, NULL, &(int){1}, vectors.data, &vectors.rows,
                              work, &room, &info, 1, 1));
    GT_TRY(check_converged(call, info));
    if (wants_vectors)
        GT_TRY(gt_columns_give(call, 1, vectors.tensor));
    GT_TRY(gt_result_resize(call->ctx, call->out[0], call->in[0], 2, values.tensor.size));
    return gt_copy(call->ctx, call->out[0], &values.tensor, false);
}

gt_status gt_svd(const gt_linalg_call *call) {
    GT_COLUMNS(a);
    GT_COLUMNS(u);
    GT_COLUMNS(s);
    GT_COLUMNS(vt);
    GT_TRY(gt_columns_read(call, &a, 0));
    GT_TRY(check_finite(call, &a));
    int info, least = GT_MIN(a.rows, a.columns);
    bool all = call->option[0] == 'A';
    GT_TRY(gt_columns_create(call, &u, a.rows, all ? a.rows : least));
    GT_TRY(gt_columns_create(call, &s, least, 1));
    GT_TRY(gt_columns_create(call, &vt, all ? a.columns : least, a.columns));
    GT_WITH_WORK(call,
                 dgesvd_(call->option, call->option, &a.rows, &a.columns, a.data, &a.rows, s.data,
                         u.data, &u.rows, vt.data, &vt.rows, work, &room, &info, 1, 1));
    GT_TRY(check_converged(call, info));
    GT_TRY(gt_columns_give(call, 0, u.tensor));
    GT_TRY(gt_columns_give(call, 1, first_column(&s)));
    return gt_columns_give(call, 2, gt_transposed(&vt.tensor, 0, 1));
}

static gt_status reflect(const gt_linalg_call *call, gt_columns *a, gt_columns *tau) {
    GT_TRY(gt_columns_read(call, a, 0));
    GT_TRY(gt_columns_create(call, tau, GT_MIN(a->rows, a->columns), 1));
    int info;
    GT_WITH_WORK(call,
                 dgeqrf_(&a->rows, &a->columns, a->data, &a->rows, tau->data, work, &room, &info));
    return GT_OK;
}

/* Gives the first columns of Q, one for each reflector, as the first result. */
static gt_status give_q(const gt_linalg_call *call, gt_columns *a, const gt_columns *tau) {
    int info;
    GT_WITH_WORK(call, dorgqr_(&a->rows, &tau->rows, &tau->rows, a->data, &a->rows, tau->data, work,
                               &room, &info));
    return gt_columns_give(call, 0, gt_narrowed(&a->tensor, 1, 0, tau->rows));
}

gt_status gt_geqrf(const gt_linalg_call *call) {
    GT_COLUMNS(a);
    GT_COLUMNS(tau);
    GT_TRY(reflect(call, &a, &tau));
    GT_TRY(gt_columns_give(call, 0, a.tensor));
    return gt_columns_give(call, 1, first_column(&tau));
}

gt_status gt_qr(const gt_linalg_call *call) {
    GT_COLUMNS(a);
    GT_COLUMNS(tau);
    GT_COLUMNS(r);
    GT_TRY(reflect(call, &a, &tau));
    GT_TRY(gt_columns_create(call, &r, tau.rows, a.columns));
    gt_tensor top = gt_narrowed(&a.tensor, 0, 0, tau.rows);
    GT_TRY(gt_copy(call->ctx, &r.tensor, &top, false));
    gt_columns_keep_triangle(&r, 'U');
    GT_TRY(give_q(call, &a, &tau));
    GT_TRY(gt_result_resize(call->ctx, call->out[1], call->in[0], 2, r.tensor.size));
    return gt_copy(call->ctx, call->out[1], &r.tensor, false);
}

static gt_status read_reflectors(const gt_linalg_call *call, gt_columns *a, gt_columns *tau) {
    GT_TRY(gt_columns_read(call, a, 0));
    const gt_tensor *factors = call->in[1];
    if (factors->dim != 1 || factors->size[0] > GT_MIN(a->rows, a->columns))
        return gt_fail(call->ctx, GT_EINVAL,
                       "%s: expected tau to be a vector of at most %d elements, got size %s",
                       call->name, GT_MIN(a->rows, a->columns), gt_shape_text(factors).text);
    return gt_columns_read_rows(call, tau, 1, (int)factors->size[0]);
}

gt_status gt_orgqr(const gt_linalg_call *call) {
    GT_COLUMNS(a);
    GT_COLUMNS(tau);
    GT_TRY(read_reflectors(call, &a, &tau));
    return give_q(call, &a, &tau);
}

gt_status gt_ormqr(const gt_linalg_call *call) {
    GT_COLUMNS(a);
    GT_COLUMNS(tau);
    GT_COLUMNS(c);
    GT_TRY(read_reflectors(call, &a, &tau));
    GT_TRY(gt_columns_read(call, &c, 2));
    bool left = call->option[0] == 'L';
    if ((left ? c.rows : c.columns) != a.rows)
        return gt_fail(call->ctx, GT_EINVAL, "ormqr: expected a matrix with %d %s, got size %dx%d",
                       a.rows, left ? "rows" : "columns", c.rows, c.columns);
    int info;
    GT_WITH_WORK(call,
                 dormqr_(&call->option[0], &call->option[1], &c.rows, &c.columns, &tau.rows, a.data,
                         &a.rows, tau.data, c.data, &c.rows, work, &room, &info, 1, 1));
    return gt_columns_give(call, 0, c.tensor);
}
