/* Convolution on a GPU. In order of preference: our kernels for a first layer's few channels;
 * cuDNN, with bias and ReLU fused where it can; cuDNN with ever less workspace; a plain kernel that
 * takes anything. So a convolution fails only if its own tensors do not fit. */
#include <math.h>

#include "core/volume.h"
#include "cuda/depthwise.h"
#include "cuda/libraries.h"
#include "cuda/one_by_one.h"
#include "cuda/program.h"

enum {
    PADDED_CHANNELS = GT_FEW_CHANNELS,
    THIN_TAPS = 27,
    TILE_SIDE = 16,
    TILE_FILTERS = 64,
    LARGEST_WORKSPACE = 512 << 20,
    SMALLEST_WORKSPACE = 8 << 20,
};

typedef struct {
    gt_cuda_lane *lane;
    gt_conv_problem problem;
    const gt_view *x, *w, *y, *bias; /* named as in the forward pass; no bias is NULL */
    bool add;                        /* into the weights' gradient */
    const gt_task *stats;            /* a NORM_STATS of y that is still to be done, or NULL */
} convolution;

static convolution describe(gt_cuda_lane *lane, const gt_task *task, bool relu) {
    bool forward = task->kind == GT_OP_CONV, learns = task->kind == GT_OP_CONV_GRAD_WEIGHT;
    gt_conv_roles roles = gt_task_conv_roles(task);
    const gt_view *bias = forward && task->conv->bias.data ? &task->conv->bias : NULL;
    return (convolution){lane,
                         {task->kind, roles.output->type, gt_task_geometry(task), bias != NULL,
                          relu, .halvings = (int)task->n[GT_HALVINGS]},
                         roles.input,
                         roles.filters,
                         roles.output,
                         bias,
                         learns && !task->fresh};
}

/* Then x and w come with any strides (gt_cuda_any_strides). */
static bool is_first_layer(const convolution *c) {
    return c->problem.kind != GT_OP_CONV_GRAD_INPUT && c->problem.geometry.in_c < PADDED_CHANNELS &&
           c->problem.geometry.groups == 1;
}

static bool is_thin(const convolution *c) {
    const gt_geometry *g = &c->problem.geometry;
    return is_first_layer(c) && g->in_c * g->kernel_h * g->kernel_w <= THIN_TAPS &&
           g->out_c % 4 == 0 && g->out_c <= GT_BLOCK && c->y->count <= INT32_MAX &&
           c->x->bytes <= INT32_MAX &&
           (c->problem.type == GT_F32 || (gt_dtype_is_half(c->problem.type) && g->in_c == 1));
}

static bool suits_tensor_cores(const convolution *c) {
    const gt_geometry *g = &c->problem.geometry;
    return is_first_layer(c) && gt_dtype_is_half(c->problem.type) &&
           c->lane->gpu->card.capability >= 80 && g->out_c % 8 == 0 &&
           g->out_c <= 8 * TILE_FILTERS && g->kernel_h <= 7 && g->kernel_w <= 7 &&
           g->stride_h == g->stride_w && g->stride_h <= 2 && g->dilation_h * g->dilation_w == 1 &&
           c->x->bytes <= INT32_MAX && c->y->count / g->out_c <= INT32_MAX;
}

/* Our own kernels read and write filters where they lie. */
unsigned gt_cuda_any_strides(const gt_op *op) {
    if (op->kind < GT_OP_CONV || op->kind > GT_OP_CONV_GRAD_WEIGHT)
        return 0;
    int place = op->kind == GT_OP_CONV              ? GT_PLACE(conv, weight)
                : op->kind == GT_OP_CONV_GRAD_INPUT ? GT_PLACE(conv_grad_input, weight)
                                                    : GT_PLACE(conv_grad_weight, grad_weight);
    int64_t largest = 0;
    for (int i = 0; i < gt_op_infos[op->kind].operand_count; i++)
        if (gt_operand_layout(op->kind, i) == GT_IMAGE)
            largest = GT_MAX(largest, gt_tensor_count(op->arg[i]));
    const gt_tensor *filters = op->arg[place];
    return gt_depthwise_takes(filters->type, op->n, filters->size, largest)
               ? 1U << place
               : gt_op_first_layer_operands(op);
}

unsigned gt_cuda_conv_frozen(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *task = step->task;
    if (gt_is_depthwise(task) || gt_one_by_one_takes(lane, step))
        return 0;
    convolution c = describe(lane, task, false);
    if (!is_first_layer(&c))
        return ~GT_FROZEN_SCALARS;
    return is_thin(&c) || suits_tensor_cores(&c) ? 0
           : task->kind == GT_OP_CONV ? GT_BIT(conv, output) | GT_BIT(conv, bias) | GT_FROZEN_FUSED
                                      : GT_BIT(conv_grad_weight, grad_output);
}

static gt_image image_of(const gt_view *view) {
    return (gt_image){view->data,
                      {view->stride[0], view->stride[1], view->stride[2], view->stride[3]}};
}

static gt_conv_arguments arguments_of(const convolution *c) {
    return (gt_conv_arguments){c->problem.geometry,
                               image_of(c->x),
                               image_of(c->w),
                               image_of(c->y),
                               c->bias ? c->bias->data : 0,
                               c->problem.relu,
                               c->add,
                               ldexpf(1, -c->problem.halvings)};
}

/* Launches a first layer's kernel, in `parts` that each leave a share of the weights' gradient. */
static gt_status run_in_parts(const convolution *c, const gt_kernel *kernel, int parts,
                              int blocks) {
    gt_conv_arguments arguments = arguments_of(c);
    gt_grid grid = {blocks, GT_BLOCK, 0};
    if (c->problem.kind == GT_OP_CONV)
        return GT_CUDA_RUN(c->lane, kernel, grid, &arguments);
    char *partials;
    GT_TRY(gt_cuda_workspace(c->lane, parts * c->w->count * 4, &partials));
    GT_TRY(GT_CUDA_RUN(c->lane, kernel, grid, &arguments, &partials));
    GT_TRY(
        gt_cuda_kernel(c->lane, &kernel, "conv_thin.cu", "gt_thin_conv_sum<%s>", gt_c_type(c->x)));
    return GT_CUDA_RUN(c->lane, kernel, gt_grid_for(c->w->count * 32), &arguments, &partials,
                       &parts);
}

static gt_status run_thin(const convolution *c) {
    const gt_geometry *g = &c->problem.geometry;
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(c->lane, &kernel, "conv_thin.cu", "gt_thin_conv%s<%s, %d, %d, %d>",
                          c->problem.kind == GT_OP_CONV ? "" : "_grad", gt_c_type(c->x), g->in_c,
                          g->kernel_h, g->kernel_w));
    int64_t pixels_at_once = GT_BLOCK / (g->out_c / 4), pixels = c->y->count / g->out_c;
    int parts = (int)GT_MIN(kernel->resident, GT_CEIL_DIV(pixels, pixels_at_once * 4));
    return run_in_parts(c, kernel, parts, parts);
}

static gt_status run_on_tensor_cores(const convolution *c) {
    const gt_geometry *g = &c->problem.geometry;
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(c->lane, &kernel, "conv_first.cu", "gt_first_conv%s<%s, %d, %d, %d, %d>",
                          c->problem.kind == GT_OP_CONV ? "" : "_grad", gt_c_type(c->x), g->in_c,
                          g->kernel_h, g->kernel_w, g->stride_h));
    int64_t tiles = g->images * GT_CEIL_DIV(g->out_h, TILE_SIDE) * GT_CEIL_DIV(g->out_w, TILE_SIDE);
    int sets = GT_CEIL_DIV(g->out_c, TILE_FILTERS),
        parts = (int)GT_MIN(tiles, GT_MAX(1, kernel->resident / sets));
    return run_in_parts(c, kernel, parts, parts * sets);
}

static gt_status run_plain(const convolution *c) {
    static const char *const names[] = {"gt_conv", "gt_conv_grad_input", "gt_conv_grad_weight"};
    gt_op_kind kind = c->problem.kind;
    gt_conv_arguments arguments = arguments_of(c);
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(c->lane, &kernel, "conv.cu", "%s<%s>", names[kind - GT_OP_CONV],
                          gt_c_type(c->x)));
    int64_t threads = kind == GT_OP_CONV              ? c->y->count
                      : kind == GT_OP_CONV_GRAD_INPUT ? c->x->count
                                                      : c->w->count * GT_BLOCK;
    return GT_CUDA_RUN(c->lane, kernel, gt_grid_for(threads), &arguments);
}

gt_dtype gt_dnn_convolution_type(gt_dtype type, int capability) {
    return type == GT_BF16 && capability < 80 ? GT_F32 : type;
}

static gt_dtype library_type(const convolution *c) {
    return gt_dnn_convolution_type(c->problem.type, c->lane->gpu->card.capability);
}

/* Between a strided view and dense channels-last memory of the library's type. That has `channels`,
 * which are the view's, or a first layer's padded with zeros. */
static gt_status repack(const convolution *c, const gt_view *view, char *dense, int channels,
                        bool back) {
    gt_image image = image_of(view);
    gt_long size[] = {view->size[0], view->size[1], view->size[2], view->size[3]};
    int add = c->add;
    bool pads = !back && channels != size[1];
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(c->lane, &kernel, "conv.cu", "%s<%s, %s>",
                          back   ? "gt_unpack"
                          : pads ? "gt_pad_channels"
                                 : "gt_widen",
                          gt_c_type(view), gt_dtypes[library_type(c)].c_name));
    gt_grid grid = gt_grid_for(pads ? view->count / size[1] : view->count);
    return GT_CUDA_RUN(c->lane, kernel, grid, &image, size, &dense, &channels, &add);
}

static int64_t aligned(int64_t bytes) { return GT_CEIL_DIV(bytes, 256) * 256; }

/* A tensor as cuDNN gets it: where it lies, or as a copy of `bytes` in the workspace. */
typedef struct {
    const gt_view *view;
    int channels;
    int64_t bytes;
} staged;

static staged stage(const convolution *c, const gt_view *view, bool pads, bool copies) {
    int64_t channels = pads ? PADDED_CHANNELS : view->size[1],
            size = gt_dtype_size(library_type(c));
    copies |= pads || library_type(c) != view->type;
    return (staged){view, (int)channels,
                    copies ? aligned(view->count / view->size[1] * channels * size) : 0};
}

/* Leaves *done false, with nothing lost, if cuDNN cannot do it this way. */
static gt_status run_library(convolution *c, bool fused, int64_t limit, bool *done) {
    gt_cuda_lane *lane = c->lane;
    gt_conv_problem problem = c->problem;
    bool pads = is_first_layer(c);
    problem.type = library_type(c);
    problem.bias &= fused;
    problem.relu &= fused;
    problem.sums &= fused;
    if (pads)
        problem.geometry.in_c = PADDED_CHANNELS;
    gt_dnn_plan *plan;
    GT_TRY(gt_dnn_convolution(lane, &problem, limit, &plan));
    if (!plan->handle)
        return GT_OK;

    staged tensors[] = {[GT_CONV_X] = stage(c, c->x, pads, false),
                        [GT_CONV_W] = stage(c, c->w, pads, c->add),
                        [GT_CONV_Y] = stage(c, c->y, false, false)};
    int result = problem.kind == GT_OP_CONV              ? GT_CONV_Y
                 : problem.kind == GT_OP_CONV_GRAD_INPUT ? GT_CONV_X
                                                         : GT_CONV_W;
    int64_t sum_bytes = problem.sums ? aligned(c->y->size[1] * 4) : 0, own_bytes = 2 * sum_bytes;
    for (int id = GT_CONV_X; id <= GT_CONV_Y; id++)
        own_bytes += tensors[id].bytes;
    char *scratch;
    gt_status status = gt_cuda_trial_workspace(lane, own_bytes + plan->workspace_bytes, &scratch);
    if (status != GT_OK)
        return status == GT_ENOMEM ? GT_OK : status;

    float *sums = problem.sums ? (float *)scratch : NULL,
          *squares = sums ? sums + sum_bytes / 4 : NULL;
    gt_dnn_pointers pointers = {
        {[GT_CONV_BIAS] = problem.bias ? c->bias->data : NULL, sums, squares}};
    int64_t used = 2 * sum_bytes;
    for (int id = GT_CONV_X; id <= GT_CONV_Y; used += tensors[id++].bytes) {
        const staged *tensor = &tensors[id];
        pointers.at[id] = tensor->bytes ? scratch + used : tensor->view->data;
        if (tensor->bytes && id != result)
            GT_TRY(repack(c, tensor->view, pointers.at[id], tensor->channels, false));
    }
    *done = gt_dnn_run(lane, plan, &pointers, scratch ? scratch + own_bytes : NULL);
    if (!*done) /* a graph must not hold a way that patching would not retrace */
        return lane->mode == GT_DIRECT
                   ? GT_OK
                   : gt_fail(lane->base.ctx, GT_EDEVICE, "cuDNN refused a plan");
    GT_TRY(
        gt_cuda_workspace(lane, own_bytes + plan->workspace_bytes, &scratch)); /* as now chosen */
    if (problem.sums) {
        const gt_task *stats = c->stats;
        c->stats = NULL;
        return gt_cuda_finish_channels(lane, stats,
                                       (gt_channel_arguments){.sums = sums, .squares = squares});
    }
    if (tensors[result].bytes)
        GT_TRY(
            repack(c, tensors[result].view, pointers.at[result], tensors[result].channels, true));
    return fused || problem.kind != GT_OP_CONV
               ? GT_OK
               : gt_cuda_finish_rows(lane, c->y, c->bias, c->problem.relu);
}

/* Starts with a workspace in proportion to the card, and asks for less while memory is short. */
static gt_status run_library_somehow(convolution *c, bool *done) {
    bool fuses =
        (c->bias || c->problem.relu || c->problem.sums) && library_type(c) == c->problem.type;
    int64_t limit = LARGEST_WORKSPACE;
    while (limit > SMALLEST_WORKSPACE && limit > c->lane->gpu->pool.ceiling / 16)
        limit /= 2;
    for (;; limit = limit > SMALLEST_WORKSPACE ? limit / 4 : 0) {
        if (fuses)
            GT_TRY(run_library(c, true, limit, done));
        if (!*done)
            GT_TRY(run_library(c, false, limit, done));
        if (*done || limit == 0 || !c->lane->short_of_memory)
            return GT_OK;
    }
}

static gt_status run_somehow(convolution *c, const gt_task *task) {
    if (suits_tensor_cores(c))
        return run_on_tensor_cores(c);
    if (is_thin(c))
        return run_thin(c);
    if (c->lane->mode == GT_COMPILING) {
        GT_TRY(repack(c, c->w, NULL, PADDED_CHANNELS, c->problem.kind != GT_OP_CONV));
        if (library_type(c) != c->problem.type)
            GT_TRY(repack(c, c->x, NULL, (int)c->x->size[1], false));
        return run_plain(c);
    }
    bool done = false;
    GT_TRY(run_library_somehow(c, &done));
    if (done)
        return GT_OK;
    gt_cuda_warn_of_plain_kernel(c->lane, task, "cuDNN");
    return run_plain(c);
}

gt_status gt_cuda_conv(gt_cuda_lane *lane, const gt_step *step) {
    if (gt_is_depthwise(step->task))
        return gt_cuda_depthwise(lane, step);
    if (gt_one_by_one_takes(lane, step))
        return gt_cuda_one_by_one(lane, step);
    const gt_program *epilogue = step->program; /* a ReLU, or a batch normalisation's sums */
    convolution c = describe(lane, step->task, epilogue && epilogue->instruction_count);
    gt_view rectified = *c.y;
    if (c.problem.relu) {
        rectified.data = gt_epilogue_result(step)->data;
        c.y = &rectified;
    }
    c.stats = epilogue && epilogue->tail_count ? epilogue->tails->task : NULL;
    c.problem.sums = c.stats != NULL;
    GT_TRY(run_somehow(&c, step->task));
    return c.stats ? gt_cuda_run_tasks(lane, c.stats, 1) : GT_OK;
}

gt_status gt_cuda_volume_conv(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *task = step->task;
    gt_task flat = gt_task_as_2d(task);
    gt_volume_geometry g = gt_task_volume_geometry(task);
    convolution c = describe(lane, &flat, false);
    c.problem.geometry = g.frame;
    c.problem.time = g.time;
    bool done = false;
    GT_TRY(run_library_somehow(&c, &done));
    if (done)
        return GT_OK;
    gt_cuda_warn_of_plain_kernel(lane, task, "cuDNN");
    const gt_view *result = flat.kind == GT_OP_CONV              ? c.y
                            : flat.kind == GT_OP_CONV_GRAD_INPUT ? c.x
                                                                 : c.w;
    gt_conv_arguments p = arguments_of(&c);
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "volume.cu", "gt_volume_conv<%s, %d>", gt_c_type(result),
                          (int)(flat.kind - GT_OP_CONV)));
    return GT_CUDA_RUN(lane, kernel, gt_grid_for(result->count * 32), &g, &result->data,
                       &result->count, &c.x->data, &c.w->data, &c.y->data, &p.bias, &p.add,
                       &p.factor);
}
