/* The plain 3-D convolution, for when cuDNN cannot be had. Tensors are dense and channels-last. */
#include "kernels/cuda/common.cuh"
#include "kernels/volume.h"

enum { GT_FOR_OUTPUT, GT_FOR_INPUT, GT_FOR_FILTERS };

/* An element of a batch of volumes, or of filters. */
struct gt_voxel {
    gt_long n;
    int t, h, w, c;

    GT_INLINE gt_voxel at(gt_long i, int time, int height, int width, int channels) {
        gt_long pixel = i / channels, row = pixel / width, frame = row / height;
        return {frame / time, (int)(frame % time), (int)(row % height), (int)(pixel % width),
                (int)(i % channels)};
    }

    gt_long place(int time, int height, int width, int channels) const {
        bool inside = t >= 0 && t < time && h >= 0 && h < height && w >= 0 && w < width;
        return inside ? (((n * time + t) * height + h) * width + w) * channels + c : -1;
    }
};

/* The output whose window has this tap on this input, or -1. */
GT_INLINE int gt_output_for(int in, int tap, int stride, int pad, int dilation) {
    int start = in + pad - tap * dilation;
    return start >= 0 && start % stride == 0 ? start / stride : -1;
}

/* A warp sums each element of the result. */
template <class T, int FOR>
__global__ void gt_volume_conv(gt_volume_geometry v, T *result, gt_long count, const T *x,
                               const T *w, const T *y, const T *bias, int add, float factor) {
    GT_KERNEL_START
    const gt_geometry &g = v.frame;
    const gt_time_axis &time = v.time;
    gt_long taps = (gt_long)time.kernel * g.kernel_h * g.kernel_w;
    gt_long terms = FOR == GT_FOR_FILTERS ? g.images * time.out * g.out_h * g.out_w
                                          : taps * (FOR == GT_FOR_INPUT ? g.out_c : g.in_c);
    GT_FOR_EACH(thread, count * 32) {
        gt_long i = thread / 32;
        gt_math<T> sum = 0;
        for (gt_long j = thread % 32; j < terms; j += 32) {
            gt_voxel in, tap, out;
            if (FOR == GT_FOR_INPUT) {
                in = gt_voxel::at(i, time.in, g.in_h, g.in_w, g.in_c);
                tap = gt_voxel::at(j * g.in_c + in.c, time.kernel, g.kernel_h, g.kernel_w, g.in_c);
                out = {in.n, gt_output_for(in.t, tap.t, time.stride, time.pad, time.dilation),
                       gt_output_for(in.h, tap.h, g.stride_h, g.pad_h, g.dilation_h),
                       gt_output_for(in.w, tap.w, g.stride_w, g.pad_w, g.dilation_w), (int)tap.n};
            } else {
                gt_long filter = taps * g.in_c;
                out = gt_voxel::at(FOR == GT_FOR_OUTPUT ? i : j * g.out_c + i / filter, time.out,
                                   g.out_h, g.out_w, g.out_c);
                tap = gt_voxel::at(FOR == GT_FOR_OUTPUT ? out.c * filter + j : i, time.kernel,
                                   g.kernel_h, g.kernel_w, g.in_c);
                in = {out.n, out.t * time.stride - time.pad + tap.t * time.dilation,
                      out.h * g.stride_h - g.pad_h + tap.h * g.dilation_h,
                      out.w * g.stride_w - g.pad_w + tap.w * g.dilation_w, tap.c};
            }
            gt_long x_at = in.place(time.in, g.in_h, g.in_w, g.in_c),
                    y_at = out.place(time.out, g.out_h, g.out_w, g.out_c);
            gt_long w_at = tap.place(time.kernel, g.kernel_h, g.kernel_w, g.in_c);
            if (x_at >= 0 && y_at >= 0)
                sum += gt_open(FOR == GT_FOR_INPUT ? y[y_at] : x[x_at]) *
                       gt_open(FOR == GT_FOR_FILTERS ? y[y_at] : w[w_at]);
        }
        sum = gt_across<gt_by_sum, 32>(sum);
        if (thread % 32 == 0)
            result[i] = gt_as<T>(factor * sum + (bias  ? gt_open(bias[i % g.out_c])
                                                 : add ? gt_open(result[i])
                                                       : 0));
    }
}
