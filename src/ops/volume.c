/* 3-D convolution. */
#include "ops/volume.h"

#include <math.h>

#include "core/volume.h"
#include "ops/norm.h"
#include "ops/planes.h"
#include "ops/pointwise.h"

/* Kernels work out positions within a frame in 32 bits. */
enum { MAX_SIDE = 1 << 28, MAX_SETTING = 1 << 14, AXES = 3 };
enum { STRIDES = 0, PADS = AXES, DILATIONS = 2 * AXES };

static const char name[] = "volume_conv";

static gt_status check(gt_context *ctx, const gt_volume_conv_args *args) {
    const gt_tensor *x = args->x, *filters = args->filters;
    GT_TRY(gt_check_floating(ctx, name, x));
    GT_TRY(gt_check_alike(ctx, name, filters, x));
    GT_TRY(gt_check_alike(ctx, name, filters, args->y));
    int planes = x->dim - 1 - AXES;
    if (planes < 0 || planes > 1 || filters->dim != 2 + AXES || filters->size[1] != x->size[planes])
        return gt_fail(ctx, GT_EINVAL,
                       "%s: expected KxCxTxHxW weights and volumes of C channels, got %s and %s",
                       name, gt_shape_text(filters).text, gt_shape_text(x).text);
    gt_tensor shape = *x;
    shape.size[planes] = filters->size[0];
    for (int axis = 0; axis < AXES; axis++) {
        int64_t stride = args->settings[STRIDES + axis], pad = args->settings[PADS + axis];
        int64_t dilation = args->settings[DILATIONS + axis], kernel = filters->size[2 + axis];
        if (GT_MIN(stride, dilation) < 1 || pad < 0 ||
            GT_MAX(GT_MAX(stride, dilation), GT_MAX(pad, kernel)) > MAX_SETTING)
            return gt_fail(
                ctx, GT_EINVAL,
                "%s: expected windows, strides and dilations from 1, and padding from 0, to %d",
                name, MAX_SETTING);
        int64_t *side = &shape.size[planes + 1 + axis],
                room = *side + 2 * pad - dilation * (kernel - 1) - 1;
        if (room < 0 || *side > MAX_SIDE)
            return gt_fail(ctx, GT_EINVAL, "%s: a %s input does not suit %s weights", name,
                           gt_shape_text(x).text, gt_shape_text(filters).text);
        *side = room / stride + 1;
    }
    return gt_check_shape(ctx, name, "an output", args->y, shape.dim, shape.size);
}

/* Views volumes as core/volume.h tells; a copy that `holder` owns, if they have gaps. */
static gt_status as_image(gt_context *ctx, gt_tensor *image, gt_tensor *holder,
                          const gt_tensor *volumes) {
    GT_TRY(gt_as_dense(ctx, image, holder, volumes, volumes->type, volumes->storage->device));
    const int64_t *end = volumes->size + volumes->dim;
    *image = gt_reshaped(
        image, 4,
        (int64_t[]){volumes->dim == 2 + AXES ? end[-5] : 1, end[-4], end[-3], end[-2] * end[-1]});
    return GT_OK;
}

/* For an image that two ops read: the door would make a channels-last copy for each. */
static gt_status arrange_once(gt_context *ctx, gt_tensor *image, gt_tensor *holder) {
    int64_t channels = image->size[1], row = channels * image->size[3];
    if (!image->cuda ||
        gt_channels_as_held(image, channels, image->size[2] * image->size[3]) == channels)
        return GT_OK;
    gt_tensor_init(holder, image->type, true);
    GT_TRY(gt_tensor_resize_on(ctx, holder, image->storage->device, 4, image->size,
                               (int64_t[]){row * image->size[2], 1, row, channels}));
    GT_TRY(gt_submit_copy(ctx, holder, image));
    *image = *holder;
    return GT_OK;
}

/* With the gradient of the filters, `bias` gets `scale` times its own. */
static gt_status submit(gt_context *ctx, gt_op op, const gt_volume_conv_args *args,
                        const gt_tensor *result, const gt_tensor *bias, gt_scalar scale) {
    GT_TRY(gt_check_alike(ctx, name, args->filters, bias));
    GT_TRY(gt_check_shape(ctx, name, "a bias", bias, 1, args->filters->size));
    GT_TEMPORARY(arranged);
    GT_TEMPORARY(x_holder);
    GT_TEMPORARY(y_holder);
    GT_TEMPORARY(filters_holder);
    gt_tensor x, y, filters;
    GT_TRY(as_image(ctx, &x, &x_holder, args->x));
    GT_TRY(as_image(ctx, &y, &y_holder, args->y));
    GT_TRY(as_image(ctx, &filters, &filters_holder, args->filters));
    if (bias && op.kind == GT_OP_VOLUME_CONV_GRAD_WEIGHT) {
        GT_TRY(arrange_once(ctx, &y, &arranged));
        GT_TRY(gt_channel_sum(ctx, bias, &y, scale));
    }
    for (int axis = 0; axis < 2; axis++) {
        op.n[GT_KERNEL_H + axis] = args->filters->size[3 + axis];
        op.n[GT_STRIDE_H + axis] = args->settings[STRIDES + 1 + axis];
        op.n[GT_PAD_H + axis] = args->settings[PADS + 1 + axis];
        op.n[GT_DILATION_H + axis] = args->settings[DILATIONS + 1 + axis];
    }
    op.n[GT_STRIDE_T] = args->settings[STRIDES];
    op.n[GT_PAD_T] = args->settings[PADS];
    op.n[GT_DILATION_T] = args->settings[DILATIONS];
    op.n[GT_VOLUME_WIDTH] = args->x->size[args->x->dim - 1];
    op.name = gt_op_infos[op.kind].name;
    const gt_tensor *written = &filters;
    if (op.kind == GT_OP_VOLUME_CONV)
        op.volume_conv = (gt_volume_conv_operands){
            .output = written = &y, .input = &x, .weight = &filters, .bias = bias};
    else if (op.kind == GT_OP_VOLUME_CONV_GRAD_INPUT)
        op.volume_conv_grad_input = (gt_volume_conv_grad_input_operands){
            .grad_input = written = &x, .grad_output = &y, .weight = &filters};
    else
        op.volume_conv_grad_weight = (gt_volume_conv_grad_weight_operands){
            .grad_weight = &filters, .grad_output = &y, .input = &x};
    GT_TRY(gt_submit(ctx, &op));
    return written->storage == result->storage ? GT_OK : gt_submit_copy(ctx, result, written);
}

gt_status gt_volume_conv(gt_context *ctx, const gt_volume_conv_args *args, const gt_tensor *bias) {
    GT_TRY(check(ctx, args));
    return submit(ctx, (gt_op){GT_OP_VOLUME_CONV}, args, args->y, bias, gt_whole(1));
}

gt_status gt_volume_conv_grad_input(gt_context *ctx, const gt_volume_conv_args *args) {
    GT_TRY(check(ctx, args));
    return submit(ctx, (gt_op){GT_OP_VOLUME_CONV_GRAD_INPUT}, args, args->x, NULL, gt_whole(1));
}

gt_status gt_volume_conv_grad_weight(gt_context *ctx, const gt_volume_conv_args *args,
                                     const gt_tensor *dbias, gt_scalar scale) {
    const gt_tensor *sums = args->filters;
    GT_TRY(check(ctx, args));
    int exponent;
    if (sums->type == GT_F16 && frexp(scale.value, &exponent) == 0.5) /* before it is rounded */
        return submit(ctx,
                      (gt_op){GT_OP_VOLUME_CONV_GRAD_WEIGHT, .n = {[GT_HALVINGS] = 1 - exponent}},
                      args, sums, dbias, scale);
    if (scale.value == 1)
        return submit(ctx, (gt_op){GT_OP_VOLUME_CONV_GRAD_WEIGHT}, args, sums, dbias, scale);
    GT_TEMPORARY(unscaled); /* cuDNN would need a plan for each factor */
    GT_TRY(
        gt_tensor_create(ctx, &unscaled, sums->type, sums->storage->device, sums->dim, sums->size));
    gt_volume_conv_args apart = {args->y, args->x, &unscaled, args->settings};
    GT_TRY(submit(ctx, (gt_op){GT_OP_VOLUME_CONV_GRAD_WEIGHT, .overwrite = true}, &apart, &unscaled,
                  dbias, scale));
    return gt_apply(ctx, name, GT_PW_ADD_SCALED, sums, sums, &unscaled, scale);
}
