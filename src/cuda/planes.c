/* Launchers of the ops that treat each plane alike: resampling, and group normalisation's sums. */
#include "kernels/cuda/planes.h"

#include <math.h>

#include "cuda/kernel.h"
#include "kernels/norm.h"

enum { BUSY_THREADS = 1 << 18 };

static gt_divider divider_for(int64_t divisor) {
    unsigned shift = 0;
    while (INT64_C(1) << shift < divisor)
        shift++;
    uint64_t excess = (UINT64_C(1) << shift) - (uint64_t)divisor;
    return (gt_divider){(unsigned)divisor, (unsigned)((excess << 32) / (uint64_t)divisor + 1),
                        shift};
}

/* The most elements, up to 16 bytes of them, that divide `count`. The door has aligned the images.
 */
static int width_for(gt_dtype type, int64_t count) {
    int64_t bits = count | 16 / gt_dtype_size(type);
    return (int)(bits & -bits);
}

/* Threads to share a window: more while the card is not busy, and enough to read whole rows of a
 * row-major plane. Each keeps a few taps. */
static int split_for(const gt_task *task, int64_t items) {
    const gt_view *in = &task->resample->input, *out = &task->resample->output;
    int64_t taps = in->size[3] / out->size[3];
    int64_t across = in->size[1] == 1 ? task->n[GT_IN_SIDES + 2] / task->n[GT_OUT_SIDES + 2] : 0;
    int split = 1;
    for (int more = 8; more <= GT_BLOCK && taps >= INT64_C(4) * more &&
                       (items * split < BUSY_THREADS || 2 * across > more);
         more *= more == 8 ? 4 : 8)
        split = more;
    return split;
}

gt_status gt_cuda_resample(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *task = step->task;
    const gt_view *in = &task->resample->input, *out = &task->resample->output;
    gt_resample_arguments p = {out->data, in->data,
                               .bands = (const gt_band *)task->resample->bands.data};
    gt_window_rule rule = GT_WEIGHTED_SUM;
    if (task->kind == GT_OP_RESAMPLE) {
        p.weights = task->resample->weights.data;
    } else if (task->kind == GT_OP_WINDOW_MAX) {
        p.winners = (gt_long *)task->window_max->winners.data;
        p.starts = (const int *)task->window_max->starts.data;
        rule = p.starts ? GT_SHIFTED_MAX : GT_WINDOW_MAX;
    } else {
        rule = GT_WINDOW_MAX_GRAD;
        p.winners = (gt_long *)task->window_max_grad->winners.data;
    }
    bool apart = in->size[1] == 1;
    int width = width_for(apart ? GT_F32 : in->type, in->size[apart ? 0 : 1]);
    p.items = out->count / width;
    p.packs = divider_for(apart ? 1 : in->size[1] / width);
    for (int axis = 0; axis < GT_AXES; axis++) {
        p.in_sides[axis] = (int)task->n[GT_IN_SIDES + axis];
        p.out_sides[axis] = divider_for(task->n[GT_OUT_SIDES + axis]);
    }
    int split = split_for(task, p.items);
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "resample.cu", "gt_resample<%s, %d, %d, %s, %d, %s>",
                          gt_c_type(in), (int)rule, width, apart ? "true" : "false", split,
                          (in->count | out->count) <= INT32_MAX ? "unsigned" : "gt_ulong"));
    return GT_CUDA_RUN(lane, kernel,
                       ((gt_grid){GT_CEIL_DIV(p.items * split, GT_BLOCK), GT_BLOCK, 0}), &p);
}

/* The parameter's gradient is the operand at `place`. */
static gt_status add_samples(gt_cuda_lane *lane, const gt_task *task, const gt_group_arguments *p,
                             int place, int row) {
    const gt_view *sums = &task->arg[place];
    if (!sums->data)
        return GT_OK;
    int fresh = (int)(task->fresh >> place & 1);
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "group_norm.cu", "gt_add_samples<%s>", gt_c_type(sums)));
    return GT_CUDA_RUN(lane, kernel,
                       ((gt_grid){GT_CEIL_DIV(sums->count * 32, GT_BLOCK), GT_BLOCK, 0}), p, &row,
                       &sums->data, &fresh, &task->k[0].value);
}

gt_status gt_cuda_group_sums(gt_cuda_lane *lane, const gt_step *step) {
    enum { LEAST_TURNS = 8, MOST_TURNS = 128 }; /* of a thread, whose sums are not wide */
    const gt_task *task = step->task;
    bool forward = task->kind == GT_OP_GROUP_STATS;
    const gt_group_stats_views *v = task->group_stats;
    gt_group_arguments p = {.x = v->input.data,
                            .dy = forward ? NULL : task->group_grads->grad_output.data,
                            .table = v->table.data,
                            .weight = gt_vector_of(&v->weight),
                            .bias = forward ? gt_vector_of(&v->bias) : (gt_vector){0},
                            .planes = v->input.size[0] * v->input.size[1],
                            .pixels = v->input.size[3],
                            .channels = (int)v->table.size[2],
                            .held_channels = (int)v->input.size[1],
                            .group = (int)(v->table.size[2] / task->n[0]),
                            .epsilon = task->k[0].value};
    bool row_major = p.held_channels == 1;
    int width = width_for(v->input.type, row_major ? p.pixels : p.held_channels);
    int64_t steps = row_major ? p.pixels / width : p.pixels,
            walks = row_major ? p.planes : p.planes / width;
    int split = steps < 8 ? 1 : row_major && steps >= 64 ? 32 : row_major ? 8 : 4;
    int64_t turns = GT_MIN(GT_MAX(walks * steps / BUSY_THREADS, LEAST_TURNS), MOST_TURNS);
    p.parts = (int)GT_CEIL_DIV(steps, turns * split);
    GT_TRY(gt_cuda_workspace(lane, p.planes * p.parts * 2 * gt_dtype_size(v->table.type),
                             (char **)&p.partials));
    const char *type = gt_c_type(&v->input), *direction = forward ? "true" : "false";
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "group_norm.cu", "gt_plane_sums<%s, %s, %d, %d, %s>", type,
                          direction, width, split, row_major ? "true" : "false"));
    GT_TRY(GT_CUDA_RUN(lane, kernel,
                       ((gt_grid){GT_CEIL_DIV(walks * p.parts * split, GT_BLOCK), GT_BLOCK, 0}),
                       &p));
    GT_TRY(gt_cuda_kernel(lane, &kernel, "group_norm.cu", "gt_finish_groups<%s, %s>", type,
                          direction));
    GT_TRY(GT_CUDA_RUN(lane, kernel, ((gt_grid){p.planes / p.group, GT_BLOCK, 0}), &p));
    if (forward)
        return GT_OK;
    GT_TRY(add_samples(lane, task, &p, GT_PLACE(group_grads, grad_weight), GT_GROUP_DWEIGHT));
    return add_samples(lane, task, &p, GT_PLACE(group_grads, grad_bias), GT_GROUP_DBIAS);
}
