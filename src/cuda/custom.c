/* Ops that users add, on a GPU. */
#include "core/custom.h"

#include <stdio.h>
#include <stdlib.h>

#include "cuda/compile.h"
#include "cuda/kernel.h"

enum { EXPRESSION_BYTES = 320 };

/* See gt_code in kernels/cuda/custom.cuh. */
static gt_text parameter_codes(const gt_custom *custom, gt_dtype generic) {
    gt_text out = {"0"};
    for (int i = 0, used = 0; custom->raw && i < custom->parameter_count; i++) {
        const gt_parameter *parameter = &custom->parameters[i];
        gt_dtype type = parameter->generic ? generic : parameter->type;
        int code = gt_dtype_size(type) + 16 * gt_dtype_is_floating(type) +
                   32 * (parameter->access != 0) + 64 * (parameter->access == GT_READ);
        used += sprintf(out.text + used, i ? ", %d" : "%d", code);
    }
    return out;
}

/* The whole source, which the caller frees, and the expression that names its kernel. */
static gt_status write_source(gt_context *ctx, const gt_custom *custom, gt_dtype type,
                              char **source, char *expression) {
    const char *type_name = type == GT_F16    ? "gtrun_half"
                            : type == GT_BF16 ? "gtrun_bfloat16"
                                              : gt_dtypes[type].c_name;
    snprintf(expression, EXPRESSION_BYTES, custom->generic ? "%.256s<%s>" : "%.256s",
             custom->kernel, type_name);
    if (asprintf(source,
                 "#include \"kernels/cuda/custom.cuh\"\n#line 1 \"%s\"\n%s\n\n#line 1 \"gtrun\"\n"
                 "static_assert(gt_takes<decltype(&%s), gt_codes<%s>>,\n\"%s\");\n",
                 custom->kernel, custom->source, expression, parameter_codes(custom, type).text,
                 custom->raw ? "a macro or an alias hides a parameter's type: spell it out"
                             : "the kernel must take one gtrun_arguments, by value") < 0)
        return gt_fail(ctx, GT_ENOMEM, "out of host memory");
    return GT_OK;
}

static gt_status find_kernel(gt_cuda_lane *lane, const gt_custom *custom, gt_dtype type,
                             const gt_kernel **out) {
    char key[48], expression[EXPRESSION_BYTES], *source;
    snprintf(key, sizeof key, "@%p %d", (const void *)custom, (int)type);
    if ((*out = gt_cuda_known_kernel(lane, key)))
        return GT_OK;
    GT_TRY(write_source(lane->base.ctx, custom, type, &source, expression));
    gt_status status = gt_cuda_add_kernel(lane, out, key, source, expression);
    free(source);
    return status;
}

/* Compiles the op's kernel for a lane's card, or for a typical one if the lane is host-backed. */
gt_status gt_cuda_compile_custom(gt_lane *base, const gt_custom *custom, gt_dtype type);

gt_status gt_cuda_compile_custom(gt_lane *base, const gt_custom *custom, gt_dtype type) {
    if (base->device->backend == &gt_cuda_backend) {
        const gt_kernel *kernel;
        GT_TRY(gt_cuda_enter((gt_cuda_lane *)base));
        return find_kernel((gt_cuda_lane *)base, custom, type, &kernel);
    }
    char expression[EXPRESSION_BYTES], *source, *compiled = NULL;
    GT_TRY(write_source(base->ctx, custom, type, &source, expression));
    gt_status status = gt_compile(base->ctx, 90, source, expression, &compiled);
    free(source);
    free(compiled);
    return status;
}

/* A tensor becomes its address, and a number takes its parameter's type. */
static void write_parameters(const gt_task *task, uint64_t *values, void **parameters) {
    const gt_custom *custom = gt_custom_of(task);
    for (int i = 0, tensors = 0; i < custom->parameter_count; i++) {
        const gt_parameter *parameter = &custom->parameters[i];
        parameters[i] = parameter->access ? (void *)&task->arg[tensors++].data : &values[i];
        if (!parameter->access)
            gt_element_store(parameter->generic ? (gt_dtype)task->n[GT_CUSTOM_TYPE]
                                                : parameter->type,
                             &values[i], task->k[i - tensors]);
    }
}

gt_status gt_cuda_custom(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *task = step->task;
    const gt_custom *custom = gt_custom_of(task);
    const gt_kernel *kernel;
    GT_TRY(find_kernel(lane, custom, (gt_dtype)task->n[GT_CUSTOM_TYPE], &kernel));
    gtrun_arguments arguments;
    uint64_t values[GT_COUNT(custom->parameters)];
    void *parameters[GT_COUNT(custom->parameters)] = {&arguments};
    if (custom->raw)
        write_parameters(task, values, parameters);
    else
        gt_custom_arguments(task, &arguments);
    const int64_t *blocks = &task->n[GT_CUSTOM_BLOCKS], *threads = &task->n[GT_CUSTOM_THREADS];
    CUDA_KERNEL_NODE_PARAMS node = {
        kernel->function, blocks[0],  blocks[1],  blocks[2],
        threads[0],       threads[1], threads[2], task->n[GT_CUSTOM_SHARED],
        parameters};
    gt_context *ctx = lane->base.ctx;
    gt_status status = gt_cuda_start(lane, &node, false);
    return status == GT_OK ? GT_OK : gt_fail(ctx, status, "%s: %s", task->name, ctx->error);
}
