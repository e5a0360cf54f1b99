/* Matrix products on the CPU. */
#include <cblas.h>
#include <limits.h>

#include "cpu/blas.h"
#include "cpu/kernels.h"

static bool by_rows(gt_matrix x, int64_t rows, int64_t columns) {
    return (x.column_stride == 1 || columns == 1) && (rows == 1 || x.row_stride >= columns);
}

static int64_t leading(gt_matrix x, int64_t rows, int64_t columns) {
    if (by_rows(x, rows, columns))
        return rows == 1 ? columns : x.row_stride;
    return columns == 1 ? rows : x.column_stride;
}

/* For integers, and for sizes beyond the `int` of BLAS. */
#define PLAIN_PRODUCT(Type, Sum, factor)                                                           \
    _Pragma("omp parallel for if (m * n * k >= GT_PARALLEL)") for (int64_t i = 0; i < m; i++) {    \
        for (int64_t j = 0; j < n; j++) {                                                          \
            Sum sum = 0;                                                                           \
            for (int64_t l = 0; l < k; l++)                                                        \
                sum += (Sum)((Type *)a.data)[i * a.row_stride + l * a.column_stride] *             \
                       ((Type *)b.data)[l * b.row_stride + j * b.column_stride];                   \
            int64_t at = i * c.row_stride + j * c.column_stride;                                   \
            ((Type *)c.data)[at] = (Type)((factor)*sum + (add ? ((Type *)c.data)[at] : 0));        \
        }                                                                                          \
    }

void gt_cpu_multiply(gt_dtype type, int64_t m, int64_t n, int64_t k, gt_scalar alpha, gt_matrix a,
                     gt_matrix b, bool add, gt_matrix c) {
    if (!by_rows(c, m, n)) {
        gt_cpu_multiply(type, n, m, k, alpha, gt_matrix_turned(b), gt_matrix_turned(a), add,
                        gt_matrix_turned(c));
        return;
    }
    int64_t lda = leading(a, m, k), ldb = leading(b, k, n), ldc = leading(c, m, n);
    bool huge = (m | n | k | lda | ldb | ldc) > INT_MAX;
    bool large = (double)m * (double)n * (double)k > 1 << 18; /* as OpenBLAS judges it */
    CBLAS_TRANSPOSE ta = by_rows(a, m, k) ? CblasNoTrans : CblasTrans;
    CBLAS_TRANSPOSE tb = by_rows(b, k, n) ? CblasNoTrans : CblasTrans;
    if (type == GT_I64) {
        PLAIN_PRODUCT(gt_long, gt_long, alpha.whole)
    } else if (huge && type == GT_F32) {
        PLAIN_PRODUCT(float, double, alpha.value)
    } else if (huge) {
        PLAIN_PRODUCT(double, double, alpha.value)
    } else if (type == GT_F32) {
        GT_IN_BLAS(large,
                   cblas_sgemm(CblasRowMajor, ta, tb, (int)m, (int)n, (int)k, (float)alpha.value,
                               a.data, (int)lda, b.data, (int)ldb, add, c.data, (int)ldc));
    } else {
        GT_IN_BLAS(large, cblas_dgemm(CblasRowMajor, ta, tb, (int)m, (int)n, (int)k, alpha.value,
                                      a.data, (int)lda, b.data, (int)ldb, add, c.data, (int)ldc));
    }
}

static gt_matrix matrix_of(const gt_view *view, int64_t batch) {
    int64_t offset = view->dim == 3 ? batch * view->stride[0] * gt_dtype_size(view->type) : 0;
    return (gt_matrix){view->data + offset, view->stride[view->dim - 2],
                       view->stride[view->dim - 1]};
}

/* c = bias, or c += bias, in every row. */
static void apply_bias(const gt_task *task, bool add) {
    const gt_view *c = &task->gemm->c;
    gt_view views[1 + GT_MAX_INPUTS] = {*c, task->gemm->bias};
    gt_view *rows = &views[1];
    rows->dim = 2;
    rows->count = c->count;
    rows->size[1] = task->gemm->bias.count;
    rows->size[0] = c->count / rows->size[1];
    rows->stride[0] = 0;
    rows->stride[1] = 1;
    gt_view_collapse(&views[0]);
    if (add)
        views[2] = views[0];
    gt_task fill = {GT_OP_POINTWISE, task->name, views,
                    .n = {add ? GT_PW_ADD : GT_PW_COPY, c->type}};
    gt_cpu_pointwise(&fill);
}

gt_status gt_cpu_gemm(gt_context *ctx, const gt_task *task) {
    (void)ctx;
    const gt_view *c = &task->gemm->c, *a = &task->gemm->a, *b = &task->gemm->b;
    int64_t m = c->size[c->dim - 2], n = c->size[c->dim - 1], k = a->size[a->dim - 1];
    int64_t batches = c->dim == 3 ? c->size[0] : 1;
    bool add = !task->fresh || task->gemm->bias.data;
    if (task->gemm->bias.data)
        apply_bias(task, !task->fresh);
    if (batches == 1) {
        gt_cpu_multiply(c->type, m, n, k, task->k[0], matrix_of(a, 0), matrix_of(b, 0), add,
                        matrix_of(c, 0));
        return GT_OK;
    }
#pragma omp parallel for schedule(static) if (c->count * k >= GT_PARALLEL)
    for (int64_t i = 0; i < batches; i++)
        gt_cpu_multiply(c->type, m, n, k, task->k[0], matrix_of(a, i), matrix_of(b, i), add,
                        matrix_of(c, i));
    return GT_OK;
}
