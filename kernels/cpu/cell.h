/* One time step of one sample, for all the units. A template for cpu/both_reals.h.
 * `row` follows the operands of GT_OP_RECUR or GT_OP_RECUR_GRAD, each at that sample's row. */
#include "kernels/cell.h"

GT_INLINE void GT_REAL_NAME(unit_forward)(int cell, real *const *row, int64_t units, int64_t u) {
    int gates = GT_CELL_GATES(cell);
    real gate[GT_MAX_GATES], recurrent[GT_MAX_GATES];
    real h = row[GT_RECUR_H][u], c = cell == GT_CELL_LSTM ? row[GT_RECUR_C][u] : 0;
#pragma GCC unroll 4
    for (int g = 0; g < gates; g++) {
        gate[g] = row[GT_RECUR_GATES][g * units + u];
        recurrent[g] = row[GT_RECUR_PRODUCT][g * units + u] + row[GT_RECUR_BIAS][g * units + u];
    }
    row[GT_RECUR_PREVIOUS][u] = h;
    real kept = GT_REAL_NAME(gt_cell_forward)(cell, gate, recurrent, &h, &c);
#pragma GCC unroll 4
    for (int g = 0; g < gates; g++)
        row[GT_RECUR_GATES][g * units + u] = gate[g];
    row[GT_RECUR_Y][u] = row[GT_RECUR_H][u] = h;
    if (gates > 1)
        row[GT_RECUR_KEPT][u] = kept;
    if (cell == GT_CELL_LSTM)
        row[GT_RECUR_C][u] = c;
}

GT_INLINE void GT_REAL_NAME(unit_backward)(int cell, real *const *row, int64_t units, int64_t u) {
    int gates = GT_CELL_GATES(cell);
    real gate[GT_MAX_GATES], dgate[GT_MAX_GATES], drecurrent[GT_MAX_GATES];
    real dh = row[GT_RECUR_H][u] + row[GT_RECUR_Y][u];
    real dc = cell == GT_CELL_LSTM ? row[GT_RECUR_C][u] : 0;
    real kept = gates > 1 ? row[GT_RECUR_KEPT][u] : 0;
#pragma GCC unroll 4
    for (int g = 0; g < gates; g++)
        gate[g] = row[GT_RECUR_GATES][g * units + u];
    GT_REAL_NAME(gt_cell_backward)
    (cell, gate, row[GT_RECUR_PREVIOUS][u], kept, &dh, &dc, dgate, drecurrent);
#pragma GCC unroll 4
    for (int g = 0; g < gates; g++) {
        row[GT_RECUR_DGATES][g * units + u] = dgate[g];
        if (cell == GT_CELL_GRU)
            row[GT_RECUR_DRECURRENT][g * units + u] = drecurrent[g];
    }
    row[GT_RECUR_H][u] = dh;
    if (cell == GT_CELL_LSTM)
        row[GT_RECUR_C][u] = dc;
}

GT_INLINE void GT_REAL_NAME(unit_loop)(int cell, bool backward, real *const *row, int64_t units) {
    if (backward) {
#pragma omp simd
        for (int64_t u = 0; u < units; u++)
            GT_REAL_NAME(unit_backward)(cell, row, units, u);
    } else {
#pragma omp simd
        for (int64_t u = 0; u < units; u++)
            GT_REAL_NAME(unit_forward)(cell, row, units, u);
    }
}

GT_VECTORISED static void GT_REAL_NAME(step_sample)(int cell, bool backward, char *const *addresses,
                                                    int64_t units) {
    real *row[GT_RECUR_OPERANDS];
    for (int i = 0; i < GT_RECUR_OPERANDS; i++)
        row[i] = (real *)addresses[i];
    /* Constant arguments leave the loops without branches. */
    if (cell == GT_CELL_LSTM)
        GT_REAL_NAME(unit_loop)(GT_CELL_LSTM, backward, row, units);
    else if (cell == GT_CELL_GRU)
        GT_REAL_NAME(unit_loop)(GT_CELL_GRU, backward, row, units);
    else if (cell == GT_CELL_TANH)
        GT_REAL_NAME(unit_loop)(GT_CELL_TANH, backward, row, units);
    else
        GT_REAL_NAME(unit_loop)(GT_CELL_RELU, backward, row, units);
}
