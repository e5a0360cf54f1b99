/* Random numbers. */
#include "ops/random.h"

#include "ops/pointwise.h"

static const gt_formula formulas[] = {
    [GT_DRAW_UNIFORM] = GT_PW_UNIFORM,         [GT_DRAW_NORMAL] = GT_PW_NORMAL,
    [GT_DRAW_BERNOULLI] = GT_PW_BERNOULLI,     [GT_DRAW_INTEGER] = GT_PW_INTEGER,
    [GT_DRAW_EXPONENTIAL] = GT_PW_EXPONENTIAL, [GT_DRAW_CAUCHY] = GT_PW_CAUCHY,
    [GT_DRAW_LOG_NORMAL] = GT_PW_LOG_NORMAL,   [GT_DRAW_GEOMETRIC] = GT_PW_GEOMETRIC,
};

gt_status gt_check_distribution(gt_context *ctx, const char *name, gt_distribution distribution,
                                const gt_scalar *k) {
    double first = k[0].value, second = k[1].value;
    if ((distribution == GT_DRAW_NORMAL || distribution == GT_DRAW_LOG_NORMAL) && !(second > 0))
        return gt_fail(ctx, GT_EINVAL, "%s: expected a positive standard deviation, got %g", name,
                       second);
    if (distribution == GT_DRAW_BERNOULLI && !(first >= 0 && first <= 1))
        return gt_fail(ctx, GT_EINVAL, "%s: expected a probability from 0 to 1, got %g", name,
                       first);
    if (distribution == GT_DRAW_GEOMETRIC && !(first > 0 && first < 1))
        return gt_fail(ctx, GT_EINVAL,
                       "%s: expected a probability strictly between 0 and 1, got %g", name, first);
    if (distribution == GT_DRAW_EXPONENTIAL && !(first > 0))
        return gt_fail(ctx, GT_EINVAL, "%s: expected a positive rate, got %g", name, first);
    return GT_OK;
}

gt_status gt_random_fill(gt_context *ctx, const char *name, gt_generator *generator,
                         const gt_tensor *t, gt_distribution distribution, const gt_scalar *k) {
    bool whole = distribution == GT_DRAW_INTEGER;
    if (!whole && distribution != GT_DRAW_BERNOULLI && distribution != GT_DRAW_GEOMETRIC)
        GT_TRY(gt_check_floating(ctx, name, t));
    GT_TRY(gt_check_distribution(ctx, name, distribution, k));
    if (t->dim == 0)
        return GT_OK;
    if (!t->cuda) {
        gt_op op = {GT_OP_DRAW,         name,
                    .draw = {.out = t}, .n = {distribution},
                    .k = {k[0], k[1]},  .host = generator};
        return gt_submit(ctx, &op);
    }
    gt_counter *counter = &ctx->counters[t->storage->device->index];
    gt_dtype math = whole ? GT_I64 : t->type == GT_F64 ? GT_F64 : GT_F32;
    gt_op op = gt_pointwise_op(name, formulas[distribution], math, t);
    op.k[0] = k[0];
    op.k[1] = k[1];
    op.k[GT_SEED_SCALAR] = gt_whole((int64_t)counter->seed);
    op.k[GT_CALL_SCALAR] = gt_whole((int64_t)counter->calls++);
    return gt_submit(ctx, &op);
}

gt_status gt_randperm(gt_context *ctx, gt_generator *generator, gt_tensor *out, int64_t n) {
    if (n < 1)
        return gt_fail(ctx, GT_EINVAL, "randperm: expected a positive count, got %" PRId64, n);
    GT_TRY(gt_check_exact(ctx, "randperm", "numbers", out, n));
    GT_TEMPORARY(order);
    GT_TRY(gt_tensor_create(ctx, &order, GT_I64, ctx->devices[0], 1, &n));
    GT_TRY(gt_tensor_resize_on(ctx, out, NULL, 1, &n, NULL));
    int64_t *numbers = (int64_t *)order.storage->block->data;
    for (int64_t i = 0; i < n; i++)
        numbers[i] = i + 1;
    for (int64_t i = 0; i < n - 1; i++) {
        gt_scalar rest[] = {gt_whole(i), gt_whole(n - i)};
        int64_t other = gt_generator_draw(generator, GT_DRAW_INTEGER, rest).whole,
                held = numbers[i];
        numbers[i] = numbers[other];
        numbers[other] = held;
    }
    return gt_copy(ctx, out, &order, false);
}
