/* The arguments of matvec.cu. Compiled as C and as CUDA C. */
#ifndef GT_KERNELS_CUDA_MATVEC_H
#define GT_KERNELS_CUDA_MATVEC_H

#include "kernels/numeric.h"

enum { GT_MATVEC_THREADS = 128 };

/* result[v][row] = alpha matrix[row] . vectors[v] + bias[row] + addend[v][row] */
typedef struct {
    void *result;
    const void *matrix, *vectors, *bias;
    const void *addend; /* laid out like the result, which it may be */
    gt_long rows, matrix_stride, vector_stride, result_stride[2];
    int columns;
    float alpha;
} gt_matvec_arguments;

#endif
