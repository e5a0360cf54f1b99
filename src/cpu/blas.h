/* One matrix product for both floating types, on OpenBLAS. */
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

/* An OpenBLAS that is older than the processor falls back to SSE3, and runs several times slower.
 * This has it choose by instruction set instead. Call it before the first product. */
void gt_cpu_choose_blas(void);

#endif
