/* Resizing, first along rows and then along columns. Positions are worked out in float, and byte
 * images are rounded after each pass, because Torch7's numbers depend on both. */
#include <stdlib.h>

#include "picture.h"

/* Rows that the first pass filters at once, one in each lane of a vector. */
enum { LANES = 8 };

/* One output sample: the weighted sum of `count` inputs from `first` on, over the divisor. */
typedef struct {
    int64_t first, count;
    const double *weights;
    float divisor;
} blend;

typedef struct {
    blend *blends;
    double *weights;
} axis;

static blend pick(int64_t position, double *weights) {
    weights[0] = 1;
    return (blend){position, 1, weights, 1};
}

static int64_t at_most(int64_t value, int64_t bound) { return value < bound ? value : bound; }

/* The mean of the inputs that output i covers, those at its two ends in part. */
static blend cover(int64_t i, int64_t from, int64_t to, double *weights) {
    float step = (float)from / to, start = i * step, end = (i + 1) * step;
    int64_t first = at_most((int64_t)start, from - 1), last = (int64_t)end;
    blend b = {first, 1, weights, 1 - (start - (int64_t)start)};
    weights[0] = b.divisor;
    for (int64_t j = first + 1; j <= at_most(last, from - 1); j++) {
        float share = j < last ? 1 : end - last;
        if (share > 0)
            weights[b.count++] = share;
        b.divisor += share;
    }
    return b;
}

/* A neighbour beyond either end continues the line through the last two inputs. */
static blend spline(int64_t left, double t, int64_t from, double *weights) {
    double w[4];
    spline_weights(t, w);
    int begin = left == 0, end = left + 2 < from ? 4 : 3;
    if (begin == 1)
        w[1] += 2 * w[0], w[2] -= w[0];
    if (end == 3)
        w[2] += 2 * w[3], w[1] -= w[3];
    for (int k = begin; k < end; k++)
        weights[k - begin] = w[k];
    return (blend){left - 1 + begin, end - begin, weights, 1};
}

static blend plan_sample(filter mode, int64_t i, int64_t from, int64_t to, double *weights) {
    if (from == to)
        return pick(i, weights);
    if (mode == FILTER_SIMPLE || from == 1)
        return pick(at_most((int64_t)(i * ((float)from / to)), from - 1), weights);
    if (mode == FILTER_BILINEAR && to < from)
        return cover(i, from, to, weights);
    /* The first and the last samples of both sides coincide. */
    float position = i == to - 1 ? from : i * ((float)(from - 1) / (to - 1));
    int64_t left = (int64_t)position;
    float t = position - left;
    if (left >= from - 1 || t == 0)
        return pick(at_most(left, from - 1), weights);
    if (mode == FILTER_BICUBIC)
        return spline(left, t, from, weights);
    weights[0] = 1 - t;
    weights[1] = t;
    return (blend){left, 2, weights, 1};
}

static bool plan_axis(axis *a, filter mode, int64_t from, int64_t to) {
    a->blends = calloc((size_t)to, sizeof *a->blends);
    a->weights = calloc((size_t)(from + 4 * to), sizeof *a->weights);
    if (!a->blends || !a->weights)
        return false;
    for (int64_t i = 0, used = 0; i < to; used += a->blends[i++].count)
        a->blends[i] = plan_sample(mode, i, from, to, a->weights + used);
    return true;
}

#define REAL float
#define NAMED(name) name##_float
#include "scale_passes.h"
#define REAL double
#define NAMED(name) name##_double
#include "scale_passes.h"

VECTORISED static void run_passes(const picture *out, const picture *in, const blend *across,
                                  const blend *down, void *scratch) {
    if (in->type == GT_U8)
        passes_float(GT_U8, out, in, across, down, scratch);
    else if (in->type == GT_F32)
        passes_float(GT_F32, out, in, across, down, scratch);
    else
        passes_double(GT_F64, out, in, across, down, scratch);
}

bool scale_picture(const picture *out, const picture *in, filter mode) {
    axis across = {0}, down = {0};
    size_t reals = (size_t)(LANES * in->width + (in->height + LANES + 1) * out->width);
    size_t bytes;
    void *scratch = NULL;
    if (!__builtin_mul_overflow(reals, in->type == GT_F64 ? 8 : 4, &bytes))
        scratch = malloc(bytes);
    bool ready = scratch && plan_axis(&across, mode, in->width, out->width) &&
                 plan_axis(&down, mode, in->height, out->height);
    if (ready)
        run_passes(out, in, across.blends, down.blends, scratch);
    free(across.blends), free(across.weights);
    free(down.blends), free(down.weights);
    free(scratch);
    return ready;
}
