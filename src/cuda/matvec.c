/* The launcher of matrix-vector products, which cuBLASLt does at half the memory's speed. */
#include "cuda/matvec.h"

#include "core/matvec.h"
#include "kernels/cuda/matvec.h"

/* With more vectors, arithmetic is the limit and the tensor cores win. With fewer rows, each warp
 * would have too much of the work. */
enum { MOST_VECTORS = 4, FEWEST_ROWS = 256, FEWEST_COLUMNS = 256 };

static bool describe(const gt_task *task, gt_matvec *m) {
    if (!gt_task_matvec(task, MOST_VECTORS, m))
        return false;
    uint64_t steps = (uint64_t)(m->columns | m->matrix_stride | m->vector_stride);
    uint64_t bits =
        (uintptr_t)m->matrix | (uintptr_t)m->vectors | steps * (uint64_t)gt_dtype_size(m->type);
    return bits % 16 == 0 && m->rows >= FEWEST_ROWS && m->columns >= FEWEST_COLUMNS &&
           m->columns <= 16 * m->rows && m->columns <= INT32_MAX / 2;
}

bool gt_cuda_is_matvec(const gt_task *task) {
    gt_matvec m;
    return describe(task, &m);
}

gt_status gt_cuda_matvec(gt_cuda_lane *lane, const gt_task *task) {
    gt_matvec m;
    describe(task, &m);
    gt_matvec_arguments arguments = {.result = m.result,
                                     .matrix = m.matrix,
                                     .vectors = m.vectors,
                                     .bias = m.bias,
                                     .addend = m.adds ? m.result : NULL,
                                     .rows = m.rows,
                                     .matrix_stride = m.matrix_stride,
                                     .vector_stride = m.vector_stride,
                                     .result_stride = {m.result_stride[0], m.result_stride[1]},
                                     .columns = (int)m.columns,
                                     .alpha = (float)m.alpha};
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "matvec.cu", "gt_matvec<%s, %d>", gt_dtypes[m.type].c_name,
                          (int)m.count));
    gt_grid grid = {GT_CEIL_DIV(m.rows, GT_MATVEC_THREADS / 32), GT_MATVEC_THREADS, 0};
    return GT_CUDA_RUN(lane, kernel, grid, &arguments);
}
