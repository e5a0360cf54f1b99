/* Rotary positions, and appending to the cache of keys and values. */
#include "kernels/cuda/common.cuh"

#include "kernels/attention.h"

GT_INLINE void gt_sine_and_cosine(double turns, float *sine, float *cosine) {
    sincospif(2 * (float)turns, sine, cosine);
}

GT_INLINE void gt_sine_and_cosine(double turns, double *sine, double *cosine) {
    sincospi(2 * turns, sine, cosine);
}

/* A thread takes N neighbouring features of a row, with their partners if they turn, in every
 * `lanes`th of the `heads` that have work. It finds their angles once. */
template <class T, int N> __global__ void gt_place(gt_placement p, int heads, int lanes) {
    using real = gt_math<T>;
    GT_KERNEL_START
    int runs = (p.depth - p.angles) / N;
    GT_FOR_EACH(i, p.batch * p.length * lanes * runs) {
        gt_long at = i / (lanes * runs), sample = at / p.length;
        int row = at - sample * p.length, within = i - at * (lanes * runs);
        int first = within % runs * N;
        bool paired = first < p.angles;
        first += paired ? 0 : p.angles;
        real sines[N], cosines[N];
        GT_UNROLL for (int j = 0; j < N; j++) {
            if (paired)
                gt_sine_and_cosine(gt_rotary_turns(&p, sample, row, first + j), &sines[j],
                                   &cosines[j]);
        }
        gt_long place = gt_cached_row(&p, row);
        T *features = (T *)p.features.data + sample * p.features.batch + row * p.features.row;
        for (int head = within / runs; head < heads; head += lanes) {
            T *x = features + head * p.features.head + first;
            gt_pack<T, N> a = gt_load<N>(x), b = gt_load<N>(x + (paired ? p.angles : 0));
            if (paired && head < p.turned_heads) {
                GT_UNROLL for (int j = 0; j < N; j++) {
                    real u = gt_open(a.at[j]) * (real)p.gain, v = gt_open(b.at[j]) * (real)p.gain;
                    a.at[j] = gt_as<T>(u * cosines[j] - v * sines[j]);
                    b.at[j] = gt_as<T>(v * cosines[j] + u * sines[j]);
                }
                gt_store<N>(x, a);
                gt_store<N>(x + p.angles, b);
            }
            int cached_head = head - (p.heads - p.cached_heads);
            if (place >= 0 && cached_head >= 0) {
                T *kept = (T *)p.cache.data + sample * p.cache.batch + place * p.cache.row +
                          cached_head * p.cache.head + first;
                gt_store<N>(kept, a);
                if (paired)
                    gt_store<N>(kept + p.angles, b);
            }
        }
    }
}
