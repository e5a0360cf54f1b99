/* What follows sums by channel: adds up the blocks' parts, and does each channel's arithmetic. */
#include "kernels/cuda/common.cuh"
#include "kernels/norm.h"

/* True for the one thread that has a channel's totals. */
GT_INLINE bool gt_channel_totals(const gt_channel_arguments &p, gt_long *channel, double2 *total) {
    __shared__ double2 warps[GT_BLOCK / 32][GT_CHANNEL_WIDTH];
    *channel = (gt_long)blockIdx.x * GT_CHANNEL_WIDTH + threadIdx.x % GT_CHANNEL_WIDTH;
    double2 sum = {};
#pragma unroll 8
    for (int part = threadIdx.x / GT_CHANNEL_WIDTH; part < (*channel < p.channels ? p.parts : 0);
         part += GT_BLOCK / GT_CHANNEL_WIDTH) {
        double2 more = ((const double2 *)p.partials)[part * p.channels + *channel];
        sum.x += more.x;
        sum.y += more.y;
    }
    GT_UNROLL for (int step = 16; step >= GT_CHANNEL_WIDTH; step /= 2) {
        sum.x += __shfl_xor_sync(~0U, sum.x, step);
        sum.y += __shfl_xor_sync(~0U, sum.y, step);
    }
    if (threadIdx.x % 32 < GT_CHANNEL_WIDTH)
        warps[threadIdx.x / 32][threadIdx.x % 32] = sum;
    __syncthreads();
    *total = {};
    GT_UNROLL for (int i = 0; i < GT_BLOCK / 32; i++) {
        total->x += warps[i][threadIdx.x % GT_CHANNEL_WIDTH].x;
        total->y += warps[i][threadIdx.x % GT_CHANNEL_WIDTH].y;
    }
    return threadIdx.x < GT_CHANNEL_WIDTH && *channel < p.channels;
}

/* An operand's value at this thread's channel. Read before the totals, so that the waits overlap.
 */
GT_INLINE double gt_early(const gt_channel_arguments &p, int operand, double absent, int row = 0) {
    gt_long channel = (gt_long)blockIdx.x * GT_CHANNEL_WIDTH + threadIdx.x;
    bool wanted =
        threadIdx.x < GT_CHANNEL_WIDTH && channel < p.channels && !(p.fresh >> operand & 1);
    return wanted ? gt_get(p.operand[operand], row * p.channels + channel, absent) : 0;
}

template <int = 0> __global__ void gt_finish_channel_sum(gt_channel_arguments p) {
    GT_KERNEL_START
    gt_long c;
    double2 total;
    double before = gt_early(p, 0, 0);
    if (gt_channel_totals(p, &c, &total))
        gt_put(p.operand[0], c, before + p.k[0] * total.x);
}

template <int = 0> __global__ void gt_finish_layer_norm(gt_channel_arguments p) {
    GT_KERNEL_START
    gt_long c;
    double2 total;
    double dweight = gt_early(p, 0, 0), dbias = gt_early(p, 1, 0);
    if (!gt_channel_totals(p, &c, &total))
        return;
    gt_put(p.operand[0], c, dweight + p.k[0] * total.x);
    gt_put(p.operand[1], c, dbias + p.k[0] * total.y);
}

template <int = 0> __global__ void gt_finish_norm_stats(gt_channel_arguments p) {
    GT_KERNEL_START
    gt_long c;
    double2 total;
    double weight = gt_early(p, 2, 1), bias = gt_early(p, 3, 0), rows[GT_NORM_ROWS] = {};
    gt_moments running = {gt_early(p, 4, 0), gt_early(p, 5, 1)}, moments = running;
    if (!gt_channel_totals(p, &c, &total))
        return;
    if (p.sums)
        total = make_double2(p.sums[c], p.squares[c]);
    if (p.parts || p.sums) {
        moments = gt_norm_moments(0, total.x, total.y, p.rows);
        gt_put(p.operand[4], c, gt_norm_blend(running.mean, moments.mean, p.k[1]));
        gt_put(p.operand[5], c,
               gt_norm_blend(running.variance, gt_norm_unbiased(moments.variance, p.rows), p.k[1]));
    }
    gt_norm_forward_rows(rows, moments, p.k[0], weight, bias);
    GT_UNROLL for (int row = 0; row < GT_NORM_ROWS; row++)
        gt_put(p.operand[0], row * p.channels + c, rows[row]);
}

template <int = 0> __global__ void gt_finish_norm_grads(gt_channel_arguments p) {
    GT_KERNEL_START
    gt_long c;
    double2 total;
    double inverse_std = gt_early(p, 6, 0, GT_NORM_INVERSE_STD), weight = gt_early(p, 3, 1);
    double dweight = gt_early(p, 4, 0), dbias = gt_early(p, 5, 0), rows[GT_NORM_ROWS];
    if (!gt_channel_totals(p, &c, &total))
        return;
    gt_norm_backward_rows(rows, inverse_std, weight, total.x, total.y, p.from_batch ? p.rows : 0);
    GT_UNROLL for (int row = GT_NORM_DY_SCALE; row < GT_NORM_ROWS; row++)
        gt_put(p.operand[0], (row - GT_NORM_DY_SCALE) * p.channels + c, rows[row]);
    gt_put(p.operand[4], c, dweight + p.k[0] * total.y * inverse_std);
    gt_put(p.operand[5], c, dbias + p.k[0] * total.x);
}
