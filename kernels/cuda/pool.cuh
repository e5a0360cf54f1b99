/* Pooling over channels-last images. A thread takes N neighbouring channels of one pixel. */
#pragma once

#include "kernels/cuda/program.cuh"

/* The window is known when the kernel is compiled. MODE is a gt_pool_mode, and Choice the type
 * that holds a winner's place in its window. */
template <class Choice, int MODE, int KH, int KW, int SH, int SW, int PH, int PW, int DH, int DW>
struct gt_pooling {
    GT_INLINE float divisor(int in_h, int in_w, int row, int column) {
        return gt_pool_divisor({0, 0, in_h, in_w, 0, 0, 0, KH, KW, SH, SW, PH, PW, DH, DW, MODE},
                               row, column);
    }

    /* `Before` is the program that gives the input. */
    template <class Before, class T, int N, class Index>
    GT_INLINE void forward(const typename Before::Words &p, const gt_geometry &g, T *y,
                           Choice *choice, Index i) {
        using real = gt_math<T>;
        Index pixel = i / (g.in_c / N), line = pixel / g.out_w, n = line / g.out_h;
        int row = line - n * g.out_h, column = pixel - line * g.out_w;
        gt_columns<Before, N> x;
        x.start(p, (i - pixel * (g.in_c / N)) * N, g.in_c);
        real best[N];
        int winner[N];
        int first =
            max(PH - row * SH + DH - 1, 0) / DH * KW + max(PW - column * SW + DW - 1, 0) / DW;
        GT_UNROLL for (int j = 0; j < N; j++) {
            best[j] = MODE == GT_POOL_MAX ? gt_by_max::none<real>() : 0;
            winner[j] = first; /* the first tap inside the image */
        }
#pragma unroll(KH *KW <= 16 ? KH * KW : 4)
        for (int tap = 0; tap < KH * KW; tap++) {
            int h = row * SH - PH + tap / KW * DH, w = column * SW - PW + tap % KW * DW;
            bool inside = (unsigned)h < (unsigned)g.in_h && (unsigned)w < (unsigned)g.in_w;
            /* Loading whatever the answer lets all the window's loads be in flight together. */
            Index place = n * g.in_h * g.in_w + (inside ? (Index)h * g.in_w + w : 0);
            typename Before::template Values<N> values;
            x.load(p, values, place);
            x.compute(p, values, place);
            const auto &in = values.joint();
            GT_UNROLL for (int j = 0; j < N; j++) {
                real value = gt_open(in.at[j]);
                bool wins = inside & !(value <= best[j]) & (best[j] == best[j]);
                winner[j] = wins ? tap : winner[j];
                best[j] = MODE != GT_POOL_MAX ? best[j] + (inside ? value : 0)
                          : wins              ? value
                                              : best[j];
            }
        }
        gt_pack<T, N> out;
        gt_pack<Choice, N> places;
        GT_UNROLL for (int j = 0; j < N; j++) {
            out.at[j] = gt_as<T>(
                MODE == GT_POOL_MAX ? best[j] : best[j] / divisor(g.in_h, g.in_w, row, column));
            places.at[j] = winner[j];
        }
        gt_store(y + i * N, out);
        if (MODE == GT_POOL_MAX)
            gt_store(choice + i * N, places);
    }

    /* Bytes are compared four at a time, as instructions limit a backward pass. */
    template <int N>
    GT_INLINE bool is_chosen(const gt_pack<Choice, N> &places, int j, int tap, bool covers) {
        if constexpr (sizeof(Choice) == 1 && N % 4 == 0) {
            unsigned word;
            memcpy(&word, &places.at[j / 4 * 4], sizeof word);
            unsigned differences = (word ^ tap * 0x01010101U) | (covers ? 0 : ~0U);
            return (differences & 0xFFU << j % 4 * 8) == 0;
        }
        return covers && places.at[j] == tap;
    }

    /* The gradient of an input pixel: what the windows that cover it hand back. `sides` holds the
     * input's height and width, then the output's. */
    template <class T, int N, class Index>
    GT_INLINE gt_pack<T, N> backward(int4 sides, const T *dy, const Choice *choice, Index pixel,
                                     Index channels, Index channel) {
        using real = gt_math<T>;
        constexpr int DOWN = ((KH - 1) * DH + SH) / SH, ACROSS = ((KW - 1) * DW + SW) / SW;
        Index line = pixel / sides.y, n = line / sides.x;
        int h = line - n * sides.x + PH, w = pixel - line * sides.y + PW;
        real sum[N] = {};
        /* A few windows are unrolled. Of many, only those that exist are visited. */
        constexpr bool FEW = DOWN * ACROSS <= 9;
        int last_row = min((unsigned)h / SH, FEW ? ~0U : sides.z - 1U),
            last_column = min((unsigned)w / SW, FEW ? ~0U : sides.w - 1U);
        int down = FEW ? DOWN : min(DOWN, last_row + 1),
            across = FEW ? ACROSS : min(ACROSS, last_column + 1);
#pragma unroll(FEW ? DOWN *ACROSS : 1)
        for (int window = 0; window < down * across; window++) {
            int row = last_row - window / across, column = last_column - window % across;
            int r = h - row * SH, s = w - column * SW;
            /* All that follows from the row is kept apart from the column's, so that the unrolled
               windows share it. A window that does not cover the pixel reads its neighbour's. */
            bool by_row = (unsigned)row < (unsigned)sides.z && r % DH == 0 && r / DH < KH,
                 by_column = (unsigned)column < (unsigned)sides.w && s % DW == 0 && s / DW < KW;
            Index at =
                ((n * sides.z + max(0, min(row, sides.z - 1))) * sides.w * channels + channel) +
                max(0, min(column, sides.w - 1)) * channels;
            gt_pack<T, N> given = gt_load<N>(dy + at);
            if constexpr (MODE == GT_POOL_MAX) {
                gt_pack<Choice, N> places = gt_load<N>(choice + at);
                GT_UNROLL for (int j = 0; j < N; j++) {
                    if (is_chosen(places, j, r / DH * KW + s / DW, by_row && by_column))
                        sum[j] += gt_open(given.at[j]);
                }
            } else if (by_row && by_column) {
                real share = 1 / (real)divisor(sides.x, sides.y, row, column);
                GT_UNROLL for (int j = 0; j < N; j++) sum[j] += gt_open(given.at[j]) * share;
            }
        }
        gt_pack<T, N> out;
        GT_UNROLL for (int j = 0; j < N; j++) out.at[j] = gt_as<T>(sum[j]);
        return out;
    }

    using choice_type = Choice;
};

template <class Pooling, class Before, class T, int N, class Index>
__global__ void gt_pool(const typename Before::Words p, gt_geometry g, T *y,
                        typename Pooling::choice_type *choice) {
    GT_KERNEL_START
    GT_FOR_EACH(i, g.images * g.out_h * g.out_w * (g.in_c / N))
    Pooling::template forward<Before, T, N>(p, g, y, choice, (Index)i);
}
