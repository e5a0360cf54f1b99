/* Softmax, and the losses over classes. */
#include "ops/softmax.h"

#include "door/transfer.h"
#include "ops/reduce.h"

static gt_status submit_softmax(gt_context *ctx, gt_op_kind kind, const char *name, gt_tensor *out,
                                const gt_tensor *first, const gt_tensor *shaped, bool logarithm) {
    GT_TRY(gt_check_floating(ctx, name, shaped));
    GT_TRY(gt_check_alike(ctx, name, out, shaped));
    if (shaped->dim < 1 || shaped->dim > 4)
        return gt_fail(ctx, GT_EINVAL, "%s: expected 1 to 4 dimensions, got a %s input", name,
                       gt_shape_text(shaped).text);
    GT_TRY(gt_result_resize_as(ctx, out, shaped));
    gt_op op = {kind, name, .n = {logarithm}};
    if (kind == GT_OP_SOFTMAX)
        op.softmax = (gt_softmax_operands){.output = out, .input = first};
    else
        op.softmax_grad =
            (gt_softmax_grad_operands){.grad_input = out, .grad_output = first, .output = shaped};
    gt_split_at(shaped, shaped->dim % 2 == 0, &op.n[1]);
    return gt_submit(ctx, &op);
}

gt_status gt_softmax(gt_context *ctx, gt_tensor *y, const gt_tensor *x, bool logarithm) {
    return submit_softmax(ctx, GT_OP_SOFTMAX, "softmax", y, x, x, logarithm);
}

gt_status gt_softmax_grad(gt_context *ctx, gt_tensor *dx, const gt_tensor *dy, const gt_tensor *y,
                          bool logarithm) {
    GT_TRY(gt_check_alike(ctx, "softmax", y, dy));
    GT_TRY(gt_check_shape(ctx, "softmax", "gradOutput", dy, y->dim, y->size));
    return submit_softmax(ctx, GT_OP_SOFTMAX_GRAD, "softmax_grad", dx, dy, y, logarithm);
}

static const char *loss_name(const gt_class_loss_args *args) {
    return args->logits ? "cross_entropy" : "class_nll";
}

static gt_status check_loss(gt_context *ctx, const gt_class_loss_args *args) {
    const char *name = loss_name(args);
    const gt_tensor *x = args->x, *labels = args->labels;
    GT_TRY(gt_check_floating(ctx, name, x));
    if (x->dim != 1 && x->dim != 2)
        return gt_fail(ctx, GT_EINVAL, "%s: expected a samples x classes input, got a %s one", name,
                       gt_shape_text(x).text);
    int64_t classes = x->size[x->dim - 1], samples = gt_tensor_count(x) / classes;
    if (gt_tensor_count(labels) != samples)
        return gt_fail(ctx, GT_EINVAL, "%s: expected %" PRId64 " labels for a %s input, got %s",
                       name, samples, gt_shape_text(x).text, gt_shape_text(labels).text);
    GT_TRY(gt_check_exact(ctx, name, "labels", labels, classes));
    if (labels->cuda)
        GT_TRY(gt_check_beside(ctx, name, x, labels));
    GT_TRY(gt_check_beside(ctx, name, x, args->weights));
    GT_TRY(gt_check_shape(ctx, name, "class weights", args->weights, 1, &classes));
    GT_TRY(gt_check_floating(ctx, name, args->total_weight));
    return gt_check_beside(ctx, name, x, args->total_weight);
}

static gt_status submit_loss(gt_context *ctx, gt_op_kind kind, const gt_class_loss_args *args,
                             const gt_tensor *out, gt_scalar scale) {
    GT_TEMPORARY(holder);
    gt_tensor labels, rows = args->x->dim == 1 ? gt_unsqueezed(args->x, 0) : *args->x;
    GT_TRY(
        gt_as_dense(ctx, &labels, &holder, args->labels, args->labels->type, rows.storage->device));
    gt_op op = {kind, loss_name(args), .n = {args->logits, args->ignored, args->average},
                .k = {scale}};
    if (kind == GT_OP_CLASS_LOSS)
        op.class_loss = (gt_class_loss_operands){.loss = out,
                                                 .total_weight = args->total_weight,
                                                 .input = &rows,
                                                 .labels = &labels,
                                                 .class_weights = args->weights};
    else
        op.class_loss_grad = (gt_class_loss_grad_operands){.grad_input = out,
                                                           .total_weight = args->total_weight,
                                                           .input = &rows,
                                                           .labels = &labels,
                                                           .class_weights = args->weights};
    return gt_submit(ctx, &op);
}

gt_status gt_class_loss(gt_context *ctx, const gt_class_loss_args *args, double *loss) {
    GT_TRY(check_loss(ctx, args));
    GT_TRY(gt_result_resize(ctx, args->total_weight, args->x, 1, &(int64_t){1}));
    gt_mailbox mailbox;
    gt_scalar value;
    GT_TRY(gt_mailbox_open(ctx, &mailbox, args->x->storage->device, GT_F64));
    GT_TRY(submit_loss(ctx, GT_OP_CLASS_LOSS, args, &mailbox.tensor, gt_whole(1)));
    GT_TRY(gt_mailbox_read(ctx, &mailbox, &value));
    *loss = value.value;
    return GT_OK;
}

gt_status gt_class_loss_into(gt_context *ctx, const gt_class_loss_args *args, gt_tensor *loss) {
    GT_TRY(check_loss(ctx, args));
    if (loss->type != GT_F64)
        return gt_fail(ctx, GT_EINVAL, "%s: expected a tensor of doubles for the loss, got a %s",
                       loss_name(args), gt_type_text(loss).text);
    GT_TRY(gt_check_beside(ctx, loss_name(args), args->x, loss));
    GT_TRY(gt_result_resize(ctx, args->total_weight, args->x, 1, &(int64_t){1}));
    GT_TRY(gt_result_resize(ctx, loss, args->x, 1, &(int64_t){1}));
    return submit_loss(ctx, GT_OP_CLASS_LOSS, args, loss, gt_whole(1));
}

gt_status gt_class_loss_grad(gt_context *ctx, const gt_class_loss_args *args, gt_tensor *dx,
                             gt_scalar scale) {
    GT_TRY(check_loss(ctx, args));
    GT_TRY(gt_check_alike(ctx, loss_name(args), dx, args->x));
    double loss;
    if (gt_tensor_count(args->total_weight) != 1)
        GT_TRY(gt_class_loss(ctx, args, &loss));
    GT_TRY(gt_result_resize_as(ctx, dx, args->x));
    return submit_loss(ctx, GT_OP_CLASS_LOSS_GRAD, args, dx, scale);
}

gt_status gt_logit_loss(gt_context *ctx, gt_tensor *loss, const gt_tensor *logits,
                        const gt_tensor *labels, int64_t ignored, bool gradient) {
    gt_class_loss_args args = {logits, labels, NULL, loss, .logits = true};
    const char *name = loss_name(&args);
    GT_TRY(check_loss(ctx, &args));
    if (logits->dim != 2 || (logits->stride[1] != 1 && logits->size[1] > 1))
        return gt_fail(ctx, GT_EINVAL, "%s: expected rows of adjacent logits", name);
    GT_TRY(gt_result_resize(ctx, loss, logits, 1, &(int64_t){1}));
    GT_TEMPORARY(holder);
    gt_tensor beside;
    GT_TRY(gt_as_dense(ctx, &beside, &holder, labels, labels->type, logits->storage->device));
    return gt_submit(ctx,
                     &(gt_op){GT_OP_LOGIT_LOSS, name,
                              .logit_loss = {.loss = loss, .logits = logits, .labels = &beside},
                              .n = {ignored, gradient}});
}
