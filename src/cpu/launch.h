/* Running tasks on the CPU. */
#ifndef GT_CPU_LAUNCH_H
#define GT_CPU_LAUNCH_H

#include "core/backend.h"

bool gt_cpu_supports(gt_op_kind kind);
gt_status gt_cpu_run(gt_context *ctx, const gt_task *task);

#endif
