/* 1x1 convolutions that are bound by memory, in a kernel of our own. It is used only with a
 * prologue or an epilogue, since its gain is the passes that these save: a normalisation, a
 * residual add, a mask and batch normalisation's sums all meet the product in registers. */
#ifndef GT_CUDA_ONE_BY_ONE_H
#define GT_CUDA_ONE_BY_ONE_H

#include "cuda/kernel.h"

/* For the table of fusions. */
bool gt_one_by_one_takes_prologue(gt_lane *lane, const gt_task *anchor, const gt_program *program);
bool gt_one_by_one_takes_epilogue(gt_lane *lane, const gt_task *anchor, const gt_program *program);

gt_launcher gt_cuda_one_by_one;

#endif
