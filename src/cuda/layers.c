/* Launchers of pooling, softmax, the losses over classes and the optimisers' step. */
#include "cuda/program.h"

gt_status gt_cuda_pool(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *task = step->task;
    const gt_view *y = &task->pool->output, *x = &task->pool->input;
    gt_geometry g = gt_task_geometry(task);
    int width = 16 / gt_dtype_size(x->type);
    while (g.in_c % width)
        width /= 2;
    gt_program plain;
    gt_schedule before;
    gt_schedule_input(&before, step, GT_PLACE(pool, input), width, &plain);
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_fused_kernel(lane, &kernel, "pool.cuh", &before, NULL,
                                "gt_pool<%s, Before, %s, %d, %s>", gt_pooling_type(task).text,
                                gt_c_type(x), width,
                                (x->count | y->count) <= INT32_MAX ? "unsigned" : "gt_ulong"));
    return GT_CUDA_RUN(lane, kernel, gt_grid_for(y->count / width), before.words, &g, &y->data,
                       &task->pool->choice.data);
}

/* Threads that share a line of classes. */
static int group_for(int64_t classes) {
    return classes > 512 ? GT_BLOCK : classes > 32 ? 32 : classes > 4 ? 8 : 1;
}

/* Elements that a thread moves at once. Only long lines gain from more than one. */
static int width_for(const gt_task *task, gt_dtype type, int group) {
    int widest = 16 / gt_dtype_size(type);
    return group == GT_BLOCK && gt_pack_width(task, type, 0) == widest ? widest : 1;
}

gt_status gt_cuda_softmax(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *task = step->task;
    bool forward = task->kind == GT_OP_SOFTMAX;
    int64_t lines = task->n[1] * task->n[3];
    int group = task->n[3] > 1 ? 1 : group_for(task->n[2]);
    const gt_view *out = forward ? &task->softmax->output : &task->softmax_grad->grad_input;
    const gt_view *in = forward ? &task->softmax->input : &task->softmax_grad->output;
    const void *dy = forward ? NULL : task->softmax_grad->grad_output.data;
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "softmax.cu", "gt_softmax<%s, %d, %d, %s>", gt_c_type(out),
                          group, width_for(task, out->type, group), task->n[0] ? "true" : "false"));
    return GT_CUDA_RUN(lane, kernel, ((gt_grid){GT_CEIL_DIV(lines * group, GT_BLOCK), GT_BLOCK, 0}),
                       &out->data, &in->data, &dy, &lines, &task->n[2], &task->n[3]);
}

gt_status gt_cuda_class_loss(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *task = step->task;
    const gt_view *x = &task->class_loss->input;
    gt_loss_arguments p = {.out = task->class_loss->loss.data,
                           .x = x->data,
                           .total = gt_vector_of(&task->class_loss->total_weight),
                           .labels = gt_vector_of(&task->class_loss->labels),
                           .weights = gt_vector_of(&task->class_loss->class_weights),
                           .rows = x->size[0],
                           .classes = x->size[1],
                           .ignored = task->n[1],
                           .logits = (int)task->n[0],
                           .average = (int)task->n[2],
                           .factor = task->k[0].value,
                           .reporter = {lane->fault, task->name, "label"}};
    bool forward = task->kind == GT_OP_CLASS_LOSS;
    int group = forward && !p.logits ? 1 : group_for(p.classes);
    int threads =
        forward && group <= 32 ? 1024 : GT_BLOCK; /* so that a small batch is one launch */
    gt_grid grid = {GT_CEIL_DIV(p.rows * group, threads), threads, 0};
    const gt_kernel *kernel;
    if (!forward) {
        GT_TRY(gt_cuda_kernel(lane, &kernel, "softmax.cu", "gt_class_loss_grad<%s, %d, %d>",
                              gt_c_type(x), group, width_for(task, x->type, group)));
        return GT_CUDA_RUN(lane, kernel, grid, &p);
    }
    GT_TRY(gt_cuda_workspace(lane, grid.blocks > 1 ? grid.blocks * 16 : 0, (char **)&p.partials));
    GT_TRY(gt_cuda_kernel(lane, &kernel, "softmax.cu", "gt_class_loss<%s, %d, %d, %d>",
                          gt_c_type(x), group, width_for(task, x->type, group), threads));
    GT_TRY(GT_CUDA_RUN(lane, kernel, grid, &p));
    if (grid.blocks == 1)
        return GT_OK;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "softmax.cu", "gt_class_loss_total<>"));
    return GT_CUDA_RUN(lane, kernel, gt_grid_for(1), &p, &grid.blocks);
}

gt_status gt_cuda_logit_loss(gt_cuda_lane *lane, const gt_step *step) {
    enum { THREADS = 512, STATIC_BYTES = 4 << 10 };
    const gt_task *task = step->task;
    const gt_view *logits = &task->logit_loss->logits;
    gt_logit_arguments p = {logits->data,
                            gt_vector_of(&task->logit_loss->loss),
                            gt_vector_of(&task->logit_loss->labels),
                            logits->size[0],
                            logits->size[1],
                            logits->stride[0],
                            task->n[0],
                            .gradient = (int)task->n[1],
                            .reporter = {lane->fault, task->name, "label"}};
    int width = gt_pack_width(task, logits->type, p.rows > 1 ? p.stride : 0);
    int pack_bytes = width * gt_dtype_size(logits->type);
    /* Two blocks to a multiprocessor, so that one reads while the other writes. */
    int room = lane->gpu->card.shared_bytes / 2 - STATIC_BYTES;
    p.kept = p.gradient ? (int)GT_MIN(p.classes / width, room / pack_bytes) : 0;
    int threads = p.classes / width > 1024 ? THREADS : 64;
    GT_TRY(gt_cuda_workspace(lane, 8 * (1 + p.rows), (char **)&p.sums));
    const gt_kernel *kernel;
    gt_grid one_block = {1, 1024, 0};
    GT_TRY(gt_cuda_kernel(lane, &kernel, "logit_loss.cu", "gt_count_labels<>"));
    GT_TRY(GT_CUDA_RUN(lane, kernel, one_block, &p));
    GT_TRY(gt_cuda_kernel(lane, &kernel, "logit_loss.cu", "gt_logit_loss<%s, %d, %d>",
                          gt_c_type(logits), width, threads));
    GT_TRY(GT_CUDA_RUN(lane, kernel, ((gt_grid){p.rows, threads, p.kept * pack_bytes}), &p));
    GT_TRY(gt_cuda_kernel(lane, &kernel, "logit_loss.cu", "gt_mean_loss<>"));
    return GT_CUDA_RUN(lane, kernel, one_block, &p);
}

gt_status gt_cuda_update(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *task = step->task;
    gt_update_arguments p = {.count = task->update->parameters.count};
    uintptr_t addresses = 0;
    for (int i = 0; i < GT_COUNT(p.operand); i++)
        addresses |= (uintptr_t)(p.operand[i] = task->arg[i].data);
    double wide[GT_MAX_SCALARS];
    float narrow[GT_MAX_SCALARS];
    for (int i = 0; i < GT_MAX_SCALARS; i++)
        narrow[i] = (float)(wide[i] = task->k[i].value);
    bool doubles = task->update->parameters.type == GT_F64;
    int width = addresses % 16 ? 1 : doubles ? 2 : 4;
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "update.cu", "gt_update_all<%s, %d, %d, %d>",
                          gt_c_type(&task->update->parameters), (int)task->n[0], (int)task->n[1],
                          width));
    return GT_CUDA_RUN(lane, kernel, gt_grid_for(GT_CEIL_DIV(p.count, width)), &p,
                       doubles ? (void *)wide : narrow);
}
