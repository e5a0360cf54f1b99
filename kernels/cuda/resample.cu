/* Weighted sums and maxima over windows (kernels/resample.h). An item is one output of N planes.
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

/* N planes of a tensor: neighbouring channels of an image, or if APART, N images of one channel.
 * Those share the work of finding their places, which is most of it. */
template <class T, int N, bool APART, class Index> struct gt_planes {
    T *first;
    Index step; /* to the next plane if APART, and otherwise to the next pixel */

    gt_planes(const void *data, Index image, unsigned channels, unsigned channel, Index pixels)
        : first((T *)data + (image * pixels * channels + channel)),
          step(APART ? pixels : channels) {}

    gt_pack<T, N> load(Index pixel) const {
        if constexpr (!APART)
            return gt_load<N>(first + pixel * step);
        gt_pack<T, N> pack;
        GT_UNROLL for (int j = 0; j < N; j++) pack.at[j] = first[j * step + pixel];
        return pack;
    }

    /* From a different pixel in each plane. */
    gt_pack<T, N> load(Index pixel, const unsigned (&shifts)[N]) const {
        gt_pack<T, N> pack;
        GT_UNROLL for (int j = 0; j < N; j++) pack.at[j] =
            first[APART ? j * step + pixel + shifts[j] : (pixel + shifts[j]) * step + j];
        return pack;
    }

    void store(Index pixel, const gt_pack<T, N> &pack) const {
        if constexpr (!APART)
            gt_store(first + pixel * step, pack);
        else
            GT_UNROLL for (int j = 0; j < N; j++) first[j * step + pixel] = pack.at[j];
    }
};

template <class T, int RULE, int N, bool APART, int SPLIT, class Index>
__global__ void gt_resample(gt_resample_arguments p) {
    GT_KERNEL_START
    using real = gt_math<T>;
    constexpr bool CHOOSES = RULE == GT_WINDOW_MAX || RULE == GT_SHIFTED_MAX;
    gt_long wanted = ((gt_long)blockIdx.x * GT_BLOCK + threadIdx.x) / SPLIT;
    Index image = min(wanted, p.items - 1); /* all threads take part in the sums */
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
    gt_planes<T, N, APART, Index> in(p.in, image, channels, channel, in_pixels),
        out(p.out, image, channels, channel, out_pixels);
    gt_planes<gt_long, N, APART, Index> winners(p.winners, image, channels, channel,
                                                CHOOSES ? out_pixels : in_pixels);
    bool writes = wanted < p.items && threadIdx.x % SPLIT == 0;
    real results[N] = {};

    if constexpr (RULE == GT_WEIGHTED_SUM) {
        const real *weights = (const real *)p.weights;
        gt_walk_window<SPLIT>(p, band, [&](Index pixel, int d, int h, int w) {
            real weight = weights[band[0].weights + d] * weights[band[1].weights + h] *
                          weights[band[2].weights + w];
            gt_pack<T, N> x = in.load(pixel);
            GT_UNROLL for (int j = 0; j < N; j++) results[j] += weight * gt_open(x.at[j]);
        });
    } else if constexpr (RULE == GT_WINDOW_MAX_GRAD) {
        gt_walk_window<SPLIT>(p, band, [&](Index pixel, int, int, int) {
            gt_pack<T, N> dy = in.load(pixel);
            gt_pack<gt_long, N> places = winners.load(pixel);
            GT_UNROLL for (int j = 0; j < N; j++) results[j] +=
                (Index)places.at[j] == (plane + j) * out_pixels + out_pixel + 1 ? gt_open(dy.at[j])
                                                                                : 0;
        });
    } else {
        constexpr unsigned NONE = ~0U;
        unsigned best[N];
        GT_UNROLL for (int j = 0; j < N; j++) {
            best[j] = NONE;
            results[j] = gt_extreme<real>(false);
        }
        /* With starts, the walk begins at pixel 0 and each plane shifts it to its own window. */
        constexpr bool SHIFTED = RULE == GT_SHIFTED_MAX;
        unsigned shifts[N] = {};
        GT_UNROLL for (int axis = 0; SHIFTED && axis < GT_AXES; axis++) {
            band[axis].first = 0;
            GT_UNROLL for (int j = 0; j < N; j++) shifts[j] =
                shifts[j] * p.in_sides[axis] +
                p.starts[(gt_long)(plane + j) * band_count + rows[axis]];
        }
        gt_walk_window<SPLIT>(p, band, [&](Index pixel, int, int, int) {
            gt_pack<T, N> x = SHIFTED ? in.load(pixel, shifts) : in.load(pixel);
            GT_UNROLL for (int j = 0; j < N; j++) {
                real value = gt_open(x.at[j]);
                bool wins = best[j] == NONE || (!(value <= results[j]) && results[j] == results[j]);
                results[j] = wins ? value : results[j];
                best[j] = wins ? pixel : best[j];
            }
        });
        gt_pack<gt_long, N> places;
        GT_UNROLL for (int j = 0; j < N; j++) {
            real own = results[j];
            results[j] = gt_across<gt_by_max, SPLIT>(own);
            best[j] = gt_across<gt_by_min, SPLIT>(own == results[j] || own != own ? best[j] : NONE);
            places.at[j] = (gt_long)((plane + j) * in_pixels) + shifts[j] + best[j] + 1;
        }
        if (writes)
            winners.store(out_pixel, places);
    }

    gt_pack<T, N> pack;
    GT_UNROLL for (int j = 0; j < N; j++) pack.at[j] =
        gt_as<T>(CHOOSES ? results[j] : gt_across<gt_by_sum, SPLIT>(results[j]));
    if (writes)
        out.store(out_pixel, pack);
}
