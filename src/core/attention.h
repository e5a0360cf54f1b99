/* Attention and rotary tasks, as their kernels take them. */
#ifndef GT_CORE_ATTENTION_H
#define GT_CORE_ATTENTION_H

#include <math.h>

#include "core/op.h"
#include "kernels/attention.h"

/* Indices into n and k of attention and its gradients. */
enum { GT_SEES_BEFORE, GT_SEES_AFTER, GT_DROPPED };
enum { GT_ATTENTION_SCALE, GT_ATTENTION_SEED };

/* The length of each head's row of log_sums. A back end may pad a long sequence up to it, so that
 * many lengths share one plan of a library; it need not if the length is made of whole tiles. */
enum { GT_ATTENTION_TILE = 128 };

static inline int64_t gt_attention_room(int64_t queries) {
    if (queries <= GT_ATTENTION_TILE || queries % GT_ATTENTION_TILE == 0)
        return queries;
    int64_t room = GT_ATTENTION_TILE;
    while (room < queries)
        room *= 2;
    return room;
}

/* Of GT_OP_ATTENTION, GT_OP_ATTENTION_GRAD or GT_OP_ATTENTION_BIAS_GRAD. */
gt_attention_problem gt_task_attention(const gt_task *task);
gt_dtype gt_attention_type(const gt_task *task);

/* Of GT_OP_ROTARY or GT_OP_APPEND. */
gt_placement gt_task_placement(const gt_task *task);

#endif
