/* The launcher of depthwise convolution. */
#include "cuda/depthwise.h"

#include <math.h>

#include "cuda/program.h"

enum { LARGEST_SIDE = 7, FEWEST_CHANNELS = 8, SHORTEST_BAND = 7 };

bool gt_depthwise_takes(gt_dtype type, const int64_t *n, const int64_t *filters_size,
                        int64_t largest_image) {
    int64_t channels = filters_size[0], side = n[GT_KERNEL_H], stride = n[GT_STRIDE_H];
    return (type == GT_F32 || gt_dtype_is_half(type)) && n[GT_GROUPS] == channels &&
           filters_size[1] == 1 && channels >= FEWEST_CHANNELS && channels % 2 == 0 &&
           n[GT_KERNEL_W] == side && side <= LARGEST_SIDE && n[GT_STRIDE_W] == stride &&
           stride <= GT_MIN(2, side) && n[GT_DILATION_H] * n[GT_DILATION_W] == 1 &&
           largest_image < 1 << 30;
}

bool gt_is_depthwise(const gt_task *task) {
    gt_conv_roles roles = gt_task_conv_roles(task);
    return gt_depthwise_takes(roles.input->type, task->n, roles.filters->size,
                              GT_MAX(roles.input->count, roles.output->count));
}

/* The kernels have few registers to spare. */
bool gt_depthwise_fuses(gt_lane *lane, const gt_task *anchor, const gt_program *program) {
    (void)lane;
    int tensors = 0;
    for (int v = 0; program && v < program->value_count; v++)
        tensors += program->values[v].origin == GT_LOADED &&
                   !gt_view_is_row(program->values[v].view, program->columns);
    return gt_is_depthwise(anchor) &&
           (!program || (tensors <= 1 && program->tail_count <= 1 && program->value_count <= 16));
}

typedef struct {
    gt_cuda_lane *lane;
    const gt_step *step;
    gt_geometry g;
    gt_conv_roles roles;
    int width, columns; /* channels and pixels of a row that a thread takes */
    int blocks;         /* that a multiprocessor is to hold */
    gt_depthwise_arguments arguments;
    gt_grid grid;
} launch;

/* Cuts the rows and columns that the threads walk into tiles, and shares those among the blocks. */
static void share_out(launch *l, const gt_kernel *kernel, int rows, int columns, int row_unit) {
    int vectors = l->g.in_c / l->width, strips = GT_CEIL_DIV(vectors, 32);
    gt_depthwise_arguments *a = &l->arguments;
    a->across = GT_CEIL_DIV(vectors, strips);
    a->strips = strips;
    a->tiles_wide = GT_CEIL_DIV(columns, l->columns);
    int64_t down = GT_BLOCK / a->across, parts = GT_MAX(1, kernel->resident / strips);
    /* Each band repeats its neighbour's edge, and the last round of tiles may be part empty. */
    int64_t best = INT64_MAX;
    a->band = rows;
    for (int bands = 1; bands == 1 || rows / bands >= SHORTEST_BAND / 2; bands++) {
        int band = GT_CEIL_DIV(GT_CEIL_DIV(rows, bands), row_unit) * row_unit;
        int64_t tiles = l->g.images * a->tiles_wide * GT_CEIL_DIV(rows, band);
        int64_t cost = GT_CEIL_DIV(tiles, parts * down) * (band + l->g.kernel_h);
        if (cost < best)
            best = cost, a->band = band, a->tiles = (int)tiles;
    }
    a->tiles_high = GT_CEIL_DIV(rows, a->band);
    l->grid = (gt_grid){GT_MIN(parts, GT_CEIL_DIV(a->tiles, down)) * strips, GT_BLOCK, 0};
}

static gt_status find_kernel(const launch *l, const gt_kernel **out, const char *name,
                             const gt_schedule *before, const gt_schedule *after) {
    return gt_cuda_fused_kernel(
        l->lane, out, "depthwise.cu", before, after, "%s<Before%s, %s, %d, %d, %d, %d, %d>", name,
        !after                              ? ""
        : l->step->task->kind == GT_OP_CONV ? ", After, false"
                                            : ", After, true",
        gt_c_type(l->roles.input), l->width, l->g.kernel_h, l->g.stride_h, l->columns, l->blocks);
}

static gt_status convolve(launch *l, int input, int output) {
    bool forward = l->step->task->kind == GT_OP_CONV;
    const gt_geometry *g = &l->g;
    gt_program plain[2];
    gt_schedule before, after;
    gt_schedule_input(&before, l->step, input, l->width, &plain[0]);
    gt_schedule_output(&after, l->step, output, l->width, &plain[1]);
    const gt_kernel *kernel;
    GT_TRY(find_kernel(l, &kernel, "gt_depthwise", &before, &after));
    if (forward)
        share_out(l, kernel, g->out_h, g->out_w, 1);
    else /* tiles of the gradient start at multiples of the stride, counted with the padding */
        share_out(l, kernel, g->in_h + g->pad_h % g->stride_h, g->in_w + g->pad_w % g->stride_w,
                  g->stride_h);
    l->arguments.bias = forward ? l->step->task->conv->bias.data : NULL;
    gt_sums_arguments *sums = &l->arguments.sums;
    GT_TRY(gt_cuda_begin_sums(l->lane, &after, l->grid.blocks / l->arguments.strips, sums));
    GT_TRY(GT_CUDA_RUN(l->lane, kernel, l->grid, before.words, after.words, &l->arguments));
    return gt_cuda_finish_sums(l->lane, &after, sums);
}

static gt_status learn(launch *l) {
    const gt_task *task = l->step->task;
    gt_program plain;
    gt_schedule before;
    gt_schedule_input(&before, l->step, GT_PLACE(conv_grad_weight, input), l->width, &plain);
    const gt_kernel *kernel;
    GT_TRY(find_kernel(l, &kernel, "gt_depthwise_learn", &before, NULL));
    share_out(l, kernel, l->g.out_h, l->g.out_w, 1);
    gt_sums_arguments *sums = &l->arguments.sums;
    sums->parts = l->grid.blocks / l->arguments.strips;
    GT_TRY(gt_cuda_workspace(l->lane,
                             sums->parts * l->roles.filters->count * (int64_t)sizeof(float),
                             (char **)&sums->partials));
    GT_TRY(
        GT_CUDA_RUN(l->lane, kernel, l->grid, before.words, &l->roles.output->data, &l->arguments));
    GT_TRY(gt_cuda_kernel(l->lane, &kernel, "depthwise.cu", "gt_depthwise_total<%s>",
                          gt_c_type(l->roles.filters)));
    int adds = !task->fresh;
    float factor = ldexpf(1, -(int)task->n[GT_HALVINGS]);
    gt_grid grid = {GT_CEIL_DIV(l->roles.filters->count, 32), GT_BLOCK, 0};
    return GT_CUDA_RUN(l->lane, kernel, grid, &l->arguments, &factor, &adds);
}

gt_status gt_cuda_depthwise(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *task = step->task;
    launch l = {lane, step, gt_task_geometry(task), gt_task_conv_roles(task)};
    const gt_view *filters = l.roles.filters;
    /* A thread keeps its channels' filters in registers, and spills none at these sizes. The
     * gradient's epilogue loads a tensor too, so its threads are smaller and twice as many. */
    bool small = l.g.kernel_h <= 3, back = task->kind == GT_OP_CONV_GRAD_INPUT;
    l.width = small && l.g.in_c % 4 == 0 ? 4 : 2;
    l.columns = small && (back || l.g.stride_h == 2) ? 2 : 4;
    l.blocks = small && (back || l.width == 2) ? 2 : 1;
    l.arguments = (gt_depthwise_arguments){
        l.g, {filters->data, {filters->stride[0], 0, filters->stride[2], filters->stride[3]}}};
    if (task->kind == GT_OP_CONV)
        return convolve(&l, GT_PLACE(conv, input), GT_PLACE(conv, output));
    if (task->kind == GT_OP_CONV_GRAD_INPUT)
        return convolve(&l, GT_PLACE(conv_grad_input, grad_output),
                        GT_PLACE(conv_grad_input, grad_input));
    return learn(&l);
}
