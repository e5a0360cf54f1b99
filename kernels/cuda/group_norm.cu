/* Group normalisation's table (kernels/norm.h). Going forward the sums are of x - origin and of its
 * square, where the origin is the group's first element; going back, of dy and of dy (x - mean). */
#include "kernels/cuda/common.cuh"
#include "kernels/cuda/planes.h"
#include "kernels/norm.h"

template <class T> GT_INLINE gt_math<T> gt_origin(const gt_group_arguments &p, gt_long plane) {
    gt_long first = plane - plane % p.group, channel = first % p.held_channels;
    return gt_open(((const T *)p.x)[(first - channel) * p.pixels + channel]);
}

/* SPLIT neighbouring threads walk a part of one row-major plane, N pixels at a time, or a part of N
 * channels-last planes. */
template <class T, bool FORWARD, int N, int SPLIT, bool ROW_MAJOR>
__global__ void gt_plane_sums(gt_group_arguments p) {
    GT_KERNEL_START
    using real = gt_math<T>;
    constexpr int PLANES = ROW_MAJOR ? 1 : N;
    gt_long walk = ((gt_long)blockIdx.x * GT_BLOCK + threadIdx.x) / SPLIT;
    gt_long packs = p.held_channels / PLANES, channel = walk % packs * PLANES,
            part = walk / packs % p.parts;
    gt_long image = walk / packs / p.parts, plane = image * p.held_channels + channel;
    gt_long steps = ROW_MAJOR ? p.pixels / N : p.pixels, span = (steps + p.parts - 1) / p.parts;
    bool inside = plane < p.planes;
    real centres[PLANES], sums[PLANES] = {}, products[PLANES] = {};
    GT_UNROLL for (int j = 0; j < PLANES; j++) centres[j] =
        !inside   ? 0
        : FORWARD ? gt_origin<T>(p, plane + j)
                  : ((const real *)p.table)[GT_NORM_MEAN * p.planes + plane + j];
    gt_long stride = ROW_MAJOR ? N : p.held_channels,
            first = image * p.held_channels * p.pixels + channel + part * span * stride;
    int count = inside ? (int)min(span, steps - part * span) : 0;
    _Pragma("unroll 4") for (int step = threadIdx.x % SPLIT; step < count; step += SPLIT) {
        gt_pack<T, N> x = gt_load<N>((const T *)p.x + first + step * stride), dy = x;
        if (!FORWARD)
            dy = gt_load<N>((const T *)p.dy + first + step * stride);
        GT_UNROLL for (int j = 0; j < N; j++) {
            real offset = gt_open(x.at[j]) - centres[j % PLANES],
                 term = FORWARD ? offset : gt_open(dy.at[j]);
            sums[j % PLANES] += term;
            products[j % PLANES] += term * offset;
        }
    }
    GT_UNROLL for (int j = 0; j < PLANES; j++) {
        gt_pack<real, 2> both = {
            {gt_across<gt_by_sum, SPLIT>(sums[j]), gt_across<gt_by_sum, SPLIT>(products[j])}};
        if (inside && threadIdx.x % SPLIT == 0)
            gt_store((real *)p.partials + 2 * ((plane + j) * p.parts + part), both);
    }
}

/* A block for each group of each sample, in which a warp adds up each plane. */
template <class T, bool FORWARD> __global__ void gt_finish_groups(gt_group_arguments p) {
    GT_KERNEL_START
    using real = gt_math<T>;
    gt_long first = (gt_long)blockIdx.x * p.group, first_channel = first % p.channels;
    auto cell = [&](int row, int c) -> real & {
        return ((real *)p.table)[row * p.planes + first + c];
    };
    double inverse_std = FORWARD ? 0 : cell(GT_NORM_INVERSE_STD, 0), sum = 0, product = 0;
    for (int c = threadIdx.x / 32; c < p.group; c += GT_BLOCK / 32) {
        real own[2] = {};
        for (int part = threadIdx.x % 32; part < p.parts; part += 32) {
            gt_pack<real, 2> both =
                gt_load<2>((const real *)p.partials + 2 * ((first + c) * p.parts + part));
            own[0] += both.at[0];
            own[1] += both.at[1];
        }
        GT_UNROLL for (int i = 0; i < 2; i++) own[i] = gt_across<gt_by_sum, 32>(own[i]);
        if (threadIdx.x % 32 > 0)
            continue;
        double weight = FORWARD ? 1 : gt_get(p.weight, first_channel + c, 1);
        sum += weight * own[0];
        product += weight * own[1];
        if (!FORWARD) {
            cell(GT_GROUP_DBIAS, c) = own[0];
            cell(GT_GROUP_DWEIGHT, c) = own[1] * inverse_std;
        }
    }
    sum = gt_across<gt_by_sum, GT_BLOCK>(sum);
    product = gt_across<gt_by_sum, GT_BLOCK>(product);
    double count = (double)p.group * p.pixels, rows[GT_NORM_ROWS];
    for (int c = threadIdx.x; c < p.group; c += GT_BLOCK) {
        double weight = gt_get(p.weight, first_channel + c, 1);
        if (FORWARD)
            gt_norm_forward_rows(rows, gt_norm_moments(gt_origin<T>(p, first), sum, product, count),
                                 p.epsilon, weight, gt_get(p.bias, first_channel + c));
        else
            gt_group_backward_rows(rows, inverse_std, weight, sum, product, count);
        GT_UNROLL for (int row = FORWARD ? 0 : GT_NORM_DY_SCALE;
                       row < (FORWARD ? GT_NORM_DY_SCALE : GT_NORM_ROWS); row++) cell(row, c) =
            rows[row];
    }
}

/* Adds up the samples' shares of a parameter's gradient. A warp takes each channel. */
template <class T>
__global__ void gt_add_samples(gt_group_arguments p, int row, T *sums, int fresh, double factor) {
    GT_KERNEL_START
    gt_long channel = ((gt_long)blockIdx.x * GT_BLOCK + threadIdx.x) / 32;
    if (channel >= p.channels)
        return;
    gt_math<T> sum = 0;
    for (gt_long plane = threadIdx.x % 32 * (gt_long)p.channels + channel; plane < p.planes;
         plane += 32LL * p.channels)
        sum += ((const gt_math<T> *)p.table)[row * p.planes + plane];
    sum = gt_across<gt_by_sum, 32>(sum);
    if (threadIdx.x % 32 == 0)
        sums[channel] = gt_as<T>(factor * sum + (fresh ? 0 : gt_open(sums[channel])));
}
