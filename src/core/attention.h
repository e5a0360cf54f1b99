/* Attention and rotary tasks, as their kernels take them. */
#ifndef GT_CORE_ATTENTION_H
#define GT_CORE_ATTENTION_H

#include <math.h>

#include "core/op.h"
#include "kernels/attention.h"

static inline gt_attention_problem gt_task_attention(const gt_task *task) {
    const gt_view *arg = task->arg, *qkv = &arg[2];
    bool forward = task->kind == GT_OP_ATTENTION, cached = forward && arg[3].data;
    int depth = (int)(qkv->size[2] / 3 / task->n[0]);
    return (gt_attention_problem){.y = arg[forward ? 0 : 3].data,
                                  .log_sums = arg[1].data,
                                  .qkv = qkv->data,
                                  .cache = cached ? arg[3].data : NULL,
                                  .dy = forward ? NULL : arg[4].data,
                                  .dqkv = forward ? NULL : arg[0].data,
                                  .batch = qkv->size[0],
                                  .heads = task->n[0],
                                  .capacity = cached ? arg[3].size[1] : 0,
                                  .length = (int)qkv->size[1],
                                  .depth = depth,
                                  .past = (int)task->k[0].whole,
                                  .causal = (int)task->n[1],
                                  .scale = 1 / sqrt((double)depth)};
}

static inline gt_rotation gt_task_rotation(const gt_task *task) {
    const int64_t *size = task->arg[0].size;
    return (gt_rotation){size[0] * size[1], size[1],          size[2],          task->n[0],
                         task->n[1],        task->k[0].whole, task->k[1].value, task->k[2].value};
}

#endif
