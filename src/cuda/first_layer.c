/* The launcher of kernels/cuda/conv_first.cu, which explains the sizes. */
#include "cuda/first_layer.h"

#include "cuda/conv.h"
#include "cuda/program.h"

enum {
    TILE = 16,
    FILTERS = 64, /* of a block */
    WIDTH = 8,    /* of a thread */
    LARGEST_SIDE = 7,
    /* Going forward: */
    TALL = 8,
    FEEDERS = 2,
    BLOCKS = 2,
    /* For the gradient: */
    LEARNERS = 8,
    GRADIENT_BYTES = TILE * TILE * (2 * FILTERS + 16),
    /* What a program may have, for its values to stay in registers. */
    MOST_TENSORS = 2,
    MOST_ROWS = 5,
};

bool gt_first_layer_takes(const gt_task *task, int capability) {
    gt_conv_roles roles = gt_task_conv_roles(task);
    gt_geometry g = gt_task_geometry(task);
    return task->kind != GT_OP_CONV_GRAD_INPUT && g.in_c < GT_FEW_CHANNELS && g.groups == 1 &&
           gt_dtype_is_half(roles.output->type) && capability >= 80 && g.out_c % WIDTH == 0 &&
           g.out_c <= 8 * FILTERS && GT_MAX(g.kernel_h, g.kernel_w) <= LARGEST_SIDE &&
           g.stride_h == g.stride_w && g.stride_h <= 2 && g.dilation_h * g.dilation_w == 1 &&
           roles.input->bytes <= INT32_MAX && roles.output->count / g.out_c <= INT32_MAX;
}

bool gt_first_layer_fuses(gt_lane *lane, const gt_task *anchor, const gt_program *program) {
    const gt_card *card = gt_cuda_card(lane);
    return gt_first_layer_takes(anchor, card ? card->capability : 80) &&
           gt_task_conv_roles(anchor).output->count >= lane->ctx->settings.large &&
           (!program || (gt_program_loads(program, false) <= MOST_TENSORS &&
                         gt_program_loads(program, true) <= MOST_ROWS && program->tail_count <= 1));
}

static int patch_bytes(const gt_geometry *g, int tall) {
    return 8 * ((tall - 1) * g->stride_h + g->kernel_h) *
           ((TILE - 1) * g->stride_w + 4 * GT_CEIL_DIV(g->kernel_w, 4));
}

/* How many blocks share out the tiles, for each set of filters. */
static int64_t count_parts(const gt_cuda_lane *lane, const gt_geometry *g, int tall, int blocks) {
    int64_t tiles = g->images * GT_CEIL_DIV(g->out_h, tall) * GT_CEIL_DIV(g->out_w, TILE);
    int room = blocks * lane->gpu->card.multiprocessors / GT_CEIL_DIV(g->out_c, FILTERS);
    return GT_MIN(tiles, GT_MAX(1, room));
}

static gt_status convolve(gt_cuda_lane *lane, const gt_step *step, const gt_conv_arguments *p) {
    const gt_geometry *g = &p->g;
    gt_program plain;
    gt_schedule after;
    gt_schedule_output(&after, step, GT_PLACE(conv, output), WIDTH, &plain);
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_fused_kernel(lane, &kernel, "conv_first.cu", NULL, &after,
                                "gt_first_conv<After, %s, %d, %d, %d, %d, %d, %d, %d>",
                                gt_c_type(&step->task->conv->input), g->in_c, g->kernel_h,
                                g->kernel_w, g->stride_h, TALL, FEEDERS, BLOCKS));
    int64_t parts = count_parts(lane, g, TALL, BLOCKS);
    int weight_bytes = g->kernel_h * GT_CEIL_DIV(g->kernel_w, 4) * 32 * FILTERS;
    gt_grid grid = {parts * GT_CEIL_DIV(g->out_c, FILTERS), 16 * TALL + 32 * FEEDERS,
                    weight_bytes + 2 * patch_bytes(g, TALL)};
    gt_sums_arguments sums;
    GT_TRY(gt_cuda_begin_sums(lane, &after, parts * TALL / 4, &sums));
    GT_TRY(GT_CUDA_RUN(lane, kernel, grid, after.words, p, &sums));
    return gt_cuda_finish_sums(lane, &after, &sums);
}

static gt_status learn(gt_cuda_lane *lane, const gt_step *step, const gt_conv_arguments *p) {
    const gt_geometry *g = &p->g;
    const gt_view *filters = &step->task->conv_grad_weight->grad_weight;
    gt_program plain;
    gt_schedule before;
    gt_schedule_input(&before, step, GT_PLACE(conv_grad_weight, grad_output), WIDTH, &plain);
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_fused_kernel(lane, &kernel, "conv_first.cu", &before, NULL,
                                "gt_first_conv_grad<Before, %s, %d, %d, %d, %d>",
                                gt_c_type(filters), g->in_c, g->kernel_h, g->kernel_w,
                                g->stride_h));
    int parts = (int)count_parts(lane, g, TILE, 1);
    gt_grid grid = {(int64_t)parts * GT_CEIL_DIV(g->out_c, FILTERS), 64 * LEARNERS,
                    2 * (GRADIENT_BYTES + patch_bytes(g, TILE))};
    gt_sums_arguments sums;
    char *partials;
    GT_TRY(gt_cuda_begin_sums(lane, &before, (int64_t)parts * LEARNERS, &sums));
    GT_TRY(
        gt_cuda_workspace_after_sums(lane, &before, &sums, parts * filters->count * 4, &partials));
    GT_TRY(GT_CUDA_RUN(lane, kernel, grid, before.words, p, &sums, &partials));
    GT_TRY(gt_cuda_add_up_filters(lane, filters, p, partials, parts));
    return gt_cuda_finish_sums(lane, &before, &sums);
}

gt_status gt_cuda_first_layer(gt_cuda_lane *lane, const gt_step *step) {
    gt_conv_arguments arguments = gt_conv_arguments_of(step->task);
    return (step->task->kind == GT_OP_CONV ? convolve : learn)(lane, step, &arguments);
}
