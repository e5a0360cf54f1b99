/* The launcher of depthwise convolution. */
#include "cuda/depthwise.h"

#include <math.h>

#include "cuda/program.h"

enum { MOST_TAPS = 49, LONGEST_SIDE = 32, FEWEST_CHANNELS = 8, SHORTEST_BAND = 7 };

bool gt_depthwise_takes(gt_dtype type, const int64_t *n, const int64_t *filters_size,
                        int64_t largest_image) {
    for (int axis = 0; axis < 2; axis++)
        if (n[GT_KERNEL_H + axis] > LONGEST_SIDE || n[GT_DILATION_H + axis] > 1 ||
            n[GT_STRIDE_H + axis] > GT_MIN(2, n[GT_KERNEL_H + axis]))
            return false;
    int64_t channels = filters_size[0];
    return (type == GT_F32 || gt_dtype_is_half(type)) && n[GT_GROUPS] == channels &&
           filters_size[1] == 1 && channels >= FEWEST_CHANNELS && channels % 2 == 0 &&
           n[GT_KERNEL_H] * n[GT_KERNEL_W] <= MOST_TAPS && largest_image < 1 << 30;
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
    for (int bands = 1; bands == 1 || rows / bands >= SHORTEST_BAND / 2; bands += 1 + bands / 64) {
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
    return gt_cuda_fused_kernel(l->lane, out, "depthwise.cu", before, after,
                                "%s<Before%s, %s, %d, %d, %d, %d, %d, %d, %d>", name,
                                !after                              ? ""
                                : l->step->task->kind == GT_OP_CONV ? ", After, false"
                                                                    : ", After, true",
                                gt_c_type(l->roles.input), l->width, l->g.kernel_h, l->g.kernel_w,
                                l->g.stride_h, l->g.stride_w, l->columns, l->blocks);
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

/* Threads slide downwards, and an image of one row lies in memory as one of one column does. */
static void stand_row_up(gt_geometry *g, gt_image *filters) {
    if (g->in_h > 1 || g->out_h > 1 || g->kernel_h > 1)
        return;
    g->in_h = g->in_w, g->out_h = g->out_w, g->kernel_h = g->kernel_w;
    g->stride_h = g->stride_w, g->pad_h = g->pad_w;
    g->in_w = g->out_w = g->kernel_w = g->stride_w = 1, g->pad_w = 0;
    filters->stride[2] = filters->stride[3];
}

/* A thread keeps its channels' filters in registers, with the rows of results that are under way
 * and two steps of the source, and these sizes let them fit. The gradient's epilogue loads a tensor
 * too, so its threads are smaller and twice as many. */
static void size_threads(launch *l) {
    const gt_geometry *g = &l->g;
    bool back = l->step->task->kind == GT_OP_CONV_GRAD_INPUT;
    bool sequence = g->in_w == 1 && g->out_w == 1 && g->kernel_w == 1;
    bool small = GT_MAX(g->kernel_h, g->kernel_w) <= (sequence ? 7 : 3);
    bool strided = g->stride_h * g->stride_w > 1;
    bool crowded = g->kernel_h > 7 || (g->kernel_w > 7 && strided);
    l->width = small && g->in_c % 4 == 0 ? 4 : 2;
    l->columns = sequence ? 1 : crowded || (small && (back || strided)) ? 2 : 4;
    l->blocks = small && (back || sequence || l->width == 2) ? 2 : 1;
}

gt_status gt_cuda_depthwise(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *task = step->task;
    launch l = {lane, step, gt_task_geometry(task), gt_task_conv_roles(task)};
    const gt_view *view = l.roles.filters;
    gt_image filters = {view->data, {view->stride[0], 0, view->stride[2], view->stride[3]}};
    stand_row_up(&l.g, &filters);
    size_threads(&l);
    l.arguments = (gt_depthwise_arguments){l.g, filters};
    if (task->kind == GT_OP_CONV)
        return convolve(&l, GT_PLACE(conv, input), GT_PLACE(conv, output));
    if (task->kind == GT_OP_CONV_GRAD_INPUT)
        return convolve(&l, GT_PLACE(conv_grad_input, grad_output),
                        GT_PLACE(conv_grad_input, grad_input));
    return learn(&l);
}
