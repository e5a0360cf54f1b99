/* Batch normalisation, and sums by channel. A layer is a reduction followed by an ordinary
 * element-wise op, so that it fuses with its neighbours on both sides. */
#include "ops/norm.h"

#include <math.h>

#include "kernels/numeric.h"

#include "kernels/norm.h"

static const char name[] = "batch_norm";

/* Views a batch of any rank from 2 up as NxCxHxW. */
static gt_status as_image(gt_context *ctx, gt_tensor *image, gt_tensor *holder,
                          const gt_tensor *x) {
    *image = *x;
    while (image->dim < 4)
        *image = gt_unsqueezed(image, image->dim);
    if (image->dim == 4)
        return GT_OK;
    int64_t size[] = {x->size[0], x->size[1], gt_tensor_count(x) / x->size[0] / x->size[1], 1};
    GT_TRY(gt_as_dense(ctx, image, holder, x, x->type, x->storage->device));
    *image = gt_reshaped(image, 4, size);
    return GT_OK;
}

gt_status gt_channel_sum(gt_context *ctx, const gt_tensor *sums, const gt_tensor *x,
                         gt_scalar scale) {
    GT_TEMPORARY(holder);
    gt_tensor image;
    GT_TRY(as_image(ctx, &image, &holder, x));
    return gt_submit(ctx, &(gt_op){GT_OP_CHANNEL_SUM, "bias_grad",
                                   .channel_sum = {.sums = sums, .input = &image}, .k = {scale}});
}

static gt_status check_layer(gt_context *ctx, const gt_batch_norm_layer *layer,
                             const gt_tensor *x) {
    GT_TRY(gt_check_floating(ctx, name, x));
    if (x->dim < 2)
        return gt_fail(ctx, GT_EINVAL, "%s: expected a batch of samples, got a %s input", name,
                       gt_shape_text(x).text);
    const gt_tensor *vectors[] = {layer->weight,           layer->bias,    layer->running_mean,
                                  layer->running_variance, layer->dweight, layer->dbias};
    for (int i = 0; i < GT_COUNT(vectors); i++) {
        const gt_tensor *vector = vectors[i];
        if (!vector)
            continue;
        GT_TRY(gt_dtype_math(vector->type) == gt_dtype_math(x->type)
                   ? gt_check_beside(ctx, name, vector, x)
                   : gt_check_alike(ctx, name, vector, x));
        if (gt_tensor_count(vector) != x->size[1])
            return gt_fail(ctx, GT_EINVAL, "%s: expected %" PRId64 " channels, got a %s input",
                           name, gt_tensor_count(vector), gt_shape_text(x).text);
    }
    return gt_check_statistics(ctx, name, layer->table, x);
}

static gt_tensor table_row(const gt_tensor *table, gt_norm_row row, const gt_tensor *like) {
    gt_tensor vector = gt_selected(table, 0, row);
    return gt_broadcast(&vector, like, 1);
}

gt_status gt_batch_norm(gt_context *ctx, const gt_batch_norm_layer *layer, gt_tensor *y,
                        const gt_tensor *x, double epsilon, double momentum) {
    GT_TRY(check_layer(ctx, layer, x));
    GT_TRY(gt_check_alike(ctx, name, y, x));
    if (!layer->training && !(layer->running_mean && layer->running_variance))
        return gt_fail(ctx, GT_EINVAL, "%s: evaluating needs running_mean and running_var", name);
    GT_TRY(gt_result_resize(ctx, layer->table, x, 2, (int64_t[]){GT_NORM_ROWS, x->size[1]}));
    GT_TRY(gt_result_resize_as(ctx, y, x));
    GT_TEMPORARY(holder);
    gt_tensor image;
    GT_TRY(as_image(ctx, &image, &holder, x));
    gt_op stats = {GT_OP_NORM_STATS, "norm_stats",
                   .norm_stats = {.table = layer->table,
                                  .input = layer->training ? &image : NULL,
                                  .weight = layer->weight,
                                  .bias = layer->bias,
                                  .running_mean = layer->running_mean,
                                  .running_variance = layer->running_variance},
                   .k = {gt_real(epsilon), gt_real(momentum)}};
    GT_TRY(gt_submit(ctx, &stats));
    gt_tensor mean = table_row(layer->table, GT_NORM_MEAN, x);
    gt_tensor scale = table_row(layer->table, GT_NORM_SCALE, x);
    gt_tensor shift = table_row(layer->table, GT_NORM_SHIFT, x);
    return gt_submit(ctx,
                     &(gt_op){GT_OP_POINTWISE, "normalize",
                              .pointwise = {.out = y, .a = x, .b = &mean, .c = &scale, .d = &shift},
                              .n = {GT_PW_NORMALIZE, layer->table->type}});
}

gt_status gt_batch_norm_grad(gt_context *ctx, const gt_batch_norm_layer *layer, gt_tensor *dx,
                             const gt_tensor *x, const gt_tensor *dy, gt_scalar scale) {
    const gt_tensor *table = layer->table;
    GT_TRY(check_layer(ctx, layer, x));
    GT_TRY(gt_check_alike(ctx, name, x, dy));
    GT_TRY(gt_check_alike(ctx, name, x, dx));
    GT_TRY(gt_check_shape(ctx, name, "gradOutput", dy, x->dim, x->size));
    if (!gt_tensor_has_shape(table, 2, (int64_t[]){GT_NORM_ROWS, x->size[1]}))
        return gt_fail(ctx, GT_EINVAL, "%s: backward was called before forward", name);
    if (dx)
        GT_TRY(gt_result_resize_as(ctx, dx, x));
    GT_TEMPORARY(x_holder);
    GT_TEMPORARY(dy_holder);
    gt_tensor x_image, dy_image;
    GT_TRY(as_image(ctx, &x_image, &x_holder, x));
    GT_TRY(as_image(ctx, &dy_image, &dy_holder, dy));
    gt_tensor statistics = gt_narrowed(table, 0, 0, GT_NORM_DY_SCALE);
    gt_tensor slopes = gt_narrowed(table, 0, GT_NORM_DY_SCALE, GT_NORM_ROWS - GT_NORM_DY_SCALE);
    gt_op sums = {GT_OP_NORM_GRADS, "norm_grads",
                  .norm_grads = {.slopes = &slopes,
                                 .statistics = &statistics,
                                 .grad_output = &dy_image,
                                 .input = &x_image,
                                 .weight = layer->weight,
                                 .grad_weight = layer->dweight,
                                 .grad_bias = layer->dbias},
                  .n = {layer->training}, .k = {scale}};
    GT_TRY(gt_submit(ctx, &sums));
    if (!dx)
        return GT_OK;
    gt_tensor rows[] = {table_row(table, GT_NORM_MEAN, x), table_row(table, GT_NORM_DY_SCALE, x),
                        table_row(table, GT_NORM_X_SCALE, x),
                        table_row(table, GT_NORM_DX_SHIFT, x)};
    return gt_submit(ctx, &(gt_op){GT_OP_POINTWISE, "normalize_grad",
                                   .pointwise = {.out = dx,
                                                 .a = dy,
                                                 .b = x,
                                                 .c = &rows[0],
                                                 .d = &rows[1],
                                                 .e = &rows[2],
                                                 .f = &rows[3]},
                                   .n = {GT_PW_NORMALIZE_GRAD, table->type}});
}
