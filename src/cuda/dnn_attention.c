/* Attention by cuDNN's fused kernels, which read queries, keys and values where they are packed.
 * cuDNN knows attention by the pattern of its graph: an equal graph of another form gets no engine.
 *
 * A plan is for one set of sizes, and compiles for up to a second. So a length that is not made of
 * whole tiles is declared as its gt_attention_room, and the true one is given on the device, with
 * where each sample starts. Lengths then share a plan. It is also what keeps the gradients finite:
 * unless told the length, cuDNN scores the keys past the end of its last tile as 0, and their
 * weights overflow where the true scores are very negative. */
#include <float.h>
#include <stdio.h>

#include "core/attention.h"
#include "cuda/dnn_graph.h"
#include "cuda/kernel.h"

/* Multiplications. On less, our own kernels lose too little for a plan to win back its making. */
#define WORTH_COMPILING 0x1p31
#define WORTH_TUNING 0x1p32

/* The tensors of heads. */
enum { QUERY, KEY, VALUE, OUTPUT, GRAD_QUERY, GRAD_KEY, GRAD_VALUE, GRAD_OUTPUT, TENSORS };

enum {
    ID_TENSORS = 1,
    ID_STARTS = ID_TENSORS + TENSORS,
    ID_LOG_SUMS = ID_STARTS + TENSORS,
    ID_DOTS,
    ID_WIDE_GRAD_QUERY,
    ID_QUERY_COUNTS,
    ID_KEY_COUNTS,
    ID_SCALE, /* from here on, numbers on the host */
    ID_ONE,
    ID_HIDDEN,
    ID_VIRTUAL,
};

typedef struct {
    gt_attention_problem p;
    gt_heads tensors[TENSORS]; /* with the strides that cuDNN is told */
    int tensor_count;
    gt_dtype type;
    bool causal, padded, repeatable;
} problem;

typedef struct {
    gt_dnn_builder *b;
    const problem *whole;
    cudnnDataType_t type;
    int64_t next_id;
    gt_descriptor queries, keys; /* how many each sample has, if they are padded */
    gt_descriptor hidden;        /* the score of a key that is not seen */
} graph;

typedef struct {
    gt_descriptor descriptor;
    gt_dnn_shape shape; /* samples, heads, rows, columns */
} node;

static const cudnnDataType_t wide = CUDNN_DATA_FLOAT;
static const node nothing;

static int heads_in(const gt_attention_problem *p, int tensor) {
    return tensor == KEY || tensor == VALUE || tensor == GRAD_KEY || tensor == GRAD_VALUE
               ? p->key_heads
               : p->heads;
}

/* A row for each position of each query head. */
static gt_dnn_shape dense(const graph *g, int64_t columns) {
    const gt_attention_problem *p = &g->whole->p;
    int64_t each = p->room * columns;
    return (gt_dnn_shape){{p->batch, p->heads, p->room, columns},
                          {p->heads * each, each, columns, 1}};
}

static gt_dnn_shape turned(gt_dnn_shape s) {
    return (gt_dnn_shape){{s.size[0], s.size[1], s.size[3], s.size[2]},
                          {s.stride[0], s.stride[1], s.stride[3], s.stride[2]},
                          s.starts};
}

/* Whole numbers on the device, which only padded problems have. */
static gt_descriptor list(graph *g, int64_t id, cudnnDataType_t type, int64_t count) {
    gt_dnn_shape shape = {{count, 1, 1, 1}, {1, 1, 1, 1}};
    return g->whole->padded ? gt_dnn_tensor(g->b, id, type, shape, GT_DNN_STORED) : NULL;
}

static node stored(graph *g, int64_t id, cudnnDataType_t type, gt_dnn_shape shape) {
    return (node){gt_dnn_tensor(g->b, id, type, shape, GT_DNN_STORED), shape};
}

static node heads(graph *g, int tensor, bool is_turned) {
    const gt_attention_problem *p = &g->whole->p;
    const gt_heads *t = &g->whole->tensors[tensor];
    gt_dnn_shape shape = {{p->batch, heads_in(p, tensor), p->room, p->depth},
                          {t->batch, t->head, t->row, 1},
                          list(g, ID_STARTS + tensor, CUDNN_DATA_INT64, p->batch + 1)};
    return stored(g, ID_TENSORS + tensor, g->type, is_turned ? turned(shape) : shape);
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

/* The true sizes of a product that has padded ones. */
typedef struct {
    gt_descriptor rows, columns, inner;
} true_sizes;

static node multiply(graph *g, node left, node right, node out, true_sizes sizes) {
    gt_descriptor how = gt_dnn_create(g->b, CUDNN_BACKEND_MATMUL_DESCRIPTOR);
    gt_dnn_set(g->b, how, CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &wide);
    gt_descriptor op = gt_dnn_create(g->b, CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR);
    gt_dnn_attach(g->b, op, CUDNN_ATTR_OPERATION_MATMUL_DESC, gt_dnn_finish(g->b, how));
    gt_dnn_attach(g->b, op, CUDNN_ATTR_OPERATION_MATMUL_ADESC, left.descriptor);
    gt_dnn_attach(g->b, op, CUDNN_ATTR_OPERATION_MATMUL_BDESC, right.descriptor);
    gt_dnn_attach(g->b, op, CUDNN_ATTR_OPERATION_MATMUL_CDESC, out.descriptor);
    if (sizes.rows)
        gt_dnn_attach(g->b, op, CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC, sizes.rows);
    if (sizes.columns)
        gt_dnn_attach(g->b, op, CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC, sizes.columns);
    if (sizes.inner)
        gt_dnn_attach(g->b, op, CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC, sizes.inner);
    gt_dnn_add(g->b, op);
    return out;
}

/* The products of every row with every column. */
static node scores(graph *g, node rows, node columns) {
    return multiply(g, rows, columns, passing(g, wide, dense(g, g->whole->p.room)),
                    (true_sizes){g->queries, g->keys});
}

static node reduce(graph *g, cudnnReduceTensorOp_t mode, node x, node out) {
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

static node along_rows(graph *g, cudnnReduceTensorOp_t mode, node x) {
    return reduce(g, mode, x, passing(g, wide, dense(g, 1)));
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

/* ---- Masks ---- */

/* Each element's place along an axis. */
static gt_descriptor places(graph *g, node x, int axis, cudnnDataType_t math) {
    gt_descriptor out = passing(g, CUDNN_DATA_INT32, x.shape).descriptor;
    gt_dnn_pointwise(g->b, CUDNN_POINTWISE_GEN_INDEX, math, axis, (gt_descriptor[3]){x.descriptor},
                     out);
    return out;
}

static gt_descriptor test(graph *g, node x, cudnnPointwiseMode_t mode, gt_descriptor first,
                          gt_descriptor second) {
    gt_descriptor out = passing(g, CUDNN_DATA_BOOLEAN, x.shape).descriptor;
    gt_dnn_pointwise(g->b, mode, CUDNN_DATA_BOOLEAN, 0, (gt_descriptor[3]){first, second}, out);
    return out;
}

static node hide_unless(graph *g, node x, gt_descriptor seen) {
    g->hidden = g->hidden ? g->hidden : number(g, ID_HIDDEN).descriptor;
    node out = passing(g, wide, x.shape);
    gt_dnn_pointwise(g->b, CUDNN_POINTWISE_BINARY_SELECT, wide, 0,
                     (gt_descriptor[3]){x.descriptor, g->hidden, seen}, out.descriptor);
    return out;
}

static node hide_padding(graph *g, node x) {
    if (!g->whole->padded)
        return x;
    gt_descriptor rows = places(g, x, 2, CUDNN_DATA_INT32);
    gt_descriptor columns = places(g, x, 3, CUDNN_DATA_INT32);
    rows = test(g, x, CUDNN_POINTWISE_CMP_LT, rows, g->queries);
    columns = test(g, x, CUDNN_POINTWISE_CMP_LT, columns, g->keys);
    return hide_unless(g, x, test(g, x, CUDNN_POINTWISE_LOGICAL_AND, rows, columns));
}

static node hide_future(graph *g, node x) {
    if (!g->whole->causal)
        return x;
    gt_descriptor rows = places(g, x, 2, wide), columns = places(g, x, 3, wide);
    return hide_unless(g, x, test(g, x, CUDNN_POINTWISE_CMP_GE, rows, columns));
}

/* ---- The two graphs ---- */

static void describe_forward(graph *g, node q, node keys_turned, node y, node log_sums) {
    node v = heads(g, VALUE, false), s = scores(g, q, keys_turned);
    s = hide_future(g, hide_padding(g, compute(g, CUDNN_POINTWISE_MUL, s, number(g, ID_SCALE))));
    node top = along_rows(g, CUDNN_REDUCE_TENSOR_MAX, s);
    node raised = compute(g, CUDNN_POINTWISE_EXP, compute(g, CUDNN_POINTWISE_SUB, s, top), nothing);
    node sum = along_rows(g, CUDNN_REDUCE_TENSOR_ADD, raised);
    compute_into(g, CUDNN_POINTWISE_ADD, top, compute(g, CUDNN_POINTWISE_LOG, sum, nothing),
                 log_sums);
    node weights = compute_into(g, CUDNN_POINTWISE_DIV, raised, sum, passing(g, g->type, s.shape));
    multiply(g, weights, v, y, (true_sizes){.rows = g->queries, .inner = g->keys});
}

/* The gradient of the keys or the values: by_query' rows, summed over the heads that share them. */
static void gather_by_key(graph *g, node by_query, node rows, int tensor) {
    const gt_attention_problem *p = &g->whole->p;
    bool shared = p->key_heads < p->heads;
    node out = heads(g, tensor, false),
         each = shared ? passing(g, g->type, dense(g, p->depth)) : out;
    multiply(g, transpose(g, by_query), rows, each,
             (true_sizes){.rows = g->keys, .inner = g->queries});
    if (shared)
        reduce(g, CUDNN_REDUCE_TENSOR_ADD, each, out);
}

static void describe_backward(graph *g, node q, node keys_turned, node y, node log_sums) {
    gt_dnn_shape features = dense(g, g->whole->p.depth);
    node values_turned = heads(g, VALUE, true), dy = heads(g, GRAD_OUTPUT, false);
    node dots = stored(g, ID_DOTS, wide, dense(g, 1)), scale = number(g, ID_SCALE);
    node terms = compute_into(g, CUDNN_POINTWISE_MUL, dy, y, passing(g, wide, features));
    compute_into(g, CUDNN_POINTWISE_MUL, along_rows(g, CUDNN_REDUCE_TENSOR_ADD, terms),
                 number(g, ID_ONE), dots);

    node s = hide_padding(g, compute(g, CUDNN_POINTWISE_MUL, scores(g, q, keys_turned), scale));
    s = hide_future(g, compute(g, CUDNN_POINTWISE_SUB, s, log_sums));
    node weights = compute(g, CUDNN_POINTWISE_EXP, s, nothing);
    gather_by_key(g, weights, dy, GRAD_VALUE);

    node slopes = compute(g, CUDNN_POINTWISE_SUB, scores(g, dy, values_turned), dots);
    slopes =
        compute(g, CUDNN_POINTWISE_MUL, compute(g, CUDNN_POINTWISE_MUL, slopes, weights), scale);
    gather_by_key(g, slopes, q, GRAD_KEY);
    /* Summing dq in float, by atomic additions, is faster than holding all the slopes. */
    node out = heads(g, GRAD_QUERY, false);
    node dq = g->whole->repeatable ? out : stored(g, ID_WIDE_GRAD_QUERY, wide, features);
    multiply(g, slopes, transpose(g, keys_turned), dq,
             (true_sizes){.rows = g->queries, .inner = g->keys});
    if (!g->whole->repeatable)
        compute_into(g, CUDNN_POINTWISE_IDENTITY, dq, nothing, out);
}

static void describe(gt_dnn_builder *b, const void *data) {
    const problem *whole = data;
    graph g = {b, whole, gt_dnn_type(whole->type), ID_VIRTUAL};
    g.queries = list(&g, ID_QUERY_COUNTS, CUDNN_DATA_INT32, whole->p.batch);
    g.keys = list(&g, ID_KEY_COUNTS, CUDNN_DATA_INT32, whole->p.batch);
    node q = heads(&g, QUERY, false), keys_turned = heads(&g, KEY, true);
    node y = heads(&g, OUTPUT, false), log_sums = stored(&g, ID_LOG_SUMS, wide, dense(&g, 1));
    (whole->p.grad_output.data ? describe_backward : describe_forward)(&g, q, keys_turned, y,
                                                                       log_sums);
}

/* ---- Which problems, and running them ---- */

/* These follow the guards in NVIDIA's cudnn-frontend. Before 9.6 the sums of the queries' gradient
 * must be cleared by the caller, 9.10.0 and 9.10.1 are refused outright, before them padding needs
 * a second mask, and samples can be given their own starts only on Hopper and Blackwell's servers.
 */
bool gt_dnn_attention_is_sound(size_t version, int capability, bool padded) {
    if (padded)
        return version >= 91002 && capability / 10 >= 9 && capability / 10 <= 10;
    return version >= 90600 && version != 91000 && version != 91001 && capability >= 80;
}

static problem problem_of(const gt_cuda_lane *lane, const gt_task *task) {
    gt_attention_problem p = gt_task_attention(task);
    problem whole = {.p = p,
                     .tensors = {p.query, p.key, p.value, p.output, p.grad_query, p.grad_key,
                                 p.grad_value, p.grad_output},
                     .tensor_count = p.grad_output.data ? TENSORS : GRAD_QUERY,
                     .type = gt_attention_type(task),
                     .causal = p.after == 0,
                     .padded = p.queries % GT_ATTENTION_TILE != 0,
                     .repeatable = lane->base.ctx->settings.deterministic && p.grad_output.data};
    return whole;
}

static double work_of(const gt_attention_problem *p) {
    return (double)p->batch * p->heads * p->queries * p->keys * p->depth;
}

/* Padded samples must be whole rows of heads, one after another. None may repeat its elements. */
static bool has_usual_strides(const problem *whole) {
    const gt_attention_problem *p = &whole->p;
    bool usual = true;
    for (int i = 0; i < whole->tensor_count; i++) {
        const gt_heads *t = &whole->tensors[i];
        usual &= t->row >= p->depth && t->head >= p->depth && t->batch >= p->depth &&
                 (t->batch | t->row | t->head) % 8 == 0;
        usual &= !whole->padded ||
                 (t->head == p->depth && (p->batch == 1 || t->batch == p->queries * t->row));
    }
    return usual;
}

bool gt_dnn_may_attend(const gt_cuda_lane *lane, const gt_task *task) {
    problem whole = problem_of(lane, task);
    const gt_attention_problem *p = &whole.p;
    bool plain = !p->bias && !p->dropped && !p->used && p->before >= p->keys &&
                 p->queries == p->keys && p->log_sums && (uintptr_t)p->log_sums % 16 == 0;
    return plain && work_of(p) >= WORTH_COMPILING && p->room % GT_ATTENTION_TILE == 0 &&
           gt_cuda_attends_in_packs(lane, task, p) && has_usual_strides(&whole) &&
           !(whole.padded && whole.repeatable) &&
           gt_dnn_attention_is_sound(cudnnGetVersion(), lane->gpu->card.capability, whole.padded);
}

static gt_status find_plan(gt_cuda_lane *lane, problem *whole, gt_dnn_plan **plan) {
    const gt_attention_problem *p = &whole->p;
    const gt_settings *settings = &lane->base.ctx->settings;
    bool tuned =
        settings->tune && !settings->deterministic && !whole->padded && work_of(p) >= WORTH_TUNING;
    gt_dnn_request request = {.describe = describe,
                              .problem = whole,
                              .problem_bytes = sizeof *whole,
                              .type = whole->type,
                              .wanted = tuned ? 3 : 1,
                              .limit = INT64_C(1) << 30,
                              .compiles = true};
    char *key = request.key, *end = key + sizeof request.key;
    key +=
        snprintf(key, sizeof request.key, "cudnn %zu %.80s attention %s %lld,%d,%d,%d,%d %d%d%d%d",
                 cudnnGetVersion(), lane->gpu->card.name, gt_dtypes[whole->type].name, p->batch,
                 p->heads, p->key_heads, p->room, p->depth, whole->causal, whole->padded,
                 settings->deterministic, request.wanted);
    for (int i = 0; i < whole->tensor_count && key < end; i++) {
        gt_heads *t = &whole->tensors[i];
        t->batch = whole->padded ? p->room * t->row : t->batch;
        key += snprintf(key, (size_t)(end - key), " %llx,%llx,%llx", t->batch, t->row, t->head);
    }
    return gt_dnn_find(lane, &request, plan);
}

/* Places what the graph needs beside its operands in the workspace, which is NULL to only measure
 * it. Returns the bytes that it takes. */
static int64_t place_scratch(const problem *whole, char *workspace, gt_dnn_pointers *pointers) {
    const gt_attention_problem *p = &whole->p;
    int64_t bytes[ID_SCALE] = {0}, used = 0;
    if (p->grad_output.data) {
        bytes[ID_DOTS] = p->batch * p->heads * p->room * (int64_t)sizeof(float);
        bytes[ID_WIDE_GRAD_QUERY] = whole->repeatable ? 0 : bytes[ID_DOTS] * p->depth;
    }
    if (whole->padded) {
        bytes[ID_QUERY_COUNTS] = p->batch * (int64_t)sizeof(int32_t);
        for (int i = 0; i < whole->tensor_count; i++)
            bytes[ID_STARTS + i] = (p->batch + 1) * (int64_t)sizeof(int64_t);
    }
    for (int id = 0; id < ID_SCALE; id++) {
        if (bytes[id] && workspace)
            pointers->at[id] = workspace + used;
        used += GT_CEIL_DIV(bytes[id], 256) * 256;
    }
    pointers->at[ID_KEY_COUNTS] = pointers->at[ID_QUERY_COUNTS];
    return used;
}

static gt_status write_lengths(gt_cuda_lane *lane, const problem *whole,
                               const gt_dnn_pointers *pointers) {
    gt_sample_lists lists = {.counts = pointers->at[ID_QUERY_COUNTS],
                             .batch = whole->p.batch,
                             .length = whole->p.queries};
    _Static_assert(GT_COUNT(lists.starts) == TENSORS, "a list for each tensor");
    for (int i = 0; i < whole->tensor_count; i++) {
        lists.starts[i] = pointers->at[ID_STARTS + i];
        lists.row_stride[i] = whole->tensors[i].row;
    }
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "attention_lists.cu", "gt_list_samples"));
    return GT_CUDA_RUN(lane, kernel, gt_grid_for(lists.batch + 1), &lists);
}

gt_status gt_dnn_attend(gt_cuda_lane *lane, const gt_task *task, bool *done) {
    problem whole = problem_of(lane, task);
    gt_dnn_plan *plan;
    GT_TRY(find_plan(lane, &whole, &plan));
    if (!plan->handle)
        return GT_OK;
    float scale = (float)whole.p.scale, one = 1;
    /* Before 9.10 its softmax wants a finite number. */
    float hidden = cudnnGetVersion() < 91000 ? -FLT_MAX : -INFINITY;
    gt_dnn_pointers pointers = {{[ID_LOG_SUMS] = whole.p.log_sums,
                                 [ID_SCALE] = &scale,
                                 [ID_ONE] = whole.p.grad_output.data ? &one : NULL,
                                 [ID_HIDDEN] = whole.causal || whole.padded ? &hidden : NULL}};
    for (int i = 0; i < whole.tensor_count; i++)
        pointers.at[ID_TENSORS + i] = whole.tensors[i].data;
    int64_t own_bytes = place_scratch(&whole, NULL, &pointers);
    char *scratch;
    gt_status status = gt_cuda_trial_workspace(lane, own_bytes + plan->workspace_bytes, &scratch);
    if (status != GT_OK)
        return status == GT_ENOMEM ? GT_OK : status;
    place_scratch(&whole, scratch, &pointers);
    if (whole.padded)
        GT_TRY(write_lengths(lane, &whole, &pointers));
    *done = gt_dnn_run(lane, plan, &pointers, scratch ? scratch + own_bytes : NULL);
    if (*done)
        return gt_cuda_workspace(lane, own_bytes + plan->workspace_bytes, &scratch);
    if (lane->mode != GT_DIRECT)
        return gt_fail(lane->base.ctx, GT_EDEVICE, "cuDNN refused a plan");
    return GT_OK;
}
