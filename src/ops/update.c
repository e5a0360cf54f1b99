/* An optimiser's step. */
#include "ops/update.h"

#include <string.h>

#include "door/scale.h"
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

/* Gives the storage a new float copy of a range, which takes over what the last one holds. */
static gt_status add_master(gt_context *ctx, gt_storage *storage, int64_t begin, int64_t count) {
    GT_TEMPORARY(made);
    gt_tensor rounded = gt_storage_span(storage, begin, count);
    GT_TRY(gt_tensor_create(ctx, &made, GT_F32, storage->device, 1, &count));
    GT_TRY(gt_scale_assign(ctx, &made, GT_SCALE_NEVER));
    GT_TRY(gt_scale_assign(ctx, &rounded, GT_SCALE_NEVER));
    GT_TRY(gt_submit_copy(ctx, &made, &rounded));
    gt_storage *last = storage->master;
    if (last && last->device == storage->device && last->master_begin + last->size <= count) {
        gt_tensor from = gt_storage_span(last, 0, last->size);
        gt_tensor to = gt_storage_span(made.storage, last->master_begin, last->size);
        GT_TRY(gt_submit_copy(ctx, &to, &from));
    }
    /* Threads may share the parameters, so a copy that another could be using is kept. */
    made.storage->master_begin = begin;
    made.storage->master = atomic_exchange(&storage->master, made.storage);
    gt_storage_retain(made.storage);
    return GT_OK;
}

gt_status gt_master_of(gt_context *ctx, const gt_tensor *parameters, gt_tensor *master) {
    if (!gt_dtype_is_half(parameters->type) || parameters->dim == 0)
        return gt_fail(ctx, GT_EINVAL, "master: expected 16-bit parameters, got a %s %s",
                       gt_shape_text(parameters).text, gt_type_text(parameters).text);
    GT_TRY(gt_tensor_check_bounds(ctx, "master", parameters));
    gt_storage *storage = parameters->storage;
    const gt_storage *copy = storage->master;
    int64_t begin = parameters->offset, count = gt_tensor_extent(parameters);
    if (!copy)
        GT_TRY(add_master(ctx, storage, begin, count));
    else if (copy->device != storage->device || begin < copy->master_begin ||
             begin + count > copy->master_begin + copy->size)
        GT_TRY(add_master(ctx, storage, 0, storage->size));
    *master = *parameters;
    master->type = GT_F32;
    master->storage = storage->master;
    master->offset -= master->storage->master_begin;
    return GT_OK;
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
