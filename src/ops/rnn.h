/* Stacks of recurrent layers, with cuDNN's flat packing of the weights. */
#ifndef GT_OPS_RNN_H
#define GT_OPS_RNN_H

#include "kernels/cell.h"
#include "ops/check.h"

/* Sequences are steps x batch x features, or batch x steps x features, or packed: a matrix with
 * the first step of every sample, then the second of those that have one, and so on. */
typedef struct {
    gt_cell cell;
    int64_t inputs, units, layers, directions, steps, batch;
    bool batch_first;
    const int64_t *batch_sizes; /* for each step of a packed sequence; otherwise NULL */
    double dropout;             /* between layers; 0 when evaluating */
    /* Each call leaves what the next needs in these. `kept` is float, or double for doubles. */
    gt_tensor *reserve, *kept, *gradients;
} gt_rnn;

/* The hidden and cell states, each (layers * directions) x batch x units. A given one may be NULL
 * for zeros, or the same tensor as its result. Only an LSTM uses c. */
typedef struct {
    const gt_tensor *given_h, *given_c;
    gt_tensor *h, *c;
} gt_rnn_states;

/* From the first states to the last. Does not use net->gradients. */
gt_status gt_rnn_forward(gt_context *ctx, const gt_rnn *net, gt_tensor *y, const gt_tensor *x,
                         const gt_tensor *weight, const gt_rnn_states *states);

/* From the gradients of the last states to those of the first. dx may be NULL. */
gt_status gt_rnn_grad_input(gt_context *ctx, const gt_rnn *net, gt_tensor *dx, const gt_tensor *dy,
                            const gt_tensor *weight, const gt_rnn_states *states);

/* After gt_rnn_grad_input. Does not use net->kept. */
gt_status gt_rnn_grad_weight(gt_context *ctx, const gt_rnn *net, const gt_tensor *dweight,
                             const gt_tensor *x, gt_scalar scale);

#endif
