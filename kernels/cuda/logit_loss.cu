/* Cross-entropy that turns the logits into their gradient. A block takes a row, and keeps as much
 * of it as fits in shared memory, so that the logits are read once and written once. */
#include "kernels/cuda/softmax_sum.cuh"

template <int = 0> __global__ void __launch_bounds__(1024) gt_count_labels(gt_logit_arguments p) {
    GT_KERNEL_START
    double count = 0;
    for (gt_long row = threadIdx.x; row < p.rows; row += 1024)
        count += gt_get(p.labels, row) != (double)p.ignored;
    count = gt_across<gt_by_sum, 1024>(count);
    if (threadIdx.x == 0)
        p.sums[0] = count;
}

template <int = 0> __global__ void __launch_bounds__(1024) gt_mean_loss(gt_logit_arguments p) {
    GT_KERNEL_START
    double loss = 0;
#pragma unroll 4
    for (gt_long row = threadIdx.x; row < p.rows; row += 1024)
        loss += p.sums[1 + row];
    loss = gt_across<gt_by_sum, 1024>(loss);
    if (threadIdx.x == 0)
        gt_put(p.loss, 0, loss / fmax(p.sums[0], 1.0));
}

template <class T, int N, int THREADS>
__global__ void __launch_bounds__(THREADS, 1024 / THREADS) gt_logit_loss(gt_logit_arguments p) {
    GT_KERNEL_START
    using real = gt_math<T>;
    constexpr int TURNS = 4;
    extern __shared__ uint4 shared[];
    T *x = (T *)p.logits + blockIdx.x * p.stride, *kept = (T *)shared;
    double given = gt_get(p.labels, blockIdx.x);
    gt_long label =
        given == (double)p.ignored ? -1 : gt_checked_index(given, p.classes, p.reporter);
    real picked = label < 0 ? 0 : gt_open(x[label]);
    gt_long packs = p.classes / N, last = packs * N + threadIdx.x;

    gt_softmax_sum<T> total;
    for (gt_long first = threadIdx.x; first < packs; first += TURNS * THREADS) {
        gt_pack<T, N> loaded[TURNS];
        GT_UNROLL for (int t = 0; t < TURNS; t++) loaded[t] =
            gt_load<N>(x + min(first + t * THREADS, packs - 1) * N);
        GT_UNROLL for (int t = 0; t < TURNS; t++) {
            if (first + t * THREADS < p.kept)
                gt_store(kept + (first + t * THREADS) * N, loaded[t]);
            if (first + t * THREADS < packs)
                total.add(loaded[t]);
        }
    }
    if (last < p.classes)
        total.add(gt_load<1>(x + last));
    total.template join<THREADS>();
    real largest = total.top, sum = total.sum;
    if (threadIdx.x == 0)
        p.sums[1 + blockIdx.x] = label < 0 ? 0 : largest - picked + log(sum);
    if (!p.gradient)
        return;

    real weight = label < 0 ? 0 : p.rows / p.sums[0], factor = weight / sum;
    auto give = [&](auto pack, gt_long at) {
        GT_UNROLL for (T &value : pack.at) value =
            gt_as<T>(factor * gt_exp_for<T>(gt_open(value) - largest));
        gt_store(x + at, pack);
    };
#pragma unroll 2
    for (gt_long i = threadIdx.x; i < packs; i += THREADS)
        give(i < p.kept ? gt_load<N>(kept + i * N) : gt_load<N>(x + i * N), i * N);
    if (last < p.classes)
        give(gt_load<1>(x + last), last);
    __syncthreads();
    if (threadIdx.x == 0 && label >= 0)
        x[label] = gt_as<T>(factor * exp(picked - largest) - weight);
}
