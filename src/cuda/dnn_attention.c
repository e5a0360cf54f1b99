/* Attention by cuDNN's fused kernels, which read queries, keys and values where they are packed.
 * cuDNN knows attention by the pattern of its graph: an equal graph of another form gets no engine.
 */
#include <stdio.h>

#include "core/attention.h"
#include "cuda/dnn_graph.h"
#include "cuda/kernel.h"

/* Multiplications. A plan takes a second to compile, which a smaller problem would not win back. */
#define WORTH_COMPILING 0x1p24
#define WORTH_TUNING 0x1p32

enum {
    ID_QKV = 1, /* three ids each */
    ID_DQKV = ID_QKV + 3,
    ID_Y = ID_DQKV + 3,
    ID_DY,
    ID_LOG_SUMS,
    ID_DOTS,
    ID_WIDE_DQ,
    ID_SCALE, /* from here on, numbers on the host */
    ID_ONE,
    ID_HIDDEN,
    ID_VIRTUAL,
};

typedef struct {
    gt_attention_problem p;
    gt_dtype type;
    bool repeatable;
} problem;

typedef struct {
    gt_dnn_builder *b;
    const gt_attention_problem *p;
    cudnnDataType_t type;
    int64_t next_id;
} graph;

typedef struct {
    gt_descriptor descriptor;
    gt_dnn_shape shape; /* samples, heads, rows, columns */
} node;

static const cudnnDataType_t wide = CUDNN_DATA_FLOAT;
static const node nothing;

static gt_dnn_shape dense(const graph *g, int64_t columns) {
    int64_t each = g->p->length * columns;
    return (gt_dnn_shape){{g->p->batch, g->p->heads, g->p->length, columns},
                          {g->p->heads * each, each, columns, 1}};
}

static gt_dnn_shape interleaved(const graph *g, int parts) {
    int64_t row = parts * g->p->heads * g->p->depth;
    return (gt_dnn_shape){{g->p->batch, g->p->heads, g->p->length, g->p->depth},
                          {g->p->length * row, g->p->depth, row, 1}};
}

static gt_dnn_shape turned(gt_dnn_shape s) {
    return (gt_dnn_shape){{s.size[0], s.size[1], s.size[3], s.size[2]},
                          {s.stride[0], s.stride[1], s.stride[3], s.stride[2]}};
}

static node stored(graph *g, int64_t id, cudnnDataType_t type, gt_dnn_shape shape) {
    return (node){gt_dnn_tensor(g->b, id, type, shape, GT_DNN_STORED), shape};
}

static node passing(graph *g, cudnnDataType_t type, gt_dnn_shape shape) {
    return (node){gt_dnn_tensor(g->b, g->next_id++, type, shape, GT_DNN_VIRTUAL), shape};
}

static node number(graph *g, int64_t id) {
    gt_dnn_shape one = {{1, 1, 1, 1}, {1, 1, 1, 1}};
    return (node){gt_dnn_tensor(g->b, id, wide, one, GT_DNN_ON_HOST), one};
}

static node compute_into(graph *g, cudnnPointwiseMode_t mode, node x, node other, node out) {
    gt_dnn_pointwise(g->b, mode, wide, 0, (gt_descriptor[3]){x.descriptor, other.descriptor},
                     out.descriptor);
    return out;
}

static node compute(graph *g, cudnnPointwiseMode_t mode, node x, node other) {
    return compute_into(g, mode, x, other, passing(g, wide, x.shape));
}

static node multiply(graph *g, node left, node right, node out) {
    gt_descriptor how = gt_dnn_create(g->b, CUDNN_BACKEND_MATMUL_DESCRIPTOR);
    gt_dnn_set(g->b, how, CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &wide);
    gt_descriptor op = gt_dnn_create(g->b, CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR);
    gt_dnn_attach(g->b, op, CUDNN_ATTR_OPERATION_MATMUL_DESC, gt_dnn_finish(g->b, how));
    gt_dnn_attach(g->b, op, CUDNN_ATTR_OPERATION_MATMUL_ADESC, left.descriptor);
    gt_dnn_attach(g->b, op, CUDNN_ATTR_OPERATION_MATMUL_BDESC, right.descriptor);
    gt_dnn_attach(g->b, op, CUDNN_ATTR_OPERATION_MATMUL_CDESC, out.descriptor);
    gt_dnn_add(g->b, op);
    return out;
}

/* The products of every row with every column. */
static node scores(graph *g, node rows, node columns) {
    return multiply(g, rows, columns, passing(g, wide, dense(g, g->p->length)));
}

static node along_rows(graph *g, cudnnReduceTensorOp_t mode, node x) {
    node out = passing(g, wide, dense(g, 1));
    gt_descriptor how = gt_dnn_create(g->b, CUDNN_BACKEND_REDUCTION_DESCRIPTOR);
    gt_dnn_set(g->b, how, CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, 1,
               &mode);
    gt_dnn_set(g->b, how, CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &wide);
    gt_descriptor op = gt_dnn_create(g->b, CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR);
    gt_dnn_attach(g->b, op, CUDNN_ATTR_OPERATION_REDUCTION_DESC, gt_dnn_finish(g->b, how));
    gt_dnn_attach(g->b, op, CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x.descriptor);
    gt_dnn_attach(g->b, op, CUDNN_ATTR_OPERATION_REDUCTION_YDESC, out.descriptor);
    gt_dnn_add(g->b, op);
    return out;
}

/* Also rounds to the tensors' type. */
static node transpose(graph *g, node x) {
    node out = passing(g, g->type, turned(x.shape));
    gt_descriptor op = gt_dnn_create(g->b, CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR);
    gt_dnn_attach(g->b, op, CUDNN_ATTR_OPERATION_RESHAPE_XDESC, x.descriptor);
    gt_dnn_attach(g->b, op, CUDNN_ATTR_OPERATION_RESHAPE_YDESC, out.descriptor);
    gt_dnn_add(g->b, op);
    return out;
}

static node hide_future(graph *g, node x) {
    if (!g->p->causal)
        return x;
    gt_descriptor places[3] = {0};
    for (int i = 0; i < 2; i++) {
        places[i] = passing(g, CUDNN_DATA_INT32, x.shape).descriptor;
        gt_dnn_pointwise(g->b, CUDNN_POINTWISE_GEN_INDEX, wide, 2 + i,
                         (gt_descriptor[3]){x.descriptor}, places[i]);
    }
    node seen = passing(g, CUDNN_DATA_BOOLEAN, x.shape);
    gt_dnn_pointwise(g->b, CUDNN_POINTWISE_CMP_GE, CUDNN_DATA_BOOLEAN, 0, places, seen.descriptor);
    gt_descriptor choices[] = {x.descriptor, number(g, ID_HIDDEN).descriptor, seen.descriptor};
    node out = passing(g, wide, x.shape);
    gt_dnn_pointwise(g->b, CUDNN_POINTWISE_BINARY_SELECT, wide, 0, choices, out.descriptor);
    return out;
}

static void describe_forward(graph *g, node q, node keys_turned, node y, node log_sums) {
    node v = stored(g, ID_QKV + GT_VALUE, g->type, q.shape);
    node s = scores(g, q, keys_turned);
    s = hide_future(g, compute(g, CUDNN_POINTWISE_MUL, s, number(g, ID_SCALE)));
    node top = along_rows(g, CUDNN_REDUCE_TENSOR_MAX, s);
    node raised = compute(g, CUDNN_POINTWISE_EXP, compute(g, CUDNN_POINTWISE_SUB, s, top), nothing);
    node sum = along_rows(g, CUDNN_REDUCE_TENSOR_ADD, raised);
    compute_into(g, CUDNN_POINTWISE_ADD, top, compute(g, CUDNN_POINTWISE_LOG, sum, nothing),
                 log_sums);
    multiply(g, compute_into(g, CUDNN_POINTWISE_DIV, raised, sum, passing(g, g->type, s.shape)), v,
             y);
}

static void describe_backward(graph *g, node q, node keys_turned, node y, node log_sums,
                              bool repeatable) {
    node values_turned = stored(g, ID_QKV + GT_VALUE, g->type, keys_turned.shape);
    node dy = stored(g, ID_DY, g->type, y.shape), dots = stored(g, ID_DOTS, wide, dense(g, 1));
    node scale = number(g, ID_SCALE), out[3];
    for (int i = 0; i < 3; i++)
        out[i] = stored(g, ID_DQKV + i, g->type, q.shape);
    node terms =
        compute_into(g, CUDNN_POINTWISE_MUL, dy, y, passing(g, wide, dense(g, g->p->depth)));
    compute_into(g, CUDNN_POINTWISE_MUL, along_rows(g, CUDNN_REDUCE_TENSOR_ADD, terms),
                 number(g, ID_ONE), dots);

    node s = compute(g, CUDNN_POINTWISE_MUL, scores(g, q, keys_turned), scale);
    s = hide_future(g, compute(g, CUDNN_POINTWISE_SUB, s, log_sums));
    node weights = compute(g, CUDNN_POINTWISE_EXP, s, nothing);
    multiply(g, transpose(g, weights), dy, out[GT_VALUE]);

    node slopes = compute(g, CUDNN_POINTWISE_SUB, scores(g, dy, values_turned), dots);
    slopes =
        compute(g, CUDNN_POINTWISE_MUL, compute(g, CUDNN_POINTWISE_MUL, slopes, weights), scale);
    multiply(g, transpose(g, slopes), q, out[GT_KEY]);
    /* Summing dq in float, by atomic additions, is faster than holding all the slopes. */
    node dq = repeatable ? out[GT_QUERY] : stored(g, ID_WIDE_DQ, wide, dense(g, g->p->depth));
    multiply(g, slopes, transpose(g, keys_turned), dq);
    if (!repeatable)
        compute_into(g, CUDNN_POINTWISE_IDENTITY, dq, nothing, out[GT_QUERY]);
}

static void describe(gt_dnn_builder *b, const void *data) {
    const problem *whole = data;
    graph g = {b, &whole->p, gt_dnn_type(whole->type), ID_VIRTUAL};
    node q = stored(&g, ID_QKV + GT_QUERY, g.type, interleaved(&g, 3));
    node keys_turned = stored(&g, ID_QKV + GT_KEY, g.type, turned(q.shape));
    node y = stored(&g, ID_Y, g.type, interleaved(&g, 1));
    node log_sums = stored(&g, ID_LOG_SUMS, wide, dense(&g, 1));
    if (whole->p.dqkv)
        describe_backward(&g, q, keys_turned, y, log_sums, whole->repeatable);
    else
        describe_forward(&g, q, keys_turned, y, log_sums);
}

static double work_of(const gt_task *task) {
    return (double)task->arg[2].count / 3 * (double)task->arg[2].size[1];
}

bool gt_dnn_may_attend(const gt_cuda_lane *lane, const gt_task *task) {
    gt_attention_problem p = gt_task_attention(task);
    gt_dtype type = task->arg[0].type;
    return !p.cache && gt_dtype_is_half(type) && lane->gpu->card.capability >= 80 &&
           p.length >= 64 && p.depth <= 128 && work_of(task) >= WORTH_COMPILING &&
           gt_pack_width(task, type, p.depth) == 8 && (uintptr_t)p.log_sums % 16 == 0;
}

gt_status gt_dnn_attend(gt_cuda_lane *lane, const gt_task *task, bool *done) {
    const gt_settings *settings = &lane->base.ctx->settings;
    problem whole = {gt_task_attention(task), task->arg[0].type, settings->deterministic};
    const gt_attention_problem *p = &whole.p;
    bool tuned = settings->tune && !whole.repeatable && work_of(task) >= WORTH_TUNING;
    gt_dnn_request request = {.describe = describe,
                              .problem = &whole,
                              .type = whole.type,
                              .wanted = tuned ? 3 : 1,
                              .limit = INT64_C(1) << 30,
                              .compiles = true};
    snprintf(request.key, sizeof request.key, "cudnn %zu %.100s %s %s %lld,%lld,%d,%d %d%d%d",
             cudnnGetVersion(), lane->gpu->card.name, gt_dtypes[whole.type].name,
             gt_op_infos[task->kind].name, p->batch, p->heads, p->length, p->depth, p->causal,
             whole.repeatable, request.wanted);
    gt_dnn_plan *plan;
    GT_TRY(gt_dnn_find(lane, &request, &plan));
    if (!plan->handle)
        return GT_OK;
    int64_t dot_bytes = p->dqkv ? GT_CEIL_DIV(task->arg[1].bytes, 256) * 256 : 0;
    int64_t own_bytes = dot_bytes * (whole.repeatable ? 1 : 1 + p->depth);
    char *scratch;
    gt_status status = gt_cuda_trial_workspace(lane, own_bytes + plan->workspace_bytes, &scratch);
    if (status != GT_OK)
        return status == GT_ENOMEM ? GT_OK : status;
    float scale = (float)p->scale, one = 1, hidden = -INFINITY;
    gt_dnn_pointers pointers = {{[ID_Y] = p->y,
                                 [ID_DY] = p->dy,
                                 [ID_LOG_SUMS] = p->log_sums,
                                 [ID_DOTS] = p->dqkv ? scratch : NULL,
                                 [ID_WIDE_DQ] = own_bytes > dot_bytes ? scratch + dot_bytes : NULL,
                                 [ID_SCALE] = &scale,
                                 [ID_ONE] = p->dqkv ? &one : NULL,
                                 [ID_HIDDEN] = p->causal ? &hidden : NULL}};
    for (int i = 0; i < 3; i++) {
        int64_t offset = i * p->heads * p->depth * gt_dtype_size(whole.type);
        pointers.at[ID_QKV + i] = (char *)p->qkv + offset;
        pointers.at[ID_DQKV + i] = p->dqkv ? (char *)p->dqkv + offset : NULL;
    }
    *done = gt_dnn_run(lane, plan, &pointers, scratch ? scratch + own_bytes : NULL);
    if (*done)
        return gt_cuda_workspace(lane, own_bytes + plan->workspace_bytes, &scratch);
    if (lane->mode != GT_DIRECT)
        return gt_fail(lane->base.ctx, GT_EDEVICE, "cuDNN refused a plan");
    plan->handle = NULL; /* so that a graph takes the same way */
    return GT_OK;
}
