/* The recurrent cells' formulas for one unit of one sample. Included once for each arithmetic type,
 * with `real` and GT_REAL_NAME defined; compiled as C for the CPU and as CUDA C for the GPU. */
#ifndef GT_KERNELS_CELL_KINDS
#define GT_KERNELS_CELL_KINDS

/* The gates are in cuDNN's order. */
typedef enum {
    GT_CELL_RELU,
    GT_CELL_TANH,
    GT_CELL_LSTM, /* input, forget, candidate, output */
    GT_CELL_GRU,  /* reset, update, candidate */
} gt_cell;

enum { GT_MAX_GATES = 4 };

#define GT_CELL_GATES(cell) ((cell) == GT_CELL_LSTM ? 4 : (cell) == GT_CELL_GRU ? 3 : 1)

/* The operands of GT_OP_RECUR and GT_OP_RECUR_GRAD. All but the bias are matrices: the states and
 * the product have a row for each sample, the others for each step and sample. With weights an op
 * runs over all those steps. Without, it does one, and the caller multiplies by the weights. */
typedef enum {
    GT_RECUR_H,        /* the hidden state, or its gradient, updated in place */
    GT_RECUR_C,        /* likewise an LSTM's cell state, in the arithmetic type */
    GT_RECUR_Y,        /* the output, or its gradient */
    GT_RECUR_GATES,    /* see gt_cell_forward */
    GT_RECUR_PREVIOUS, /* the hidden state before each step */
    GT_RECUR_KEPT,     /* what gt_cell_forward returns, in the arithmetic type; gated cells only */
    GT_RECUR_WEIGHTS,  /* forward: units x gates; backward: gates x units */
    GT_RECUR_BIAS,     /* forward */
    GT_RECUR_PRODUCT,  /* forward, in place of the weights: h times them */
    GT_RECUR_OPERANDS,
    GT_RECUR_DGATES = GT_RECUR_BIAS,        /* backward */
    GT_RECUR_DRECURRENT = GT_RECUR_PRODUCT, /* backward, GRU only */
} gt_recur_operand;

#ifndef GT_LOGISTIC
#define GT_LOGISTIC(x) (1 / (1 + exp(-(x))))
#endif

#endif

#ifdef GT_REAL_NAME
/* Advances the states h and c. `gate` comes with the input's share of each gate and leaves with the
 * activations; `recurrent` is the share of the previous h. Returns what else a gated cell needs in
 * backward: an LSTM's previous c, or the recurrent share of a GRU's candidate. */
GT_INLINE real GT_REAL_NAME(gt_cell_forward)(int cell, real *gate, const real *recurrent, real *h,
                                             real *c) {
    real first = gate[0] + recurrent[0];
    if (cell == GT_CELL_RELU || cell == GT_CELL_TANH) {
        *h = gate[0] = cell == GT_CELL_TANH ? tanh(first) : first <= 0 ? 0 : first;
        return 0;
    }
    gate[0] = GT_LOGISTIC(first);
    gate[1] = GT_LOGISTIC(gate[1] + recurrent[1]);
    if (cell == GT_CELL_GRU) {
        gate[2] = tanh(gate[2] + gate[0] * recurrent[2]);
        *h = (1 - gate[1]) * gate[2] + gate[1] * *h;
        return recurrent[2];
    }
    real previous = *c;
    gate[2] = tanh(gate[2] + recurrent[2]);
    gate[3] = GT_LOGISTIC(gate[3] + recurrent[3]);
    *c = gate[1] * previous + gate[0] * gate[2];
    *h = gate[3] * tanh(*c);
    return previous;
}

/* Takes dh and dc one step back, except for the part of dh that passes through the recurrent
 * weights. Gives the gradients of both shares of each gate, which differ only in a GRU. */
GT_INLINE void GT_REAL_NAME(gt_cell_backward)(int cell, const real *gate, real previous_h,
                                              real kept, real *dh, real *dc, real *dgate,
                                              real *drecurrent) {
    real dy = *dh;
    *dh = 0;
    if (cell == GT_CELL_LSTM) {
        real squashed = tanh(gate[1] * kept + gate[0] * gate[2]);
        real total = *dc + dy * (gate[3] * (1 - squashed * squashed));
        drecurrent[0] = dgate[0] = total * (gate[2] * gate[0] * (1 - gate[0]));
        drecurrent[1] = dgate[1] = total * (kept * gate[1] * (1 - gate[1]));
        drecurrent[2] = dgate[2] = total * (gate[0] * (1 - gate[2] * gate[2]));
        drecurrent[3] = dgate[3] = dy * (squashed * gate[3] * (1 - gate[3]));
        *dc = total * gate[1];
    } else if (cell == GT_CELL_GRU) {
        dgate[2] = dy * ((1 - gate[1]) * (1 - gate[2] * gate[2]));
        drecurrent[0] = dgate[0] = dgate[2] * (kept * gate[0] * (1 - gate[0]));
        drecurrent[1] = dgate[1] = dy * ((previous_h - gate[2]) * gate[1] * (1 - gate[1]));
        drecurrent[2] = dgate[2] * gate[0];
        *dh = dy * gate[1];
    } else if (cell == GT_CELL_TANH) {
        drecurrent[0] = dgate[0] = dy * (1 - gate[0] * gate[0]);
    } else {
        drecurrent[0] = dgate[0] = gate[0] <= 0 ? 0 : dy;
    }
}
#endif
