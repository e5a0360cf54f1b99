/* The LAPACK routines in use, as OpenBLAS exports them: Fortran's convention, with 32-bit integers
 * and the length of each text argument added at the end. OpenBLAS installs no header for them. */
#ifndef GT_CPU_LAPACK_H
#define GT_CPU_LAPACK_H

#include <stddef.h>

#include "core/backend.h"
#include "cpu/blas.h"

gt_status gt_cpu_run_routine(gt_lane *lane, const gt_routine_call *call, int *info);

void dgetrf_(const int *m, const int *n, double *a, const int *lda, int *pivots, int *info);
void dgetrs_(const char *trans, const int *n, const int *nrhs, const double *a, const int *lda,
             const int *pivots, double *b, const int *ldb, int *info, size_t);
void dpotrf_(const char *uplo, const int *n, double *a, const int *lda, int *info, size_t);
void dpstrf_(const char *uplo, const int *n, double *a, const int *lda, int *pivots, int *rank,
             const double *tolerance, double *work, int *info, size_t);
void dsyev_(const char *job, const char *uplo, const int *n, double *a, const int *lda, double *w,
            double *work, const int *lwork, int *info, size_t, size_t);
void dgeev_(const char *left_job, const char *right_job, const int *n, double *a, const int *lda,
            double *wr, double *wi, double *vl, const int *ldvl, double *vr, const int *ldvr,
            double *work, const int *lwork, int *info, size_t, size_t);
void dgesvd_(const char *u_job, const char *vt_job, const int *m, const int *n, double *a,
             const int *lda, double *s, double *u, const int *ldu, double *vt, const int *ldvt,
             double *work, const int *lwork, int *info, size_t, size_t);
void dgeqrf_(const int *m, const int *n, double *a, const int *lda, double *tau, double *work,
             const int *lwork, int *info);
void dorgqr_(const int *m, const int *n, const int *k, double *a, const int *lda, const double *tau,
             double *work, const int *lwork, int *info);
void dormqr_(const char *side, const char *trans, const int *m, const int *n, const int *k,
             double *a, const int *lda, const double *tau, double *c, const int *ldc, double *work,
             const int *lwork, int *info, size_t, size_t);

/* No routine may be called without its turn (see blas.c). */
#define dgetrf_(...) GT_IN_BLAS(true, dgetrf_(__VA_ARGS__))
#define dgetrs_(...) GT_IN_BLAS(true, dgetrs_(__VA_ARGS__))
#define dpotrf_(...) GT_IN_BLAS(true, dpotrf_(__VA_ARGS__))
#define dpstrf_(...) GT_IN_BLAS(true, dpstrf_(__VA_ARGS__))
#define dsyev_(...) GT_IN_BLAS(true, dsyev_(__VA_ARGS__))
#define dgeev_(...) GT_IN_BLAS(true, dgeev_(__VA_ARGS__))
#define dgesvd_(...) GT_IN_BLAS(true, dgesvd_(__VA_ARGS__))
#define dgeqrf_(...) GT_IN_BLAS(true, dgeqrf_(__VA_ARGS__))
#define dorgqr_(...) GT_IN_BLAS(true, dorgqr_(__VA_ARGS__))
#define dormqr_(...) GT_IN_BLAS(true, dormqr_(__VA_ARGS__))

#endif
