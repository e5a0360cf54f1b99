/* What follows sums by channel: adds up the blocks' parts, and does each channel's arithmetic. */
#include "kernels/cuda/common.cuh"
#include "kernels/norm.h"

GT_INLINE gt_long gt_own_channel() {
    return (gt_long)blockIdx.x * GT_CHANNEL_WIDTH + threadIdx.x % GT_CHANNEL_WIDTH;
}

/* True for the one thread that has a channel's totals. */
GT_INLINE bool gt_channel_totals(const gt_channel_arguments &p, double2 *total) {
    __shared__ double2 warps[GT_BLOCK / 32][GT_CHANNEL_WIDTH];
    gt_long channel = gt_own_channel();
    double2 sum = {};
    constexpr int APART = GT_BLOCK / GT_CHANNEL_WIDTH, AT_ONCE = 12;
    int parts = channel < p.channels ? p.parts : 0;
    for (int first = threadIdx.x / GT_CHANNEL_WIDTH; first < parts; first += APART * AT_ONCE) {
        double2 more[AT_ONCE] = {};
        GT_UNROLL for (int i = 0; i < AT_ONCE; i++) {
            if (first + i * APART < parts)
                more[i] = ((const double2 *)p.partials)[(first + i * APART) * p.channels + channel];
        }
        GT_UNROLL for (double2 part : more) sum = {sum.x + part.x, sum.y + part.y};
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
    return threadIdx.x < GT_CHANNEL_WIDTH && channel < p.channels;
}

/* An operand, as this thread's channel sees it. Its type is void if it is absent. It is read before
 * the totals and first looked at after them, so that all the waits overlap. */
template <class T> struct gt_channel_operand {
    T *data, loaded;
    bool fresh;

    GT_MEMBER gt_channel_operand(const gt_channel_arguments &p, int operand, int row = 0)
        : data((T *)p.operand[operand] + min(gt_own_channel(), p.channels - 1)),
          loaded(data[row * p.channels]), fresh(p.fresh >> operand & 1) {}
    GT_MEMBER double get(double) const { return fresh ? 0 : gt_as<double>(loaded); }
    GT_MEMBER void put(double value) const { *data = gt_as<T>(value); }
};

template <> struct gt_channel_operand<void> {
    GT_MEMBER gt_channel_operand(const gt_channel_arguments &, int) {}
    GT_MEMBER double get(double absent) const { return absent; }
    GT_MEMBER void put(double) const {}
};

/* Each kernel's template takes the types of its op's operands, in their order. */

template <class Sums, class...> __global__ void gt_finish_channel_sum(gt_channel_arguments p) {
    GT_KERNEL_START
    double2 total;
    gt_channel_operand<Sums> sums(p, 0);
    if (gt_channel_totals(p, &total))
        sums.put(sums.get(0) + p.k[0] * total.x);
}

template <class Weight, class Bias> __global__ void gt_finish_layer_norm(gt_channel_arguments p) {
    GT_KERNEL_START
    double2 total;
    gt_channel_operand<Weight> dweight(p, 0);
    gt_channel_operand<Bias> dbias(p, 1);
    if (!gt_channel_totals(p, &total))
        return;
    dweight.put(dweight.get(0) + p.k[0] * total.x);
    dbias.put(dbias.get(0) + p.k[0] * total.y);
}

template <class Table, class, class Weight, class Bias, class Mean, class Variance>
__global__ void gt_finish_norm_stats(gt_channel_arguments p) {
    GT_KERNEL_START
    gt_long c = gt_own_channel();
    double2 total;
    gt_channel_operand<Weight> weight(p, 2);
    gt_channel_operand<Bias> bias(p, 3);
    gt_channel_operand<Mean> mean(p, 4);
    gt_channel_operand<Variance> variance(p, 5);
    if (!gt_channel_totals(p, &total))
        return;
    if (p.sums)
        total = make_double2(p.sums[c], p.squares[c]);
    gt_moments running = {mean.get(0), variance.get(1)}, moments = running;
    if (p.parts || p.sums) {
        moments = gt_norm_moments(0, total.x, total.y, p.rows);
        mean.put(gt_norm_blend(running.mean, moments.mean, p.k[1]));
        variance.put(
            gt_norm_blend(running.variance, gt_norm_unbiased(moments.variance, p.rows), p.k[1]));
    }
    double rows[GT_NORM_ROWS] = {};
    gt_norm_forward_rows(rows, moments, p.k[0], weight.get(1), bias.get(0));
    GT_UNROLL for (int row = 0; row < GT_NORM_ROWS;
                   row++)((Table *)p.operand[0])[row * p.channels + c] = gt_as<Table>(rows[row]);
}

template <class Slopes, class, class, class Weight, class DWeight, class DBias, class Table>
__global__ void gt_finish_norm_grads(gt_channel_arguments p) {
    GT_KERNEL_START
    double2 total;
    gt_channel_operand<Weight> weight(p, 3);
    gt_channel_operand<DWeight> dweight(p, 4);
    gt_channel_operand<DBias> dbias(p, 5);
    gt_channel_operand<Table> statistics(p, 6, GT_NORM_INVERSE_STD);
    if (!gt_channel_totals(p, &total))
        return;
    double inverse_std = statistics.get(0), rows[GT_NORM_ROWS];
    gt_norm_backward_rows(rows, inverse_std, weight.get(1), total.x, total.y,
                          p.from_batch ? p.rows : 0);
    Slopes *slopes = (Slopes *)p.operand[0] + gt_own_channel();
    GT_UNROLL for (int row = GT_NORM_DY_SCALE; row < GT_NORM_ROWS; row++)
        slopes[(row - GT_NORM_DY_SCALE) * p.channels] = gt_as<Slopes>(rows[row]);
    dweight.put(dweight.get(0) + p.k[0] * total.y * inverse_std);
    dbias.put(dbias.get(0) + p.k[0] * total.x);
}
