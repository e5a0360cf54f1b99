/* Matrix products. */
#include "ops/blas.h"

#include "ops/pointwise.h"

/* From this many multiplications on, a misaligned operand costs more than a copy of it does. */
#define WORTH_ALIGNING 0x1p27

static bool is_worth_aligning(bool tf32, const gt_tensor *c, const gt_tensor *a) {
    /* Only tensor cores care, and exact float does not use them. */
    return (gt_dtype_is_half(c->type) || (c->type == GT_F32 && tf32)) &&
           (double)gt_tensor_count(c) * (double)a->size[a->dim - 1] >= WORTH_ALIGNING;
}

bool gt_worth_aligning(const gt_context *ctx, const gt_tensor *c, const gt_tensor *a) {
    return is_worth_aligning(ctx->settings.tf32, c, a);
}

static gt_status submit_gemm(gt_context *ctx, const char *name, bool tf32, const gt_tensor *c,
                             bool overwrite, gt_scalar alpha, const gt_tensor *a,
                             const gt_tensor *b, const gt_tensor *bias) {
    gt_op op = {GT_OP_GEMM, name, .gemm = {c, a, b, bias}, .k = {alpha}, .overwrite = overwrite};
    op.n[0] = tf32 && c->type == GT_F32;
    op.align = is_worth_aligning(tf32, c, a);
    return gt_submit(ctx, &op);
}

gt_status gt_gemm(gt_context *ctx, const char *name, const gt_tensor *c, bool overwrite,
                  gt_scalar alpha, const gt_tensor *a, const gt_tensor *b, const gt_tensor *bias) {
    return submit_gemm(ctx, name, ctx->settings.tf32, c, overwrite, alpha, a, b, bias);
}

gt_status gt_layer_gemm(gt_context *ctx, const char *name, const gt_tensor *c, bool overwrite,
                        gt_scalar alpha, const gt_tensor *a, const gt_tensor *b,
                        const gt_tensor *bias) {
    return submit_gemm(ctx, name, ctx->settings.tf32_layers, c, overwrite, alpha, a, b, bias);
}

/* Views a and b as matrices or batches of them, and gives the result's shape. */
static gt_status shape_product(gt_context *ctx, const char *name, gt_product product, gt_tensor *a,
                               gt_tensor *b, gt_tensor *shape) {
    static const struct {
        int a, b;
        const char *text;
    } wanted[] = {{2, 2, "an NxK and a KxM matrix"},
                  {2, 1, "an NxK matrix and a vector of K"},
                  {1, 1, "two vectors"},
                  {3, 3, "batches of BxNxK and BxKxM"},
                  {3, 3, "batches of BxNxK and BxKxM"}};
    bool fits = a->dim == wanted[product].a && b->dim == wanted[product].b;
    if (fits && product != GT_PRODUCT_OUTER)
        fits =
            a->size[a->dim - 1] == b->size[b->dim == 3] && (a->dim < 3 || a->size[0] == b->size[0]);
    if (!fits)
        return gt_fail(ctx, GT_EINVAL, "%s: size mismatch: expected %s, got %s and %s", name,
                       wanted[product].text, gt_shape_text(a).text, gt_shape_text(b).text);
    if (product == GT_PRODUCT_OUTER)
        *a = gt_unsqueezed(a, 1);
    if (b->dim == 1)
        *b = gt_unsqueezed(b, product == GT_PRODUCT_MV);
    shape->dim = 0;
    if (product == GT_PRODUCT_BATCH)
        shape->size[shape->dim++] = a->size[0];
    shape->size[shape->dim++] = a->size[a->dim - 2];
    if (product != GT_PRODUCT_MV)
        shape->size[shape->dim++] = b->size[b->dim - 1];
    return GT_OK;
}

/* The sum of a batch of products is one product, with the batch joined to the inner dimension. */
static gt_status join_batch(gt_context *ctx, gt_tensor *a, gt_tensor *b, gt_tensor *a_holder,
                            gt_tensor *b_holder) {
    gt_tensor turned = gt_transposed(a, 0, 1);
    int64_t inner = a->size[0] * a->size[2];
    GT_TRY(gt_as_dense(ctx, a, a_holder, &turned, a->type, a->storage->device));
    GT_TRY(gt_as_dense(ctx, b, b_holder, b, b->type, b->storage->device));
    *a = gt_reshaped(a, 2, (int64_t[]){turned.size[0], inner});
    *b = gt_reshaped(b, 2, (int64_t[]){inner, b->size[2]});
    return GT_OK;
}

gt_status gt_add_product(gt_context *ctx, const char *name, gt_product product, gt_tensor *out,
                         gt_scalar beta, const gt_tensor *addend, gt_scalar alpha,
                         const gt_tensor *a, const gt_tensor *b) {
    gt_tensor left = *a, right = *b, shape;
    GT_TRY(gt_check_alike(ctx, name, a, b));
    GT_TRY(gt_check_alike(ctx, name, a, addend));
    GT_TRY(gt_check_alike(ctx, name, out, a));
    GT_TRY(shape_product(ctx, name, product, &left, &right, &shape));
    GT_TRY(gt_check_shape(ctx, name, "the tensor to add to", addend, shape.dim, shape.size));
    GT_TEMPORARY(a_holder);
    GT_TEMPORARY(b_holder);
    GT_TEMPORARY(separate);
    if (product == GT_PRODUCT_BATCH_SUM)
        GT_TRY(join_batch(ctx, &left, &right, &a_holder, &b_holder));
    GT_TRY(gt_result_resize(ctx, out, a, shape.dim, shape.size));

    const gt_tensor *sum = out;
    bool overwrite = !addend || beta.value == 0;
    if (!overwrite && (beta.value != 1 || !gt_tensor_same_view(out, addend))) {
        if (gt_tensor_may_overlap(out, &left) || gt_tensor_may_overlap(out, &right)) {
            GT_TRY(
                gt_tensor_create(ctx, &separate, a->type, a->storage->device, out->dim, out->size));
            sum = &separate;
        }
        GT_TRY(gt_apply(ctx, name, GT_PW_MUL_SCALAR, sum, addend, NULL, beta));
    }
    gt_tensor c = sum->dim == 1 ? gt_unsqueezed(sum, 1) : *sum;
    GT_TRY(gt_gemm(ctx, name, &c, overwrite, alpha, &left, &right, NULL));
    return sum == out ? GT_OK : gt_submit_copy(ctx, out, sum);
}
