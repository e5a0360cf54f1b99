/* Weighted sums and maxima over windows that a table gives. */
#include "ops/resample.h"

#include "kernels/resample.h"
#include "ops/planes.h"

static double pixels_of(const int64_t *sides) {
    return (double)sides[0] * (double)sides[1] * (double)sides[2];
}

static gt_status check_table(gt_context *ctx, const char *name, const char *what,
                             const gt_tensor *table, const gt_tensor *beside, int64_t rows,
                             int64_t columns) {
    GT_TRY(gt_check_beside(ctx, name, beside, table));
    if (table && table->type != GT_I32)
        return gt_fail(ctx, GT_EINVAL, "%s: expected ints as %s", name, what);
    return gt_check_shape(ctx, name, what, table, 2, (int64_t[]){rows, columns});
}

/* `extra` is the weights or the starts. The winners go with the result of a maximum, and with the
 * source of its gradient. */
static gt_status submit(gt_context *ctx, gt_op_kind kind, const gt_resampling *how,
                        const gt_tensor *out, const gt_tensor *in, const gt_tensor *winners,
                        const gt_tensor *extra) {
    gt_op op = {kind, gt_op_infos[kind].name};
    GT_TRY(gt_check_floating(ctx, op.name, in));
    GT_TRY(gt_check_alike(ctx, op.name, out, in));
    GT_TRY(gt_check_beside(ctx, op.name, in, winners));
    if (GT_MAX(pixels_of(how->in), pixels_of(how->out)) > INT32_MAX)
        return gt_fail(ctx, GT_EINVAL, "%s: expected planes of under 2^31 elements, got %s to %s",
                       op.name, gt_shape_text(in).text, gt_shape_text(out).text);
    int64_t in_pixels = (int64_t)pixels_of(how->in), out_pixels = (int64_t)pixels_of(how->out);
    int64_t planes = in_pixels > 0 && out_pixels > 0 ? gt_tensor_count(in) / in_pixels : 0,
            bands = how->out[0] + how->out[1] + how->out[2];
    const gt_tensor *like_winners = kind == GT_OP_WINDOW_MAX ? out : in;
    if (planes < 1 || how->channels < 1 || planes % how->channels ||
        planes * in_pixels != gt_tensor_count(in) || planes * out_pixels != gt_tensor_count(out) ||
        !gt_tensor_is_contiguous(out) ||
        (winners && (winners->type != GT_I64 || !gt_tensor_is_contiguous(winners) ||
                     gt_tensor_count(winners) != gt_tensor_count(like_winners))))
        return gt_fail(ctx, GT_EINVAL, "%s: the windows do not lead from %s to %s", op.name,
                       gt_shape_text(in).text, gt_shape_text(out).text);
    GT_TRY(check_table(ctx, op.name, "the bands", how->bands, in, bands,
                       sizeof(gt_band) / sizeof(int)));
    GT_TRY(kind == GT_OP_RESAMPLE
               ? gt_check_statistics(ctx, op.name, extra, in)
               : check_table(ctx, op.name, "the starts", extra, in, planes, bands));

    GT_TEMPORARY(holder);
    gt_tensor source;
    GT_TRY(gt_as_dense(ctx, &source, &holder, in, in->type, in->storage->device));
    int64_t channels = gt_channels_as_held(&source, how->channels, in_pixels);
    gt_tensor result = gt_as_planes(out, channels, out_pixels);
    source = gt_as_planes(&source, channels, in_pixels);
    gt_tensor places =
        winners ? gt_as_planes(winners, channels, kind == GT_OP_WINDOW_MAX ? out_pixels : in_pixels)
                : result;
    if (kind == GT_OP_RESAMPLE)
        op.resample = (gt_resample_operands){
            .output = &result, .input = &source, .bands = how->bands, .weights = extra};
    else if (kind == GT_OP_WINDOW_MAX)
        op.window_max = (gt_window_max_operands){.output = &result,
                                                 .input = &source,
                                                 .bands = how->bands,
                                                 .winners = &places,
                                                 .starts = extra};
    else
        op.window_max_grad = (gt_window_max_grad_operands){
            .output = &result, .input = &source, .bands = how->bands, .winners = &places};
    for (int axis = 0; axis < GT_AXES; axis++) {
        op.n[GT_IN_SIDES + axis] = how->in[axis];
        op.n[GT_OUT_SIDES + axis] = how->out[axis];
    }
    return gt_submit(ctx, &op);
}

gt_status gt_resample(gt_context *ctx, const gt_resampling *how, const gt_tensor *y,
                      const gt_tensor *x, const gt_tensor *weights) {
    return submit(ctx, GT_OP_RESAMPLE, how, y, x, NULL, weights);
}

gt_status gt_window_max(gt_context *ctx, const gt_resampling *how, const gt_tensor *y,
                        const gt_tensor *winners, const gt_tensor *x, const gt_tensor *starts) {
    return submit(ctx, GT_OP_WINDOW_MAX, how, y, x, winners, starts);
}

gt_status gt_window_max_grad(gt_context *ctx, const gt_resampling *how, const gt_tensor *dx,
                             const gt_tensor *winners, const gt_tensor *dy) {
    return submit(ctx, GT_OP_WINDOW_MAX_GRAD, how, dx, dy, winners, NULL);
}
