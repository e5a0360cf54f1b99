/* Random numbers. */
#include "ops/random.h"

#include <math.h>

#include "ops/pointwise.h"
#include "ops/sort.h"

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

static double rounded(gt_dtype type, double value) {
    uint32_t element;
    gt_element_store(type, &element, gt_real(value));
    return gt_element_load(type, &element).value;
}

/* The greatest number of a floating type narrower than double that is below `bound`. */
static double greatest_below(gt_dtype type, double bound) {
    double below = rounded(type, bound);
    double step = fmax(fabs(bound) * 0x1p-26, 0x1p-151); /* under half of any type's spacing */
    while (below >= bound) {
        below = rounded(type, bound - step);
        step *= 2;
    }
    return below;
}

typedef struct {
    double least, most;
} range;

/* Rounding to the tensor's type could carry a uniform number up to `high`, or to below `low`. This
 * gives the type's own numbers between which it is kept; where the type has none, it is not. */
static range uniform_range(gt_dtype type, double low, double high) {
    range all = {-INFINITY, INFINITY};
    if (type == GT_F64 || !isfinite(low) || !isfinite(high))
        return all;
    range kept = {rounded(type, low) >= low ? rounded(type, low) : -greatest_below(type, -low),
                  greatest_below(type, high)};
    return kept.least <= kept.most ? kept : all;
}

gt_status gt_random_fill(gt_context *ctx, const char *name, gt_generator *generator,
                         const gt_tensor *t, gt_distribution distribution, const gt_scalar *k) {
    bool whole = distribution == GT_DRAW_INTEGER;
    if (!whole && distribution != GT_DRAW_BERNOULLI && distribution != GT_DRAW_GEOMETRIC)
        GT_TRY(gt_check_floating(ctx, name, t));
    GT_TRY(gt_check_distribution(ctx, name, distribution, k));
    if (t->dim == 0)
        return GT_OK;
    range kept =
        uniform_range(distribution == GT_DRAW_UNIFORM ? t->type : GT_F64, k[0].value, k[1].value);
    if (!t->cuda) {
        gt_op op = {GT_OP_DRAW,
                    name,
                    .draw = {.out = t},
                    .n = {distribution},
                    .k = {k[0], k[1], gt_real(kept.least), gt_real(kept.most)},
                    .host = generator};
        return gt_submit(ctx, &op);
    }
    gt_counter *counter = &ctx->counters[t->storage->device->index];
    gt_dtype math = whole ? GT_I64 : t->type == GT_F64 ? GT_F64 : GT_F32;
    gt_op op = gt_pointwise_op(name, formulas[distribution], math, t);
    op.k[0] = k[0];
    op.k[1] = k[1];
    op.k[GT_SEED_SCALAR] = gt_whole((int64_t)counter->seed);
    op.k[GT_CALL_SCALAR] = gt_whole((int64_t)counter->calls++);
    GT_TRY(gt_submit(ctx, &op));
    bool exact = t->type == GT_F32 && k[0].value == 0 && k[1].value == 1; /* nothing rounds */
    if (exact || isinf(kept.most))
        return GT_OK;
    gt_tensor drawn = *t; /* the clamp joins the draw's launch */
    return gt_pointwise(ctx, name, GT_PW_CLAMP, &drawn, &t, 1,
                        (gt_scalar[GT_MAX_SCALARS]){gt_real(kept.least), gt_real(kept.most)});
}

/* From here on a device sorts random numbers sooner than the host shuffles. */
enum { LONG_SHUFFLE = 1 << 15 };

static gt_status shuffle_by_sorting(gt_context *ctx, gt_tensor *out, int64_t n) {
    static const char name[] = "randperm";
    GT_TEMPORARY(keys);
    GT_TEMPORARY(sorted);
    GT_TEMPORARY(order);
    GT_TRY(gt_tensor_resize_on(ctx, out, NULL, 1, &n, NULL));
    GT_TRY(gt_tensor_create(ctx, &keys, GT_F64, out->storage->device, 1, &n));
    GT_TRY(gt_random_fill(ctx, name, NULL, &keys, GT_DRAW_UNIFORM,
                          (gt_scalar[]){gt_whole(0), gt_whole(1)}));
    gt_tensor_init(&sorted, GT_F64, true);
    gt_tensor_init(&order, GT_I64, true);
    GT_TRY(gt_rank(ctx, name, GT_RANK_ALL, &sorted, &order, &keys, 0, 0, false));
    return gt_copy(ctx, out, &order, false);
}

gt_status gt_randperm(gt_context *ctx, gt_generator *generator, gt_tensor *out, int64_t n) {
    if (n < 1)
        return gt_fail(ctx, GT_EINVAL, "randperm: expected a positive count, got %" PRId64, n);
    GT_TRY(gt_check_exact(ctx, "randperm", "numbers", out, n));
    if (out->cuda && n >= LONG_SHUFFLE && generator == &ctx->generator)
        return shuffle_by_sorting(ctx, out, n);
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
