/* The geometry of a 3-D convolution, as kernels on the CPU and the GPU take it. */
#ifndef GT_KERNELS_VOLUME_H
#define GT_KERNELS_VOLUME_H

#include "kernels/window.h"

typedef struct {
    int in, out, kernel, stride, pad, dilation;
} gt_time_axis;

typedef struct {
    gt_geometry frame; /* with one group */
    gt_time_axis time;
} gt_volume_geometry;

#endif
