/* An op on its way through the door. Private to submit.c, arrange.c and reorder.c. */
#ifndef GT_DOOR_PASSAGE_H
#define GT_DOOR_PASSAGE_H

#include "door/tags.h"

typedef struct {
    gt_context *ctx;
    gt_lane *lane;
    const gt_op *op;
    int count;
    const gt_tensor *arg[GT_MAX_OPERANDS]; /* the op's own, or stand-ins in `copy` */
    /* Sets of operands, as bits. */
    unsigned any_strides;   /* that the back end takes as they lie */
    unsigned copied;        /* replaced by a copy that the passage owns */
    unsigned fresh;         /* see gt_task */
    unsigned overwritten;   /* contiguous and written whole, so their tags go */
    unsigned channels_last; /* held so, or about to be */
    gt_frame frame;         /* of the E operands among those */
    /* Both operands are walked in the order of their memory, by the op with these integers. */
    bool reordered;
    int64_t n[GT_MAX_INTEGERS];
    gt_tensor copy[GT_MAX_OPERANDS];
} gt_passage;

/* Replaces operand i by a new tensor with these strides (NULL for contiguous), filled if the op
 * reads it. */
gt_status gt_passage_copy(gt_passage *passage, int i, const int64_t *stride);

/* Settles tags and makes copies until every operand lies as the op needs. Changes no value. */
gt_status gt_passage_arrange(gt_passage *passage);

/* The first thing that arranging tries. Sets `reordered` if nothing more is needed. */
gt_status gt_passage_reorder(gt_passage *passage);

/* Fills in the views, and tags the results as the op will leave them. */
void gt_passage_commit(const gt_passage *passage, gt_view *views);

#endif
