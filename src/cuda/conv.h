/* What conv.c shares with the launchers of our own convolution kernels. */
#ifndef GT_CUDA_CONV_H
#define GT_CUDA_CONV_H

#include "cuda/kernel.h"

gt_conv_arguments gt_conv_arguments_of(const gt_task *task);

/* Ends a first layer's gradient of its filters, of which each of `parts` blocks has left a share.
 */
gt_status gt_cuda_add_up_filters(gt_cuda_lane *lane, const gt_view *filters,
                                 const gt_conv_arguments *arguments, const char *shares, int parts);

#endif
