/* Products of a few vectors with a large matrix, by a kernel of our own. */
#ifndef GT_CUDA_MATVEC_H
#define GT_CUDA_MATVEC_H

#include "cuda/kernel.h"

/* Whether a GT_OP_GEMM is one. */
bool gt_cuda_is_matvec(const gt_task *task);
gt_status gt_cuda_matvec(gt_cuda_lane *lane, const gt_task *task, const void *addend);

#endif
