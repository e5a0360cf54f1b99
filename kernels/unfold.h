/* Unfolding an image of floats into patches, and folding those up again. The geometry's input is
 * the image and its output the patches, both channels-last. A patch's channels go through the
 * window's rows, its columns and the image's channels in turn, and end in zeros. */
#ifndef GT_KERNELS_UNFOLD_H
#define GT_KERNELS_UNFOLD_H

#include "kernels/window.h"

GT_INLINE float gt_patch_element(gt_geometry g, const float *image, int row, int column, int tap) {
    int kh = tap / (g.kernel_w * g.in_c), kw = tap / g.in_c % g.kernel_w;
    int y = row * g.stride_h - g.pad_h + kh, x = column * g.stride_w - g.pad_w + kw;
    int inside = kh < g.kernel_h && y >= 0 && y < g.in_h && x >= 0 && x < g.in_w;
    return inside ? image[(y * g.in_w + x) * g.in_c + tap % g.in_c] : 0;
}

/* The sum of all that one image's patches hold for an element of it. */
GT_INLINE float gt_folded_element(gt_geometry g, const float *patches, int y, int x, int channel) {
    float sum = 0;
    for (int i = 0; i * g.stride_h < g.kernel_h; i++) {
        int row = (y + g.pad_h) / g.stride_h - i, kh = (y + g.pad_h) % g.stride_h + i * g.stride_h;
        for (int j = 0; j * g.stride_w < g.kernel_w; j++) {
            int column = (x + g.pad_w) / g.stride_w - j;
            int kw = (x + g.pad_w) % g.stride_w + j * g.stride_w;
            if (kh < g.kernel_h && kw < g.kernel_w && row >= 0 && row < g.out_h && column >= 0 &&
                column < g.out_w)
                sum += patches[(row * g.out_w + column) * g.out_c +
                               (kh * g.kernel_w + kw) * g.in_c + channel];
        }
    }
    return sum;
}

#endif
