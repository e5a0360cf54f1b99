/* Reductions. Those that give a number wait for the device. Those along a dimension keep it, with
 * size 1. Both add up in a wider type than the data's. */
#ifndef GT_OPS_REDUCE_H
#define GT_OPS_REDUCE_H

#include "ops/check.h"

/* b is NULL unless the row reads two tensors. */
gt_status gt_reduce(gt_context *ctx, const char *name, gt_reduction reduction, const gt_tensor *a,
                    const gt_tensor *b, gt_scalar k, gt_scalar *out);

/* The total times `factor`, as a floating tensor of one element. Does not wait. */
gt_status gt_reduce_into(gt_context *ctx, const char *name, gt_reduction reduction, gt_tensor *out,
                         const gt_tensor *in, double factor);

/* A floating total is divided by `divisor`. */
gt_status gt_reduce_dim(gt_context *ctx, const char *name, gt_reduction reduction, gt_tensor *out,
                        const gt_tensor *in, int64_t dim, gt_scalar k, double divisor);

/* The first largest or smallest element along a dimension, and its place from 1. NaN wins. */
gt_status gt_extreme_dim(gt_context *ctx, const char *name, bool largest, gt_tensor *values,
                         gt_tensor *indices, const gt_tensor *in, int64_t dim);

gt_status gt_mean(gt_context *ctx, const char *name, const gt_tensor *t, double *out);
gt_status gt_variance(gt_context *ctx, const char *name, const gt_tensor *t, bool biased,
                      double *out);
gt_status gt_variance_dim(gt_context *ctx, const char *name, gt_tensor *out, const gt_tensor *in,
                          int64_t dim, bool biased, bool root);

/* The p-norm of a, or of a - b. p may be 0 or infinite. */
gt_status gt_norm(gt_context *ctx, const char *name, const gt_tensor *a, const gt_tensor *b,
                  double p, double *out);
gt_status gt_norm_dim(gt_context *ctx, gt_tensor *out, const gt_tensor *in, double p, int64_t dim);

/* Sets n[0], n[1] and n[2] to the counts of elements before, along and after a dimension. */
void gt_split_at(const gt_tensor *t, int64_t dim, int64_t *n);

#endif
