/* Ordering along a dimension. */
#include "ops/sort.h"

#include "ops/reduce.h"

gt_status gt_rank(gt_context *ctx, const char *name, gt_ranking ranking, gt_tensor *values,
                  gt_tensor *indices, const gt_tensor *in, int64_t dim, int64_t k,
                  bool descending) {
    dim = dim < 0 ? GT_MAX(in->dim - 1, 0) : dim;
    GT_TRY(gt_check_alike(ctx, name, values, in));
    GT_TRY(gt_tensor_check_dim(ctx, name, in, dim));
    int64_t length = in->size[dim];
    GT_TRY(gt_check_index_result(ctx, name, indices, in, length));
    if (values == indices)
        return gt_fail(ctx, GT_EINVAL, "%s: expected two tensors for values and indices", name);
    if (ranking != GT_RANK_TOP && ranking != GT_RANK_KTH)
        k = ranking == GT_RANK_MEDIAN ? (length + 1) / 2 : length;
    if (k < 1 || k > length)
        return gt_fail(ctx, GT_EINVAL,
                       "%s: k = %" PRId64 " is out of range 1 to %" PRId64
                       " in dimension %d of a %s tensor",
                       name, k, length, (int)dim + 1, gt_shape_text(in).text);
    int64_t kept = ranking == GT_RANK_ALL || ranking == GT_RANK_TOP ? k : 1;
    gt_tensor shape = gt_narrowed(in, (int)dim, 0, kept);
    GT_TRY(gt_result_resize(ctx, values, in, shape.dim, shape.size));
    GT_TRY(gt_result_resize(ctx, indices, in, shape.dim, shape.size));
    GT_TEMPORARY(places);
    bool convert = indices->type != GT_I64;
    if (convert)
        GT_TRY(gt_tensor_create(ctx, &places, GT_I64, in->storage->device, shape.dim, shape.size));
    gt_op op = {ranking == GT_RANK_MODE ? GT_OP_MODE : GT_OP_SORT, name,
                .sort = {.values = values, .indices = convert ? &places : indices, .in = in},
                .n = {descending, [4] = k - kept, kept}};
    gt_split_at(in, dim, &op.n[1]);
    GT_TRY(gt_submit(ctx, &op));
    return convert ? gt_submit_copy(ctx, indices, &places) : GT_OK;
}
