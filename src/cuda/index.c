/* The launcher of gather and scatter. */
#include "cuda/kernel.h"

_Static_assert((int)GT_KERNEL_DIMS == (int)GT_MAX_DIMS, "kernels must take every tensor");

/* Adds a dimension, or extends the last one if this continues it in all three operands. */
static int add_dimension(gt_index_arguments *p, int dims, int64_t size, int64_t near, int64_t far,
                         int64_t index) {
    bool continues = dims > 0 && p->near_stride[dims - 1] == size * near &&
                     p->far_stride[dims - 1] == size * far &&
                     p->index_stride[dims - 1] == size * index;
    dims -= continues;
    p->size[dims] = continues ? p->size[dims] * size : size;
    p->near_stride[dims] = near;
    p->far_stride[dims] = far;
    p->index_stride[dims] = index;
    p->count *= size;
    return dims + 1;
}

/* As an embedding's gradient is: whole rows of floats, added to rows of a matrix. A vector
 * counts as one column. */
static bool adds_rows(const gt_task *task) {
    const gt_view *target = &task->scatter->out, *source = &task->scatter->source,
                  *index = &task->scatter->index;
    bool rows = target->dim == 1 || (target->dim == 2 && target->stride[1] == 1 &&
                                     source->stride[1] == 1 && index->stride[1] == 0);
    return task->n[0] == 0 && rows && gt_dtype_is_floating(target->type) &&
           target->size[0] < 1 << 28 && source->size[0] < 1 << 28;
}

static gt_status add_rows(gt_cuda_lane *lane, const gt_task *task) {
    const gt_view *target = &task->scatter->out, *source = &task->scatter->source,
                  *index = &task->scatter->index;
    gt_add_rows_arguments p = {target->data,
                               source->data,
                               gt_vector_of(index),
                               source->size[0],
                               source->dim == 2 ? source->size[1] : 1,
                               target->size[0],
                               target->stride[0],
                               source->stride[0],
                               index->stride[0],
                               .factor = task->k[0].value,
                               .reporter = {lane->fault, task->name, "index"}};
    GT_TRY(gt_cuda_workspace(lane, 4 * (p.rows + 2 * p.limit), (char **)&p.places));
    p.first = p.places ? p.places + p.rows : NULL;
    p.count = p.places ? p.first + p.limit : NULL;
    const gt_kernel *kernel;
    for (int pass = 0; pass < 2; pass++) {
        GT_TRY(gt_cuda_kernel(lane, &kernel, "add_rows.cu", "gt_survey_rows"));
        GT_TRY(GT_CUDA_RUN(lane, kernel, gt_grid_for(p.rows), &p, &pass));
    }
    int width = gt_pack_width(task, target->type, p.columns | p.target_stride | p.source_stride);
    int64_t warps = p.rows * GT_CEIL_DIV(p.columns / width, 32);
    GT_TRY(gt_cuda_kernel(lane, &kernel, "add_rows.cu", "gt_add_rows<%s, %d>", gt_c_type(target),
                          width));
    return GT_CUDA_RUN(lane, kernel, ((gt_grid){GT_CEIL_DIV(warps * 32, GT_BLOCK), GT_BLOCK, 0}),
                       &p);
}

/* Joins the elements of the last dimension in pairs, if each pair has one index and lies aligned.
 */
static bool pair_up(gt_index_arguments *p, int dims, int bytes) {
    int last = dims - 1;
    if (dims == 0 || p->near_stride[last] != 1 || p->far_stride[last] != 1 ||
        p->index_stride[last] != 0)
        return false;
    int64_t odd = p->size[last] | p->picked_stride;
    for (int d = 0; d < last; d++)
        odd |= p->near_stride[d] | p->far_stride[d];
    if (odd % 2 || ((uintptr_t)p->near | (uintptr_t)p->far) % (2 * (uintptr_t)bytes))
        return false;
    for (int d = 0; d < last; d++) {
        p->near_stride[d] /= 2;
        p->far_stride[d] /= 2;
    }
    p->size[last] /= 2;
    p->picked_stride /= 2;
    p->count /= 2;
    return true;
}

static const char *index_type(const gt_index_arguments *p) {
    return p->count <= INT32_MAX ? "unsigned" : "gt_long";
}

/* The widest word that may be moved. Without an instruction that adds several floats, it is best
 * that neighbouring threads add neighbouring ones. */
static int widest_word(const gt_cuda_lane *lane, gt_index_move how, gt_dtype type) {
    bool wide = how != GT_ADD_TO || (type == GT_F32 && lane->gpu->card.capability >= 90);
    return wide ? 16 : gt_dtype_size(type);
}

static gt_status move(gt_cuda_lane *lane, gt_index_move how, gt_index_arguments *p, int dims,
                      gt_dtype type) {
    int bytes = gt_dtype_size(type);
    while (bytes < widest_word(lane, how, type) && pair_up(p, dims, bytes))
        bytes *= 2;
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "index.cu", "gt_move_by_index<%d, %s, %d, %d, %s>", how,
                          how == GT_ADD_TO ? gt_dtypes[type].c_name : "void", bytes, dims,
                          index_type(p)));
    gt_grid grid = {GT_CEIL_DIV(p->count, (int64_t)GT_BLOCK * GT_INDEX_RUN), GT_BLOCK, 0};
    return GT_CUDA_RUN(lane, kernel, grid, p);
}

gt_status gt_cuda_index(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *task = step->task;
    bool gathers = task->kind == GT_OP_GATHER, adds = !gathers && task->n[1];
    /* `near` is walked in step with the index, which says where to go in `far`. */
    const gt_view *near = gathers ? &task->gather->out : &task->scatter->source;
    const gt_view *far = gathers ? &task->gather->source : &task->scatter->out;
    const gt_view *index = gathers ? &task->gather->index : &task->scatter->index;
    int dim = (int)task->n[0], dims = 0;
    /* Repeated indices collide. Floats add atomically; otherwise one thread takes them in order. */
    bool repeatable = lane->base.ctx->settings.deterministic;
    bool atomic =
        adds && !repeatable &&
        (near->type == GT_F32 || (near->type == GT_F64 && lane->gpu->card.capability >= 60));
    if (adds && !atomic && adds_rows(task))
        return add_rows(lane, task);
    bool in_order = !gathers && !atomic && (adds || repeatable);
    gt_index_arguments p = {.near = near->data,
                            .far = far->data,
                            .index = gt_vector_of(index),
                            .count = 1,
                            .limit = far->size[dim],
                            .picked_stride = far->stride[dim],
                            .turns = in_order ? near->size[dim] : 1,
                            .near_turn = near->stride[dim],
                            .index_turn = index->stride[dim],
                            .factor = task->k[0].value,
                            .whole_factor = task->k[0].whole,
                            .reporter = {lane->fault, task->name, "index"}};
    for (int d = 0; d < near->dim; d++)
        if (near->size[d] > 1 && !(in_order && d == dim))
            dims = add_dimension(&p, dims, near->size[d], near->stride[d],
                                 d == dim ? 0 : far->stride[d], index->stride[d]);
    if (!in_order)
        return move(lane,
                    gathers ? GT_TAKE_FROM
                    : adds  ? GT_ADD_TO
                            : GT_PUT_IN,
                    &p, dims, near->type);
    if (adds && gt_dtype_is_half(near->type))
        GT_TRY(gt_cuda_workspace(lane, p.limit * p.count * 4, (char **)&p.sums));
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "index.cu", "gt_scatter_in_order<%s, %s, %d, %s>",
                          gt_c_type(near), adds ? "true" : "false", dims, index_type(&p)));
    return GT_CUDA_RUN(lane, kernel, gt_grid_for(p.count), &p);
}
