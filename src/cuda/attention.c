/* The launchers of attention and rotary positions. Attention takes the first of these that can do
 * it: the kernel for decoding, cuDNN, our own kernels for the tensor cores, and the plain ones. */
#include "core/attention.h"
#include "cuda/kernel.h"
#include "cuda/libraries.h"

static const char *spelt(bool value) { return value ? "true" : "false"; }

/* The most elements, up to 16 bytes of them, that divide `count` and that the start of every head
 * of every row is aligned to. */
static int pack_width(const gt_task *task, gt_dtype type, int64_t count) {
    uint64_t size = (uint64_t)gt_dtype_size(type), bits = 16 | (uint64_t)count * size;
    for (int i = 0; i < gt_op_infos[task->kind].operand_count; i++) {
        const gt_view *view = &task->arg[i];
        if (!view->data || view->dim != 4 || view->type != type ||
            gt_operand_layout(task->kind, i) != GT_DENSE)
            continue;
        bits |= (uintptr_t)view->data;
        for (int d = 0; d < 3; d++)
            bits |= view->size[d] > 1 ? (uint64_t)view->stride[d] * size : 0;
    }
    return (int)GT_MAX(1, (bits & -bits) / size);
}

bool gt_cuda_attends_in_packs(const gt_cuda_lane *lane, const gt_task *task,
                              const gt_attention_problem *p) {
    gt_dtype type = gt_attention_type(task);
    return gt_dtype_is_half(type) && lane->gpu->card.capability >= 80 && p->depth <= 128 &&
           pack_width(task, type, p->depth) == 8;
}

/* Threads that share a row in the plain kernels. */
static int group_for(int depth) {
    int group = 1;
    while (group * GT_SHARE < depth)
        group *= 2;
    return group;
}

/* ---- Decoding ---- */

static bool is_decoding(const gt_attention_problem *p) {
    enum { FEW_QUERIES = 4 };
    return !p->log_sums && !p->dropped && p->queries <= FEW_QUERIES;
}

/* Enough blocks to fill the card, if each then has keys enough to pay for joining them. It goes by
 * the cache's capacity, so that every token launches the same. */
static int splits_for(const gt_cuda_lane *lane, const gt_attention_problem *p, int64_t rows) {
    enum { FEWEST_KEYS = 192, MOST_SPLITS = 32, BLOCKS_PER_UNIT = 2 };
    int64_t keys = GT_MIN(p->keys, (int64_t)p->before + p->after + 1);
    int64_t wanted = (int64_t)BLOCKS_PER_UNIT * lane->gpu->card.multiprocessors / rows;
    return (int)GT_MAX(1, GT_MIN(GT_MIN(wanted, MOST_SPLITS), keys / FEWEST_KEYS));
}

static gt_status decode(gt_cuda_lane *lane, const gt_task *task, const gt_attention_problem *p) {
    gt_dtype type = gt_attention_type(task);
    const char *c_type = gt_dtypes[type].c_name;
    int64_t rows = p->batch * p->heads * p->queries;
    int splits = splits_for(lane, p, rows);
    int64_t partial_bytes = (int64_t)(p->depth + 2) * gt_dtype_size(gt_dtype_math(type));
    char *partials;
    GT_TRY(gt_cuda_workspace(lane, splits > 1 ? rows * splits * partial_bytes : 0, &partials));
    bool whole = p->depth % 4 == 0 && pack_width(task, type, p->depth) >= (type == GT_F64 ? 2 : 4);
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "attention_decode.cu", "gt_attend_few<%s, %d, %s>", c_type,
                          group_for(p->depth), spelt(whole)));
    GT_TRY(
        GT_CUDA_RUN(lane, kernel, ((gt_grid){rows * splits, GT_BLOCK, 0}), p, &splits, &partials));
    if (splits == 1)
        return GT_OK;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "attention_decode.cu", "gt_join_splits<%s>", c_type));
    return GT_CUDA_RUN(lane, kernel, gt_grid_for(rows * p->depth), p, &splits, &partials);
}

/* ---- Kernels whose blocks own a tile of queries or of keys ---- */

/* Runs gt_<name> or gt_mma_<name> over `rows` rows of each of a sample's `heads`. */
static gt_status run_tiles(gt_cuda_lane *lane, const gt_task *task, const gt_attention_problem *p,
                           const char *name, int heads, int rows) {
    const char *c_type = gt_dtypes[gt_attention_type(task)].c_name;
    const gt_kernel *kernel;
    gt_grid grid;
    if (gt_cuda_attends_in_packs(lane, task, p)) {
        int width = GT_CEIL_DIV(p->depth, 16) * 16;
        bool by_key = p->bias_stride[2] == 0 && p->bias_stride[3] == 1 && !p->grad_bias;
        gt_bias_form bias = !p->bias ? GT_NO_BIAS : by_key ? GT_BIAS_BY_KEY : GT_ANY_BIAS;
        GT_TRY(gt_cuda_kernel(lane, &kernel, "attention_mma.cu", "gt_mma_%s<%s, %d, %d, %s>", name,
                              c_type, width, bias, spelt(p->dropped)));
        /* Two stages of two tiles of gt_shared_rows. */
        grid = (gt_grid){GT_CEIL_DIV(rows, GT_MMA_ROWS), GT_MMA_THREADS,
                         4 * GT_MMA_TILE * (2 * width + 16)};
    } else {
        int group = group_for(p->depth);
        GT_TRY(gt_cuda_kernel(lane, &kernel, "attention.cu", "gt_%s<%s, %d, %s>", name, c_type,
                              group, spelt(p->bias || p->dropped)));
        grid = (gt_grid){GT_CEIL_DIV(rows, GT_BLOCK / group), GT_BLOCK, 0};
    }
    grid.blocks *= p->batch * heads;
    return GT_CUDA_RUN(lane, kernel, grid, p);
}

gt_status gt_cuda_attention(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *task = step->task;
    gt_attention_problem p = gt_task_attention(task);
    if (is_decoding(&p))
        return decode(lane, task, &p);
    bool done = false;
    if (gt_dnn_may_attend(lane, task))
        GT_TRY(gt_dnn_attend(lane, task, &done));
    if (done)
        return GT_OK;
    if (task->kind == GT_OP_ATTENTION)
        return run_tiles(lane, task, &p, "attend", p.heads, p.queries);
    if (task->kind == GT_OP_ATTENTION_BIAS_GRAD)
        return run_tiles(lane, task, &p, "query_grad", p.heads, p.queries);
    GT_TRY(gt_cuda_workspace(lane, task->attention_grad->log_sums.bytes, (char **)&p.dots));
    GT_TRY(run_tiles(lane, task, &p, "query_grad", p.heads, p.queries));
    return run_tiles(lane, task, &p, "key_grad", p.key_heads, p.keys);
}

/* ---- Positions ---- */

gt_status gt_cuda_rotary(gt_cuda_lane *lane, const gt_step *step) {
    enum { HEADS_PER_THREAD = 8, MANY_ROWS = 256 };
    const gt_task *task = step->task;
    gt_placement p = gt_task_placement(task);
    gt_dtype type =
        (task->kind == GT_OP_APPEND ? &task->append->features : &task->rotary->features)->type;
    int64_t rows = p.batch * p.length;
    int width = pack_width(task, type, p.depth | p.angles);
    /* Many rows save work by finding an angle once for several heads. A few save time by not. */
    int heads = p.cached_heads ? p.heads : p.turned_heads;
    int lanes = rows >= MANY_ROWS ? GT_CEIL_DIV(heads, HEADS_PER_THREAD) : heads;
    width = rows >= MANY_ROWS ? width : 1;
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "rotary.cu", "gt_place<%s, %d>", gt_dtypes[type].c_name,
                          width));
    return GT_CUDA_RUN(lane, kernel, gt_grid_for(rows * lanes * ((p.depth - p.angles) / width)), &p,
                       &heads, &lanes);
}
