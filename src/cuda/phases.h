/* The input's gradient of a convolution at stride 2, and so a transposed convolution, in phases.
 *
 * A pixel of the result meets only every other tap of the filter, down and across. So the four
 * pixels of each 2x2 square are four convolutions at stride 1 with filters of half the side, or one
 * with four times the channels. The library is much faster at that than at the stride. */
#ifndef GT_CUDA_PHASES_H
#define GT_CUDA_PHASES_H

#include "cuda/kernel.h"

bool gt_phases_suit(const gt_settings *settings, const gt_task *task);

/* That one convolution. */
gt_geometry gt_phases_geometry(const gt_geometry *strided);

/* To its filters, and from its result. All are dense and channels-last, and `g` is the
 * task's geometry. */
gt_status gt_phases_split(gt_cuda_lane *lane, const gt_geometry *g, const gt_view *filters,
                          char *to);
gt_status gt_phases_join(gt_cuda_lane *lane, const gt_geometry *g, const gt_view *result,
                         char *from);

#endif
