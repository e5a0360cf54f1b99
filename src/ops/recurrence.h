/* The walk through time of one layer and direction of a recurrent net. Private to ops/rnn.c. */
#ifndef GT_OPS_RECURRENCE_H
#define GT_OPS_RECURRENCE_H

#include "kernels/cell.h"
#include "ops/check.h"

/* Borrowed, dense matrices, as gt_recur_operand describes them. Unused ones have no dimensions. */
typedef struct {
    gt_tensor gates, previous, kept, product, dgates, drecurrent;
} gt_recurrence_buffers;

typedef struct {
    gt_cell cell;
    bool reverse; /* the layer reads the sequence from its end */
    int64_t steps;
    const int64_t *batch_sizes; /* see gt_rnn */
    const gt_recurrence_buffers *buffers;
    gt_tensor weight, bias; /* the recurrent ones */
    gt_tensor h, c;         /* the states or their gradients, which the walk updates */
} gt_recurrence;

/* The gates come holding the input's share. y and dy are dense, and only their counts matter. */
gt_status gt_recur(gt_context *ctx, const gt_recurrence *walk, const gt_tensor *y);
gt_status gt_recur_grad(gt_context *ctx, const gt_recurrence *walk, const gt_tensor *dy);

#endif
