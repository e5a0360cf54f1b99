/* The table of ops.def, and work on views that every back end needs. */
#include "core/op.h"

gt_op_info gt_op_infos[GT_OP_COUNT + GT_MAX_CUSTOM_KINDS] = {
#define GT_OPERAND(name, access, layout) {#name, access, layout},
#define GT_OP(kind, name, flags, operands)                                                         \
    {#name, sizeof(gt_##name##_operands) / sizeof(gt_tensor *), flags, {operands}},
#include "core/ops.def"
#undef GT_OPERAND
};

bool gt_views_walk_alike(const gt_view *a, const gt_view *b) {
    if (a->type != b->type || a->dim != b->dim)
        return false;
    for (int d = 0; d < a->dim; d++)
        if (a->size[d] != b->size[d] || a->stride[d] != b->stride[d])
            return false;
    return true;
}

int64_t gt_view_traffic(const gt_view *view) {
    int64_t bytes = gt_dtype_size(view->type);
    for (int d = 0; d < view->dim; d++)
        bytes *= view->stride[d] ? view->size[d] : 1;
    return GT_MIN(bytes, view->bytes);
}

void gt_view_collapse(gt_view *view) {
    int kept = 0;
    for (int d = 0; d < view->dim; d++) {
        int64_t size = view->size[d], stride = view->stride[d];
        if (size == 1)
            continue;
        if (kept > 0 && view->stride[kept - 1] == size * stride)
            size *= view->size[--kept];
        view->size[kept] = size;
        view->stride[kept++] = stride;
    }
    if (kept == 0)
        view->size[0] = view->stride[0] = kept = 1;
    view->dim = kept;
}

unsigned gt_op_first_layer_operands(const gt_op *op) {
    bool forward = op->kind == GT_OP_CONV;
    if ((!forward && op->kind != GT_OP_CONV_GRAD_WEIGHT) || op->n[GT_GROUPS] != 1 ||
        (forward ? op->conv.input : op->conv_grad_weight.input)->size[1] >= GT_FEW_CHANNELS)
        return 0;
    return forward ? GT_BIT(conv, input) | GT_BIT(conv, weight)
                   : GT_BIT(conv_grad_weight, grad_weight) | GT_BIT(conv_grad_weight, input);
}

gt_geometry gt_task_geometry(const gt_task *task) {
    const gt_view *in, *out;
    if (task->kind == GT_OP_CONV)
        in = &task->conv->input, out = &task->conv->output;
    else if (task->kind == GT_OP_CONV_GRAD_INPUT)
        in = &task->conv_grad_input->grad_input, out = &task->conv_grad_input->grad_output;
    else if (task->kind == GT_OP_CONV_GRAD_WEIGHT)
        in = &task->conv_grad_weight->input, out = &task->conv_grad_weight->grad_output;
    else if (task->kind == GT_OP_UNFOLD)
        in = &task->unfold->image, out = &task->unfold->patches;
    else if (task->kind == GT_OP_FOLD)
        in = &task->fold->image, out = &task->fold->patches;
    else if (task->kind == GT_OP_POOL)
        in = &task->pool->input, out = &task->pool->output;
    else
        in = &task->pool_grad->grad_input, out = &task->pool_grad->grad_output;
    const int64_t *n = task->n;
    return (gt_geometry){
        in->size[0],         (int)in->size[1],      (int)in->size[2],      (int)in->size[3],
        (int)out->size[1],   (int)out->size[2],     (int)out->size[3],     (int)n[GT_KERNEL_H],
        (int)n[GT_KERNEL_W], (int)n[GT_STRIDE_H],   (int)n[GT_STRIDE_W],   (int)n[GT_PAD_H],
        (int)n[GT_PAD_W],    (int)n[GT_DILATION_H], (int)n[GT_DILATION_W], (int)n[GT_GROUPS]};
}
