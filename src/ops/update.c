/* An optimiser's step. */
#include "ops/update.h"

#include <string.h>

#include "kernels/update.h"
#include "ops/pointwise.h"

gt_status gt_update(gt_context *ctx, int64_t rule, int64_t flags, const gt_tensor *const *tensors,
                    const gt_scalar *k) {
    static const char *const names[] = {"sgd", "adam", "rmsprop", "adamw"};
    if (rule < 0 || rule >= GT_COUNT(names) || flags < 0 || flags >= GT_UPDATE_NESTEROV << 1 ||
        (flags & GT_UPDATE_NESTEROV && !(flags & GT_UPDATE_MOMENTUM)))
        return gt_fail(ctx, GT_EINVAL, "update: there is no rule %" PRId64 " with flags %" PRId64,
                       rule, flags);
    const char *name = names[rule];
    const gt_tensor *parameters = tensors[GT_PLACE(update, parameters)];
    GT_TRY(gt_check_floating(ctx, name, parameters));
    gt_op op = {GT_OP_UPDATE, name, .update = {.parameters = parameters}, .n = {rule, flags}};
    gt_tensor wide = *parameters;
    wide.type = gt_dtype_math(parameters->type);
    for (int i = 1; i < gt_op_infos[GT_OP_UPDATE].operand_count; i++) {
        op.arg[i] = tensors[i];
        GT_TRY(gt_check_alike(ctx, name, i == GT_PLACE(update, gradient) ? parameters : &wide,
                              tensors[i]));
        if (tensors[i])
            GT_TRY(gt_check_same_count(ctx, name, parameters, tensors[i]));
    }
    bool first = rule != GT_RULE_SGD || flags & GT_UPDATE_MOMENTUM;
    if ((wide.type != parameters->type) != (op.update.master != NULL) ||
        (first && !op.update.first) || (GT_RULE_HAS_SECOND(rule) && !op.update.second))
        return gt_fail(ctx, GT_EINVAL, "%s: the optimiser's state does not match its settings",
                       name);
    memcpy(op.k, k, sizeof op.k);
    return gt_submit(ctx, &op);
}

gt_status gt_clip_norm(gt_context *ctx, gt_tensor *norm, const gt_tensor *gradient,
                       gt_scalar limit) {
    static const char name[] = "clipGradNorm";
    GT_TRY(gt_check_floating(ctx, name, gradient));
    GT_TRY(gt_check_statistics(ctx, name, norm, gradient));
    if (gradient->dim == 0)
        return gt_fail(ctx, GT_EINVAL, "%s: expected a gradient, got an empty tensor", name);
    GT_TEMPORARY(squares);
    int64_t one = 1;
    GT_TRY(gt_tensor_create(ctx, &squares, GT_F64, gradient->storage->device, 1, &one));
    GT_TRY(gt_result_resize(ctx, norm, gradient, 1, &one));
    GT_TRY(gt_submit(ctx,
                     &(gt_op){GT_OP_REDUCE_ALL, name, .reduce = {.total = &squares, .a = gradient},
                              .n = {GT_RED_SQUARES_AROUND}}));
    GT_TRY(gt_apply(ctx, name, GT_PW_SQRT, norm, &squares, NULL, gt_whole(0)));
    gt_tensor each = gt_broadcast(norm, gradient, -1);
    return gt_apply(ctx, name, GT_PW_LIMIT_NORM, gradient, gradient, &each, limit);
}
