/* Histograms, and convolution outside of layers. */
#include "ops/signal.h"

#include <math.h>

#include "ops/matrix.h"
#include "ops/pointwise.h"
#include "ops/reduce.h"

gt_status gt_histogram(gt_context *ctx, const char *name, bool by_row, gt_tensor *out,
                       const gt_tensor *in, int64_t bins, double low, double high) {
    GT_TRY(gt_check_alike(ctx, name, out, in));
    GT_TRY(gt_check_floating(ctx, name, in));
    if (by_row)
        GT_TRY(gt_check_matrix(ctx, name, in));
    if (bins < 1)
        return gt_fail(ctx, GT_EINVAL, "%s: expected a positive number of bins, got %" PRId64, name,
                       bins);
    if (low == high) {
        gt_scalar least, most;
        GT_TRY(gt_reduce(ctx, name, GT_RED_MIN, in, NULL, gt_whole(0), &least));
        GT_TRY(gt_reduce(ctx, name, GT_RED_MAX, in, NULL, gt_whole(0), &most));
        low = least.value - (least.value == most.value);
        high = most.value + (least.value == most.value);
    }
    if (!(low < high) || isinf(high - low))
        return gt_fail(ctx, GT_EINVAL, "%s: expected a finite, rising range, got %g to %g", name,
                       low, high);
    int64_t size[] = {by_row ? in->size[0] : 1, bins};
    GT_TEMPORARY(counts);
    gt_tensor_init(&counts, GT_I64, in->cuda);
    GT_TRY(gt_result_resize(ctx, &counts, in, 1 + by_row, size + !by_row));
    gt_op op = {GT_OP_HISTOGRAM, name, .histogram = {.counts = &counts, .in = in}, .n = {size[0]},
                .k = {gt_real(low), gt_real(high)}};
    GT_TRY(gt_fill(ctx, &counts, gt_whole(0)));
    if (in->dim)
        GT_TRY(gt_submit(ctx, &op));
    GT_TRY(gt_result_resize_as(ctx, out, &counts));
    return gt_submit_copy(ctx, out, &counts);
}

static gt_status check_planes(gt_context *ctx, const char *name, int rank, const gt_tensor *in,
                              const gt_tensor *kernel) {
    int extra = kernel->dim - rank;
    if (extra >= 0 && extra <= 2 && in->dim == rank + (extra > 0) &&
        (extra == 0 || in->size[0] == kernel->size[extra - 1]))
        return GT_OK;
    return gt_fail(ctx, GT_EINVAL,
                   "%s: expected a %d-D input and kernel, P of each, or P inputs and QxP kernels; "
                   "got %s and %s",
                   name, rank, gt_shape_text(in).text, gt_shape_text(kernel).text);
}

gt_status gt_correlate(gt_context *ctx, const char *name, int rank, bool flip, bool full,
                       gt_tensor *out, const gt_tensor *in, const gt_tensor *kernel) {
    GT_TRY(gt_check_alike(ctx, name, out, in));
    GT_TRY(gt_check_alike(ctx, name, in, kernel));
    GT_TRY(check_planes(ctx, name, rank, in, kernel));
    /* As planes of volumes, and for the kernel rows of those. */
    int extra = kernel->dim - rank;
    int64_t padded[] = {extra ? in->size[0] : 1, 1, 1, 1};
    int64_t sums[] = {extra ? kernel->size[0] : 1, 1, 1, 1};
    int64_t taps[] = {sums[0], extra == 2 ? padded[0] : 1, 1, 1, 1}, result[4] = {sums[0]};
    for (int back = 1; back <= rank; back++) {
        taps[5 - back] = kernel->size[kernel->dim - back];
        padded[4 - back] = in->size[in->dim - back] + (full ? 2 * (taps[5 - back] - 1) : 0);
        result[in->dim - back] = sums[4 - back] = padded[4 - back] - taps[5 - back] + 1;
        if (sums[4 - back] < 1)
            return gt_fail(ctx, GT_EINVAL, "%s: the %s kernel is larger than the %s input", name,
                           gt_shape_text(kernel).text, gt_shape_text(in).text);
    }
    GT_TEMPORARY(x);
    GT_TEMPORARY(w);
    GT_TEMPORARY(y);
    gt_dtype wide = gt_dtype_is_floating(in->type) ? GT_F64 : GT_I64;
    GT_TRY(gt_tensor_create(ctx, &x, wide, in->storage->device, 4, padded));
    GT_TRY(gt_tensor_create(ctx, &w, wide, in->storage->device, 5, taps));
    GT_TRY(gt_tensor_create(ctx, &y, wide, in->storage->device, 4, sums));
    gt_tensor middle = x;
    for (int d = 1; full && d < 4; d++)
        middle = gt_narrowed(&middle, d, taps[d + 1] - 1, padded[d] - 2 * (taps[d + 1] - 1));
    if (full)
        GT_TRY(gt_fill(ctx, &x, gt_whole(0)));
    GT_TRY(gt_copy(ctx, &middle, in, false));
    GT_TRY(gt_copy(ctx, &w, kernel, false));
    GT_TRY(gt_submit(ctx, &(gt_op){GT_OP_CORRELATE, name,
                                   .correlate = {.out = &y, .in = &x, .kernel = &w},
                                   .n = {flip, extra == 1}}));
    GT_TRY(gt_result_resize(ctx, out, in, in->dim, result));
    return gt_copy(ctx, out, &y, false);
}
