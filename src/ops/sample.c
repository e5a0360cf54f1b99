/* Draws whose probabilities are a tensor. */
#include "ops/sample.h"

#include <math.h>

#include "ops/pointwise.h"
#include "ops/random.h"
#include "ops/reduce.h"
#include "ops/sort.h"

/* Makes `units` (a GT_TEMPORARY) uniform numbers from [0, 1), one draw each. */
static gt_status draw_units(gt_context *ctx, const char *name, gt_generator *generator,
                            gt_tensor *units, const gt_tensor *like) {
    GT_TRY(gt_tensor_create(ctx, units, GT_F64, like->storage->device, like->dim, like->size));
    return gt_random_fill(ctx, name, generator, units, GT_DRAW_UNIFORM,
                          (gt_scalar[]){gt_whole(0), gt_whole(1)});
}

static gt_status check_weights(gt_context *ctx, const char *name, const gt_tensor *weights,
                               int64_t rows, int64_t needed) {
    gt_scalar zero = gt_whole(0), least, total, fewest;
    GT_TRY(gt_reduce(ctx, name, GT_RED_MIN, weights, NULL, zero, &least));
    GT_TRY(gt_reduce(ctx, name, GT_RED_SUM, weights, NULL, zero, &total));
    if (!(least.value >= 0) || isinf(total.value))
        return gt_fail(ctx, GT_EINVAL, "%s: expected finite weights that are not negative, got %g",
                       name, least.value >= 0 ? total.value : least.value);
    GT_TEMPORARY(counts);
    GT_TRY(gt_tensor_create(ctx, &counts, GT_F64, weights->storage->device, 1, &rows));
    gt_op count = {GT_OP_REDUCE_DIM, name, .reduce_dim = {.out = &counts, .in = weights},
                   .n = {GT_RED_COUNT_OTHER, rows, weights->size[weights->dim - 1], 1},
                   .k = {zero, gt_whole(1)}};
    GT_TRY(gt_submit(ctx, &count));
    GT_TRY(gt_reduce(ctx, name, GT_RED_MIN, &counts, NULL, zero, &fewest));
    if (fewest.whole == 0)
        return gt_fail(ctx, GT_EINVAL, "%s: expected weights with a positive sum, got all zeros",
                       name);
    if (fewest.whole < needed)
        return gt_fail(ctx, GT_EINVAL,
                       "%s: cannot draw %" PRId64 " samples without replacement from %" PRId64
                       " positive weights",
                       name, needed, fewest.whole);
    return GT_OK;
}

/* Draws from a tree follow one another, which leaves a GPU idle. A race has the same odds: each
 * class finishes after an exponential time at the rate of its weight, and the first ones win. */
enum { FEW_DRAWS = 8 };

static gt_status draw_by_race(gt_context *ctx, const char *name, gt_tensor *out,
                              const gt_tensor *weights, int64_t samples) {
    GT_TEMPORARY(speeds);
    GT_TEMPORARY(fastest);
    GT_TRY(gt_tensor_create(ctx, &speeds, GT_F64, weights->storage->device, weights->dim,
                            weights->size));
    GT_TRY(gt_random_fill(ctx, name, NULL, &speeds, GT_DRAW_EXPONENTIAL,
                          (gt_scalar[]){gt_whole(1), gt_whole(0)}));
    gt_op divide = gt_pointwise_op(name, GT_PW_DIV, GT_F64, &speeds);
    divide.pointwise.a = weights;
    divide.pointwise.b = &speeds;
    GT_TRY(gt_submit(ctx, &divide));
    gt_tensor_init(&fastest, GT_F64, true);
    return gt_rank(ctx, name, GT_RANK_TOP, &fastest, out, &speeds, -1, samples, true);
}

gt_status gt_multinomial(gt_context *ctx, gt_generator *generator, gt_tensor *out,
                         const gt_tensor *weights, int64_t samples, bool replacement) {
    const char *name = "multinomial";
    GT_TRY(gt_check_floating(ctx, name, weights));
    if (weights->dim < 1 || weights->dim > 2)
        return gt_fail(ctx, GT_EINVAL, "%s: expected a vector or a matrix of weights, got %s", name,
                       gt_shape_text(weights).text);
    if (samples < 1)
        return gt_fail(ctx, GT_EINVAL, "%s: expected a positive number of samples, got %" PRId64,
                       name, samples);
    int last = weights->dim - 1;
    int64_t rows = last ? weights->size[0] : 1, classes = weights->size[last], leaves = 1;
    GT_TRY(gt_check_index_result(ctx, name, out, weights, classes));
    GT_TRY(check_weights(ctx, name, weights, rows, replacement ? 1 : samples));
    if (weights->cuda && !replacement && samples > FEW_DRAWS)
        return draw_by_race(ctx, name, out, weights, samples);
    while (leaves < classes)
        leaves *= 2;
    GT_TEMPORARY(trees);
    GT_TEMPORARY(units);
    GT_TEMPORARY(drawn);
    gt_device *device = weights->storage->device;
    gt_tensor shape = gt_narrowed(weights, last, 0, samples);
    GT_TRY(gt_tensor_create(ctx, &trees, GT_F64, device, 2, (int64_t[]){rows, 2 * leaves}));
    GT_TRY(gt_tensor_create(ctx, &drawn, GT_I64, device, shape.dim, shape.size));
    GT_TRY(draw_units(ctx, name, generator, &units, &drawn));
    GT_TRY(gt_submit(
        ctx,
        &(gt_op){
            GT_OP_MULTINOMIAL, name,
            .multinomial = {.out = &drawn, .trees = &trees, .weights = weights, .uniforms = &units},
            .n = {replacement, rows, classes, samples, leaves}}));
    GT_TRY(gt_result_resize_as(ctx, out, &drawn));
    return gt_submit_copy(ctx, out, &drawn);
}

gt_status gt_bernoulli_each(gt_context *ctx, gt_generator *generator, const gt_tensor *t,
                            const gt_tensor *probabilities) {
    const char *name = "bernoulli";
    GT_TRY(gt_check_floating(ctx, name, probabilities));
    GT_TRY(gt_check_beside(ctx, name, t, probabilities));
    GT_TRY(gt_check_same_count(ctx, name, t, probabilities));
    if (t->dim == 0)
        return GT_OK;
    for (gt_reduction end = GT_RED_MAX; end <= GT_RED_MIN; end++) {
        gt_scalar k[2] = {{0}};
        GT_TRY(gt_reduce(ctx, name, end, probabilities, NULL, gt_whole(0), k));
        GT_TRY(gt_check_distribution(ctx, name, GT_DRAW_BERNOULLI, k));
    }
    GT_TEMPORARY(units);
    GT_TRY(draw_units(ctx, name, generator, &units, t));
    return gt_apply(ctx, name, GT_PW_LT, t, &units, probabilities, gt_whole(0));
}
