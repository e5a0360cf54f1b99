/* Layer normalisation. GROUP threads share a row, in packs of N elements. Each holds up to HELD
 * packs in registers; where a row is too long for that, HELD is 0 and it is read on every pass. */
#include "kernels/cuda/common.cuh"

template <class T, int N, int GROUP, int HELD> struct gt_row_walk {
    using real = gt_math<T>;
    static constexpr int SLOTS = HELD ? HELD : 1;
    gt_long columns; /* 0 for threads beyond the last row */

    /* Calls visit(slot, column) for each of the thread's packs. */
    template <class Visit> GT_MEMBER void each(Visit visit) const {
        int first = threadIdx.x % GROUP * N;
        if constexpr (HELD > 0) {
            GT_UNROLL for (int slot = 0; slot < HELD; slot++) {
                if (first + slot * GROUP * N < (int)columns)
                    visit(slot, first + slot * GROUP * N);
            }
        } else {
#pragma unroll 4
            for (gt_long column = first; column < columns; column += GROUP * N)
                visit(0, column);
        }
    }

    struct row {
        const T *data;
        gt_loaded<T, N> held[SLOTS];

        GT_MEMBER gt_loaded<T, N> operator()(int slot, gt_long column) const {
            gt_loaded<T, N> pack = held[slot];
            if (!HELD)
                pack.load(data + column);
            return pack;
        }
    };

    /* A tensor that is absent must not be read. */
    GT_MEMBER row open(const void *tensor, gt_long start) const {
        row out;
        out.data = (const T *)tensor + start;
        if (HELD)
            each([&](int slot, gt_long column) {
                if (tensor)
                    out.held[slot].load(out.data + column);
            });
        return out;
    }

    GT_MEMBER void prefetch(const void *tensor, gt_long start) const {
        if (HELD && tensor)
            each([&](int, gt_long column) { gt_prefetch((const T *)tensor + start + column); });
    }

    /* Gives the factor that brings the row to unit variance. */
    GT_MEMBER real measure(const gt_layer_norm_arguments &p, const row &x, real *mean) const {
        real sum = 0, squares = 0, share = 1 / (real)p.columns;
        if (p.centred) {
            each([&](int slot, gt_long column) {
                auto pack = x(slot, column);
                GT_UNROLL for (int j = 0; j < N; j++) sum += gt_open(pack.at[j]);
            });
            sum = gt_across<gt_by_sum, GROUP>(sum);
        }
        *mean = sum * share;
        each([&](int slot, gt_long column) {
            auto pack = x(slot, column);
            GT_UNROLL for (int j = 0; j < N; j++) squares +=
                (gt_open(pack.at[j]) - *mean) * (gt_open(pack.at[j]) - *mean);
        });
        return rsqrt(gt_across<gt_by_sum, GROUP>(squares) * share + (real)p.epsilon);
    }
};

template <int N, class T>
GT_INLINE gt_loaded<T, N> gt_load_or(const void *vector, gt_long at, float absent) {
    gt_pack<T, N> same;
    GT_UNROLL for (T &value : same.at) value = gt_as<T>(absent);
    gt_loaded<T, N> pack;
    memcpy(&pack, &same, sizeof pack);
    if (vector)
        pack.load((const T *)vector + at);
    return pack;
}

template <class T, int N, int GROUP, int HELD>
__global__ void __launch_bounds__(GT_BLOCK) gt_layer_norm(gt_layer_norm_arguments p) {
    GT_KERNEL_START
    gt_long index = ((gt_long)blockIdx.x * GT_BLOCK + threadIdx.x) / GROUP,
            start = index * p.columns;
    gt_row_walk<T, N, GROUP, HELD> walk = {index < p.rows ? p.columns : 0};
    auto x = walk.open(p.x, start);
    gt_math<T> mean, factor = walk.measure(p, x, &mean);
    walk.each([&](int slot, gt_long column) {
        auto xs = x(slot, column), weight = gt_load_or<N, T>(p.weight, column, 1),
             bias = gt_load_or<N, T>(p.bias, column, 0);
        gt_pack<T, N> pack;
        GT_UNROLL for (int j = 0; j < N; j++) pack.at[j] = gt_as<T>(
            (gt_open(xs.at[j]) - mean) * factor * gt_open(weight.at[j]) + gt_open(bias.at[j]));
        gt_store((T *)p.out + start + column, pack);
    });
}

/* Blocks go on through the rows, so that each leaves one part of the parameters' gradients. */
template <class T, int N, int GROUP, int HELD>
__global__ void __launch_bounds__(GT_BLOCK, 2) gt_layer_norm_grad(gt_layer_norm_arguments p) {
    GT_KERNEL_START
    using real = gt_math<T>;
    using walker = gt_row_walk<T, N, GROUP, HELD>;
    constexpr int GROUPS = GT_BLOCK / GROUP;
    double2 *partials = (double2 *)p.partials + blockIdx.x * p.columns;
    real dweight[walker::SLOTS][N] = {}, dbias[walker::SLOTS][N] = {};
    for (gt_long first = (gt_long)blockIdx.x * GROUPS; first < p.rows;
         first += gridDim.x * GROUPS) {
        gt_long index = first + threadIdx.x / GROUP, start = index * p.columns;
        walker walk = {index < p.rows ? p.columns : 0};
        auto x = walk.open(p.x, start), dy = walk.open(p.dy, start),
             addend = walk.open(p.addend, start);
        if (index + gridDim.x * GROUPS < p.rows) {
            gt_long next = start + gridDim.x * GROUPS * p.columns;
            walk.prefetch(p.x, next), walk.prefetch(p.dy, next), walk.prefetch(p.addend, next);
        }
        real mean, factor = walk.measure(p, x, &mean), total = 0, along = 0;
        walk.each([&](int slot, gt_long column) {
            auto xs = x(slot, column), dys = dy(slot, column),
                 weight = gt_load_or<N, T>(p.weight, column, 1);
            GT_UNROLL for (int j = 0; j < N; j++) {
                real given = gt_open(dys.at[j]), term = given * (gt_open(xs.at[j]) - mean) * factor;
                total += given * gt_open(weight.at[j]);
                along += term * gt_open(weight.at[j]);
                dweight[slot][j] += term;
                dbias[slot][j] += given;
                if (!HELD &&
                    p.partials) { /* in `real` until the end: doubles are slow on most cards */
                    real *both = (real *)&partials[column + j];
                    gt_pack<real, 2> before =
                        first < gridDim.x ? gt_pack<real, 2>{} : gt_load<2>(both);
                    gt_store(both, gt_pack<real, 2>{{before.at[0] + term, before.at[1] + given}});
                }
            }
        });
        if (!p.out)
            continue;
        real share = 1 / (real)p.columns,
             drift = gt_across<gt_by_sum, GROUP>(total) * (p.centred ? share : 0);
        real stretch = gt_across<gt_by_sum, GROUP>(along) * share * factor;
        walk.each([&](int slot, gt_long column) {
            auto xs = x(slot, column), dys = dy(slot, column),
                 weight = gt_load_or<N, T>(p.weight, column, 1);
            gt_loaded<T, N> more = {};
            if (p.addend)
                more = addend(slot, column);
            gt_pack<T, N> out;
            GT_UNROLL for (int j = 0; j < N; j++) {
                real slope = gt_open(dys.at[j]) * gt_open(weight.at[j]) - drift -
                             (gt_open(xs.at[j]) - mean) * stretch;
                out.at[j] = gt_as<T>(slope * factor + gt_open(more.at[j]));
            }
            gt_store((T *)p.out + start + column, out);
        });
    }
    if constexpr (HELD > 0) {
        __shared__ real sums[2][N][GT_BLOCK + 1];
        GT_UNROLL for (int slot = 0; slot < HELD; slot++) {
            __syncthreads();
            GT_UNROLL for (int j = 0; j < N; j++) {
                sums[0][j][threadIdx.x] = dweight[slot][j];
                sums[1][j][threadIdx.x] = dbias[slot][j];
            }
            __syncthreads();
            for (int i = threadIdx.x;
                 p.partials && i < GROUP * N && slot * GROUP * N + i < p.columns; i += GT_BLOCK) {
                real both[2] = {};
                GT_UNROLL for (int g = 0; g < 2 * GROUPS; g++) both[g % 2] +=
                    sums[g % 2][i % N][g / 2 * GROUP + i / N];
                partials[slot * GROUP * N + i] = make_double2(both[0], both[1]);
            }
        }
    } else if (p.partials) {
        __syncthreads();
        for (gt_long i = threadIdx.x; i < p.columns; i += GT_BLOCK) {
            gt_pack<real, 2> both = gt_load<2>((const real *)&partials[i]);
            partials[i] = make_double2(both.at[0], both.at[1]);
        }
    }
}
