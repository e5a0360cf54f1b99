/* The host's memory, for the CPU and for host-backed devices. These fill in a gt_backend. */
#ifndef GT_CPU_MEMORY_H
#define GT_CPU_MEMORY_H

#include "core/backend.h"

gt_status gt_cpu_allocate(gt_lane *lane, int64_t bytes, bool pinned_host, gt_block *block);
void gt_cpu_trim(gt_lane *lane, bool workspaces);
gt_status gt_cpu_memory(gt_lane *lane, gt_memory *out); /* the lane may be NULL */

#endif
