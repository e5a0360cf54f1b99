/* Adding rows to the rows that indices name, with no atomic sum: the first row to name a target
 * adds up all that name it, in order and in the arithmetic type. */
#include "kernels/cuda/common.cuh"

/* Pass 0 checks the indices, and pass 1 finds the first and the count of each. */
__global__ void gt_survey_rows(gt_add_rows_arguments p, int pass) {
    GT_KERNEL_START
    GT_FOR_EACH(i, p.rows) {
        if (pass == 0)
            p.places[i] = gt_index_at(p.index, i * p.index_stride, p.limit, p.reporter);
        int place = p.places[i];
        if (place >= 0 && pass == 0) {
            p.first[place] = p.rows;
            p.count[place] = 0;
        } else if (place >= 0) {
            atomicMin(&p.first[place], (int)i);
            atomicAdd(&p.count[place], 1);
        }
    }
}

/* A warp takes 32 packs of one row. */
template <class T, int N> __global__ void gt_add_rows(gt_add_rows_arguments p) {
    GT_KERNEL_START
    constexpr int AHEAD = 8;
    gt_long warp = ((gt_long)blockIdx.x * GT_BLOCK + threadIdx.x) / 32,
            slices = (p.columns / N + 31) / 32;
    gt_long row = warp / slices, lane = threadIdx.x % 32, column = (warp % slices * 32 + lane) * N;
    int place = row < p.rows ? p.places[row] : -1;
    if (place < 0 || p.first[place] != row)
        return;
    bool inside = column < p.columns;
    gt_math<T> sums[N] = {};
    auto add = [&](gt_long from) {
        auto pack =
            gt_load<N>((const T *)p.source + from * p.source_stride + (inside ? column : 0));
        GT_UNROLL for (int j = 0; j < N; j++) sums[j] += gt_open(pack.at[j]);
    };
    add(row);
    int left = p.count[place] - 1;
    for (gt_long start = row + 1; left > 0; start += 32 * AHEAD) {
        int others[AHEAD];
        GT_UNROLL for (int a = 0; a < AHEAD; a++) {
            gt_long at = start + 32 * a + lane;
            others[a] = at < p.rows ? p.places[at] : -1;
        }
        GT_UNROLL for (int a = 0; a < AHEAD; a++) {
            for (unsigned same = __ballot_sync(~0U, others[a] == place); same;
                 same &= same - 1, left--)
                add(start + 32 * a + __ffs(same) - 1);
        }
    }
    if (!inside)
        return;
    T *target = (T *)p.target + place * p.target_stride + column;
    gt_pack<T, N> pack = gt_load<N>(target);
    GT_UNROLL for (int j = 0; j < N; j++) pack.at[j] =
        gt_as<T>(gt_open(pack.at[j]) + (gt_math<T>)p.factor * sums[j]);
    gt_store(target, pack);
}
