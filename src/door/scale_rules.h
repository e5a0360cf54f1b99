/* Which ops are linear in which operands, and so can work on scaled values (see scale.h).
 *
 * Most ops need no entry, because two conventions of naming cover them:
 *   - an op of core/ops.def that reads `grad_output` is linear in all its operands named `grad_*`;
 *   - a formula of kernels/pointwise.def whose ID ends in `_GRAD` is linear in `a`. */
#ifndef GT_DOOR_SCALE_RULES_H
#define GT_DOOR_SCALE_RULES_H

#include "core/op.h"

enum { GT_NO_SCALAR = -1, GT_BY_HALVINGS = -2 };

/* A product of some operands, of a scalar, and of any function of the op's other operands. */
typedef struct {
    unsigned operands;
    int scalar;   /* its place in k, or GT_NO_SCALAR */
    bool divides; /* the scalar is a divisor */
} gt_term;

/* An op whose results are sums of terms. */
typedef struct {
    int term_count;
    gt_term terms[GT_MAX_OPERANDS];
    unsigned results; /* operands that get the terms' exponent; what they keep is a term too */
    unsigned limits;  /* scalars in the units of the results, such as a clamp's */
    int64_t summed;   /* elements that add up to one of the result; 0 if few */
    /* The scalar that multiplies what is added to the gradients of parameters, which are always
     * true values: its place in k, GT_NO_SCALAR, or GT_BY_HALVINGS for a convolution's
     * n[GT_HALVINGS]. */
    int parameter_scalar;
    /* Operands whose stored values have the first term's scale, though no range says so. */
    unsigned followers;
} gt_linearity;

/* False if the op must see true values. */
bool gt_op_linearity(const gt_op *op, gt_linearity *rule);

/* Turns a copy, sum or difference into the formula that does the same with a scalar of 1, so that a
 * change of scale needs no op of its own. Leaves other ops alone. */
void gt_op_expose_scalar(gt_op *op);

#endif
