/* Softmax and the losses over classes. GROUP threads share a line of classes. */
#include "kernels/cuda/softmax_sum.cuh"

/* With N above 1 the classes are adjacent, and every operand's line is aligned like x's. */
template <class T, int GROUP, int N> struct gt_line {
    using real = gt_math<T>;
    const T *x;
    gt_long step, count; /* no count for threads beyond the last line */
    real top, log_sum;

    /* Calls visit(pack, its place) for the thread's share. Ragged ends come one by one. */
    template <class Visit> __device__ __forceinline__ void each(Visit visit) const {
        gt_long lane = threadIdx.x % GROUP,
                first = min(count, (gt_long)(-(gt_ulong)x / sizeof(T) % N));
        gt_long end = first + (count - first) / N * N;
#pragma unroll 4
        for (gt_long i = first + lane * N; i < end; i += GROUP * N)
            visit(gt_load<N>(x + i * step), i * step);
        if (N > 1 && lane < count - (end - first)) {
            gt_long i = lane < first ? lane : end + lane - first;
            visit(gt_load<1>(x + i), i);
        }
    }

    /* out = formula(x, the element of `other` or 0, its place). */
    template <class Formula>
    __device__ __forceinline__ void map(T *out, const T *other, Formula formula) const {
        each([&](auto pack, gt_long at) {
            constexpr int WIDTH = sizeof pack / sizeof(T);
            auto others = other ? gt_load<WIDTH>(other + at) : decltype(pack){};
            GT_UNROLL for (int j = 0; j < WIDTH; j++) pack.at[j] =
                gt_as<T>(formula(gt_open(pack.at[j]), gt_open(others.at[j]), at + j));
            gt_store(out + at, pack);
        });
    }

    __device__ void normalise() {
        gt_softmax_sum<T> total;
        each([&](auto pack, gt_long) { total.add(pack); });
        total.template join<GROUP>();
        top = total.top;
        log_sum = log(total.sum);
    }

    __device__ real log_probability(real value) const { return value - top - log_sum; }
};

/* Forward if dy is NULL; otherwise x is the forward pass's result. */
template <class T, int GROUP, int N, bool LOGARITHM>
__global__ void gt_softmax(T *out, const T *x, const T *dy, gt_long lines, gt_long classes,
                           gt_long inner) {
    GT_KERNEL_START
    using real = gt_math<T>;
    gt_long index = ((gt_long)blockIdx.x * GT_BLOCK + threadIdx.x) / GROUP;
    gt_long start = index / inner * classes * inner + index % inner;
    gt_line<T, GROUP, N> line = {x + start, inner, index < lines ? classes : 0};
    if (!dy) {
        line.normalise();
        line.map(out + start, nullptr, [&](real value, real, gt_long) {
            return LOGARITHM ? line.log_probability(value)
                             : gt_exp_for<T>(line.log_probability(value));
        });
        return;
    }
    real sum = 0;
    line.each([&](auto ys, gt_long at) {
        constexpr int WIDTH = sizeof ys / sizeof(T);
        auto given = gt_load<WIDTH>(dy + start + at);
        GT_UNROLL for (int j = 0; j < WIDTH; j++) sum +=
            gt_open(given.at[j]) * (LOGARITHM ? 1 : gt_open(ys.at[j]));
    });
    sum = gt_across<gt_by_sum, GROUP>(sum);
    line.map(out + start, dy + start, [&](real y, real given, gt_long) {
        return LOGARITHM ? given - gt_exp_for<T>(y) * sum : y * (given - sum);
    });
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
template <class T, int GROUP, int N, int THREADS>
__global__ void __launch_bounds__(THREADS) gt_class_loss(gt_loss_arguments p) {
    GT_KERNEL_START
    gt_long row = ((gt_long)blockIdx.x * THREADS + threadIdx.x) / GROUP, label = gt_label(p, row);
    gt_line<T, GROUP, N> line = {(const T *)p.x + row * p.classes, 1, row < p.rows ? p.classes : 0};
    if (p.logits)
        line.normalise();
    double loss = 0, weight = 0;
    if (label >= 0 && threadIdx.x % GROUP == 0) {
        weight = gt_get(p.weights, label, 1);
        gt_math<T> picked = gt_open(line.x[label]);
        loss = weight == 0 ? 0 : -weight * (p.logits ? line.log_probability(picked) : picked);
    }
    loss = gt_across<gt_by_sum, THREADS>(loss);
    weight = gt_across<gt_by_sum, THREADS>(weight);
    if (threadIdx.x == 0 && gridDim.x == 1)
        gt_write_loss(p, loss, weight);
    else if (threadIdx.x == 0)
        ((double2 *)p.partials)[blockIdx.x] = make_double2(loss, weight);
}

template <int = 0> __global__ void gt_class_loss_total(gt_loss_arguments p, gt_long parts) {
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

template <class T, int GROUP, int N> __global__ void gt_class_loss_grad(gt_loss_arguments p) {
    GT_KERNEL_START
    using real = gt_math<T>;
    gt_long row = ((gt_long)blockIdx.x * GT_BLOCK + threadIdx.x) / GROUP, label = gt_label(p, row);
    double total = gt_get(p.total, 0);
    gt_line<T, GROUP, N> line = {(const T *)p.x + row * p.classes, 1, row < p.rows ? p.classes : 0};
    if (p.logits)
        line.normalise();
    real weight = label < 0 || (p.average && !(total > 0))
                      ? 0
                      : p.factor * gt_get(p.weights, label, 1) / (p.average ? total : 1);
    T *out = (T *)p.out + row * p.classes;
    if (p.logits && label >= 0)
        line.map(out, nullptr, [&](real value, real, gt_long i) {
            return weight * (gt_exp_for<T>(line.log_probability(value)) - (i == label));
        });
    else /* apart, so that x is not read */
        line.map(out, nullptr,
                 [&](real, real, gt_long i) { return weight * (0 - (real)(i == label)); });
}
