/* Gives memory, just before a segment is launched, to the blocks that have none and need some.
 *
 * A block that dies in the segment borrows a place for the span of the steps that touch it, and
 * shares that place with others over time. One that lives on inherits the memory of the block that
 * it replaced, if that is done with, and is allocated otherwise. A loop thus gets the same
 * addresses on every turn, or on every other one, and its graphs stay valid. */
#ifndef GT_QUEUE_BINDING_H
#define GT_QUEUE_BINDING_H

#include "queue/state.h"

typedef struct {
    int block;     /* its number in the segment */
    int bin;       /* of one that borrows, or -1 */
    int64_t start; /* in the bin */
    gt_block *donor;
} gt_loan;

typedef struct {
    int loan_count, bin_count;
    gt_loan loans[GT_MAX_VIEWS];
    gt_block *bins[GT_MAX_VIEWS]; /* NULL for one that could not be had */
} gt_binding;

/* The most that gt_bind could allocate. */
int64_t gt_binding_need(const gt_lane *lane, const gt_plan *plan);

/* Allocates, and changes nothing that a second attempt with another plan would need. */
gt_status gt_bind(gt_lane *lane, const gt_plan *plan, gt_binding *binding);

/* Passes on inherited memory, and sets the address in each of the segment's views. After a failure
 * those that were left without are at GT_NO_MEMORY or above. */
void gt_binding_commit(gt_lane *lane, const gt_plan *plan, const gt_binding *binding);

/* Once the steps have been launched. */
void gt_unbind(gt_binding *binding);

/* Gives memory to a block that no queued task refers to. */
gt_status gt_bind_now(gt_lane *lane, gt_block *block);

#endif
