/* Checking and submitting the ops that users add. */
#include "ops/custom.h"

enum { DEFAULT_THREADS = 256, MAX_THREADS = 1024, MAX_SHARED_BYTES = 1 << 20 };

static gt_status check_tensor(gt_context *ctx, const gt_custom *custom,
                              const gt_parameter *parameter, const gt_tensor *t, gt_dtype generic) {
    gt_dtype type = parameter->generic ? generic : parameter->type;
    if (parameter->generic && !custom->raw)
        GT_TRY(gt_check_floating(ctx, custom->name, t));
    if (t->type == type && (t->cuda || custom->cpu))
        return GT_OK;
    return gt_fail(ctx, GT_EINVAL, "%s: expected a %s as %s, got a %s", custom->name,
                   gt_class_text(type, t->cuda || !custom->cpu, "Tensor").text, parameter->name,
                   gt_type_text(t).text);
}

static gt_status check_number(gt_context *ctx, const gt_custom *custom,
                              const gt_parameter *parameter, gt_scalar k, gt_dtype generic) {
    gt_dtype type = parameter->generic ? generic : parameter->type;
    if (gt_dtype_is_floating(type))
        return GT_OK;
    bool is_unsigned = parameter->is_unsigned || type == GT_U8;
    int bits = parameter->is_boolean ? 1 : 8 * gt_dtype_size(type) - !is_unsigned;
    int64_t highest = INT64_MAX >> (63 - GT_MIN(bits, 63)), lowest = is_unsigned ? 0 : -highest - 1;
    if ((double)k.whole == k.value && k.whole >= lowest && k.whole <= highest)
        return GT_OK;
    return gt_fail(ctx, GT_EINVAL,
                   "%s: expected a whole number from %" PRId64 " to %" PRId64 " as %s, got %.17g",
                   custom->name, lowest, highest, parameter->name, k.value);
}

gt_status gt_custom_check(gt_context *ctx, const gt_custom *custom, gt_custom_call *call) {
    const gt_parameter *parameters = custom->parameters;
    call->type = GT_F32;
    for (int i = custom->parameter_count - 1, at = custom->tensor_count; i >= 0; i--)
        if (parameters[i].access && call->tensor[--at] && parameters[i].generic)
            call->type = call->tensor[at]->type;
    const gt_tensor *placed = call->tensor[0]; /* the first that has a device, once there is one */
    for (int i = 0, tensors = 0; i < custom->parameter_count; i++) {
        const gt_tensor *t = parameters[i].access ? call->tensor[tensors++] : NULL;
        if (!parameters[i].access)
            GT_TRY(
                check_number(ctx, custom, &parameters[i], call->number[i - tensors], call->type));
        if (!t)
            continue;
        GT_TRY(check_tensor(ctx, custom, &parameters[i], t, call->type));
        if (t->cuda != placed->cuda)
            return gt_fail(ctx, GT_EINVAL, "%s: expected a %s as %s, beside a %s, got a %s",
                           custom->name, gt_class_text(t->type, placed->cuda, "Tensor").text,
                           parameters[i].name, gt_type_text(placed).text, gt_type_text(t).text);
        GT_TRY(gt_check_beside(ctx, custom->name, placed, t));
        placed = gt_tensor_device(placed) ? placed : t;
    }
    return GT_OK;
}

/* Fills in the defaults, and holds the sizes to the limits that all GPUs share. */
static gt_status set_launch(gt_context *ctx, gt_op *op, const gtrun_launch *launch, int64_t count) {
    static const int64_t most_blocks[] = {INT32_MAX, 65535, 65535};
    static const int64_t most_threads[] = {MAX_THREADS, MAX_THREADS, 64};
    int64_t *blocks = &op->n[GT_CUSTOM_BLOCKS], *threads = &op->n[GT_CUSTOM_THREADS];
    bool good = true;
    for (int d = 0; d < 3; d++) {
        threads[d] = launch->threads[d] ? launch->threads[d] : d ? 1 : DEFAULT_THREADS;
        good &= threads[d] >= 1 && threads[d] <= most_threads[d];
    }
    if (!good || threads[0] * threads[1] * threads[2] > MAX_THREADS)
        return gt_fail(ctx, GT_EINVAL,
                       "%s: expected 1 to %d threads in a block, at most 64 deep, got %s", op->name,
                       MAX_THREADS, gt_sizes_text(3, threads).text);
    int64_t covering = GT_CEIL_DIV(count, threads[0]);
    for (int d = 0; d < 3; d++) {
        blocks[d] = launch->blocks[d] ? launch->blocks[d] : d ? 1 : covering;
        good &= blocks[d] >= 1 && blocks[d] <= most_blocks[d];
    }
    if (!good)
        return gt_fail(ctx, GT_EINVAL, "%s: expected 1 to %s blocks, got %s", op->name,
                       gt_sizes_text(3, most_blocks).text, gt_sizes_text(3, blocks).text);
    if (launch->shared_bytes < 0 || launch->shared_bytes > MAX_SHARED_BYTES)
        return gt_fail(ctx, GT_EINVAL, "%s: a block cannot have %" PRId64 " bytes of shared memory",
                       op->name, launch->shared_bytes);
    op->n[GT_CUSTOM_SHARED] = launch->shared_bytes;
    return GT_OK;
}

/* Host-backed devices compile too where they can, so that errors show without a GPU. */
static gt_status compile_once(gt_context *ctx, gt_custom *custom, gt_device *device,
                              gt_dtype type) {
    uint64_t bit = UINT64_C(1) << (device->index - 1);
    if (custom->compiled[type] & bit)
        return GT_OK;
    gt_lane *lane;
    gt_status (*compile)(gt_lane *, const gt_custom *, gt_dtype);
    GT_TRY(gt_lane_for(ctx, device, &lane));
    gt_status status = gt_cuda_symbol(ctx, "gt_cuda_compile_custom", (void **)&compile);
    if (status == GT_OK || !ctx->host_devices)
        GT_TRY(status == GT_OK ? compile(lane, custom, type) : status);
    custom->compiled[type] |= bit;
    return GT_OK;
}

gt_status gt_custom_submit(gt_context *ctx, gt_custom *custom, const gt_custom_call *call) {
    gt_op op = {.kind = custom->kind, .name = custom->name, .n = {(intptr_t)custom, call->type}};
    const char *empty = NULL;
    const gt_tensor *first = call->tensor[0];
    bool filled = first->dim > 0;
    for (int i = 0, tensors = 0; i < custom->parameter_count; i++) {
        const gt_parameter *parameter = &custom->parameters[i];
        if (!parameter->access) {
            op.k[i - tensors] = call->number[i - tensors];
            continue;
        }
        const gt_tensor *t = op.arg[tensors] = call->tensor[tensors];
        tensors++;
        empty = !empty && t && t->dim == 0 ? parameter->name : empty;
        filled |= t && t->dim > 0;
    }
    if (empty)
        return filled ? gt_fail(ctx, GT_EINVAL, "%s: the tensor %s is empty", op.name, empty)
                      : GT_OK;
    GT_TRY(set_launch(ctx, &op, &call->launch, gt_tensor_count(first)));
    if (first->cuda && custom->source)
        GT_TRY(compile_once(ctx, custom, first->storage->device, call->type));
    if (ctx->host_devices && !custom->cpu)
        return gt_fail(ctx, GT_EDEVICE,
                       "%s: CUDA source runs only on a GPU, and not under --device host", op.name);
    return gt_submit(ctx, &op);
}
