/* A misaligned gradient would be formed elsewhere and copied home. But if its rows are a whole
 * number of vectors long, all its columns but a few at either end are an aligned matrix. For a
 * small batch it is cheaper to form those in place, from a copy of the matching columns of the
 * input. */
#include "ops/weight_gradient.h"

#include "queue/aligned.h"
#include "queue/tags.h"

enum { LINE_BYTES = 128, OUTPUTS_PER_SAMPLE = 4 };

static const char name[] = "linear_grad_weight";

static bool is_separate(const gt_tensor *result, const gt_tensor *input) {
    return input->storage->device == result->storage->device &&
           !gt_tensor_may_overlap(result, input);
}

/* How many columns, from *first on, are to be formed in place; or 0 for one product. */
static int64_t aligned_columns(const gt_context *ctx, const gt_tensor *dweight, const gt_tensor *dy,
                               const gt_tensor *x, int64_t *first) {
    if (!dweight->cuda || !gt_tensor_is_contiguous(dweight) ||
        x->size[0] * OUTPUTS_PER_SAMPLE > dweight->size[0] || !is_separate(dweight, x) ||
        !is_separate(dweight, dy))
        return 0;
    uintptr_t address = (uintptr_t)gt_storage_address(dweight->storage, dweight->offset);
    int64_t size = gt_dtype_size(dweight->type), row = dweight->size[1] * size;
    int64_t unit = row % LINE_BYTES == 0 ? LINE_BYTES : GT_VECTOR_BYTES;
    if (address % GT_VECTOR_BYTES == 0 || row % unit != 0)
        return 0;
    *first = (int64_t)(-address % (uintptr_t)unit) / size;
    gt_tensor middle = gt_narrowed(dweight, 1, *first, (row - unit) / size);
    return gt_worth_aligning(ctx, &middle, dy) ? middle.size[1] : 0;
}

gt_status gt_add_weight_gradient(gt_context *ctx, const gt_tensor *dweight, gt_scalar scale,
                                 const gt_tensor *dy, const gt_tensor *x) {
    GT_TRY(gt_tensor_check_bounds(ctx, name, dweight));
    GT_TRY(gt_tensor_check_bounds(ctx, name, dy));
    GT_TRY(gt_tensor_check_bounds(ctx, name, x));
    int64_t first = 0, middle = aligned_columns(ctx, dweight, dy, x, &first);
    if (middle == 0)
        return gt_gemm(ctx, name, dweight, false, scale, dy, x, NULL);
    gt_frame frame;
    bool zeros = gt_tags_holding(dweight, &frame) == GT_HELD_ZEROS;
    if (zeros) { /* between them, the three products overwrite the range */
        int64_t end = dweight->offset + gt_tensor_count(dweight);
        GT_TRY(gt_tags_cut(ctx, dweight->storage, dweight->offset, end));
        gt_tags_drop(dweight->storage, dweight->offset, end);
    }
    const int64_t edges[] = {0, first, first + middle, dweight->size[1]};
    for (int i = 0; i < 3; i++) {
        gt_tensor part = gt_narrowed(dweight, 1, edges[i], edges[i + 1] - edges[i]);
        gt_tensor inputs = gt_narrowed(x, 1, edges[i], part.size[1]);
        GT_TRY(gt_gemm(ctx, name, &part, zeros, scale, dy, &inputs, NULL));
    }
    return GT_OK;
}
