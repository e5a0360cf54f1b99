/* Group normalisation. Like batch normalisation it is a reduction followed by an ordinary
 * element-wise op, which fuses with the activation after it. */
#include "ops/group_norm.h"

#include <math.h>

#include "kernels/numeric.h"

#include "kernels/norm.h"

#include "ops/planes.h"

static const char name[] = "group_norm";

static gt_status check_layer(gt_context *ctx, const gt_group_norm_layer *layer,
                             const gt_tensor *x) {
    GT_TRY(gt_check_floating(ctx, name, x));
    if (x->dim < 2 || x->size[1] > INT32_MAX || layer->groups < 1 || x->size[1] % layer->groups)
        return gt_fail(ctx, GT_EINVAL,
                       "%s: expected a batch whose channels make %" PRId64 " groups, got %s", name,
                       layer->groups, gt_shape_text(x).text);
    const gt_tensor *vectors[] = {layer->weight, layer->bias, layer->dweight, layer->dbias};
    for (int i = 0; i < GT_COUNT(vectors); i++) {
        GT_TRY(gt_check_alike(ctx, name, x, vectors[i]));
        GT_TRY(gt_check_shape(ctx, name, "a weight and a bias", vectors[i], 1, &x->size[1]));
    }
    return gt_check_statistics(ctx, name, layer->table, x);
}

static int64_t pixels_of(const gt_tensor *x) {
    return gt_tensor_count(x) / x->size[0] / x->size[1];
}

static gt_status as_planes(gt_context *ctx, gt_tensor *planes, gt_tensor *holder,
                           const gt_tensor *t, int64_t channels) {
    GT_TRY(gt_as_dense(ctx, planes, holder, t, t->type, t->storage->device));
    *planes = gt_as_planes(planes, channels, pixels_of(t));
    return GT_OK;
}

/* A row of the table, repeated over the pixels. */
static gt_tensor spread(const gt_tensor *table, int row, const gt_tensor *like) {
    gt_tensor samples = gt_selected(table, 0, row), first = gt_selected(&samples, 0, 0);
    gt_tensor view = gt_broadcast(&first, like, 1);
    view.stride[0] = samples.stride[0];
    return view;
}

gt_status gt_group_norm(gt_context *ctx, const gt_group_norm_layer *layer, gt_tensor *y,
                        const gt_tensor *x, gt_scalar epsilon) {
    gt_tensor *table = layer->table;
    GT_TRY(check_layer(ctx, layer, x));
    GT_TRY(gt_check_alike(ctx, name, y, x));
    GT_TRY(gt_result_resize(ctx, table, x, 3, (int64_t[]){GT_GROUP_ROWS, x->size[0], x->size[1]}));
    GT_TRY(gt_result_resize_as(ctx, y, x));
    GT_TEMPORARY(holder);
    gt_tensor planes;
    GT_TRY(as_planes(ctx, &planes, &holder, x, gt_channels_as_held(x, x->size[1], pixels_of(x))));
    GT_TRY(gt_submit(ctx, &(gt_op){GT_OP_GROUP_STATS, "group_stats",
                                   .group_stats = {.table = table,
                                                   .input = &planes,
                                                   .weight = layer->weight,
                                                   .bias = layer->bias},
                                   .n = {layer->groups}, .k = {epsilon}}));
    gt_tensor mean = spread(table, GT_NORM_MEAN, x), scale = spread(table, GT_NORM_SCALE, x),
              shift = spread(table, GT_NORM_SHIFT, x);
    return gt_submit(ctx,
                     &(gt_op){GT_OP_POINTWISE, "normalize",
                              .pointwise = {.out = y, .a = x, .b = &mean, .c = &scale, .d = &shift},
                              .n = {GT_PW_NORMALIZE, table->type}});
}

gt_status gt_group_norm_grad(gt_context *ctx, const gt_group_norm_layer *layer, gt_tensor *dx,
                             const gt_tensor *x, const gt_tensor *dy, gt_scalar scale) {
    const gt_tensor *table = layer->table;
    GT_TRY(check_layer(ctx, layer, x));
    GT_TRY(gt_check_alike(ctx, name, x, dy));
    GT_TRY(gt_check_alike(ctx, name, x, dx));
    GT_TRY(gt_check_shape(ctx, name, "gradOutput", dy, x->dim, x->size));
    if (!gt_tensor_has_shape(table, 3, (int64_t[]){GT_GROUP_ROWS, x->size[0], x->size[1]}))
        return gt_fail(ctx, GT_EINVAL, "%s: backward was called before forward", name);
    if (dx)
        GT_TRY(gt_result_resize_as(ctx, dx, x));
    GT_TEMPORARY(x_holder);
    GT_TEMPORARY(dy_holder);
    gt_tensor x_planes, dy_planes;
    int64_t channels = GT_MAX(gt_channels_as_held(x, x->size[1], pixels_of(x)),
                              gt_channels_as_held(dy, x->size[1], pixels_of(x)));
    GT_TRY(as_planes(ctx, &x_planes, &x_holder, x, channels));
    GT_TRY(as_planes(ctx, &dy_planes, &dy_holder, dy, channels));
    GT_TRY(gt_submit(ctx, &(gt_op){GT_OP_GROUP_GRADS, "group_grads",
                                   .group_grads = {.table = table,
                                                   .input = &x_planes,
                                                   .weight = layer->weight,
                                                   .grad_output = &dy_planes,
                                                   .grad_weight = layer->dweight,
                                                   .grad_bias = layer->dbias},
                                   .n = {layer->groups}, .k = {scale}}));

    if (!dx)
        return GT_OK;
    gt_tensor mean = spread(table, GT_NORM_MEAN, x), dy_scale = spread(table, GT_NORM_DY_SCALE, x);
    gt_tensor x_scale = spread(table, GT_NORM_X_SCALE, x),
              shift = spread(table, GT_NORM_DX_SHIFT, x);
    return gt_submit(ctx, &(gt_op){GT_OP_POINTWISE, "normalize_grad",
                                   .pointwise = {.out = dx,
                                                 .a = dy,
                                                 .b = x,
                                                 .c = &mean,
                                                 .d = &dy_scale,
                                                 .e = &x_scale,
                                                 .f = &shift},
                                   .n = {GT_PW_NORMALIZE_GRAD, table->type}});
}
