/* Diagonals, triangles and other small functions of matrices and slices. Diagonal 0 is the main
 * one, and those above it are positive. */
#ifndef GT_OPS_MATRIX_H
#define GT_OPS_MATRIX_H

#include "ops/check.h"

gt_status gt_check_matrix(gt_context *ctx, const char *name, const gt_tensor *t);

/* A view, which is empty if the matrix has no such diagonal. */
gt_tensor gt_diagonal_of(const gt_tensor *matrix, int64_t diagonal);

gt_status gt_eye(gt_context *ctx, gt_tensor *out, int64_t rows, int64_t columns);

/* A matrix from a vector, or a vector from a matrix. */
gt_status gt_diag(gt_context *ctx, gt_tensor *out, const gt_tensor *in, int64_t diagonal);

/* Waits for the device. */
gt_status gt_trace(gt_context *ctx, const gt_tensor *t, gt_scalar *out);

/* Keeps a diagonal and all above it, or all below it. */
gt_status gt_triangle(gt_context *ctx, const char *name, bool upper, gt_tensor *out,
                      const gt_tensor *in, int64_t diagonal);

/* Along dim, or along the first dimension of size 3 if that is -1. */
gt_status gt_cross(gt_context *ctx, gt_tensor *out, const gt_tensor *a, const gt_tensor *b,
                   int64_t dim);

/* Scales down each slice along dim whose p-norm is above the limit. */
gt_status gt_renorm(gt_context *ctx, gt_tensor *out, const gt_tensor *in, double p, int64_t dim,
                    double limit);

#endif
