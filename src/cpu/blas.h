/* One matrix product for both floating types, and the rules for calling OpenBLAS. */
#ifndef GT_CPU_BLAS_H
#define GT_CPU_BLAS_H

#include "core/dtype.h"

/* A matrix with one unit stride; the other is in elements. */
typedef struct {
    void *data;
    int64_t row_stride, column_stride;
} gt_matrix;

static inline gt_matrix gt_matrix_turned(gt_matrix x) {
    return (gt_matrix){x.data, x.column_stride, x.row_stride};
}

/* c (m x n) = alpha a (m x k) b (k x n), plus c if `add`. The type is GT_F32, GT_F64 or GT_I64. */
void gt_cpu_multiply(gt_dtype type, int64_t m, int64_t n, int64_t k, gt_scalar alpha, gt_matrix a,
                     gt_matrix b, bool add, gt_matrix c);

/* Once in a process, before any op. */
void gt_blas_start(void);

typedef struct {
    int threads; /* the caller's own count */
    bool has_turn;
} gt_blas_visit;

/* Every call of BLAS or LAPACK lies between these two, which may wait for other threads' calls.
 * Visits do not nest. Only a `large` call gets more than one thread. */
gt_blas_visit gt_blas_enter(bool large);
void gt_blas_leave(gt_blas_visit visit);

#define GT_IN_BLAS(large, call)                                                                    \
    ((void)__extension__({                                                                         \
        gt_blas_visit visit_ = gt_blas_enter(large);                                               \
        call;                                                                                      \
        gt_blas_leave(visit_);                                                                     \
    }))

#endif
