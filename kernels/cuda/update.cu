/* An optimiser's step, in one pass over the parameters. */
#include "kernels/cuda/common.cuh"

#define real float
#define GT_REAL_NAME(name) name
#include "kernels/update.h"
#undef real
#define real double
#include "kernels/update.h"
#undef real

template <class Real> struct gt_update_scalars { Real k[8]; };

template <class T, int RULE, int FLAGS, int N>
GT_INLINE void gt_update_run(const gt_update_arguments &p, const gt_math<T> *k, gt_long i) {
    using real = gt_math<T>;
    constexpr bool MASTER = sizeof(T) == 2,
                   FIRST = RULE != GT_RULE_SGD || FLAGS & GT_UPDATE_MOMENTUM;
    auto wide = [&](int operand) { return (real *)p.operand[operand] + i; };
    gt_pack<T, N> parameters = gt_load<N>((T *)p.operand[0] + i),
                  gradient = gt_load<N>((T *)p.operand[2] + i);
    gt_pack<real, N> master, first = {}, second = {};
    if (MASTER)
        master = gt_load<N>(wide(1));
    if (FIRST)
        first = gt_load<N>(wide(3));
    if (GT_RULE_HAS_SECOND(RULE))
        second = gt_load<N>(wide(4));
    gt_pack<real, N> rates, decays;
    GT_UNROLL for (int j = 0; j < N; j++) rates.at[j] = decays.at[j] = 1;
    if (p.operand[5])
        rates = gt_load<N>(wide(5));
    if (p.operand[6])
        decays = gt_load<N>(wide(6));
    GT_UNROLL for (int j = 0; j < N; j++) {
        real value = gt_open(parameters.at[j]), g = gt_open(gradient.at[j]);
        if (MASTER && gt_open(gt_as<T>(master.at[j])) == value) /* else the script has changed it */
            value = master.at[j];
        master.at[j] = gt_update(RULE, FLAGS, k, value, &g, &first.at[j], &second.at[j],
                                 rates.at[j], decays.at[j]);
        parameters.at[j] = gt_as<T>(master.at[j]);
        gradient.at[j] = gt_as<T>(g);
    }
    gt_store((T *)p.operand[0] + i, parameters);
    if (MASTER)
        gt_store(wide(1), master);
    if (FLAGS & (GT_UPDATE_DECAY | GT_UPDATE_NESTEROV))
        gt_store((T *)p.operand[2] + i, gradient);
    if (FIRST)
        gt_store(wide(3), first);
    if (GT_RULE_HAS_SECOND(RULE))
        gt_store(wide(4), second);
}

template <class T, int RULE, int FLAGS, int N>
__global__ void gt_update_all(gt_update_arguments p, gt_update_scalars<gt_math<T>> scalars) {
    GT_KERNEL_START
    GT_FOR_EACH(i, p.count / N) gt_update_run<T, RULE, FLAGS, N>(p, scalars.k, i * N);
    if (N > 1 && blockIdx.x == 0 && threadIdx.x < p.count % N)
        gt_update_run<T, RULE, FLAGS, 1>(p, scalars.k, p.count / N * N + threadIdx.x);
}
