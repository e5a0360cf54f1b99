/* Attention and rotary tasks, as their kernels take them. */
#include "core/attention.h"

static gt_heads heads_of(const gt_view *view) {
    return (gt_heads){view->data, view->stride[0], view->stride[1], view->stride[2]};
}

/* The three kinds have these operands in common, under the same names. */
typedef struct {
    const gt_view *query, *key, *value, *output, *log_sums, *bias;
} common_views;

#define COMMON_VIEWS(op)                                                                           \
    ((common_views){&(op)->query, &(op)->key, &(op)->value, &(op)->output, &(op)->log_sums,        \
                    &(op)->bias})

static common_views common_views_of(const gt_task *task) {
    return task->kind == GT_OP_ATTENTION        ? COMMON_VIEWS(task->attention)
           : task->kind == GT_OP_ATTENTION_GRAD ? COMMON_VIEWS(task->attention_grad)
                                                : COMMON_VIEWS(task->attention_bias_grad);
}

gt_dtype gt_attention_type(const gt_task *task) { return common_views_of(task).query->type; }

gt_attention_problem gt_task_attention(const gt_task *task) {
    common_views op = common_views_of(task);
    const int64_t *size = op.query->size;
    gt_attention_problem p = {.query = heads_of(op.query),
                              .key = heads_of(op.key),
                              .value = heads_of(op.value),
                              .output = heads_of(op.output),
                              .bias = op.bias->data,
                              .log_sums = op.log_sums->data,
                              .batch = size[0],
                              .heads = (int)size[2],
                              .key_heads = (int)op.key->size[2],
                              .queries = (int)size[1],
                              .keys = (int)op.key->size[1],
                              .depth = (int)size[3],
                              .room = (int)gt_attention_room(size[1]),
                              .before = (int)task->n[GT_SEES_BEFORE],
                              .after = (int)task->n[GT_SEES_AFTER],
                              .scale = task->k[GT_ATTENTION_SCALE].value,
                              .gain = 1 / (1 - ldexp((double)task->n[GT_DROPPED], -32)),
                              .dropped = (unsigned)task->n[GT_DROPPED],
                              .seed = (gt_ulong)task->k[GT_ATTENTION_SEED].whole};
    for (int d = 0; p.bias && d < 4; d++)
        p.bias_stride[d] = op.bias->size[d] > 1 ? op.bias->stride[d] : 0;
    if (task->kind == GT_OP_ATTENTION) {
        p.used = (const gt_long *)task->attention->used.data;
    } else if (task->kind == GT_OP_ATTENTION_GRAD) {
        p.grad_query = heads_of(&task->attention_grad->grad_query);
        p.grad_key = heads_of(&task->attention_grad->grad_key);
        p.grad_value = heads_of(&task->attention_grad->grad_value);
        p.grad_output = heads_of(&task->attention_grad->grad_output);
    } else {
        p.grad_bias = task->attention_bias_grad->grad_bias.data;
        p.grad_output = heads_of(&task->attention_bias_grad->grad_output);
    }
    return p;
}

gt_placement gt_task_placement(const gt_task *task) {
    bool appends = task->kind == GT_OP_APPEND;
    const gt_view *features = appends ? &task->append->features : &task->rotary->features;
    const gt_view *frequencies = appends ? &task->append->frequencies : &task->rotary->frequencies;
    const gt_view *positions = appends ? &task->append->positions : &task->rotary->positions;
    gt_placement p = {.features = heads_of(features),
                      .batch = features->size[0],
                      .length = (int)features->size[1],
                      .heads = (int)features->size[2],
                      .depth = (int)features->size[3],
                      .turned_heads = (int)task->n[0],
                      .angles = frequencies->data ? (int)frequencies->count : 0,
                      .frequencies = (const double *)frequencies->data,
                      .positions = (const gt_long *)positions->data,
                      .gain = task->k[0].value,
                      .direction = task->k[1].value};
    for (int d = 0; p.positions && d < 2; d++)
        p.position_stride[d] = positions->size[d] > 1 ? positions->stride[d] : 0;
    if (appends) {
        const gt_view *cache = &task->append->cache;
        p.cache = heads_of(cache);
        p.capacity = (int)cache->size[1];
        p.cached_heads = (int)cache->size[2];
        p.used = (const gt_long *)task->append->used.data;
    }
    return p;
}
