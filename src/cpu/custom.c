/* Ops that users add, on the CPU. */
#include "core/custom.h"

#include "cpu/kernels.h"

gt_status gt_cpu_custom(gt_context *ctx, const gt_task *task) {
    gtrun_arguments arguments;
    gt_custom_arguments(task, &arguments);
    const char *problem = gt_custom_of(task)->cpu(&arguments);
    return problem ? gt_fail(ctx, GT_EINVAL, "%s: %s", task->name, problem) : GT_OK;
}
