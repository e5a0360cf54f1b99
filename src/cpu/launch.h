/* Running steps on the CPU. */
#ifndef GT_CPU_LAUNCH_H
#define GT_CPU_LAUNCH_H

#include "core/backend.h"

bool gt_cpu_supports(gt_op_kind kind);
gt_status gt_cpu_launch(gt_lane *lane, const gt_step *step);

#endif
