/* First layers in 16 bits, on the tensor cores. The libraries are slow with so few channels. Their
 * results are a model's largest, so the kernels take whole programs around those: an epilogue going
 * forward, and a prologue for the gradient of the filters. */
#ifndef GT_CUDA_FIRST_LAYER_H
#define GT_CUDA_FIRST_LAYER_H

#include "cuda/kernel.h"

/* Whether they take the convolution, on a card of this compute capability. */
bool gt_first_layer_takes(const gt_task *task, int capability);

/* For the table of fusions. */
bool gt_first_layer_fuses(gt_lane *lane, const gt_task *anchor, const gt_program *program);

gt_launcher gt_cuda_first_layer;

#endif
