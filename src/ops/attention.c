/* Scaled dot-product attention, and rotary positions. */
#include "ops/attention.h"

static const char name[] = "attention";

static gt_status check_sequence(gt_context *ctx, const char *op, const gt_tensor *x) {
    GT_TRY(gt_check_floating(ctx, op, x));
    if (x->dim == 3 && x->size[1] <= INT32_MAX / 2)
        return GT_OK;
    return gt_fail(ctx, GT_EINVAL, "%s: expected batch x positions x features, got a %s input", op,
                   gt_shape_text(x).text);
}

/* Gives the shapes of the output and of the logarithms. */
static gt_status check_layer(gt_context *ctx, const gt_attention_layer *layer, const gt_tensor *qkv,
                             gt_tensor *shape, int64_t *sums) {
    GT_TRY(check_sequence(ctx, name, qkv));
    int64_t heads = layer->heads, width = qkv->size[2] / 3;
    if (heads < 1 || qkv->size[2] % 3 || width % heads || width / heads > GT_LARGEST_HEAD)
        return gt_fail(ctx, GT_EINVAL,
                       "%s: expected queries, keys and values for %" PRId64
                       " heads of up to %d features, got a %s input",
                       name, heads, GT_LARGEST_HEAD, gt_shape_text(qkv).text);
    *shape = gt_narrowed(qkv, 2, 0, width);
    sums[0] = qkv->size[0];
    sums[1] = heads;
    sums[2] = qkv->size[1];
    return gt_check_statistics(ctx, name, layer->log_sums, qkv);
}

static gt_status check_cache(gt_context *ctx, const gt_attention_layer *layer,
                             const gt_tensor *shape) {
    const gt_tensor *cache = layer->cache;
    GT_TRY(gt_check_alike(ctx, name, shape, cache));
    GT_TRY(check_sequence(ctx, name, cache));
    if (cache->size[0] != shape->size[0] || cache->size[2] != 2 * shape->size[2])
        return gt_fail(ctx, GT_EINVAL,
                       "%s: the cache is for a batch of %" PRId64 " with %" PRId64
                       " features, and the input is %s; start the cache again",
                       name, cache->size[0], cache->size[2] / 2, gt_shape_text(shape).text);
    if (layer->past < 0 || layer->past > cache->size[1] - shape->size[1])
        return gt_fail(ctx, GT_EINVAL,
                       "%s: the cache has room for %" PRId64 " positions and holds %" PRId64
                       ", so %" PRId64 " more do not fit",
                       name, cache->size[1], layer->past, shape->size[1]);
    return GT_OK;
}

gt_status gt_attention(gt_context *ctx, const gt_attention_layer *layer, gt_tensor *y,
                       const gt_tensor *qkv) {
    gt_tensor shape;
    int64_t sums[3];
    GT_TRY(check_layer(ctx, layer, qkv, &shape, sums));
    GT_TRY(gt_check_alike(ctx, name, y, qkv));
    if (!layer->cache == !layer->log_sums)
        return gt_fail(ctx, GT_EINVAL, "%s: expected either a cache or a tensor for sums", name);
    GT_TRY(layer->cache ? check_cache(ctx, layer, &shape)
                        : gt_result_resize(ctx, layer->log_sums, qkv, 3, sums));
    GT_TRY(gt_result_resize_as(ctx, y, &shape));
    gt_op op = {GT_OP_ATTENTION,
                name,
                {y, layer->log_sums, qkv, layer->cache},
                {layer->heads, layer->causal},
                .k = {gt_whole(layer->cache ? layer->past : 0)}};
    return gt_submit(ctx, &op);
}

gt_status gt_attention_grad(gt_context *ctx, const gt_attention_layer *layer, gt_tensor *dqkv,
                            const gt_tensor *qkv, const gt_tensor *y, const gt_tensor *dy) {
    gt_tensor shape;
    int64_t sums[3];
    GT_TRY(check_layer(ctx, layer, qkv, &shape, sums));
    if (!gt_tensor_has_shape(layer->log_sums, 3, sums) || !gt_tensor_same_shape(y, &shape))
        return gt_fail(ctx, GT_EINVAL, "%s: backward was called before forward", name);
    GT_TRY(gt_check_alike(ctx, name, qkv, y));
    GT_TRY(gt_check_alike(ctx, name, qkv, dy));
    GT_TRY(gt_check_alike(ctx, name, qkv, dqkv));
    GT_TRY(gt_check_shape(ctx, name, "gradOutput", dy, 3, shape.size));
    GT_TRY(gt_result_resize_as(ctx, dqkv, qkv));
    gt_op op = {GT_OP_ATTENTION_GRAD,
                "attention_grad",
                {dqkv, layer->log_sums, qkv, y, dy},
                .n = {layer->heads, layer->causal}};
    return gt_submit(ctx, &op);
}

gt_status gt_rotary(gt_context *ctx, const gt_tensor *x, int64_t size, int64_t columns,
                    int64_t past, double base, bool back) {
    GT_TRY(check_sequence(ctx, "rotary", x));
    if (size < 2 || size % 2 || columns < size || columns % size || columns > x->size[2])
        return gt_fail(ctx, GT_EINVAL,
                       "rotary: expected whole heads of an even size, got heads of %" PRId64
                       " in %" PRId64 " features of a %s input",
                       size, columns, gt_shape_text(x).text);
    if (!(base > 0))
        return gt_fail(ctx, GT_EINVAL, "rotary: expected a base above 0, got %g", base);
    gt_op op = {GT_OP_ROTARY,
                "rotary",
                {x},
                {size, columns},
                .k = {gt_whole(past), gt_real(base), gt_whole(back ? -1 : 1)}};
    return gt_submit(ctx, &op);
}
