/* Running sums and products, and selection by mask. */
#include "ops/scan.h"

#include "ops/pointwise.h"
#include "ops/reduce.h"

gt_status gt_scan(gt_context *ctx, const char *name, bool product, gt_tensor *out,
                  const gt_tensor *in, int64_t dim) {
    GT_TRY(gt_check_alike(ctx, name, out, in));
    GT_TRY(gt_tensor_check_dim(ctx, name, in, dim));
    GT_TRY(gt_result_resize_as(ctx, out, in));
    gt_op op = {GT_OP_SCAN, name, .scan = {.out = out, .in = in}, .n = {product}};
    gt_split_at(in, dim, &op.n[1]);
    return gt_submit(ctx, &op);
}

/* Makes `places` (a GT_TEMPORARY) the row-major positions, from 1, of the elements that are not
 * zero, on the device of `beside`. */
static gt_status find(gt_context *ctx, const char *name, gt_tensor *places, const gt_tensor *flags,
                      const gt_tensor *beside) {
    gt_scalar count;
    GT_TRY(gt_reduce(ctx, name, GT_RED_COUNT_OTHER, flags, NULL, gt_whole(0), &count));
    if (count.whole == 0)
        return GT_OK;
    GT_TEMPORARY(holder);
    gt_tensor dense;
    GT_TRY(gt_as_dense(ctx, &dense, &holder, flags, flags->type, beside->storage->device));
    dense = gt_reshaped(&dense, 1, &(int64_t){gt_tensor_count(flags)});
    GT_TRY(gt_tensor_create(ctx, places, GT_I64, beside->storage->device, 1, &count.whole));
    return gt_submit(ctx, &(gt_op){GT_OP_FIND, name, .find = {.places = places, .in = &dense}});
}

static gt_status flatten(gt_context *ctx, gt_tensor *flat, gt_tensor *holder, const gt_tensor *t) {
    GT_TRY(gt_as_dense(ctx, flat, holder, t, t->type, t->storage->device));
    *flat = gt_reshaped(flat, 1, &(int64_t){gt_tensor_count(t)});
    return GT_OK;
}

gt_status gt_nonzero(gt_context *ctx, gt_tensor *out, const gt_tensor *in) {
    const char *name = "nonzero";
    int64_t longest = 0;
    for (int d = 0; d < in->dim; d++)
        longest = GT_MAX(longest, in->size[d]);
    GT_TRY(gt_check_index_result(ctx, name, out, in, longest));
    gt_scalar count;
    GT_TRY(gt_reduce(ctx, name, GT_RED_COUNT_OTHER, in, NULL, gt_whole(0), &count));
    GT_TRY(gt_result_resize(ctx, out, in, 2, (int64_t[]){count.whole, in->dim}));
    if (out->type == GT_I64 || out->dim == 0)
        return gt_submit(ctx, &(gt_op){GT_OP_FIND, name, .find = {.places = out, .in = in}});
    GT_TEMPORARY(longs);
    GT_TRY(gt_tensor_create(ctx, &longs, GT_I64, in->storage->device, 2, out->size));
    GT_TRY(gt_submit(ctx, &(gt_op){GT_OP_FIND, name, .find = {.places = &longs, .in = in}}));
    return gt_submit_copy(ctx, out, &longs);
}

gt_status gt_masked_select(gt_context *ctx, gt_tensor *out, const gt_tensor *in,
                           const gt_tensor *mask) {
    const char *name = "maskedSelect";
    GT_TRY(gt_check_alike(ctx, name, out, in));
    GT_TRY(gt_check_mask(ctx, name, in, mask));
    GT_TEMPORARY(places);
    GT_TRY(find(ctx, name, &places, mask, in));
    if (places.dim == 0)
        return gt_result_resize(ctx, out, in, 0, NULL);
    GT_TEMPORARY(holder);
    gt_tensor flat;
    GT_TRY(flatten(ctx, &flat, &holder, in));
    GT_TRY(gt_result_resize_as(ctx, out, &places));
    return gt_submit(ctx, &(gt_op){GT_OP_GATHER, name,
                                   .gather = {.out = out, .source = &flat, .index = &places}});
}

gt_status gt_masked_copy(gt_context *ctx, const gt_tensor *t, const gt_tensor *mask,
                         const gt_tensor *source) {
    const char *name = "maskedCopy";
    GT_TRY(gt_check_alike(ctx, name, t, source));
    GT_TRY(gt_check_mask(ctx, name, t, mask));
    GT_TEMPORARY(places);
    GT_TRY(find(ctx, name, &places, mask, t));
    if (places.dim == 0)
        return GT_OK;
    if (gt_tensor_count(source) < places.size[0])
        return gt_fail(ctx, GT_EINVAL,
                       "maskedCopy: the mask selects %" PRId64
                       " elements, but the source has only %" PRId64,
                       places.size[0], gt_tensor_count(source));
    GT_TEMPORARY(holder);
    GT_TEMPORARY(source_holder);
    gt_tensor flat, from;
    GT_TRY(flatten(ctx, &flat, &holder, t));
    GT_TRY(flatten(ctx, &from, &source_holder, source));
    from.size[0] = places.size[0];
    GT_TRY(gt_submit(ctx, &(gt_op){GT_OP_SCATTER, name,
                                   .scatter = {.out = &flat, .source = &from, .index = &places}}));
    return holder.dim ? gt_apply(ctx, name, GT_PW_COPY, t, &flat, NULL, gt_whole(0)) : GT_OK;
}
