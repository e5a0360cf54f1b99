/* Softmax and the losses over classes. GROUP threads share a line of classes. */
#include "kernels/cuda/common.cuh"

template <class T, int GROUP> struct gt_line {
    using real = gt_math<T>;
    const T *x;
    gt_long step, count; /* no count for threads beyond the last line */
    real top, log_sum;

    __device__ real operator[](gt_long i) const { return gt_open(x[i * step]); }

    __device__ void normalise() {
        real largest = gt_by_max::none<real>(), sum = 0;
#pragma unroll 4
        for (gt_long i = threadIdx.x % GROUP; i < count; i += GROUP)
            largest = fmax(largest, (*this)[i]);
        top = gt_across<gt_by_max, GROUP>(largest);
#pragma unroll 4
        for (gt_long i = threadIdx.x % GROUP; i < count; i += GROUP)
            sum += exp((*this)[i] - top);
        log_sum = log(gt_across<gt_by_sum, GROUP>(sum));
    }

    __device__ real log_probability(gt_long i) const { return (*this)[i] - top - log_sum; }
};

/* Forward if dy is NULL; otherwise x is the forward pass's result. */
template <class T, int GROUP, bool LOGARITHM>
__global__ void gt_softmax(T *out, const T *x, const T *dy, gt_long lines, gt_long classes,
                           gt_long inner) {
    GT_KERNEL_START
    using real = gt_math<T>;
    gt_long index = ((gt_long)blockIdx.x * GT_BLOCK + threadIdx.x) / GROUP;
    gt_long start = index / inner * classes * inner + index % inner;
    gt_line<T, GROUP> line = {x + start, inner, index < lines ? classes : 0};
    if (!dy) {
        line.normalise();
        for (gt_long i = threadIdx.x % GROUP; i < line.count; i += GROUP)
            out[start + i * inner] =
                gt_as<T>(LOGARITHM ? line.log_probability(i) : exp(line.log_probability(i)));
        return;
    }
    real sum = 0;
    for (gt_long i = threadIdx.x % GROUP; i < line.count; i += GROUP)
        sum += gt_open(dy[start + i * inner]) * (LOGARITHM ? 1 : line[i]);
    sum = gt_across<gt_by_sum, GROUP>(sum);
    for (gt_long i = threadIdx.x % GROUP; i < line.count; i += GROUP) {
        real given = gt_open(dy[start + i * inner]);
        out[start + i * inner] =
            gt_as<T>(LOGARITHM ? given - exp(line[i]) * sum : line[i] * (given - sum));
    }
}

/* A row's class from 0; -1 if it is ignored, bad or beyond the last row. */
GT_INLINE gt_long gt_label(const gt_loss_arguments &p, gt_long row) {
    double label = row < p.rows ? gt_get(p.labels, row) : (double)p.ignored;
    return label == (double)p.ignored ? -1 : gt_checked_index(label, p.classes, p.reporter);
}

GT_INLINE void gt_write_loss(const gt_loss_arguments &p, double loss, double total) {
    *(double *)p.out = p.average && total != 0 ? loss / total : loss;
    gt_put(p.total, 0, total);
}

/* One block writes the loss itself; several leave their parts for gt_class_loss_total. */
template <class T, int GROUP, int THREADS>
__global__ void __launch_bounds__(THREADS) gt_class_loss(gt_loss_arguments p) {
    GT_KERNEL_START
    gt_long row = ((gt_long)blockIdx.x * THREADS + threadIdx.x) / GROUP, label = gt_label(p, row);
    gt_line<T, GROUP> line = {(const T *)p.x + row * p.classes, 1, row < p.rows ? p.classes : 0};
    if (p.logits)
        line.normalise();
    double loss = 0, weight = 0;
    if (label >= 0 && threadIdx.x % GROUP == 0) {
        weight = gt_get(p.weights, label, 1);
        loss = -weight * (p.logits ? line.log_probability(label) : line[label]);
    }
    loss = gt_across<gt_by_sum, THREADS>(loss);
    weight = gt_across<gt_by_sum, THREADS>(weight);
    if (threadIdx.x == 0 && gridDim.x == 1)
        gt_write_loss(p, loss, weight);
    else if (threadIdx.x == 0)
        ((double2 *)p.partials)[blockIdx.x] = make_double2(loss, weight);
}

__global__ void gt_class_loss_total(gt_loss_arguments p, gt_long parts) {
    GT_KERNEL_START
    double loss = 0, weight = 0;
    for (gt_long i = threadIdx.x; i < parts; i += GT_BLOCK) {
        loss += p.partials[2 * i];
        weight += p.partials[2 * i + 1];
    }
    loss = gt_across<gt_by_sum, GT_BLOCK>(loss);
    weight = gt_across<gt_by_sum, GT_BLOCK>(weight);
    if (threadIdx.x == 0)
        gt_write_loss(p, loss, weight);
}

template <class T, int GROUP> __global__ void gt_class_loss_grad(gt_loss_arguments p) {
    GT_KERNEL_START
    using real = gt_math<T>;
    gt_long row = ((gt_long)blockIdx.x * GT_BLOCK + threadIdx.x) / GROUP, label = gt_label(p, row);
    double total = gt_get(p.total, 0);
    gt_line<T, GROUP> line = {(const T *)p.x + row * p.classes, 1, row < p.rows ? p.classes : 0};
    if (p.logits)
        line.normalise();
    real weight = label < 0 || (p.average && !(total > 0))
                      ? 0
                      : p.factor * gt_get(p.weights, label, 1) / (p.average ? total : 1);
    for (gt_long i = threadIdx.x % GROUP; i < line.count; i += GROUP) {
        real probability = p.logits && label >= 0 ? exp(line.log_probability(i)) : 0;
        ((T *)p.out)[row * p.classes + i] = gt_as<T>(weight * (probability - (i == label)));
    }
}
