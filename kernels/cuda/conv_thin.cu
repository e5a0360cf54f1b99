/* First layers whose whole filter, C x R x S, fits in registers. A thread keeps four filters and
 * walks over pixels, so the pass costs what writing or reading the output does. */
#include "kernels/cuda/common.cuh"

/* The pixel's patch of the input, with zeros for the padding. */
template <class T, int C, int R, int S>
GT_INLINE void gt_read_patch(const gt_conv_arguments &p, unsigned pixel, float *patch) {
    const gt_geometry &g = p.g;
    unsigned row = pixel / g.out_w, n = row / g.out_h;
    int top = (row - n * g.out_h) * g.stride_h - g.pad_h;
    int left = (pixel - row * g.out_w) * g.stride_w - g.pad_w;
    int by_channel = p.x.stride[1], by_row = p.x.stride[2], by_column = p.x.stride[3];
    const T *x = (const T *)p.x.data + n * p.x.stride[0];
    GT_UNROLL for (int tap = 0; tap < C * R * S; tap++) {
        int h = top + tap / S % R * g.dilation_h, w = left + tap % S * g.dilation_w;
        bool inside = (unsigned)h < (unsigned)g.in_h && (unsigned)w < (unsigned)g.in_w;
        patch[tap] =
            inside ? gt_open(x[tap / (R * S) * by_channel + h * by_row + w * by_column]) : 0;
    }
}

template <class T>
GT_INLINE T &gt_weight(const gt_conv_arguments &p, int filter, int tap, int R, int S) {
    return ((T *)p.w.data)[filter * p.w.stride[0] + tap / (R * S) * p.w.stride[1] +
                           tap / S % R * p.w.stride[2] + tap % S * p.w.stride[3]];
}

template <class T, int C, int R, int S>
__global__ void __launch_bounds__(GT_BLOCK) gt_thin_conv(gt_conv_arguments p) {
    GT_KERNEL_START
    constexpr int TAPS = C * R * S;
    unsigned across = p.g.out_c / 4, down = GT_BLOCK / across, first = threadIdx.x % across * 4;
    unsigned pixels = p.g.images * p.g.out_h * p.g.out_w;
    if (threadIdx.x / across >= down)
        return;
    float weights[TAPS][4], bias[4];
    GT_UNROLL for (int j = 0; j < 4; j++) {
        bias[j] = p.bias ? gt_open(((const T *)p.bias)[first + j]) : 0;
        GT_UNROLL for (int tap = 0; tap < TAPS; tap++) weights[tap][j] =
            gt_open(gt_weight<T>(p, first + j, tap, R, S));
    }
    for (unsigned pixel = blockIdx.x * down + threadIdx.x / across; pixel < pixels;
         pixel += gridDim.x * down) {
        float patch[TAPS];
        gt_read_patch<T, C, R, S>(p, pixel, patch);
        gt_pack<T, 4> out;
        GT_UNROLL for (int j = 0; j < 4; j++) {
            float sum = bias[j];
            GT_UNROLL for (int tap = 0; tap < TAPS; tap++) sum += patch[tap] * weights[tap][j];
            out.at[j] = gt_as<T>(p.relu && sum <= 0 ? 0 : sum);
        }
        gt_store((T *)p.y.data + pixel * p.g.out_c + first, out);
    }
}

/* Each block leaves its share of the weights' gradient in partials[block][tap][filter]. */
template <class T, int C, int R, int S>
__global__ void __launch_bounds__(GT_BLOCK)
    gt_thin_conv_grad(gt_conv_arguments p, float *partials) {
    GT_KERNEL_START
    constexpr int TAPS = C * R * S, ROUND = TAPS < 9 ? TAPS : 9;
    unsigned filters = p.g.out_c, across = filters / 4, down = GT_BLOCK / across;
    unsigned pixels = threadIdx.x / across < down ? p.g.images * p.g.out_h * p.g.out_w : 0;
    float sums[TAPS][4] = {};
#pragma unroll 2
    for (unsigned pixel = blockIdx.x * down + threadIdx.x / across; pixel < pixels;
         pixel += gridDim.x * down) {
        float patch[TAPS];
        gt_pack<T, 4> dy =
            gt_load<4>((const T *)p.y.data + pixel * filters + threadIdx.x % across * 4);
        gt_read_patch<T, C, R, S>(p, pixel, patch);
        GT_UNROLL for (int tap = 0; tap < TAPS; tap++) {
            GT_UNROLL for (int j = 0; j < 4; j++) sums[tap][j] += patch[tap] * gt_open(dy.at[j]);
        }
    }
    __shared__ float4 shared[ROUND][GT_BLOCK];
    GT_UNROLL for (int done = 0; done < TAPS; done += ROUND) {
        __syncthreads();
        GT_UNROLL for (int i = 0; i < ROUND; i++) {
            const float *four = sums[done + i < TAPS ? done + i : 0];
            shared[i][threadIdx.x] = make_float4(four[0], four[1], four[2], four[3]);
        }
        __syncthreads();
        for (unsigned i = threadIdx.x; i < min(ROUND, TAPS - done) * filters; i += GT_BLOCK) {
            const float *column = (const float *)shared[i / filters] + i % filters;
            float total = 0;
#pragma unroll 8
            for (unsigned row = 0; row < down; row++)
                total += column[row * filters];
            partials[(blockIdx.x * TAPS + done) * filters + i] = total;
        }
    }
}

/* A warp for each weight. */
template <class T>
__global__ void gt_thin_conv_sum(gt_conv_arguments p, const float *partials, int parts) {
    GT_KERNEL_START
    int count = p.g.out_c * p.g.in_c * p.g.kernel_h * p.g.kernel_w;
    int i = (blockIdx.x * GT_BLOCK + threadIdx.x) / 32;
    float total = 0;
#pragma unroll 8
    for (int part = threadIdx.x % 32; part < (i < count ? parts : 0); part += 32)
        total += partials[part * count + i];
    total = p.factor * gt_across<gt_by_sum, 32>(total);
    if (i < count && threadIdx.x % 32 == 0) {
        T &weight = gt_weight<T>(p, i % p.g.out_c, i / p.g.out_c, p.g.kernel_h, p.g.kernel_w);
        weight = gt_as<T>(p.add ? total + gt_open(weight) : total);
    }
}
