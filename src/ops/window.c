/* Convolution and pooling. */
#include "ops/window.h"

#include <math.h>
#include <string.h>

#include "ops/norm.h"
#include "ops/pointwise.h"
#include "ops/unfolded.h"

/* Kernels work out positions within an image in 32 bits. */
enum { MAX_SIDE = 1 << 28, MAX_WINDOW = 1 << 14 };

static gt_tensor batched(const gt_tensor *t) { return t->dim == 3 ? gt_unsqueezed(t, 0) : *t; }

static gt_op window_op(gt_op_kind kind, const char *name, const int64_t *window) {
    gt_op op = {.kind = kind, .name = name};
    memcpy(op.n, window, (GT_GROUPS + 1) * sizeof *window);
    return op;
}

/* The output's shape, with the input's channels. */
static gt_status slide(gt_context *ctx, const char *name, const int64_t *window, bool round_up,
                       const gt_tensor *x, gt_tensor *shape) {
    static const char *const settings[] = {"kernel size", "stride", "padding", "dilation"};
    GT_TRY(gt_check_floating(ctx, name, x));
    for (int i = 0; i < GT_GROUPS; i++) {
        int least = i == GT_PAD_H || i == GT_PAD_W ? 0 : 1;
        if (window[i] < least || window[i] > MAX_WINDOW)
            return gt_fail(ctx, GT_EINVAL, "%s: expected a %s from %d to %d, got %" PRId64, name,
                           settings[i / 2], least, MAX_WINDOW, window[i]);
    }
    if (x->dim != 3 && x->dim != 4)
        return gt_fail(ctx, GT_EINVAL,
                       "%s: expected a 3-D image (channels x height x width) or a 4-D batch, got a "
                       "%s input",
                       name, gt_shape_text(x).text);
    *shape = *x;
    for (int axis = 0; axis < 2; axis++) {
        int64_t side = x->size[x->dim - 2 + axis], pad = window[GT_PAD_H + axis];
        int64_t stride = window[GT_STRIDE_H + axis];
        int64_t room = side + 2 * pad - window[GT_DILATION_H + axis] * (window[axis] - 1) - 1;
        if (side > MAX_SIDE || x->size[x->dim - 3] > MAX_SIDE)
            return gt_fail(ctx, GT_EINVAL, "%s: expected sides of at most %d, got a %s input", name,
                           MAX_SIDE, gt_shape_text(x).text);
        if (room < (round_up ? 1 - stride : 0))
            return gt_fail(ctx, GT_EINVAL,
                           "%s: a %s input with padding %s is too small for a %s window", name,
                           gt_shape_text(x).text, gt_sizes_text(2, window + GT_PAD_H).text,
                           gt_sizes_text(2, window).text);
        int64_t steps = (room + (round_up ? stride - 1 : 0)) / stride;
        /* The last window must start inside the image or its first padding. */
        shape->size[x->dim - 2 + axis] = steps + (round_up && steps * stride >= side + pad ? 0 : 1);
    }
    return GT_OK;
}

/* Checks a layer's tensors against each other. Gives the output's shape and 4-D weights. */
static gt_status check_conv(gt_context *ctx, const int64_t *window, const gt_tensor *x,
                            const gt_tensor *dy, const gt_tensor *weight, const gt_tensor *bias,
                            gt_tensor *shape, gt_tensor *filters) {
    const char *name = "conv";
    GT_TRY(gt_check_alike(ctx, name, weight, x));
    GT_TRY(gt_check_alike(ctx, name, weight, dy));
    GT_TRY(gt_check_alike(ctx, name, weight, bias));
    GT_TRY(slide(ctx, name, window, false, x, shape));
    int64_t taps = window[GT_KERNEL_H] * window[GT_KERNEL_W], groups = window[GT_GROUPS];
    *filters = *weight;
    if (weight->dim == 2 && weight->size[1] % taps == 0 && gt_tensor_is_contiguous(weight))
        *filters = gt_reshaped(weight, 4,
                               (int64_t[]){weight->size[0], weight->size[1] / taps,
                                           window[GT_KERNEL_H], window[GT_KERNEL_W]});
    if (filters->dim != 4 || filters->size[2] != window[GT_KERNEL_H] ||
        filters->size[3] != window[GT_KERNEL_W] || filters->size[0] > MAX_SIDE)
        return gt_fail(ctx, GT_EINVAL, "conv: expected weights of size KxCx%s, got %s",
                       gt_sizes_text(2, window).text, gt_shape_text(weight).text);
    if (groups < 1 || filters->size[0] % groups)
        return gt_fail(ctx, GT_EINVAL,
                       "conv: %" PRId64 " filters do not split into %" PRId64 " groups",
                       filters->size[0], groups);
    if (x->size[x->dim - 3] % groups || x->size[x->dim - 3] / groups != filters->size[1])
        return gt_fail(ctx, GT_EINVAL, "conv: expected %" PRId64 " input channels, got a %s input",
                       filters->size[1] * groups, gt_shape_text(x).text);
    shape->size[x->dim - 3] = filters->size[0];
    GT_TRY(gt_check_shape(ctx, name, "a bias", bias, 1, filters->size));
    return gt_check_shape(ctx, name, "gradOutput", dy, shape->dim, shape->size);
}

gt_status gt_conv(gt_context *ctx, const int64_t *window, gt_tensor *y, const gt_tensor *x,
                  const gt_tensor *weight, const gt_tensor *bias) {
    gt_tensor shape, filters;
    GT_TRY(check_conv(ctx, window, x, NULL, weight, bias, &shape, &filters));
    GT_TRY(gt_check_alike(ctx, "conv", weight, y));
    GT_TRY(gt_result_resize(ctx, y, x, shape.dim, shape.size));
    gt_tensor out = batched(y), in = batched(x);
    gt_op op = window_op(GT_OP_CONV, "conv", window);
    op.conv = (gt_conv_operands){.output = &out, .input = &in, .weight = &filters, .bias = bias};
    return gt_submit_conv(ctx, &op);
}

gt_status gt_conv_grad_input(gt_context *ctx, const int64_t *window, gt_tensor *dx,
                             const gt_tensor *x, const gt_tensor *dy, const gt_tensor *weight) {
    gt_tensor shape, filters;
    GT_TRY(check_conv(ctx, window, x, dy, weight, NULL, &shape, &filters));
    GT_TRY(gt_check_alike(ctx, "conv", weight, dx));
    GT_TRY(gt_result_resize_as(ctx, dx, x));
    gt_tensor out = batched(dx), in = batched(dy);
    gt_op op = window_op(GT_OP_CONV_GRAD_INPUT, "conv_grad_input", window);
    op.conv_grad_input =
        (gt_conv_grad_input_operands){.grad_input = &out, .grad_output = &in, .weight = &filters};
    return gt_submit_conv(ctx, &op);
}

gt_status gt_conv_grad_weight(gt_context *ctx, const int64_t *window, const gt_tensor *dweight,
                              const gt_tensor *dbias, const gt_tensor *x, const gt_tensor *dy,
                              gt_scalar scale) {
    gt_tensor shape, filters;
    GT_TRY(check_conv(ctx, window, x, dy, dweight, dbias, &shape, &filters));
    gt_tensor grad = batched(dy), in = batched(x);
    if (dbias)
        GT_TRY(gt_channel_sum(ctx, dbias, &grad, scale));
    gt_op op = window_op(GT_OP_CONV_GRAD_WEIGHT, "conv_grad_weight", window);
    op.conv_grad_weight =
        (gt_conv_grad_weight_operands){.grad_weight = &filters, .grad_output = &grad, .input = &in};
    int exponent;
    if (x->type == GT_F16 && frexp(scale.value, &exponent) == 0.5) { /* before it is rounded */
        op.n[GT_HALVINGS] = 1 - exponent;
        scale = gt_whole(1);
    }
    if (scale.value == 1)
        return gt_submit_conv(ctx, &op);
    GT_TEMPORARY(unscaled); /* cuDNN would need a plan for each factor */
    GT_TRY(gt_tensor_create(ctx, &unscaled, x->type, x->storage->device, 4, filters.size));
    op.conv_grad_weight.grad_weight = &unscaled;
    op.overwrite = true;
    GT_TRY(gt_submit_conv(ctx, &op));
    return gt_apply(ctx, op.name, GT_PW_ADD_SCALED, &filters, &filters, &unscaled, scale);
}

gt_status gt_bias_grad(gt_context *ctx, const gt_tensor *dbias, const gt_tensor *dy,
                       gt_scalar scale) {
    const char *name = "bias_grad";
    gt_tensor shape, grad = batched(dy);
    GT_TRY(slide(ctx, name, (int64_t[]){1, 1, 1, 1, 0, 0, 1, 1}, false, dy, &shape));
    GT_TRY(gt_check_alike(ctx, name, dbias, dy));
    GT_TRY(gt_check_shape(ctx, name, "a bias", dbias, 1, &grad.size[1]));
    return gt_channel_sum(ctx, dbias, &grad, scale);
}

static gt_status check_pool(gt_context *ctx, const int64_t *window, bool round_up,
                            const gt_tensor *x, const gt_tensor *result, const gt_tensor *choice,
                            gt_tensor *shape) {
    GT_TRY(gt_check_alike(ctx, "pool", result, x));
    GT_TRY(gt_check_beside(ctx, "pool", x, choice));
    GT_TRY(slide(ctx, "pool", window, round_up, x, shape));
    if (window[GT_PAD_H] > window[GT_KERNEL_H] / 2 || window[GT_PAD_W] > window[GT_KERNEL_W] / 2)
        return gt_fail(ctx, GT_EINVAL,
                       "pool: expected padding of at most half the %s window, got %s",
                       gt_sizes_text(2, window).text, gt_sizes_text(2, window + GT_PAD_H).text);
    int64_t mode = window[GT_POOL_MODE];
    bool dilated = window[GT_DILATION_H] > 1 || window[GT_DILATION_W] > 1;
    if (mode < GT_POOL_MAX || mode > GT_POOL_SUM || (mode == GT_POOL_MAX) != (choice != NULL) ||
        (dilated && !choice))
        return gt_fail(ctx, GT_EINVAL, "pool: only max pooling has indices and dilation");
    gt_dtype compact = window[GT_KERNEL_H] * window[GT_KERNEL_W] <= 256 ? GT_U8 : GT_I32;
    if (choice && choice->type != compact)
        return gt_fail(ctx, GT_EINVAL, "pool: expected a %s for the indices, got a %s",
                       gt_class_text(compact, x->cuda, "Tensor").text, gt_type_text(choice).text);
    return GT_OK;
}

static gt_status submit_pool(gt_context *ctx, gt_op op, const gt_tensor *out,
                             const gt_tensor *choice, const gt_tensor *in) {
    gt_tensor result = batched(out), source = batched(in), places = batched(choice ? choice : in);
    choice = choice ? &places : NULL;
    if (op.kind == GT_OP_POOL)
        op.pool = (gt_pool_operands){.output = &result, .choice = choice, .input = &source};
    else
        op.pool_grad = (gt_pool_grad_operands){
            .grad_input = &result, .choice = choice, .grad_output = &source};
    return gt_submit(ctx, &op);
}

gt_status gt_pool(gt_context *ctx, const int64_t *window, bool round_up, gt_tensor *y,
                  gt_tensor *choice, const gt_tensor *x) {
    gt_tensor shape;
    GT_TRY(check_pool(ctx, window, round_up, x, y, choice, &shape));
    GT_TRY(gt_result_resize(ctx, y, x, shape.dim, shape.size));
    if (choice)
        GT_TRY(gt_result_resize(ctx, choice, x, shape.dim, shape.size));
    return submit_pool(ctx, window_op(GT_OP_POOL, "pool", window), y, choice, x);
}

gt_status gt_pool_grad(gt_context *ctx, const int64_t *window, bool round_up, gt_tensor *dx,
                       const gt_tensor *choice, const gt_tensor *x, const gt_tensor *dy) {
    gt_tensor shape;
    GT_TRY(check_pool(ctx, window, round_up, x, dx, choice, &shape));
    GT_TRY(gt_check_alike(ctx, "pool", x, dy));
    GT_TRY(gt_check_shape(ctx, "pool", "gradOutput", dy, shape.dim, shape.size));
    GT_TRY(
        gt_check_shape(ctx, "pool", "the forward pass's indices", choice, shape.dim, shape.size));
    GT_TRY(gt_result_resize_as(ctx, dx, x));
    return submit_pool(ctx, window_op(GT_OP_POOL_GRAD, "pool_grad", window), dx, choice, dy);
}
