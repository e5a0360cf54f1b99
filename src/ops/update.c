/* An optimiser's step. */
#include "ops/update.h"

#include <string.h>

#include "kernels/update.h"

gt_status gt_update(gt_context *ctx, int64_t rule, int64_t flags, const gt_tensor *const *tensors,
                    const gt_scalar *k) {
    static const char *const names[] = {"sgd", "adam", "rmsprop"};
    if (rule < 0 || rule >= GT_COUNT(names) || flags < 0 || flags >= GT_UPDATE_NESTEROV << 1 ||
        (flags & GT_UPDATE_NESTEROV && !(flags & GT_UPDATE_MOMENTUM)))
        return gt_fail(ctx, GT_EINVAL, "update: there is no rule %" PRId64 " with flags %" PRId64,
                       rule, flags);
    const char *name = names[rule];
    const gt_tensor *parameters = tensors[0];
    GT_TRY(gt_check_floating(ctx, name, parameters));
    gt_op op = {GT_OP_UPDATE, name, {parameters}, .n = {rule, flags}};
    gt_tensor wide = *parameters;
    wide.type = gt_dtype_math(parameters->type);
    for (int i = 1; i < gt_op_infos[GT_OP_UPDATE].operand_count; i++) {
        op.arg[i] = tensors[i];
        GT_TRY(gt_check_alike(ctx, name, i == 2 ? parameters : &wide, tensors[i]));
        if (tensors[i])
            GT_TRY(gt_check_same_count(ctx, name, parameters, tensors[i]));
    }
    bool first = rule != GT_RULE_SGD || flags & GT_UPDATE_MOMENTUM;
    if ((wide.type != parameters->type) != (tensors[1] != NULL) || (first && !tensors[3]) ||
        (rule == GT_RULE_ADAM && !tensors[4]))
        return gt_fail(ctx, GT_EINVAL, "%s: the optimiser's state does not match its settings",
                       name);
    memcpy(op.k, k, sizeof op.k);
    return gt_submit(ctx, &op);
}
