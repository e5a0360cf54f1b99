/* Reductions along the middle of an outer x length x inner array. */
#include "kernels/cuda/program.cuh"

/* A thread's share of the work. It has N neighbouring results. A block is `across` threads wide,
 * and `down` threads, `step` apart, share each length. The length is also cut into gridDim.x /
 * `blocks` parts; with more than one, the results are partial and laid out parts x results. */
template <int N> struct gt_seat {
    unsigned down, step, y;
    gt_long part, result, start; /* the last is where the result's line starts in the input */

    GT_MEMBER gt_seat(const gt_reduce_arguments &p) {
        /* Neighbouring threads read neighbouring elements: along the length if inner is 1. */
        down = GT_BLOCK / p.across, step = p.inner == 1 ? 1 : p.across;
        unsigned x = p.inner == 1 ? threadIdx.x / down : threadIdx.x % p.across;
        y = p.inner == 1 ? threadIdx.x % down : threadIdx.x / p.across;
        part = blockIdx.x / p.blocks;
        result = (blockIdx.x % p.blocks * p.across + x) * N;
        start = result / p.inner * p.length * p.inner + result % p.inner;
    }
};

/* Term gives By; `of`, an element's contribution; and `suits_floats`, as for gt_terms (program.cu).
 */
template <class Term, class T, int N>
__global__ void __launch_bounds__(GT_BLOCK)
    gt_reduce_dim(gt_vector out, const T *in, gt_reduce_arguments p) {
    GT_KERNEL_START
    using By = typename Term::By;
    using Total = gt_wide<T>;
    constexpr int TURN = 8;
    __shared__ Total shared[GT_BLOCK];
    auto [down, step, y, part, result, start] = gt_seat<N>(p);
    gt_long apart = gridDim.x / p.blocks * down, length = result < p.results ? p.length : 0;
    const T *line = in + start;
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

/* Whether x is a strictly better extreme than `best`. Nothing beats NaN, which beats all else. */
template <bool LARGEST, class real> GT_INLINE bool gt_beats(real x, real best) {
    return best == best && !(LARGEST ? x <= best : x >= best);
}

/* The first extreme wins, and so does the first NaN. Threads are laid out as for gt_reduce_dim, but
 * each part is one stretch of under 2^31 elements, so that earlier parts have earlier places. The
 * pass that takes the parts' results is told their `places` in the whole line. */
template <class T, bool LARGEST, int N>
__global__ void __launch_bounds__(GT_BLOCK)
    gt_arg_extreme(T *values, gt_vector indices, const T *in, gt_reduce_arguments p,
                   const gt_long *places) {
    GT_KERNEL_START
    using real = gt_math<T>;
    constexpr int TURN = 8;
    auto [down, step, y, part, result, start] = gt_seat<N>(p);
    gt_long parts = gridDim.x / p.blocks, begin = part * p.length / parts;
    unsigned count = result < p.results ? (part + 1) * p.length / parts - begin : 0;
    const T *line = in + start + begin * p.inner;
    real best[N];
    unsigned place[N];
    GT_UNROLL for (int j = 0; j < N; j++) {
        best[j] = gt_extreme<real>(!LARGEST);
        place[j] = y; /* past the end, it loses every tie */
    }
    for (unsigned first = y; first < count; first += TURN * down) {
        /* Past the end the thread's first element comes again, which cannot beat itself. */
        gt_loaded<T, N> terms[TURN];
        GT_UNROLL for (int t = 0; t < TURN; t++) {
            unsigned at = first + t * down;
            terms[t].load(line + (at < count ? at : first) * p.inner);
        }
        GT_UNROLL for (int t = 0; t < TURN; t++) GT_UNROLL for (int j = 0; j < N; j++) {
            real x = gt_as<real>(terms[t].at[j]);
            if (gt_beats<LARGEST>(x, best[j]))
                best[j] = x, place[j] = first + t * down;
        }
    }
    __shared__ real bests[N][GT_BLOCK];
    __shared__ unsigned best_places[N][GT_BLOCK];
    for (unsigned half = down / 2; half > 0; half /= 2) {
        /* Those that write here are not read again, so one barrier a round is enough. */
        if (y >= half && y < 2 * half)
            GT_UNROLL for (int j = 0; j < N; j++) {
                bests[j][threadIdx.x] = best[j];
                best_places[j][threadIdx.x] = place[j];
            }
        __syncthreads();
        if (y < half)
            GT_UNROLL for (int j = 0; j < N; j++) {
                real x = bests[j][threadIdx.x + half * step];
                unsigned at = best_places[j][threadIdx.x + half * step];
                if (at < place[j] ? !gt_beats<LARGEST>(best[j], x) : gt_beats<LARGEST>(x, best[j]))
                    best[j] = x, place[j] = at;
            }
    }
    if (y > 0 || count == 0)
        return;
    GT_UNROLL for (int j = 0; j < N; j++) {
        gt_long at = part * p.results + result + j;
        values[at] = gt_as<T>(best[j]);
        gt_put(indices, at,
               places ? places[place[j] * p.results + result + j] : begin + place[j] + 1);
    }
}
