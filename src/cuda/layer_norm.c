/* The launchers of layer normalisation. */
#include "cuda/kernel.h"

enum { MOST_HELD = 3 }; /* more packs than that spill out of a thread's registers */

/* Finds the kernel, and how many blocks would give each row a group of threads. */
static gt_status prepare(gt_cuda_lane *lane, const gt_task *task, gt_layer_norm_arguments *p,
                         const gt_kernel **kernel, gt_grid *grid) {
    bool forward = task->kind == GT_OP_LAYER_NORM;
    const gt_view *x = forward ? &task->layer_norm->input : &task->layer_norm_grad->input;
    const gt_view *weight = forward ? &task->layer_norm->weight : &task->layer_norm_grad->weight;
    *p = (gt_layer_norm_arguments){.x = x->data,
                                   .weight = weight->data,
                                   .rows = x->count / task->n[0],
                                   .columns = task->n[0],
                                   .centred = (int)task->n[1],
                                   .epsilon = task->k[0].value};
    int width = gt_pack_width(task, x->type, p->columns);
    int64_t packs = p->columns / width;
    int group = packs <= 8 ? 8 : packs <= INT64_C(32) * MOST_HELD ? 32 : GT_BLOCK;
    int64_t held = GT_CEIL_DIV(packs, group);
    *grid = (gt_grid){GT_CEIL_DIV(p->rows * group, GT_BLOCK), GT_BLOCK, 0};
    return gt_cuda_kernel(lane, kernel, "layer_norm.cu", "gt_%s<%s, %d, %d, %d>",
                          gt_op_infos[task->kind].name, gt_c_type(x), width, group,
                          held <= MOST_HELD ? (int)held : 0);
}

gt_status gt_cuda_layer_norm(gt_cuda_lane *lane, const gt_step *step) {
    gt_layer_norm_arguments p;
    const gt_kernel *kernel;
    gt_grid grid;
    GT_TRY(prepare(lane, step->task, &p, &kernel, &grid));
    p.out = step->task->layer_norm->output.data;
    p.bias = step->task->layer_norm->bias.data;
    return GT_CUDA_RUN(lane, kernel, grid, &p);
}

gt_status gt_cuda_layer_norm_grad(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *task = step->task;
    const gt_view *dweight = &task->layer_norm_grad->grad_weight;
    const gt_view *dbias = &task->layer_norm_grad->grad_bias;
    gt_layer_norm_arguments p;
    const gt_kernel *kernel;
    gt_grid grid;
    GT_TRY(prepare(lane, task, &p, &kernel, &grid));
    p.dy = task->layer_norm_grad->grad_output.data;
    p.out = task->layer_norm_grad->grad_input.data;
    if (step->program) { /* it adds a residual's gradient */
        p.addend = gt_epilogue_input(step)->data;
        p.out = gt_epilogue_result(step)->data;
    }
    grid.blocks = GT_MIN(grid.blocks, kernel->resident);
    if (!dweight->data && !dbias->data)
        return GT_CUDA_RUN(lane, kernel, grid, &p);
    GT_TRY(gt_cuda_workspace(lane, grid.blocks * p.columns * 16, (char **)&p.partials));
    GT_TRY(GT_CUDA_RUN(lane, kernel, grid, &p));
    const gt_view *late[] = {dweight->data ? dweight : dbias, dbias->data ? dbias : dweight};
    gt_graph_end_bulk(lane, late, GT_COUNT(late));
    gt_channel_arguments sums = {.partials = p.partials,
                                 .operand = {dweight->data, dbias->data},
                                 .channels = p.columns,
                                 .parts = (int)grid.blocks,
                                 .fresh = task->fresh >> GT_PLACE(layer_norm_grad, grad_weight),
                                 .k = {task->k[1].value}};
    GT_TRY(gt_cuda_kernel(lane, &kernel, "channels.cu", "gt_finish_layer_norm<%s, %s>",
                          gt_c_type_or_void(dweight), gt_c_type_or_void(dbias)));
    grid.blocks = GT_CEIL_DIV(p.columns, GT_CHANNEL_WIDTH);
    return GT_CUDA_RUN(lane, kernel, grid, &sums);
}
