/* The tables of kernels/pointwise.def and kernels/reductions.def, as data. */
#ifndef GT_CORE_FORMULA_H
#define GT_CORE_FORMULA_H

enum {
    GT_FLOATING = 1 << 0,   /* refuses integer tensors */
    GT_INTEGRAL = 1 << 1,   /* refuses floating tensors */
    GT_COMPARES = 1 << 2,   /* the result may be a ByteTensor */
    GT_DIVIDES = 1 << 3,    /* by the last operand, which for integers must not be zero */
    GT_ROUNDS = 1 << 4,     /* on a plain number, gives a Lua integer */
    GT_POSITIONAL = 1 << 5, /* reads `position`, the element's row-major index */
    GT_NOISY = 1 << 6,      /* reads `noise`; takes the seed and a call number as scalars */
    GT_RANDOM = GT_POSITIONAL | GT_NOISY,
};

enum { GT_MAX_INPUTS = 6, GT_FORMULA_SCALARS = 3, GT_SEED_SCALAR = 3, GT_CALL_SCALAR = 4 };

typedef enum {
#define GT_POINTWISE(id, ...) GT_PW_##id,
#include "kernels/pointwise.def"
    GT_PW_COUNT
} gt_formula;

typedef struct {
    const char *id, *name, *signature;
    int flags;
    const char *real_source, *whole_source;
} gt_formula_info;

extern const gt_formula_info gt_formulas[GT_PW_COUNT];

/* How many of k0, k1, k2 the row takes. */
int gt_formula_scalar_count(gt_formula formula);

typedef enum { GT_BY_SUM, GT_BY_PRODUCT, GT_BY_MAX, GT_BY_MIN } gt_combiner;

typedef enum {
#define GT_REDUCTION(id, ...) GT_RED_##id,
#include "kernels/reductions.def"
    GT_RED_COUNT
} gt_reduction;

typedef struct {
    const char *id;
    int inputs;
    gt_combiner combiner;
    const char *real_source, *whole_source;
} gt_reduction_info;

extern const gt_reduction_info gt_reductions[GT_RED_COUNT];

#endif
