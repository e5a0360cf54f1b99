/* The launcher of kernels/cuda/one_by_one.cu, which explains the sizes. */
#include "cuda/one_by_one.h"

#include "cuda/program.h"

enum {
    VECTOR_BYTES = 16,
    WARP_BYTES = 4 * VECTOR_BYTES, /* of a pixel's results */
    WARP_PIXELS = 32,
    DEEPEST_BYTES = 1024, /* of a source's pixel, so that the matrices fit in shared memory */
    /* Multiplications for each number that is read or written, times its bytes. With more, the
       product is no longer hidden by the traffic, and the library's larger tiles win. */
    HIGHEST_INTENSITY = 256,
    USUAL_WARPS = 4,
    FEEDING_WARPS = 8, /* further ones, that run a prologue */
    /* What a program may have, for its values to stay in registers. */
    MOST_TENSORS = 4,
    MOST_ROWS = 6,
    MOST_TAILS = 2,
    LOADS_IN_FLIGHT = 8,        /* of each thread of a prologue */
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

static bool fits_registers(const gt_program *program) {
    return gt_program_loads(program, false) <= MOST_TENSORS &&
           gt_program_loads(program, true) <= MOST_ROWS && program->tail_count <= MOST_TAILS;
}

/* `before` and `after` count the tensors that pass through memory on either side of the product. */
static bool suits(const gt_lane *lane, const gt_task *task, int before, int after) {
    if (task->kind == GT_OP_CONV_GRAD_WEIGHT || !gt_window_is_one_by_one(task->n))
        return false;
    const gt_settings *settings = &lane->ctx->settings;
    const gt_card *card = gt_cuda_card(lane);
    tiling t = tile(task);
    gt_dtype type = t.result->type;
    int64_t depth = t.source->size[1], columns = t.result->size[1], size = gt_dtype_size(type);
    return (gt_dtype_is_half(type) || (type == GT_F32 && settings->tf32_layers)) &&
           (!card || (card->capability >= 80 && t.shared_bytes <= card->shared_bytes)) &&
           depth >= GT_FEW_CHANNELS && depth * size <= DEEPEST_BYTES &&
           depth * columns * size <= HIGHEST_INTENSITY * (before * depth + after * columns) &&
           t.result->count >= settings->large &&
           GT_MAX(t.source->count, t.result->count) < 1 << 30 && is_in_vectors(t.source, depth) &&
           is_in_vectors(t.filters, columns) &&
           (!t.bias || !t.bias->data || is_in_vectors(t.bias, columns));
}

/* A prologue takes a block's worth of registers, so it must have the larger side of the traffic.
 * With more than one strip it would be run again for each. */
bool gt_one_by_one_takes_prologue(gt_lane *lane, const gt_task *anchor, const gt_program *program) {
    if (!suits(lane, anchor, 1, 1))
        return false;
    tiling t = tile(anchor);
    return t.strips == 1 && t.source->count >= t.result->count &&
           (!program || (fits_registers(program) && !program->tail_count));
}

/* An epilogue is offered task by task. That of a gradient will come to load a tensor, if only for a
 * mask. */
bool gt_one_by_one_takes_epilogue(gt_lane *lane, const gt_task *anchor, const gt_program *program) {
    int loads = GT_MAX(gt_program_loads(program, false), anchor->kind != GT_OP_CONV);
    return suits(lane, anchor, 1, 1 + loads) && fits_registers(program);
}

/* How many blocks a multiprocessor is to hold, which limits their threads' registers. */
static int count_blocks(const gt_card *card, const tiling *t, const gt_program *program) {
    int needs = 2 * gt_program_loads(program, false) + gt_program_loads(program, true) +
                3 * program->tail_count;
    int warps = needs <= 3 ? 16 : needs <= 10 ? 12 : 8;
    int room = (card->shared_bytes + SYSTEM_SHARED_BYTES) / (t->shared_bytes + SYSTEM_SHARED_BYTES);
    return GT_MAX(1, GT_MIN(warps / (t->across * t->down), room));
}

gt_status gt_cuda_one_by_one(gt_cuda_lane *lane, const gt_step *step) {
    const gt_card *card = &lane->gpu->card;
    tiling t = tile(step->task);
    int width = VECTOR_BYTES / gt_dtype_size(t.result->type);
    gt_program plain[2];
    gt_schedule before, after;
    gt_schedule_input(&before, step, (int)(t.source - step->task->arg), width, &plain[0]);
    gt_schedule_output(&after, step, (int)(t.result - step->task->arg), width, &plain[1]);
    int feeders = step->prologue ? FEEDING_WARPS : 0;
    int blocks = feeders ? 1 : count_blocks(card, &t, after.program);
    int batch = LOADS_IN_FLIGHT / GT_MAX(1, gt_program_loads(before.program, false));
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_fused_kernel(lane, &kernel, "one_by_one.cu", &before, &after,
                                "gt_one_by_one<Before, After, %s, %s, %d, %d, %d, %d, %d, %d>",
                                gt_c_type(t.result), t.bias ? "false" : "true",
                                (int)t.source->size[1], t.across, t.down, feeders, batch, blocks));
    gt_one_by_one_arguments arguments = {
        feeders ? NULL : t.source->data, t.filters->data, t.bias ? t.bias->data : NULL,
        .pixels = (int)(t.result->count / t.result->size[1]), .strips = t.strips};
    int64_t parts = GT_MIN(GT_CEIL_DIV(arguments.pixels, t.down * WARP_PIXELS),
                           GT_MAX(1, blocks * card->multiprocessors / t.strips));
    gt_grid grid = {parts * t.strips, 32 * (t.across * t.down + feeders), t.shared_bytes};
    GT_TRY(gt_cuda_begin_sums(lane, &after, parts * t.down, &arguments.sums));
    GT_TRY(GT_CUDA_RUN(lane, kernel, grid, before.words, after.words, &arguments));
    return gt_cuda_finish_sums(lane, &after, &arguments.sums);
}
