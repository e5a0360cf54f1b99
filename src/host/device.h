/* Host-backed devices, which stand in for GPUs under --device host. */
#ifndef GT_HOST_DEVICE_H
#define GT_HOST_DEVICE_H

#include "core/context.h"

gt_device *gt_host_device(int index); /* from 1 */

gt_status gt_host_allocate(gt_lane *lane, int64_t bytes, bool pinned_host, gt_block *block);
void gt_host_trim(gt_lane *lane, bool workspaces);

extern const gt_fusion gt_host_fusions[];

#endif
