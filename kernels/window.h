/* The geometry of a convolution or a pooling, as kernels on the CPU and the GPU take it. */
#ifndef GT_KERNELS_WINDOW_H
#define GT_KERNELS_WINDOW_H

#include "kernels/numeric.h"

typedef struct {
    gt_long images;
    int in_c, in_h, in_w, out_c, out_h, out_w;
    int kernel_h, kernel_w, stride_h, stride_w, pad_h, pad_w, dilation_h, dilation_w;
    int groups; /* for pooling, its gt_pool_mode */
} gt_geometry;

typedef enum { GT_POOL_MAX, GT_POOL_MEAN, GT_POOL_MEAN_INSIDE, GT_POOL_SUM } gt_pool_mode;

GT_INLINE int gt_window_overlap(int start, int length, int low, int high) {
    return (start + length < high ? start + length : high) - (start > low ? start : low);
}

/* What average pooling divides by at an output pixel. GT_POOL_MEAN counts the padding, but not
 * the part of a window that ceil mode pushes beyond it. */
GT_INLINE int gt_pool_divisor(gt_geometry g, int row, int column) {
    int pad_h = g.groups == GT_POOL_MEAN ? g.pad_h : 0,
        pad_w = g.groups == GT_POOL_MEAN ? g.pad_w : 0;
    if (g.groups == GT_POOL_SUM)
        return 1;
    return gt_window_overlap(row * g.stride_h - g.pad_h, g.kernel_h, -pad_h, g.in_h + pad_h) *
           gt_window_overlap(column * g.stride_w - g.pad_w, g.kernel_w, -pad_w, g.in_w + pad_w);
}

#endif
