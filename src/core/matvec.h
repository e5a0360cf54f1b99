/* A product with so few rows that it is a few matrix-vector products, whose time is that of reading
 * the matrix: a fully connected layer that is given one sample, or a decoder its next token. */
#ifndef GT_CORE_MATVEC_H
#define GT_CORE_MATVEC_H

#include "core/op.h"

/* result[v][row] = alpha matrix[row] . vectors[v] + bias[row], added to the result if `adds`. The
 * elements of a vector are neighbours, as are those of a row. */
typedef struct {
    gt_dtype type;
    char *result;
    const char *matrix, *vectors, *bias;
    int64_t count, rows, columns; /* vectors, and the matrix's sizes */
    int64_t matrix_stride, vector_stride, result_stride[2];
    double alpha;
    bool adds;
} gt_matvec;

/* Whether a GT_OP_GEMM of floats or 16-bit floats has that form, with at most `most` vectors. They
 * may be the rows of its first operand, or the columns of its second. */
bool gt_task_matvec(const gt_task *task, int most, gt_matvec *out);

#endif
