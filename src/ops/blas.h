/* Matrix products. */
#ifndef GT_OPS_BLAS_H
#define GT_OPS_BLAS_H

#include "ops/check.h"

typedef enum {
    GT_PRODUCT_MM,        /* matrix by matrix */
    GT_PRODUCT_MV,        /* matrix by vector */
    GT_PRODUCT_OUTER,     /* vector by vector */
    GT_PRODUCT_BATCH,     /* a batch of matrices by another */
    GT_PRODUCT_BATCH_SUM, /* the sum of those products */
} gt_product;

/* out = beta addend + alpha a b. The addend may be NULL, and is not read if beta is 0. */
gt_status gt_add_product(gt_context *ctx, const char *name, gt_product product, gt_tensor *out,
                         gt_scalar beta, const gt_tensor *addend, gt_scalar alpha,
                         const gt_tensor *a, const gt_tensor *b);

/* Whether the product of a into c would gain from copying misaligned operands. */
bool gt_worth_aligning(const gt_context *ctx, const gt_tensor *c, const gt_tensor *a);

/* For ops that have made their own checks: c += alpha a b + bias, or c = that if `overwrite`. The
 * operands are all matrices or all batches of them, and the bias, a row, may be NULL. */
gt_status gt_gemm(gt_context *ctx, const char *name, const gt_tensor *c, bool overwrite,
                  gt_scalar alpha, const gt_tensor *a, const gt_tensor *b, const gt_tensor *bias);

/* The same inside a recurrent layer, where floats may use TF32 by default. */
gt_status gt_layer_gemm(gt_context *ctx, const char *name, const gt_tensor *c, bool overwrite,
                        gt_scalar alpha, const gt_tensor *a, const gt_tensor *b,
                        const gt_tensor *bias);

#endif
