/* A matrix product that ends in an element-wise op, and how to do it in two parts. */
#ifndef GT_CORE_DENSE_H
#define GT_CORE_DENSE_H

#include "core/op.h"

/* The GELU is the tanh form, which is the one that cuBLASLt has. */
typedef enum {
    GT_END_RESIDUAL,  /* adds `other` */
    GT_END_GELU,      /* leaves its input in `raw` */
    GT_END_GELU_GRAD, /* multiplies by the GELU's slope at `other` */
} gt_ending;

/* The operands of GT_OP_DENSE after those of GT_OP_GEMM. */
enum { GT_DENSE_OTHER = 4, GT_DENSE_RAW };

/* Points into itself, so it must not be copied. */
typedef struct {
    gt_task product, ending;
    gt_view matrices[4], elements[1 + GT_MAX_INPUTS];
} gt_dense_parts;

void gt_dense_split(gt_dense_parts *parts, const gt_task *task);

#endif
