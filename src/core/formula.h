/* The tables of kernels/pointwise.def and kernels/reductions.def, as data. */
#ifndef GT_CORE_FORMULA_H
#define GT_CORE_FORMULA_H

#include "core/dtype.h"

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
    GT_PW_COUNT,
    GT_PW_CUSTOM = GT_PW_COUNT, /* made by gt.pointwise: see gt_formula_of */
} gt_formula;

typedef struct {
    const char *id, *name, *signature;
    int flags;
    const char *real_source, *whole_source;
} gt_formula_info;

extern const gt_formula_info gt_formulas[GT_PW_COUNT + 1]; /* GT_PW_CUSTOM's row is blank */

/* A formula on `count` elements in host memory, the first of which has position `first`. */
typedef void gt_formula_loop(void *out, const void *const *in, const gt_scalar *k, int64_t first,
                             int count);

/* A row that a script has made, for floating types. It outlives the context's queues and graphs. */
typedef struct {
    gt_formula_info info;
    int serial;                /* tells it from the context's others */
    gt_formula_loop *loops[2]; /* for float and for double, once the CPU has needed them */
} gt_custom_formula;

/* An element-wise op's integers are its formula, its arithmetic type and, if the formula is
 * GT_PW_CUSTOM, the address of the gt_custom_formula. NULL for any other. */
static inline const gt_custom_formula *gt_custom_formula_of(const int64_t *n) {
    return n[0] == GT_PW_CUSTOM ? (const gt_custom_formula *)(intptr_t)n[2] : NULL;
}

static inline const gt_formula_info *gt_formula_of(const int64_t *n) {
    return n[0] == GT_PW_CUSTOM ? &gt_custom_formula_of(n)->info : &gt_formulas[n[0]];
}

/* How many of k0, k1, ... the row takes. */
int gt_formula_scalar_count(const gt_formula_info *info);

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
