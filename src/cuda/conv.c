/* Convolution on a GPU. In order of preference: our kernels for depthwise and 1x1 ones, where they
 * have not lost their contest; ours for a first layer's few channels; cuDNN, with bias and ReLU
 * fused where it can; cuDNN with ever less workspace; a plain kernel that takes anything. So a
 * convolution fails only if its own tensors do not fit. */
#include "cuda/conv.h"

#include <math.h>

#include "core/volume.h"
#include "cuda/contest.h"
#include "cuda/depthwise.h"
#include "cuda/first_layer.h"
#include "cuda/libraries.h"
#include "cuda/one_by_one.h"
#include "cuda/phases.h"
#include "cuda/program.h"

enum {
    PADDED_CHANNELS = GT_FEW_CHANNELS,
    THIN_TAPS = 27,
    LARGEST_WORKSPACE = 512 << 20,
    SMALLEST_WORKSPACE = 8 << 20,
};

typedef struct {
    gt_cuda_lane *lane;
    gt_conv_problem problem;
    const gt_view *x, *w, *y, *bias; /* named as in the forward pass; no bias is NULL */
    bool add;                        /* into the weights' gradient */
    bool loose_filters;              /* they may have any strides and alignment */
    bool phased;                     /* see phases.h */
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
                         learns && !task->fresh,
                         gt_is_depthwise(task)};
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

/* Of a depthwise or 1x1 convolution. NULL for any other, and where the library is better. */
static gt_launcher *own_launcher(gt_cuda_lane *lane, const gt_step *step) {
    bool fused = step->prologue || step->any_epilogue;
    if (!gt_is_depthwise(step->task))
        return fused ? gt_cuda_one_by_one : NULL;
    return fused || !gt_contest_is_lost(&lane->base, step->task, GT_FOR_ITSELF) ? gt_cuda_depthwise
                                                                                : NULL;
}

unsigned gt_cuda_conv_frozen(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *task = step->task;
    if (gt_first_layer_takes(task, lane->gpu->card.capability) || own_launcher(lane, step))
        return 0;
    convolution c = describe(lane, task, false);
    if (!is_first_layer(&c))
        return ~GT_FROZEN_SCALARS;
    return is_thin(&c)                ? 0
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

gt_conv_arguments gt_conv_arguments_of(const gt_task *task) {
    convolution c = describe(NULL, task, false);
    return arguments_of(&c);
}

gt_status gt_cuda_add_up_filters(gt_cuda_lane *lane, const gt_view *filters,
                                 const gt_conv_arguments *arguments, const char *shares,
                                 int parts) {
    const gt_kernel *kernel;
    GT_TRY(
        gt_cuda_kernel(lane, &kernel, "conv_thin.cu", "gt_thin_conv_sum<%s>", gt_c_type(filters)));
    return GT_CUDA_RUN(lane, kernel, gt_grid_for(filters->count * 32), arguments, &shares, &parts);
}

static gt_status run_thin(const convolution *c) {
    const gt_geometry *g = &c->problem.geometry;
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(c->lane, &kernel, "conv_thin.cu", "gt_thin_conv%s<%s, %d, %d, %d>",
                          c->problem.kind == GT_OP_CONV ? "" : "_grad", gt_c_type(c->x), g->in_c,
                          g->kernel_h, g->kernel_w));
    int64_t pixels_at_once = GT_BLOCK / (g->out_c / 4), pixels = c->y->count / g->out_c;
    int parts = (int)GT_MIN(kernel->resident, GT_CEIL_DIV(pixels, pixels_at_once * 4));
    gt_conv_arguments arguments = arguments_of(c);
    gt_grid grid = {parts, GT_BLOCK, 0};
    if (c->problem.kind == GT_OP_CONV)
        return GT_CUDA_RUN(c->lane, kernel, grid, &arguments);
    char *shares;
    GT_TRY(gt_cuda_workspace(c->lane, parts * c->w->count * 4, &shares));
    GT_TRY(GT_CUDA_RUN(c->lane, kernel, grid, &arguments, &shares));
    return gt_cuda_add_up_filters(c->lane, c->w, &arguments, shares, parts);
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

/* Fills a copy that cuDNN is to read, or with `back` brings home one that it has written. */
static gt_status restage(const convolution *c, const staged *tensor, char *copy, bool back) {
    if (!c->phased)
        return repack(c, tensor->view, copy, tensor->channels, back);
    return (back ? gt_phases_join : gt_phases_split)(c->lane, &c->problem.geometry, tensor->view,
                                                     copy);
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
    if (c->phased)
        problem.geometry = gt_phases_geometry(&c->problem.geometry);
    gt_dnn_plan *plan;
    GT_TRY(gt_dnn_convolution(lane, &problem, limit, &plan));
    if (!plan->handle)
        return GT_OK;

    staged tensors[] = {[GT_CONV_X] = stage(c, c->x, pads, false),
                        [GT_CONV_W] = stage(c, c->w, pads, c->add || c->loose_filters || c->phased),
                        [GT_CONV_Y] = stage(c, c->y, false, false)};
    const gt_geometry *g = &problem.geometry;
    if (c->phased)
        tensors[GT_CONV_X].bytes =
            aligned(g->images * g->in_c * g->in_h * g->in_w * gt_dtype_size(problem.type));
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
            GT_TRY(restage(c, tensor, pointers.at[id], false));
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
        GT_TRY(restage(c, &tensors[result], pointers.at[result], true));
    return fused || problem.kind != GT_OP_CONV
               ? GT_OK
               : gt_cuda_finish_rows(lane, c->y, c->bias, c->problem.relu);
}

/* In proportion to the card. */
static int64_t largest_workspace(const convolution *c) {
    int64_t limit = LARGEST_WORKSPACE;
    while (limit > SMALLEST_WORKSPACE && limit > c->lane->gpu->pool.ceiling / 16)
        limit /= 2;
    return limit;
}

/* Asks for ever less workspace while memory is short. */
static gt_status run_library_somehow(convolution *c, bool *done) {
    bool fuses =
        (c->bias || c->problem.relu || c->problem.sums) && library_type(c) == c->problem.type;
    for (int64_t limit = largest_workspace(c);;
         limit = limit > SMALLEST_WORKSPACE ? limit / 4 : 0) {
        if (fuses)
            GT_TRY(run_library(c, true, limit, done));
        if (!*done)
            GT_TRY(run_library(c, false, limit, done));
        if (*done || limit == 0 || !c->lane->short_of_memory)
            return GT_OK;
    }
}

static gt_status run_somehow(convolution *c, const gt_task *task) {
    if (is_thin(c))
        return run_thin(c);
    if (c->lane->mode == GT_COMPILING) {
        GT_TRY(repack(c, c->w, NULL, PADDED_CHANNELS, c->problem.kind != GT_OP_CONV));
        if (library_type(c) != c->problem.type)
            GT_TRY(repack(c, c->x, NULL, (int)c->x->size[1], false));
        return run_plain(c);
    }
    bool done = false;
    if (c->phased)
        GT_TRY(run_library(c, false, largest_workspace(c), &done));
    c->phased = false;
    if (!done)
        GT_TRY(run_library_somehow(c, &done));
    if (done)
        return GT_OK;
    gt_cuda_warn_of_plain_kernel(c->lane, task, "cuDNN");
    return run_plain(c);
}

static gt_status run_library_alone(gt_cuda_lane *lane, const gt_step *step) {
    convolution c = describe(lane, step->task, false);
    bool done = false;
    GT_TRY(run_library_somehow(&c, &done));
    return done ? GT_OK : GT_EDEVICE;
}

static gt_status run_in_phases(gt_cuda_lane *lane, const gt_step *step) {
    convolution c = describe(lane, step->task, false);
    bool done = false;
    c.phased = true;
    GT_TRY(run_library(&c, false, largest_workspace(&c), &done));
    return done ? GT_OK : GT_EDEVICE;
}

static bool gains_by_phases(const convolution *c, const gt_step *step) {
    if (!gt_phases_suit(&c->lane->base.ctx->settings, step->task) ||
        library_type(c) != c->problem.type)
        return false;
    gt_contest_hold(c->lane, step, run_in_phases, run_library_alone);
    return !gt_contest_is_lost(&c->lane->base, step->task, GT_FOR_ITSELF);
}

gt_status gt_cuda_conv(gt_cuda_lane *lane, const gt_step *step) {
    if (gt_first_layer_takes(step->task, lane->gpu->card.capability))
        return gt_cuda_first_layer(lane, step);
    gt_launcher *own = own_launcher(lane, step);
    if (own) {
        gt_contest_hold(lane, step, own, run_library_alone);
        return own(lane, step);
    }
    const gt_program *epilogue = step->program; /* a ReLU, or a batch normalisation's sums */
    convolution c = describe(lane, step->task, epilogue && epilogue->instruction_count);
    gt_view rectified = *c.y;
    if (c.problem.relu) {
        rectified.data = gt_epilogue_result(step)->data;
        c.y = &rectified;
    }
    c.stats = epilogue && epilogue->tail_count ? epilogue->tails->task : NULL;
    c.problem.sums = c.stats != NULL;
    c.phased = gains_by_phases(&c, step);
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
