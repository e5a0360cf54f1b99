/* Depthwise convolution, in kernels of our own. It is bound by memory, so what matters is that they
 * take the plan's prologues and epilogues: a normalisation and an activation cost them no pass. */
#ifndef GT_CUDA_DEPTHWISE_H
#define GT_CUDA_DEPTHWISE_H

#include "cuda/kernel.h"

/* Whether they take a convolution, or either of its gradients. `n` is its gt_window. */
bool gt_depthwise_takes(gt_dtype type, const int64_t *n, const int64_t *filters_size,
                        int64_t largest_image);
bool gt_is_depthwise(const gt_task *task);

/* For the table of fusions. */
bool gt_depthwise_fuses(gt_lane *lane, const gt_task *anchor, const gt_program *program);

gt_launcher gt_cuda_depthwise;

#endif
