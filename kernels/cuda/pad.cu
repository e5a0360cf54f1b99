/* Padding channels-last images. A thread takes N
 * neighbouring channels of one pixel, and there are `packs` such threads to a pixel. */
#pragma once

#include "kernels/cuda/common.cuh"
#include "kernels/pad.h"

template <class T, int N, int MODE, class Index>
__global__ void gt_pad(T *y, const T *x, gt_long count, int packs, gt_pad_side down,
                       gt_pad_side across) {
    GT_KERNEL_START
    GT_FOR_EACH(i, count) {
        Index pixel = (Index)i / packs, line = pixel / across.padded, n = line / down.padded;
        int row = gt_pad_source(MODE, down, line - n * down.padded);
        int column = gt_pad_source(MODE, across, pixel - line * across.padded);
        Index source = (n * down.plain + row) * across.plain + column;
        gt_pack<T, N> value = {};
        if (row >= 0 && column >= 0)
            value = gt_load<N>(x + (source * packs + ((Index)i - pixel * packs)) * N);
        gt_store(y + i * N, value);
    }
}

template <class T, int N, int MODE, class Index>
__global__ void gt_pad_grad(T *dx, const T *dy, gt_long count, int packs, gt_pad_side down,
                            gt_pad_side across) {
    GT_KERNEL_START
    GT_FOR_EACH(i, count) {
        Index pixel = (Index)i / packs, line = pixel / across.plain, n = line / down.plain;
        gt_pad_copies rows = gt_pad_copies_of(MODE, down, line - n * down.plain);
        gt_pad_copies columns = gt_pad_copies_of(MODE, across, pixel - line * across.plain);
        gt_math<T> sum[N] = {};
        for (int r = -2; r < rows.count; r++) {
            int row = gt_pad_copy(rows, r);
            for (int c = -2; row >= 0 && c < columns.count; c++) {
                int column = gt_pad_copy(columns, c);
                if (column < 0)
                    continue;
                Index source = (n * down.padded + row) * across.padded + column;
                gt_pack<T, N> part =
                    gt_load<N>(dy + (source * packs + ((Index)i - pixel * packs)) * N);
                GT_UNROLL for (int j = 0; j < N; j++) sum[j] += gt_open(part.at[j]);
            }
        }
        gt_pack<T, N> out;
        GT_UNROLL for (int j = 0; j < N; j++) out.at[j] = gt_as<T>(sum[j]);
        gt_store(dx + i * N, out);
    }
}
