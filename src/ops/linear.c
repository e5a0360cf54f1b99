/* The fully connected layer. */
#include "ops/linear.h"

#include "door/aligned.h"
#include "ops/blas.h"
#include "ops/norm.h"

static const char name[] = "linear";

/* Views all dimensions but the last as one. An input that cannot be viewed so is copied into
 * `holder`; a result, which has none, is refused. */
static gt_status as_rows(gt_context *ctx, gt_tensor *rows, gt_tensor *holder, const gt_tensor *t) {
    *rows = t->dim == 1 ? gt_unsqueezed(t, 0) : *t;
    if (t->dim <= 2)
        return GT_OK;
    if (holder)
        GT_TRY(gt_as_dense(ctx, rows, holder, t, t->type, t->storage->device));
    else if (!gt_tensor_is_contiguous(t))
        return gt_fail(ctx, GT_EINVAL, "linear: the %s result must be contiguous",
                       gt_shape_text(t).text);
    int64_t columns = t->size[t->dim - 1];
    *rows = gt_reshaped(rows, 2, (int64_t[]){gt_tensor_count(t) / columns, columns});
    return GT_OK;
}

static gt_status prepare_result(gt_context *ctx, gt_tensor *rows, gt_tensor *result,
                                const gt_tensor *shape) {
    GT_TRY(gt_check_alike(ctx, name, shape, result));
    GT_TRY(gt_result_resize_as(ctx, result, shape));
    return as_rows(ctx, rows, NULL, result);
}

/* Checks x against the layer, and dy, if given, against both. Gives the output's shape. */
static gt_status check_layer(gt_context *ctx, const gt_linear_layer *layer, const gt_tensor *x,
                             const gt_tensor *dy, gt_tensor *shape) {
    const gt_tensor *weight = layer->weight;
    GT_TRY(gt_check_floating(ctx, name, weight));
    GT_TRY(gt_check_alike(ctx, name, weight, x));
    GT_TRY(gt_check_alike(ctx, name, weight, dy));
    GT_TRY(gt_check_alike(ctx, name, weight, layer->bias));
    if (weight->dim != 2)
        return gt_fail(ctx, GT_EINVAL, "linear: expected a matrix of weights, got a %s tensor",
                       gt_shape_text(weight).text);
    int64_t features = weight->size[1];
    if (x->dim < 1 || (x->dim > 2 && !layer->any_rank) || x->size[x->dim - 1] != features) {
        bool flattens = !layer->any_rank && x->dim > 1 && gt_tensor_count(x) % features == 0;
        return flattens ? gt_fail(ctx, GT_EINVAL,
                                  "linear: expected %" PRId64 " features per row, got a %s input; "
                                  "put nn.View(%" PRId64 ") before it",
                                  features, gt_shape_text(x).text, features)
                        : gt_fail(ctx, GT_EINVAL,
                                  "linear: expected %" PRId64 " features per row, got a %s input",
                                  features, gt_shape_text(x).text);
    }
    *shape = gt_narrowed(x, x->dim - 1, 0, weight->size[0]);
    GT_TRY(gt_check_shape(ctx, name, "a bias", layer->bias, 1, weight->size));
    return gt_check_shape(ctx, name, "gradOutput", dy, shape->dim, shape->size);
}

gt_status gt_linear(gt_context *ctx, const gt_linear_layer *layer, gt_tensor *y,
                    const gt_tensor *x) {
    GT_TEMPORARY(holder);
    gt_tensor shape, out, in;
    GT_TRY(check_layer(ctx, layer, x, NULL, &shape));
    GT_TRY(prepare_result(ctx, &out, y, &shape));
    GT_TRY(as_rows(ctx, &in, &holder, x));
    gt_tensor matrix = *layer->weight, vector;
    const gt_tensor *bias = layer->bias;
    if (gt_worth_aligning(ctx, &out, &in)) {
        GT_TRY(gt_aligned_weight(ctx, &matrix));
        if (bias) {
            vector = *bias;
            bias = &vector;
            GT_TRY(gt_aligned_weight(ctx, &vector));
        }
    }
    gt_tensor turned = gt_transposed(&matrix, 0, 1);
    return gt_gemm(ctx, name, &out, true, gt_whole(1), &in, &turned, bias);
}

gt_status gt_linear_grad_input(gt_context *ctx, const gt_linear_layer *layer, gt_tensor *dx,
                               const gt_tensor *x, const gt_tensor *dy, gt_scalar scale) {
    GT_TEMPORARY(holder);
    gt_tensor shape, out, in;
    GT_TRY(check_layer(ctx, layer, x, dy, &shape));
    GT_TRY(prepare_result(ctx, &out, dx, x));
    GT_TRY(as_rows(ctx, &in, &holder, dy));
    gt_tensor matrix = *layer->weight;
    if (gt_worth_aligning(ctx, &out, &in))
        GT_TRY(gt_aligned_weight(ctx, &matrix));
    return gt_gemm(ctx, "linear_grad_input", &out, true, scale, &in, &matrix, NULL);
}

gt_status gt_linear_grad_weight(gt_context *ctx, const gt_linear_layer *gradients,
                                const gt_tensor *x, const gt_tensor *dy, gt_scalar scale) {
    GT_TEMPORARY(x_holder);
    GT_TEMPORARY(dy_holder);
    gt_tensor shape, in, rows;
    GT_TRY(check_layer(ctx, gradients, x, dy, &shape));
    GT_TRY(as_rows(ctx, &in, &x_holder, x));
    GT_TRY(as_rows(ctx, &rows, &dy_holder, dy));
    gt_tensor turned = gt_transposed(&rows, 0, 1);
    if (gradients->bias)
        GT_TRY(gt_channel_sum(ctx, gradients->bias, &rows, scale));
    return gt_gemm(ctx, "linear_grad_weight", gradients->weight, false, scale, &turned, &in, NULL);
}
