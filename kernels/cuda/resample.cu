/* Weighted sums and maxima over windows (kernels/resample.h). An item is N channels of one output.
 * SPLIT neighbouring threads share its window. Index is unsigned if the tensors are small enough.
 */
#include "kernels/cuda/common.cuh"
#include "kernels/cuda/planes.h"

/* Returns the remainder, and leaves the quotient. */
template <class Index> GT_INLINE unsigned gt_peel(Index &number, gt_divider by) {
    Index whole = number;
    if constexpr (sizeof(Index) == 4)
        number = (__umulhi(whole, by.multiplier) + whole) >> by.shift;
    else
        number = whole / by.divisor;
    return (unsigned)(whole - number * by.divisor);
}

/* Calls visit(pixel, d, h, w) for this thread's share of a window, in rising order. */
template <int SPLIT, class Visit>
GT_INLINE void gt_walk_window(const gt_resample_arguments &p, const gt_band *band, Visit visit) {
    auto start = [&](int d, int h) {
        return ((band[0].first + d) * p.in_sides[1] + band[1].first + h) * p.in_sides[2] +
               band[2].first;
    };
    if constexpr (SPLIT == 1) {
        _Pragma("unroll 1") for (int d = 0; d < band[0].length; d++) {
            _Pragma("unroll 1") for (int h = 0; h < band[1].length; h++) {
                int first = start(d, h);
                _Pragma("unroll 2") for (int w = 0; w < band[2].length; w++)
                    visit(first + w, d, h, w);
            }
        }
    } else {
        unsigned width = band[2].length, height = band[1].length,
                 count = band[0].length * height * width;
        _Pragma("unroll 4") for (unsigned tap = threadIdx.x % SPLIT; tap < count; tap += SPLIT) {
            unsigned row = tap / width, w = tap - row * width, d = row < height ? 0 : row / height;
            visit(start(d, row - d * height) + w, d, row - d * height, w);
        }
    }
}

template <class T, int RULE, int N, int SPLIT, class Index>
__global__ void gt_resample(gt_resample_arguments p) {
    GT_KERNEL_START
    using real = gt_math<T>;
    gt_long wanted = ((gt_long)blockIdx.x * GT_BLOCK + threadIdx.x) / SPLIT;
    Index item = min(wanted, p.items - 1), image = item; /* all threads take part in the sums */
    unsigned channels = p.packs.divisor * N, channel = gt_peel(image, p.packs) * N, rows[GT_AXES],
             out_pixel = 0, out_pixels = 1;
    unsigned band_count = p.out_sides[0].divisor + p.out_sides[1].divisor + p.out_sides[2].divisor,
             first_row = band_count;
    gt_band band[GT_AXES];
    GT_UNROLL for (int axis = GT_AXES - 1; axis >= 0; axis--) {
        unsigned at = gt_peel(image, p.out_sides[axis]);
        first_row -= p.out_sides[axis].divisor;
        band[axis] = p.bands[rows[axis] = first_row + at];
        out_pixel += at * out_pixels;
        out_pixels *= p.out_sides[axis].divisor;
    }
    Index in_pixels = p.in_sides[0] * p.in_sides[1] * p.in_sides[2],
          plane = image * channels + channel;
    Index first = image * in_pixels * channels + channel;
    const T *in = (const T *)p.in + first;
    bool writes = wanted < p.items && threadIdx.x % SPLIT == 0;
    real results[N] = {};

    if constexpr (RULE == GT_WEIGHTED_SUM) {
        const real *weights = (const real *)p.weights;
        gt_walk_window<SPLIT>(p, band, [&](Index pixel, int d, int h, int w) {
            real weight = weights[band[0].weights + d] * weights[band[1].weights + h] *
                          weights[band[2].weights + w];
            gt_pack<T, N> x = gt_load<N>(in + pixel * channels);
            GT_UNROLL for (int j = 0; j < N; j++) results[j] += weight * gt_open(x.at[j]);
        });
    } else if constexpr (RULE == GT_WINDOW_MAX_GRAD) {
        gt_walk_window<SPLIT>(p, band, [&](Index pixel, int, int, int) {
            gt_pack<T, N> dy = gt_load<N>(in + pixel * channels);
            gt_pack<gt_long, N> winners = gt_load<N>(p.winners + first + pixel * channels);
            GT_UNROLL for (int j = 0; j < N; j++) results[j] +=
                (Index)winners.at[j] == (plane + j) * out_pixels + out_pixel + 1 ? gt_open(dy.at[j])
                                                                                 : 0;
        });
    } else {
        constexpr unsigned NONE = ~0U;
        unsigned best[N];
        GT_UNROLL for (int j = 0; j < N; j++) {
            best[j] = NONE;
            results[j] = gt_extreme<real>(false);
        }
        GT_UNROLL for (int axis = 0; axis < GT_AXES; axis++) if (N == 1 && p.starts) band[axis]
            .first = p.starts[(gt_long)plane * band_count + rows[axis]];
        gt_walk_window<SPLIT>(p, band, [&](Index pixel, int, int, int) {
            gt_pack<T, N> x = gt_load<N>(in + pixel * channels);
            GT_UNROLL for (int j = 0; j < N; j++) {
                real value = gt_open(x.at[j]);
                bool wins = best[j] == NONE || (!(value <= results[j]) && results[j] == results[j]);
                results[j] = wins ? value : results[j];
                best[j] = wins ? pixel : best[j];
            }
        });
        gt_pack<gt_long, N> winners;
        GT_UNROLL for (int j = 0; j < N; j++) {
            real own = results[j];
            results[j] = gt_across<gt_by_max, SPLIT>(own);
            best[j] = gt_across<gt_by_min, SPLIT>(own == results[j] || own != own ? best[j] : NONE);
            winners.at[j] = (gt_long)((plane + j) * in_pixels) + best[j] + 1;
        }
        if (writes)
            gt_store(p.winners + item * N, winners);
    }

    gt_pack<T, N> out;
    GT_UNROLL for (int j = 0; j < N; j++) out.at[j] =
        gt_as<T>(RULE == GT_WINDOW_MAX ? results[j] : gt_across<gt_by_sum, SPLIT>(results[j]));
    if (writes)
        gt_store((T *)p.out + item * N, out);
}
