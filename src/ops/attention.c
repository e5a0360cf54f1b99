/* Scaled dot-product attention, rotary positions, and the cache of keys and values. */
#include "ops/attention.h"

#include "core/attention.h"

static const char name[] = "attention";

static gt_status check_heads(gt_context *ctx, const char *op, const char *what,
                             const gt_tensor *t) {
    GT_TRY(gt_check_floating(ctx, op, t));
    if (t->dim == 4 && t->size[1] <= GT_LONGEST_SEQUENCE && t->size[2] <= INT32_MAX &&
        t->size[3] <= INT32_MAX)
        return GT_OK;
    return gt_fail(ctx, GT_EINVAL,
                   "%s: expected %s of batch x positions x heads x features, got %s", op, what,
                   gt_shape_text(t).text);
}

/* `t` may be NULL. */
static gt_status check_type(gt_context *ctx, const char *op, const char *what, const gt_tensor *t,
                            gt_dtype type, const gt_tensor *beside) {
    if (t && t->type != type)
        return gt_fail(ctx, GT_EINVAL, "%s: expected a %s as %s, got a %s", op,
                       gt_class_text(type, beside->cuda, "Tensor").text, what,
                       gt_type_text(t).text);
    return gt_check_beside(ctx, op, beside, t);
}

/* As gt_check_shape, but a size of 1 stands for any. */
static gt_status check_expands(gt_context *ctx, const char *op, const char *what,
                               const gt_tensor *t, int dim, const int64_t *size) {
    bool expands = t && t->dim == dim;
    for (int d = 0; expands && d < dim; d++)
        expands = t->size[d] == size[d] || t->size[d] == 1;
    return expands ? GT_OK : gt_check_shape(ctx, op, what, t, dim, size);
}

static gt_status check_used(gt_context *ctx, const char *op, const gt_tensor *used,
                            const gt_tensor *beside) {
    GT_TRY(check_type(ctx, op, "the count of keys", used, GT_I64, beside));
    return gt_check_shape(ctx, op, "a count of keys", used, 1, (int64_t[]){1});
}

/* Kernels take any strides but the last. The door makes a dense stand-in for an operand that is
 * not named in the result, and copies it back if it is written. */
static unsigned with_dense_features(const gt_op *op) {
    unsigned operands = 0;
    for (int i = 0; i < gt_op_infos[op->kind].operand_count; i++) {
        const gt_tensor *t = op->arg[i];
        if (t && t->dim == 4 && (t->stride[3] == 1 || t->size[3] == 1))
            operands |= 1U << i;
    }
    return operands;
}

/* ---- Attention ---- */

typedef struct {
    int64_t scores[4], log_sums[3];
} shapes;

static gt_status check_call(gt_context *ctx, const gt_attention_call *call, shapes *out) {
    const gt_tensor *query = call->query, *key = call->key;
    GT_TRY(check_heads(ctx, name, "queries", query));
    GT_TRY(check_heads(ctx, name, "keys", key));
    GT_TRY(gt_check_alike(ctx, name, query, key));
    GT_TRY(gt_check_alike(ctx, name, query, call->value));
    GT_TRY(gt_check_alike(ctx, name, query, call->output));
    const int64_t *size = query->size;
    if (key->size[0] != size[0] || key->size[3] != size[3] || size[2] % key->size[2])
        return gt_fail(ctx, GT_EINVAL,
                       "%s: expected keys with the batch and the features of the %s queries, and "
                       "heads that divide theirs, got %s",
                       name, gt_shape_text(query).text, gt_shape_text(key).text);
    GT_TRY(gt_check_shape(ctx, name, "values", call->value, 4, key->size));
    if (size[3] > GT_LARGEST_HEAD)
        return gt_fail(ctx, GT_EINVAL, "%s: expected heads of up to %d features, got %" PRId64,
                       name, GT_LARGEST_HEAD, size[3]);
    if (!(call->scale > 0 && call->dropout >= 0 && call->dropout < 1 && call->window >= 0))
        return gt_fail(ctx, GT_EINVAL,
                       "%s: expected a scale above 0, a dropout from 0 and below 1, and a window "
                       "from 0, got %g, %g and %" PRId64,
                       name, call->scale, call->dropout, call->window);
    *out = (shapes){{size[0], size[2], size[1], key->size[1]},
                    {size[0], size[2], gt_attention_room(size[1])}};
    GT_TRY(gt_check_statistics(ctx, name, call->bias, query));
    GT_TRY(check_expands(ctx, name, "a bias", call->bias, 4, out->scores));
    return gt_check_statistics(ctx, name, call->log_sums, query);
}

static gt_status submit(gt_context *ctx, const gt_attention_call *call, gt_op *op) {
    /* A window that hides nothing is none, which lets more kernels take the op. */
    bool hides = call->window && call->window < GT_MAX(call->query->size[1], call->key->size[1]);
    op->n[GT_SEES_BEFORE] = hides ? call->window - 1 : GT_LONGEST_SEQUENCE;
    op->n[GT_SEES_AFTER] = call->causal ? 0 : op->n[GT_SEES_BEFORE];
    op->n[GT_DROPPED] = (int64_t)ldexp(call->dropout, 32);
    op->k[GT_ATTENTION_SCALE] = gt_real(call->scale);
    op->k[GT_ATTENTION_SEED] = gt_whole(call->seed);
    op->name = gt_op_infos[op->kind].name;
    op->strided = with_dense_features(op);
    return gt_submit(ctx, op);
}

/* From the generator that any other draw on that device would use. */
static int64_t draw_seed(gt_context *ctx, gt_generator *generator, const gt_tensor *beside) {
    if (beside->cuda) {
        gt_counter *counter = &ctx->counters[beside->storage->device->index];
        return (int64_t)gt_philox(counter->seed, counter->calls++, 0).first;
    }
    uint64_t high = gt_generator_word(generator);
    return (int64_t)(high << 32 | gt_generator_word(generator));
}

gt_status gt_attention(gt_context *ctx, gt_attention_call *call, const gt_tensor *used,
                       gt_generator *generator) {
    shapes shape;
    GT_TRY(check_call(ctx, call, &shape));
    GT_TRY(check_used(ctx, name, used, call->query));
    GT_TRY(gt_result_resize_as(ctx, call->output, call->query));
    if (call->log_sums)
        GT_TRY(gt_result_resize(ctx, call->log_sums, call->query, 3, shape.log_sums));
    call->seed = call->dropout > 0 ? draw_seed(ctx, generator, call->query) : 0;
    gt_op op = {GT_OP_ATTENTION, .attention = {.output = call->output,
                                               .log_sums = call->log_sums,
                                               .query = call->query,
                                               .key = call->key,
                                               .value = call->value,
                                               .bias = call->bias,
                                               .used = used}};
    return submit(ctx, call, &op);
}

static gt_status check_backward(gt_context *ctx, const gt_attention_call *call,
                                const gt_tensor *grad_output, shapes *out) {
    GT_TRY(check_call(ctx, call, out));
    if (!call->log_sums || !gt_tensor_has_shape(call->log_sums, 3, out->log_sums) ||
        !gt_tensor_same_shape(call->output, call->query))
        return gt_fail(ctx, GT_EINVAL, "%s: backward was called before forward", name);
    GT_TRY(gt_check_alike(ctx, name, call->query, grad_output));
    return gt_check_shape(ctx, name, "gradOutput", grad_output, 4, call->query->size);
}

static gt_status prepare_gradient(gt_context *ctx, gt_tensor *gradient, const gt_tensor *of) {
    GT_TRY(gt_check_alike(ctx, name, of, gradient));
    return gt_result_resize_as(ctx, gradient, of);
}

gt_status gt_attention_grad(gt_context *ctx, const gt_attention_call *call, gt_tensor *grad_query,
                            gt_tensor *grad_key, gt_tensor *grad_value,
                            const gt_tensor *grad_output) {
    shapes shape;
    GT_TRY(check_backward(ctx, call, grad_output, &shape));
    GT_TRY(prepare_gradient(ctx, grad_query, call->query));
    GT_TRY(prepare_gradient(ctx, grad_key, call->key));
    GT_TRY(prepare_gradient(ctx, grad_value, call->value));
    gt_op op = {GT_OP_ATTENTION_GRAD, .attention_grad = {.grad_query = grad_query,
                                                         .grad_key = grad_key,
                                                         .grad_value = grad_value,
                                                         .grad_output = grad_output,
                                                         .output = call->output,
                                                         .log_sums = call->log_sums,
                                                         .query = call->query,
                                                         .key = call->key,
                                                         .value = call->value,
                                                         .bias = call->bias}};
    return submit(ctx, call, &op);
}

gt_status gt_attention_bias_grad(gt_context *ctx, const gt_attention_call *call,
                                 gt_tensor *grad_bias, const gt_tensor *grad_output) {
    shapes shape;
    GT_TRY(check_backward(ctx, call, grad_output, &shape));
    if (!call->bias)
        return gt_fail(ctx, GT_EINVAL, "%s: there is no bias to take the gradient of", name);
    GT_TRY(gt_check_statistics(ctx, name, grad_bias, call->query));
    GT_TRY(gt_result_resize(ctx, grad_bias, call->query, 4, shape.scores));
    gt_op clear = gt_pointwise_op(name, GT_PW_FILL, grad_bias->type, grad_bias);
    GT_TRY(gt_submit(ctx, &clear));
    gt_op op = {GT_OP_ATTENTION_BIAS_GRAD, .attention_bias_grad = {.grad_bias = grad_bias,
                                                                   .grad_output = grad_output,
                                                                   .output = call->output,
                                                                   .log_sums = call->log_sums,
                                                                   .query = call->query,
                                                                   .key = call->key,
                                                                   .value = call->value,
                                                                   .bias = call->bias}};
    if (!gt_tensor_is_contiguous(grad_bias))
        return gt_fail(ctx, GT_EINVAL, "%s: the bias's gradient must be contiguous", name);
    return submit(ctx, call, &op);
}

/* ---- Positions ---- */

static gt_status check_rotation(gt_context *ctx, const char *op, const gt_tensor *features,
                                const gt_rotation *rotation) {
    GT_TRY(check_heads(ctx, op, "features", features));
    const gt_tensor *frequencies = rotation->frequencies;
    GT_TRY(check_type(ctx, op, "the frequencies", frequencies, GT_F64, features));
    GT_TRY(check_type(ctx, op, "the positions", rotation->positions, GT_I64, features));
    GT_TRY(check_expands(ctx, op, "positions", rotation->positions, 2, features->size));
    int64_t turned = frequencies ? 2 * gt_tensor_count(frequencies) : 0;
    if (rotation->heads >= 0 && rotation->heads <= (frequencies ? features->size[2] : 0) &&
        turned <= features->size[3] && (!frequencies || frequencies->dim == 1))
        return GT_OK;
    return gt_fail(ctx, GT_EINVAL,
                   "%s: cannot turn %" PRId64 " features of %" PRId64 " heads of a %s input", op,
                   turned, rotation->heads, gt_shape_text(features).text);
}

gt_status gt_rotary(gt_context *ctx, const gt_tensor *features, const gt_rotation *rotation,
                    bool back) {
    GT_TRY(check_rotation(ctx, "rotary", features, rotation));
    if (rotation->heads == 0)
        return GT_OK;
    gt_op op = {GT_OP_ROTARY, "rotary",
                .rotary = {.features = features,
                           .frequencies = rotation->frequencies,
                           .positions = rotation->positions},
                .n = {rotation->heads}, .k = {gt_real(rotation->gain), gt_real(back ? -1 : 1)}};
    op.strided = with_dense_features(&op);
    return gt_submit(ctx, &op);
}

gt_status gt_append(gt_context *ctx, const gt_tensor *cache, const gt_tensor *features,
                    const gt_tensor *used, const gt_rotation *rotation) {
    GT_TRY(check_rotation(ctx, "append", features, rotation));
    GT_TRY(check_heads(ctx, "append", "a cache", cache));
    GT_TRY(gt_check_alike(ctx, "append", cache, features));
    GT_TRY(check_used(ctx, "append", used, features));
    const int64_t *room = cache->size, *size = features->size;
    if (room[0] != size[0] || room[1] < size[1] || room[2] > size[2] || room[3] != size[3])
        return gt_fail(ctx, GT_EINVAL, "append: a %s input does not fit a %s cache",
                       gt_shape_text(features).text, gt_shape_text(cache).text);
    gt_op op = {GT_OP_APPEND, "append",
                .append = {.features = features,
                           .cache = cache,
                           .used = used,
                           .frequencies = rotation->frequencies,
                           .positions = rotation->positions},
                .n = {rotation->heads}, .k = {gt_real(rotation->gain), gt_real(1)}};
    op.strided = with_dense_features(&op);
    return gt_submit(ctx, &op);
}
