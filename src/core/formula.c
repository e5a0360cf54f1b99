/* The tables of kernels/pointwise.def and kernels/reductions.def, as data. */
#include "core/formula.h"

const gt_formula_info gt_formulas[GT_PW_COUNT + 1] = {
#define GT_POINTWISE(id, name, signature, flags, real, whole)                                      \
    {#id, name, signature, flags, #real, #whole},
#include "kernels/pointwise.def"
};

const gt_reduction_info gt_reductions[GT_RED_COUNT] = {
#define GT_REDUCTION(id, inputs, combiner, real, whole)                                            \
    {#id, inputs, GT_BY_##combiner, #real, #whole},
#include "kernels/reductions.def"
};

int gt_formula_scalar_count(const gt_formula_info *info) {
    int count = 0;
    for (const char *letter = info->signature; *letter; letter++)
        count += *letter == 'n';
    return count;
}
