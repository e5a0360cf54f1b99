/* One chunk of an optimiser's step. A template for cpu/both_reals.h. */
#include "kernels/update.h"

/* `arrays` follows the operands of GT_OP_UPDATE, with a stand-in for each absent one. */
GT_INLINE void GT_REAL_NAME(update_loop)(int rule, int flags, const real *k, void *const *arrays,
                                         int count) {
    real *parameters = arrays[GT_PLACE(update, master)],
         *gradient = arrays[GT_PLACE(update, gradient)], *first = arrays[GT_PLACE(update, first)],
         *second = arrays[GT_PLACE(update, second)];
    const real *rates = arrays[GT_PLACE(update, rates)], *decays = arrays[GT_PLACE(update, decays)];
#pragma omp simd
    for (int i = 0; i < count; i++)
        parameters[i] = GT_REAL_NAME(gt_update)(rule, flags, k, parameters[i], &gradient[i],
                                                &first[i], &second[i], rates[i], decays[i]);
}

GT_VECTORISED static void GT_REAL_NAME(update_chunk)(const gt_task *task, void *const *arrays,
                                                     int count) {
    real k[GT_MAX_SCALARS];
    for (int i = 0; i < GT_MAX_SCALARS; i++)
        k[i] = (real)task->k[i].value;
    /* Constant arguments leave the loops without branches. */
    int flags = (int)task->n[1], decay = flags & GT_UPDATE_DECAY;
#define GT_UPDATE_CASE(rule, more)                                                                 \
    (decay ? GT_REAL_NAME(update_loop)(rule, GT_UPDATE_DECAY | (more), k, arrays, count)           \
           : GT_REAL_NAME(update_loop)(rule, more, k, arrays, count))
    if (task->n[0] == GT_RULE_ADAM)
        GT_UPDATE_CASE(GT_RULE_ADAM, 0);
    else if (task->n[0] == GT_RULE_ADAMW)
        GT_UPDATE_CASE(GT_RULE_ADAMW, 0);
    else if (task->n[0] == GT_RULE_RMSPROP)
        GT_UPDATE_CASE(GT_RULE_RMSPROP, 0);
    else if (flags & GT_UPDATE_NESTEROV)
        GT_UPDATE_CASE(GT_RULE_SGD, GT_UPDATE_MOMENTUM | GT_UPDATE_NESTEROV);
    else if (flags & GT_UPDATE_MOMENTUM)
        GT_UPDATE_CASE(GT_RULE_SGD, GT_UPDATE_MOMENTUM);
    else
        GT_UPDATE_CASE(GT_RULE_SGD, 0);
#undef GT_UPDATE_CASE
}
