/* Reductions along the middle of an outer x length x inner array. */
#include "kernels/cuda/program.cuh"

/* Term gives By; `of`, an element's contribution; and `suits_floats`, as for gt_terms (program.cu).
 * A thread has N neighbouring results. A block is `across` threads wide, and its
 * other threads share their length. The length is also cut into gridDim.x / `blocks` parts; with
 * more than one, the results are partial and laid out parts x results. */
template <class Term, class T, int N>
__global__ void __launch_bounds__(GT_BLOCK)
    gt_reduce_dim(gt_vector out, const T *in, gt_reduce_arguments p) {
    GT_KERNEL_START
    using By = typename Term::By;
    using Total = gt_wide<T>;
    constexpr int TURN = 8;
    __shared__ Total shared[GT_BLOCK];
    /* Neighbouring threads read neighbouring elements, which run along the length if inner is 1. */
    unsigned down = GT_BLOCK / p.across, step = p.inner == 1 ? 1 : p.across;
    unsigned x = p.inner == 1 ? threadIdx.x / down : threadIdx.x % p.across;
    unsigned y = p.inner == 1 ? threadIdx.x % down : threadIdx.x / p.across;
    gt_long part = blockIdx.x / p.blocks, apart = gridDim.x / p.blocks * down;
    gt_long result = (blockIdx.x % p.blocks * p.across + x) * N;
    gt_long length = result < p.results ? p.length : 0;
    const T *line = in + result / p.inner * p.length * p.inner + result % p.inner;
    Total totals[N];
    GT_UNROLL for (Total &total : totals) total = By::template none<Total>();
    for (gt_long first = part * down + y; first < length; first += TURN * apart) {
        gt_loaded<T, N> terms[TURN];
        GT_UNROLL for (int t = 0; t < TURN; t++) {
            if (first + t * apart < length)
                terms[t].load(line + (first + t * apart) * p.inner);
        }
        GT_UNROLL for (int j = 0; j < N; j++) {
            auto turn = [&](auto run) {
                using real = decltype(run);
                run = Term::of(gt_as<real>(terms[0].at[j]), p);
                GT_UNROLL for (int t = 1; t < TURN; t++) {
                    if (first + t * apart < length)
                        run = By::of(run, Term::of(gt_as<real>(terms[t].at[j]), p));
                }
                return run;
            };
            if constexpr (sizeof(gt_math<T>) == 4) {
                float run = turn(0.0F);
                bool good = Term::suits_floats(p) && gt_is_mid_range(run);
                totals[j] = By::of(totals[j], good ? run : turn(Total()));
            } else {
                totals[j] = By::of(totals[j], turn(Total()));
            }
        }
    }
    GT_UNROLL for (int j = 0; j < N; j++) {
        Total total = totals[j];
        for (unsigned half = down / 2; half > 0; half /= 2) {
            shared[threadIdx.x] = total;
            __syncthreads();
            if (y < half)
                total = By::of(total, shared[threadIdx.x + half * step]);
            __syncthreads();
        }
        if constexpr (gt_traits<T>::floating)
            total /= p.divisor;
        if (y == 0 && result < p.results)
            gt_put(out, part * p.results + result + j, total);
    }
}

template <class Combiner> struct gt_itself {
    using By = Combiner;
    template <class Total> GT_INLINE Total of(Total a, const gt_reduce_arguments &) { return a; }
};

/* GROUP threads for each result. The first extreme wins, and so does the first NaN.
 * A few long lines take two passes. The first cuts each into `parts` stretches, which give a result
 * apiece. The second takes those, and is told their `places` in the whole line. */
template <class T, bool LARGEST, int GROUP>
__global__ void gt_arg_extreme(T *values, gt_vector indices, const T *in, gt_reduce_arguments p,
                               int parts, const gt_long *places) {
    GT_KERNEL_START
    using real = gt_math<T>;
    gt_long result = ((gt_long)blockIdx.x * GT_BLOCK + threadIdx.x) / GROUP, place = -1;
    gt_long whole = result, begin = 0, end = p.length;
    if (parts > 1) {
        whole = result / parts;
        begin = result % parts * p.length / parts;
        end = (result % parts + 1) * p.length / parts;
    }
    bool live = whole < p.results;
    const T *line = in + (live ? whole / p.inner * p.length * p.inner + whole % p.inner : 0);
    real best = 0;
#pragma unroll 4
    for (gt_long i = begin + threadIdx.x % GROUP; live && i < end; i += GROUP) {
        real x = gt_as<real>(line[i * p.inner]);
        if (place < 0 || (best == best && !(LARGEST ? x <= best : x >= best)))
            best = x, place = i;
    }
    real top = LARGEST ? gt_across<gt_by_max, GROUP>(place < 0 ? gt_by_max::none<real>() : best)
                       : gt_across<gt_by_min, GROUP>(place < 0 ? gt_by_min::none<real>() : best);
    bool ties = place >= 0 && (best == top || best != best);
    place = gt_across<gt_by_min, GROUP>(ties ? place : gt_by_min::none<gt_long>());
    if (live && threadIdx.x % GROUP == 0) {
        values[result] = line[place * p.inner];
        gt_put(indices, result, places ? places[result * p.length + place] : place + 1);
    }
}
