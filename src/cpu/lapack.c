/* The routines of core/linalg.h on the CPU. */
#include "cpu/lapack.h"

#include <cblas.h>
#include <stdlib.h>

#include "cpu/kernels.h"

/* With a room of -1, a routine that needs some only says in *work how much. LAPACK gives an SVD's v
 * transposed, so that goes to `turned`. */
static int run(const gt_routine_call *call, double *work, int room, double *turned) {
    gt_routine_matrix a = call->a, b = call->b;
    const char *option = call->option;
    int info = 0;
    if (room < 0 && call->routine < GT_SYMMETRIC_EIGEN)
        return 0;
    switch (call->routine) {
    case GT_LU:
        dgetrf_(&a.rows, &a.columns, a.data, &a.leading, call->vector, &info);
        break;
    case GT_LU_SOLVE:
        dgetrs_("N", &a.rows, &b.columns, a.data, &a.leading, call->vector, b.data, &b.leading,
                &info, 1);
        break;
    case GT_TRIANGULAR_SOLVE:
        GT_IN_BLAS(true,
                   cblas_dtrsm(CblasColMajor, CblasLeft, option[0] == 'U' ? CblasUpper : CblasLower,
                               option[1] == 'T' ? CblasTrans : CblasNoTrans,
                               option[2] == 'U' ? CblasUnit : CblasNonUnit, b.rows, b.columns, 1,
                               a.data, a.leading, b.data, b.leading));
        break;
    case GT_CHOLESKY:
        dpotrf_("L", &a.rows, a.data, &a.leading, &info, 1);
        break;
    case GT_SYMMETRIC_EIGEN:
        dsyev_(&option[0], &option[1], &a.rows, a.data, &a.leading, call->vector, work, &room,
               &info, 1, 1);
        break;
    case GT_SVD:
        dgesvd_(option, option, &a.rows, &a.columns, a.data, &a.leading, call->vector, b.data,
                &b.leading, turned, &call->c.columns, work, &room, &info, 1, 1);
        break;
    case GT_QR:
        dgeqrf_(&a.rows, &a.columns, a.data, &a.leading, call->vector, work, &room, &info);
        break;
    case GT_FORM_Q:
        dorgqr_(&a.rows, &call->count, &call->count, a.data, &a.leading, call->vector, work, &room,
                &info);
        break;
    case GT_APPLY_Q:
        dormqr_(&option[0], &option[1], &b.rows, &b.columns, &call->count, a.data, &a.leading,
                call->vector, b.data, &b.leading, work, &room, &info, 1, 1);
        break;
    }
    return info;
}

gt_status gt_cpu_run_routine(gt_lane *lane, const gt_routine_call *call, int *info) {
    gt_routine_matrix v = call->c;
    double wanted = 1, *work;
    run(call, &wanted, -1, NULL);
    int room = (int)GT_MIN(GT_MAX(wanted, 1), INT32_MAX);
    GT_TRY(gt_cpu_scratch(lane->ctx, (room + (int64_t)v.rows * v.columns) * (int64_t)sizeof *work,
                          &work));
    double *turned = work + room;
    *info = run(call, work, room, turned);
    for (int64_t column = 0; column < v.columns; column++)
        for (int64_t row = 0; row < v.rows; row++)
            ((double *)v.data)[column * v.leading + row] = turned[row * v.columns + column];
    free(work);
    return GT_OK;
}
