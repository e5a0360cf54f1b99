/* Softmax, and the losses over classes, on the CPU. */
#include <stdlib.h>
#include <string.h>

#include "cpu/kernels.h"
#include "cpu/vector_math.h"

#define GT_TEMPLATE "kernels/cpu/softmax.h"
#include "cpu/both_reals.h"

/* The byte at which line i of an outer x classes x inner array starts. */
static int64_t line_start(const gt_task *task, int64_t i) {
    int64_t inner = task->n[3];
    return (i / inner * task->n[2] * inner + i % inner) * gt_dtype_size(task->softmax->output.type);
}

gt_status gt_cpu_softmax(gt_context *ctx, const gt_task *task) {
    (void)ctx;
    const gt_view *y = &task->softmax->output;
#pragma omp parallel for schedule(static) if (y->count >= GT_PARALLEL / 4)
    for (int64_t i = 0; i < task->n[1] * task->n[3]; i++) {
        int64_t at = line_start(task, i);
        GT_BY_TYPE(y->type, softmax_line)
        (y->data + at, task->softmax->input.data + at, task->n[3], task->n[2], task->n[0], 1, 0);
    }
    return GT_OK;
}

gt_status gt_cpu_softmax_grad(gt_context *ctx, const gt_task *task) {
    (void)ctx;
    const gt_view *dx = &task->softmax_grad->grad_input;
#pragma omp parallel for schedule(static) if (dx->count >= GT_PARALLEL / 4)
    for (int64_t i = 0; i < task->n[1] * task->n[3]; i++) {
        int64_t at = line_start(task, i);
        GT_BY_TYPE(dx->type, softmax_grad_line)
        (dx->data + at, task->softmax_grad->grad_output.data + at,
         task->softmax_grad->output.data + at, task->n[3], task->n[2], task->n[0]);
    }
    return GT_OK;
}

static char *element(const gt_view *view, int64_t i) {
    return view->data + i * gt_dtype_size(view->type);
}

static double get(const gt_view *view, int64_t i) {
    return gt_element_load(view->type, element(view, i)).value;
}

/* The weight of a row, and through *label its class from 0; -1 for a row that is ignored. */
static double row_weight(const gt_task *task, int64_t row, int64_t *label) {
    double value = get(&task->class_loss->labels, row);
    *label = value == (double)task->n[1] ? -1 : (int64_t)value - 1;
    return *label < 0                             ? 0
           : task->class_loss->class_weights.data ? get(&task->class_loss->class_weights, *label)
                                                  : 1;
}

static double row_loss(const gt_task *task, int64_t row, int64_t label) {
    const gt_view *x = &task->class_loss->input;
    int64_t classes = x->size[1];
    if (!task->n[0])
        return -get(x, row * classes + label);
    return -GT_BY_TYPE(x->type, softmax_line)(0, element(x, row * classes), 1, classes, 0, 1,
                                              label);
}

static gt_status forward(gt_context *ctx, const gt_task *task) {
    const gt_view *x = &task->class_loss->input;
    double(*rows)[2], loss = 0, total = 0;
    GT_TRY(gt_cpu_scratch(ctx, x->size[0] * (int64_t)sizeof *rows, &rows));
#pragma omp parallel for schedule(static) if (x->count >= GT_PARALLEL / 4)
    for (int64_t row = 0; row < x->size[0]; row++) {
        int64_t label;
        rows[row][1] = row_weight(task, row, &label);
        rows[row][0] = rows[row][1] == 0 ? 0 : rows[row][1] * row_loss(task, row, label);
    }
    for (int64_t row = 0; row < x->size[0]; row++) {
        loss += rows[row][0];
        total += rows[row][1];
    }
    free(rows);
    loss = task->n[2] && total != 0 ? loss / total : loss;
    gt_element_store(task->class_loss->loss.type, task->class_loss->loss.data, gt_real(loss));
    gt_element_store(task->class_loss->total_weight.type, task->class_loss->total_weight.data,
                     gt_real(total));
    return GT_OK;
}

static void backward(const gt_task *task) {
    const gt_view *dx = &task->class_loss_grad->grad_input, *x = &task->class_loss_grad->input;
    int64_t classes = x->size[1];
    double total = get(&task->class_loss_grad->total_weight, 0);
    double factor = task->k[0].value * (!task->n[2] ? 1 : total > 0 ? 1 / total : 0);
#pragma omp parallel for schedule(static) if (x->count >= GT_PARALLEL / 4)
    for (int64_t row = 0; row < x->size[0]; row++) {
        int64_t label, first = row * classes;
        double weight = factor * row_weight(task, row, &label);
        bool logits = task->n[0] && label >= 0;
        /* In 16 bits, a probability near 1 would be rounded before the 1 is taken from it. */
        bool apart = logits && gt_dtype_is_half(x->type);
        double own = apart ? weight * expm1(-row_loss(task, row, label)) : 0;
        if (logits)
            GT_BY_TYPE(x->type, softmax_line)
        (element(dx, first), element(x, first), 1, classes, false, weight, 0);
        else memset(element(dx, first), 0, (size_t)(classes * gt_dtype_size(dx->type)));
        if (label >= 0)
            gt_element_store(dx->type, element(dx, first + label),
                             gt_real(apart ? own : get(dx, first + label) - weight));
    }
}

gt_status gt_cpu_class_loss(gt_context *ctx, const gt_task *task) {
    const gt_view *x = &task->class_loss->input;
    for (int64_t row = 0; row < x->size[0]; row++) {
        double label = get(&task->class_loss->labels, row);
        if (label != (double)task->n[1] && !(label >= 1 && trunc(label) <= (double)x->size[1]))
            return gt_fail_index(ctx, task->name, "label", label, x->size[1]);
    }
    if (task->kind == GT_OP_CLASS_LOSS)
        return forward(ctx, task);
    backward(task);
    return GT_OK;
}

gt_status gt_cpu_logit_loss(gt_context *ctx, const gt_task *task) {
    double total = 0;
    const gt_view *logits = &task->logit_loss->logits;
    gt_view sum = {(char *)&total, .count = 1, .type = GT_F64};
    gt_class_loss_views views = {.loss = task->logit_loss->loss,
                                 .total_weight = sum,
                                 .input = *logits,
                                 .labels = task->logit_loss->labels};
    gt_task part = {GT_OP_CLASS_LOSS, task->name, .class_loss = &views,
                    .n = {true, task->n[0], true}, .k = {gt_whole(logits->size[0])}};
    GT_TRY(gt_cpu_class_loss(ctx, &part));
    part.class_loss_grad = &(gt_class_loss_grad_views){
        .grad_input = *logits, .total_weight = sum, .input = *logits, .labels = views.labels};
    if (task->n[1])
        backward(&part);
    return GT_OK;
}
