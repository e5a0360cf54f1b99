/* Normalising each row of a tensor by its own statistics. */
#include "ops/layer_norm.h"

static const char name[] = "layer_norm";

static gt_status check_layer(gt_context *ctx, const gt_layer_norm_layer *layer,
                             const gt_tensor *x) {
    GT_TRY(gt_check_floating(ctx, name, x));
    if (x->dim == 0 || layer->columns < 1 || gt_tensor_count(x) % layer->columns)
        return gt_fail(ctx, GT_EINVAL, "%s: expected rows of %" PRId64 " features, got a %s input",
                       name, layer->columns, gt_shape_text(x).text);
    const gt_tensor *vectors[] = {layer->weight, layer->bias, layer->dweight, layer->dbias};
    for (int i = 0; i < GT_COUNT(vectors); i++) {
        if (vectors[i])
            GT_TRY(gt_check_alike(ctx, name, vectors[i], x));
        GT_TRY(gt_check_shape(ctx, name, "parameters", vectors[i], 1, &layer->columns));
    }
    return GT_OK;
}

gt_status gt_layer_norm(gt_context *ctx, const gt_layer_norm_layer *layer, gt_tensor *y,
                        const gt_tensor *x) {
    GT_TRY(check_layer(ctx, layer, x));
    GT_TRY(gt_check_alike(ctx, name, y, x));
    GT_TRY(gt_result_resize_as(ctx, y, x));
    gt_op op = {
        GT_OP_LAYER_NORM, name,
        .layer_norm = {.output = y, .input = x, .weight = layer->weight, .bias = layer->bias},
        .n = {layer->columns, layer->centred}, .k = {layer->epsilon}};
    return gt_submit(ctx, &op);
}

gt_status gt_layer_norm_grad(gt_context *ctx, const gt_layer_norm_layer *layer, gt_tensor *dx,
                             const gt_tensor *x, const gt_tensor *dy, gt_scalar scale) {
    GT_TRY(check_layer(ctx, layer, x));
    GT_TRY(gt_check_alike(ctx, name, x, dy));
    GT_TRY(gt_check_shape(ctx, name, "gradOutput", dy, x->dim, x->size));
    GT_TRY(gt_check_alike(ctx, name, x, dx));
    if (dx)
        GT_TRY(gt_result_resize_as(ctx, dx, x));
    else if (!layer->dweight && !layer->dbias)
        return GT_OK;
    gt_op op = {GT_OP_LAYER_NORM_GRAD, "layer_norm_grad",
                .layer_norm_grad = {.grad_output = dy,
                                    .input = x,
                                    .weight = layer->weight,
                                    .grad_input = dx,
                                    .grad_weight = layer->dweight,
                                    .grad_bias = layer->dbias},
                .n = {layer->columns, layer->centred}, .k = {layer->epsilon, scale}};
    return gt_submit(ctx, &op);
}
