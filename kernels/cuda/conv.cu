/* Convolution by its definition, for any shape and with no workspace; and the repacking of
 * operands for cuDNN. */
#include "kernels/cuda/common.cuh"

template <class T>
GT_INLINE T &gt_at(const gt_image &image, gt_long n, gt_long c, gt_long h, gt_long w) {
    return ((T *)image.data)[n * image.stride[0] + c * image.stride[1] + h * image.stride[2] +
                             w * image.stride[3]];
}

/* Splits an index over a channels-last image. */
struct gt_pixel {
    gt_long n;
    int c, h, w;
    __device__ gt_pixel(gt_long i, gt_long channels, gt_long height, gt_long width)
        : n(i / channels / width / height), c(i % channels), h(i / channels / width % height),
          w(i / channels % width) {}
};

template <class T> __global__ void gt_conv(gt_conv_arguments p) {
    GT_KERNEL_START
    using real = gt_math<T>;
    const gt_geometry &g = p.g;
    int channels = g.in_c / g.groups;
    GT_FOR_EACH(i, g.images * g.out_c * g.out_h * g.out_w) {
        gt_pixel o(i, g.out_c, g.out_h, g.out_w);
        int first = o.c / (g.out_c / g.groups) * channels;
        real sum = p.bias ? gt_open(((const T *)p.bias)[o.c]) : 0;
        for (int tap = 0; tap < g.kernel_h * g.kernel_w; tap++) {
            int r = tap / g.kernel_w, s = tap % g.kernel_w;
            int h = o.h * g.stride_h - g.pad_h + r * g.dilation_h;
            int w = o.w * g.stride_w - g.pad_w + s * g.dilation_w;
            for (int c = 0; h >= 0 && h < g.in_h && w >= 0 && w < g.in_w && c < channels; c++)
                sum += gt_open(gt_at<T>(p.x, o.n, first + c, h, w)) *
                       gt_open(gt_at<T>(p.w, o.c, c, r, s));
        }
        gt_at<T>(p.y, o.n, o.c, o.h, o.w) = gt_as<T>(p.relu && sum <= 0 ? 0 : sum);
    }
}

template <class T> __global__ void gt_conv_grad_input(gt_conv_arguments p) {
    GT_KERNEL_START
    using real = gt_math<T>;
    const gt_geometry &g = p.g;
    int channels = g.in_c / g.groups, filters = g.out_c / g.groups;
    GT_FOR_EACH(i, g.images * g.in_c * g.in_h * g.in_w) {
        gt_pixel in(i, g.in_c, g.in_h, g.in_w);
        int first = in.c / channels * filters;
        real sum = 0;
        for (int tap = 0; tap < g.kernel_h * g.kernel_w; tap++) {
            int r = tap / g.kernel_w, s = tap % g.kernel_w;
            int h = in.h + g.pad_h - r * g.dilation_h, w = in.w + g.pad_w - s * g.dilation_w;
            if (h < 0 || w < 0 || h % g.stride_h || w % g.stride_w ||
                (h /= g.stride_h) >= g.out_h || (w /= g.stride_w) >= g.out_w)
                continue;
            for (int k = first; k < first + filters; k++)
                sum += gt_open(gt_at<T>(p.y, in.n, k, h, w)) *
                       gt_open(gt_at<T>(p.w, k, in.c % channels, r, s));
        }
        gt_at<T>(p.x, in.n, in.c, in.h, in.w) = gt_as<T>(sum);
    }
}

/* A block for each weight. */
template <class T> __global__ void gt_conv_grad_weight(gt_conv_arguments p) {
    GT_KERNEL_START
    const gt_geometry &g = p.g;
    int channels = g.in_c / g.groups;
    gt_long count = (gt_long)g.out_c * channels * g.kernel_h * g.kernel_w;
    for (gt_long i = blockIdx.x; i < count; i += gridDim.x) {
        gt_pixel tap(i, channels, g.kernel_h, g.kernel_w);
        gt_long c = tap.n / (g.out_c / g.groups) * channels + tap.c;
        gt_math<T> share = 0;
        for (gt_long j = threadIdx.x; j < g.images * g.out_h * g.out_w; j += GT_BLOCK) {
            gt_pixel o(j, 1, g.out_h, g.out_w);
            int h = o.h * g.stride_h - g.pad_h + tap.h * g.dilation_h;
            int w = o.w * g.stride_w - g.pad_w + tap.w * g.dilation_w;
            if (h >= 0 && h < g.in_h && w >= 0 && w < g.in_w)
                share += gt_open(gt_at<T>(p.y, o.n, tap.n, o.h, o.w)) *
                         gt_open(gt_at<T>(p.x, o.n, c, h, w));
        }
        double sum = p.factor * gt_across<gt_by_sum, GT_BLOCK>((double)share);
        T &weight = gt_at<T>(p.w, tap.n, tap.c, tap.h, tap.w);
        if (threadIdx.x == 0)
            weight = gt_as<T>(p.add ? sum + gt_open(weight) : sum);
    }
}

struct gt_sizes {
    gt_long n, c, h, w;
};

/* An image of fewer than four channels becomes a dense channels-last one of four. */
template <class T, class Dense>
__global__ void gt_pad_channels(gt_image image, gt_sizes size, Dense *dense) {
    GT_KERNEL_START
    GT_FOR_EACH(i, size.n * size.h * size.w) {
        gt_long row = i / size.w, n = row / size.h;
        gt_pack<Dense, 4> pixel;
        GT_UNROLL for (int c = 0; c < 4; c++) pixel.at[c] = gt_as<Dense>(
            c < size.c ? gt_open(gt_at<T>(image, n, c, row - n * size.h, i - row * size.w)) : 0);
        gt_store(dense + i * 4, pixel);
    }
}

template <class T, class Dense>
__global__ void gt_widen(gt_image image, gt_sizes size, Dense *dense) {
    GT_KERNEL_START
    GT_FOR_EACH(i, size.n * size.c * size.h * size.w) {
        gt_pixel at(i, size.c, size.h, size.w);
        dense[i] = gt_as<Dense>(gt_at<T>(image, at.n, at.c, at.h, at.w));
    }
}

/* A dense channels-last result, perhaps with extra channels, goes to its place. */
template <class T, class Dense>
__global__ void gt_unpack(gt_image image, gt_sizes size, const Dense *dense, int channels,
                          int add) {
    GT_KERNEL_START
    GT_FOR_EACH(i, size.n * size.c * size.h * size.w) {
        gt_pixel at(i, size.c, size.h, size.w);
        T &place = gt_at<T>(image, at.n, at.c, at.h, at.w);
        auto value = gt_open(dense[i / size.c * channels + at.c]);
        place = gt_as<T>(add ? value + gt_open(place) : value);
    }
}
