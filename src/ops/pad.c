/* Padding images. */
#include "ops/pad.h"

/* Kernels work out positions within an image in 32 bits. */
enum { MAX_SIDE = 1 << 28 };

static gt_status padded_shape(gt_context *ctx, int64_t mode, const int64_t *margins,
                              const gt_tensor *x, gt_tensor *shape) {
    if (mode < GT_PAD_ZEROS || mode > GT_PAD_REPEAT)
        return gt_fail(ctx, GT_EINVAL, "pad: there is no mode %" PRId64, mode);
    if (x->dim != 3 && x->dim != 4)
        return gt_fail(ctx, GT_EINVAL, "pad: expected a 3-D image or a 4-D batch, got a %s input",
                       gt_shape_text(x).text);
    *shape = *x;
    for (int i = 0; i < 4; i++) {
        int d = x->dim - 2 + i / 2;
        if (margins[i] < -MAX_SIDE || margins[i] > MAX_SIDE || x->size[d] > MAX_SIDE ||
            x->size[x->dim - 3] > MAX_SIDE)
            return gt_fail(ctx, GT_EINVAL, "pad: expected sides and padding of at most %d",
                           MAX_SIDE);
        if (mode == GT_PAD_MIRROR && margins[i] >= x->size[d])
            return gt_fail(ctx, GT_EINVAL,
                           "pad: expected padding smaller than the image, got %" PRId64
                           " for a %s input",
                           margins[i], gt_shape_text(x).text);
        shape->size[d] += margins[i];
    }
    if (shape->size[x->dim - 2] < 1 || shape->size[x->dim - 1] < 1)
        return gt_fail(ctx, GT_EINVAL, "pad: cropping leaves nothing of a %s input",
                       gt_shape_text(x).text);
    return GT_OK;
}

static gt_status submit_images(gt_context *ctx, gt_op op, const gt_tensor *out,
                               const gt_tensor *in) {
    gt_tensor result = out->dim == 3 ? gt_unsqueezed(out, 0) : *out;
    gt_tensor source = in->dim == 3 ? gt_unsqueezed(in, 0) : *in;
    if (op.kind == GT_OP_PAD)
        op.pad = (gt_pad_operands){.output = &result, .input = &source};
    else
        op.pad_grad = (gt_pad_grad_operands){.grad_input = &result, .grad_output = &source};
    return gt_submit(ctx, &op);
}

gt_status gt_pad(gt_context *ctx, int64_t mode, const int64_t *margins, gt_tensor *y,
                 const gt_tensor *x) {
    gt_tensor shape, in = *x; /* y may be x */
    GT_TRY(gt_check_alike(ctx, "pad", y, x));
    GT_TRY(padded_shape(ctx, mode, margins, x, &shape));
    GT_TRY(gt_result_resize(ctx, y, x, shape.dim, shape.size));
    return submit_images(ctx, (gt_op){GT_OP_PAD, "pad", .n = {margins[0], margins[2], mode}}, y,
                         &in);
}

gt_status gt_pad_grad(gt_context *ctx, int64_t mode, const int64_t *margins, gt_tensor *dx,
                      const gt_tensor *x, const gt_tensor *dy) {
    gt_tensor shape, in = *dy;
    GT_TRY(gt_check_alike(ctx, "pad", dx, x));
    GT_TRY(gt_check_alike(ctx, "pad", x, dy));
    GT_TRY(padded_shape(ctx, mode, margins, x, &shape));
    GT_TRY(gt_check_shape(ctx, "pad", "gradOutput", dy, shape.dim, shape.size));
    gt_op op = {GT_OP_PAD_GRAD, "pad_grad", .n = {margins[0], margins[2], mode}};
    if (mode == GT_PAD_ZEROS) /* cropping undoes it */
        op = (gt_op){GT_OP_PAD, op.name, .n = {-margins[0], -margins[2], mode}};
    else
        GT_TRY(gt_check_floating(ctx, "pad", x));
    GT_TRY(gt_result_resize_as(ctx, dx, x));
    return submit_images(ctx, op, dx, &in);
}
