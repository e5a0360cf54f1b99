/* The launcher of kernels/cuda/one_by_one.cu, which explains the sizes. */
#include "cuda/one_by_one.h"

#include "cuda/program.h"

enum {
    VECTOR_BYTES = 16,
    WARP_BYTES = 4 * VECTOR_BYTES, /* of a pixel's results */
    WARP_PIXELS = 32,
    DEEPEST_BYTES = 512, /* of a source's pixel, so that the matrices fit in shared memory */
    /* Multiplications for each number that is read or written, times its bytes. With more, the
       product is no longer hidden by the traffic, and the library's larger tiles win. */
    HIGHEST_INTENSITY = 256,
    USUAL_WARPS = 4,
    /* What an epilogue may have, for its values to stay in registers. */
    MOST_TENSORS = 4,
    MOST_ROWS = 6,
    MOST_TAILS = 2,
    SYSTEM_SHARED_BYTES = 1024, /* that each block takes besides its own */
};

typedef struct {
    const gt_view *source, *filters, *result, *bias;
    int across, down, strips, shared_bytes;
} tiling;

static tiling tile(const gt_task *task) {
    gt_conv_roles roles = gt_task_conv_roles(task);
    tiling t = task->kind == GT_OP_CONV
                   ? (tiling){roles.input, roles.filters, roles.output, &task->conv->bias}
                   : (tiling){roles.output, roles.filters, roles.input};
    int size = gt_dtype_size(t.result->type);
    int warps = (int)GT_CEIL_DIV(t.result->size[1] * size, WARP_BYTES);
    t.strips = warps == USUAL_WARPS + 1 ? 1 : GT_CEIL_DIV(warps, USUAL_WARPS);
    t.across = GT_CEIL_DIV(warps, t.strips);
    t.down = GT_MAX(1, USUAL_WARPS / t.across);
    int64_t depth = t.source->size[1] * size,
            vectors = 2 * GT_CEIL_DIV(depth, INT64_C(2) * VECTOR_BYTES);
    int64_t pitch = (vectors + 1) * VECTOR_BYTES;
    int64_t rows = t.across * WARP_BYTES / size + 2 * t.down * WARP_PIXELS;
    t.shared_bytes = (int)GT_MIN(rows * pitch, INT32_MAX);
    return t;
}

static bool is_in_vectors(const gt_view *view, int64_t channels) {
    return (uintptr_t)view->data % VECTOR_BYTES == 0 &&
           channels * gt_dtype_size(view->type) % VECTOR_BYTES == 0;
}

static int count_loads(const gt_program *program, bool rows) {
    int count = 0;
    for (int v = 0; v < program->value_count; v++)
        count += program->values[v].origin == GT_LOADED &&
                 gt_view_is_row(program->values[v].view, program->columns) == rows;
    return count;
}

/* With no card, for a host-backed device whose kernels are only compiled. */
static bool suits(const gt_settings *settings, const gt_card *card, const gt_task *task,
                  const gt_program *program) {
    if (task->kind == GT_OP_CONV_GRAD_WEIGHT || !gt_task_is_one_by_one(task))
        return false;
    tiling t = tile(task);
    gt_dtype type = t.result->type;
    int64_t depth = t.source->size[1], columns = t.result->size[1];
    return (gt_dtype_is_half(type) || (type == GT_F32 && settings->tf32_layers)) &&
           (!card || (card->capability >= 80 && t.shared_bytes <= card->shared_bytes)) &&
           depth >= GT_FEW_CHANNELS && depth * gt_dtype_size(type) <= DEEPEST_BYTES &&
           depth * columns * gt_dtype_size(type) <= HIGHEST_INTENSITY * (depth + columns) &&
           t.result->count >= settings->large &&
           GT_MAX(t.source->count, t.result->count) < 1 << 30 && is_in_vectors(t.source, depth) &&
           is_in_vectors(t.filters, columns) && (!t.bias || is_in_vectors(t.bias, columns)) &&
           count_loads(program, false) <= MOST_TENSORS && count_loads(program, true) <= MOST_ROWS &&
           program->tail_count <= MOST_TAILS;
}

bool gt_one_by_one_fuses(gt_lane *lane, const gt_task *anchor, const gt_program *program) {
    bool on_gpu = lane->device->backend == &gt_cuda_backend;
    return suits(&lane->ctx->settings, on_gpu ? &((gt_cuda_lane *)lane)->gpu->card : NULL, anchor,
                 program);
}

bool gt_one_by_one_takes(const gt_cuda_lane *lane, const gt_step *step) {
    return step->program &&
           suits(&lane->base.ctx->settings, &lane->gpu->card, step->task, step->program);
}

/* How many blocks a multiprocessor is to hold, which limits their threads' registers. */
static int count_blocks(const gt_card *card, const tiling *t, const gt_program *program) {
    int needs =
        2 * count_loads(program, false) + count_loads(program, true) + 3 * program->tail_count;
    int warps = needs <= 3 ? 16 : needs <= 10 ? 12 : 8;
    int room = (card->shared_bytes + SYSTEM_SHARED_BYTES) / (t->shared_bytes + SYSTEM_SHARED_BYTES);
    return GT_MAX(1, GT_MIN(warps / (t->across * t->down), room));
}

gt_status gt_cuda_one_by_one(gt_cuda_lane *lane, const gt_step *step) {
    const gt_card *card = &lane->gpu->card;
    tiling t = tile(step->task);
    gt_schedule after;
    gt_schedule_output(&after, step, (int)(t.result - step->task->arg),
                       VECTOR_BYTES / gt_dtype_size(t.result->type), NULL);
    int blocks = count_blocks(card, &t, step->program);
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_fused_kernel(lane, &kernel, "one_by_one.cu", NULL, &after,
                                "gt_one_by_one<After, %s, %s, %d, %d, %d, %d>", gt_c_type(t.result),
                                t.bias ? "false" : "true", (int)t.source->size[1], t.across, t.down,
                                blocks));
    gt_one_by_one_arguments arguments = {
        t.source->data, t.filters->data, t.bias ? t.bias->data : NULL,
        .pixels = (int)(t.result->count / t.result->size[1]), .strips = t.strips};
    int64_t parts = GT_MIN(GT_CEIL_DIV(arguments.pixels, t.down * WARP_PIXELS),
                           GT_MAX(1, blocks * card->multiprocessors / t.strips));
    gt_grid grid = {parts * t.strips, 32 * t.across * t.down, t.shared_bytes};
    GT_TRY(gt_cuda_begin_sums(lane, &after, parts * t.down, &arguments.sums));
    GT_TRY(GT_CUDA_RUN(lane, kernel, grid, after.words, &arguments));
    return gt_cuda_finish_sums(lane, &after, &arguments.sums);
}
