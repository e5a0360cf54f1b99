/* The launcher of matrix-vector products, which cuBLASLt does at half the memory's speed. */
#include "cuda/matvec.h"

#include "core/matvec.h"
#include "kernels/cuda/matvec.h"

/* With more vectors, arithmetic is the limit and the tensor cores win. With fewer rows, the
 * blocks would not fill the card. */
enum { MOST_VECTORS = 2, FEWEST_ROWS = 256, FEWEST_COLUMNS = 256, MOST_LOADS = 8 };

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

gt_status gt_cuda_matvec(gt_cuda_lane *lane, const gt_task *task, const void *addend) {
    gt_matvec m;
    describe(task, &m);
    gt_matvec_arguments arguments = {.result = m.result,
                                     .matrix = m.matrix,
                                     .vectors = m.vectors,
                                     .bias = m.bias,
                                     .addend = m.adds ? m.result : addend,
                                     .rows = m.rows,
                                     .matrix_stride = m.matrix_stride,
                                     .vector_stride = m.vector_stride,
                                     .result_stride = {m.result_stride[0], m.result_stride[1]},
                                     .columns = (int)m.columns,
                                     .alpha = (float)m.alpha};
    /* Memory is fastest when each thread needs only one round of a few loads, and blocks are short
     * and many: on an H100 that is an eighth faster than a warp for each row of any length. */
    int64_t packs = m.columns * gt_dtype_size(m.type) / 16;
    int warps = 1, loads = 4;
    while (32L * warps * loads < packs && warps < GT_MATVEC_THREADS / 32)
        warps *= 2;
    while (32L * warps * loads < packs && loads < MOST_LOADS)
        loads *= 2;
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "matvec.cu", "gt_matvec<%s, %d, %d, %d>",
                          gt_dtypes[m.type].c_name, (int)m.count, warps, loads));
    gt_grid grid = {GT_CEIL_DIV(m.rows, GT_MATVEC_THREADS / 32 / warps), GT_MATVEC_THREADS, 0};
    return GT_CUDA_RUN(lane, kernel, grid, &arguments);
}
