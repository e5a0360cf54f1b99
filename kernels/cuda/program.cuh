/* What kernels need to run a generated program (src/cuda/program_source.c).
 *
 * A Program has Index, wide enough for its elements, and Words, its arguments. Its values lie in
 * three structs, each with `load`, `prefetch` and `store`, which take an element's number, row and
 * column:
 *
 *   Values<N>   N neighbouring elements of each value that has one for every element
 *   Row<N>      N neighbouring columns of each value that is the same in every row
 *   Line<1>     the values that have one number for each row
 *
 * `compute` runs the instructions on HELD Values of one row, which lie GROUP vectors apart. The
 * value that a prologue gives, or an epilogue takes, is Values::joint(). */
#pragma once

#include "kernels/cuda/common.cuh"

#define GT_EACH_HELD GT_UNROLL for (int h = 0; h < HELD; h++) GT_UNROLL for (int j = 0; j < N; j++)

/* Whether a sum of a few floats is far enough from the ends of their range to have lost nothing. */
GT_INLINE bool gt_is_mid_range(float sum) { return fabs(sum) > 1e-30F && fabs(sum) < 1e30F; }

/* 16 bytes from a misaligned address, cut out of the two aligned vectors around them. Each of those
 * holds a wanted byte, so neither lies in an unmapped page. */
template <int N, class T> GT_INLINE gt_pack<T, N> gt_load_shifted(const T *from) {
    if constexpr (sizeof(T) * N != 16) {
        static_assert(N == 1, "only whole vectors are shifted");
        return gt_load<N>(from);
    } else {
        unsigned shift = (gt_ulong)from % 16;
        const uint4 *around = (const uint4 *)((const char *)from - shift);
        uint4 low = around[0], high = around[1];
        unsigned word[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
        GT_UNROLL for (int i = 0; i < 6; i++) word[i] = shift & 8 ? word[i + 2] : word[i];
        GT_UNROLL for (int i = 0; i < 5; i++) word[i] = shift & 4 ? word[i + 1] : word[i];
        GT_UNROLL for (int i = 0; i < 4; i++) word[i] =
            __funnelshift_r(word[i], word[i + 1], shift % 4 * 8);
        gt_pack<T, N> pack;
        memcpy(&pack, word, sizeof pack);
        return pack;
    }
}

template <int N, class T> GT_INLINE gt_pack<T, N> gt_load_same(const T *from) {
    T one = *from;
    gt_pack<T, N> pack;
    GT_UNROLL for (int j = 0; j < N; j++) pack.at[j] = one;
    return pack;
}

/* N elements, from number i on, of a value that has EACH of them in a byte. N divides i. */
template <int EACH, int N> struct gt_bits {
    static constexpr int BYTES = (N + EACH - 1) / EACH;
    struct {
        unsigned bytes[BYTES], first;
        GT_MEMBER unsigned char operator[](int j) const {
            return (bytes[j / EACH] >> first & 1U << j % EACH) != 0;
        }
    } at;

    GT_MEMBER void load(const unsigned char *from, unsigned i) {
        GT_UNROLL for (int b = 0; b < BYTES; b++) at.bytes[b] = from[b];
        at.first = N < EACH ? i % EACH : 0;
    }

    GT_INLINE void store(unsigned char *to, unsigned i, const gt_pack<unsigned char, N> &elements) {
        unsigned bytes[BYTES] = {};
        GT_UNROLL for (int j = 0; j < N; j++) if (elements.at[j]) bytes[j / EACH] |= 1U << j % EACH;
        if constexpr (N >= EACH) {
            GT_UNROLL for (int b = 0; b < BYTES; b++) to[b] = bytes[b];
        } else { /* other threads have the rest of the byte */
            unsigned *word = (unsigned *)(to - (gt_ulong)to % 4);
            unsigned shift = (gt_ulong)to % 4 * 8 + i % EACH;
            atomicAnd(word, ~(((1U << N) - 1) << shift));
            atomicOr(word, bytes[0] << shift);
        }
    }
};

/* A thread's N columns of a program that does not reduce along its rows. */
template <class Program, int N> struct gt_columns {
    using Index = typename Program::Index;
    using Words = typename Program::Words;
    using Values = typename Program::template Values<N>;
    typename Program::template Row<N> repeated;
    Index column, columns;

    GT_MEMBER void start(const Words &p, Index first, Index row_length) {
        column = first, columns = row_length;
        repeated.load(p, column, 0, column);
    }

    GT_MEMBER void load(const Words &p, Values &values, Index row) const {
        values.load(p, row * columns + column, row, column);
    }

    GT_MEMBER void prefetch(const Words &p, Index row) const {
        Values::prefetch(p, row * columns + column, row, column);
    }

    GT_MEMBER void compute(const Words &p, Values &values, Index row) const {
        typename Program::template Line<1> none;
        Program::template compute<N, 1, 1>(p, &values, &repeated, none, row * columns + column, row,
                                           column, N);
    }

    GT_MEMBER void store(const Words &p, const Values &values, Index row) const {
        values.store(p, row * columns + column, row, column);
    }
};

/* What is summed down each column. */
enum { GT_SUMS_PLAIN = 1, GT_SUMS_MOMENTS, GT_SUMS_GRADIENT };

/* A thread's share of the sums of a program's tails, for its N columns. */
template <class Program, int N> struct gt_sums {
    using real = typename Program::Summed;
    static constexpr int TAILS = Program::TAILS, ROOM = TAILS ? TAILS : 1;
    real origin[ROOM][N], first[ROOM][N], second[ROOM][N];
    int taken;

    GT_MEMBER void start(const gt_sums_arguments &a, gt_long column, bool inside) {
        taken = 0;
        GT_UNROLL for (int t = 0; t < TAILS; t++) GT_UNROLL for (int j = 0; j < N; j++) {
            bool centred = Program::sums(t) == GT_SUMS_GRADIENT && inside;
            origin[t][j] = centred ? ((const real *)a.means[t])[column + j] : 0;
            first[t][j] = second[t][j] = 0;
        }
    }

    GT_MEMBER void add(const typename Program::template Values<N> &values,
                       const typename Program::template Row<N> &repeated,
                       const typename Program::template Line<1> &line = {}) {
        GT_UNROLL for (int t = 0; t < TAILS; t++) GT_UNROLL for (int j = 0; j < N; j++) {
            real x = Program::summed(&values, &repeated, line, t, 0, j);
            /* Moments are taken around a value of the thread's own, which loses no digits. */
            if (Program::sums(t) == GT_SUMS_MOMENTS) {
                origin[t][j] = taken ? origin[t][j] : x;
                x -= origin[t][j];
                second[t][j] += x * x;
            } else if (Program::sums(t) == GT_SUMS_GRADIENT) {
                second[t][j] +=
                    x * (Program::summed(&values, &repeated, line, t, 1, j) - origin[t][j]);
            }
            first[t][j] += x;
        }
        taken++;
    }

    /* Adds up the shares of a warp that is ACROSS threads wide, and leaves them as part `part` of
     * the totals. All its threads must call this. */
    template <int ACROSS>
    GT_MEMBER void publish_warp(const gt_sums_arguments &a, gt_long part, int column, bool inside) {
        GT_UNROLL for (int t = 0; t < TAILS; t++) GT_UNROLL for (int j = 0; j < N; j++) {
            double2 total = {first[t][j], second[t][j]};
            if (Program::sums(t) == GT_SUMS_MOMENTS) {
                double shift = origin[t][j];
                total = {total.x + taken * shift, total.y + shift * (2 * total.x + taken * shift)};
            }
            GT_UNROLL for (int step = ACROSS; step < 32; step *= 2) {
                total.x += __shfl_xor_sync(~0U, total.x, step);
                total.y += __shfl_xor_sync(~0U, total.y, step);
            }
            if (inside && threadIdx.x % 32 < ACROSS)
                ((double2 *)a.partials)[(t * a.parts + part) * a.columns + column + j] = total;
        }
    }

    /* Adds up the block's shares, and leaves them as part `part` of the totals. The block is
     * `across` threads wide from column `start` on, and all its THREADS threads must call this. */
    template <int THREADS>
    GT_MEMBER void publish(const gt_sums_arguments &a, gt_long part, unsigned start,
                           unsigned across) {
        if constexpr (TAILS > 0) {
            /* Several rounds keep the shared memory small enough for any card. */
            constexpr int FITS = 16384 / (2 * THREADS * sizeof(real));
            constexpr int ROUND = FITS < 1 ? 1 : FITS < N ? FITS : N;
            __shared__ real shares[2][ROUND][THREADS + 1];
            __shared__ int counts[THREADS];
            counts[threadIdx.x] = taken;
            GT_UNROLL for (int t = 0; t < TAILS; t++)
                GT_UNROLL for (int from = 0; from < N; from += ROUND) {
                bool moments = Program::sums(t) == GT_SUMS_MOMENTS;
                __syncthreads();
                GT_UNROLL for (int j = 0; j < ROUND; j++) {
                    real sum = first[t][from + j], shift = moments && taken ? sum / taken : 0;
                    /* Of moments: the mean, and the sum of squares around it. */
                    shares[0][j][threadIdx.x] = moments ? origin[t][from + j] + shift : sum;
                    shares[1][j][threadIdx.x] = second[t][from + j] - shift * sum * moments;
                }
                __syncthreads();
                for (unsigned c = threadIdx.x; c < across * ROUND; c += THREADS) {
                    unsigned j = c % ROUND, column = start + c / ROUND * N + from + j;
                    /* Only moments need doubles, as their squares are taken around 0 from here on.
                     */
                    double2 total = {};
                    real sums[2] = {};
#pragma unroll 2
                    for (unsigned at = c / ROUND; at < THREADS / across * across; at += across) {
                        if (moments) {
                            double x = shares[0][j][at], weighted = x * counts[at];
                            total.x += weighted;
                            total.y += shares[1][j][at] + weighted * x;
                        } else {
                            sums[0] += shares[0][j][at];
                            sums[1] += Program::sums(t) == GT_SUMS_GRADIENT ? shares[1][j][at] : 0;
                        }
                    }
                    total = moments ? total : double2{sums[0], sums[1]};
                    if (column < a.columns)
                        ((double2 *)a.partials)[(t * a.parts + part) * a.columns + column] = total;
                }
            }
        }
    }
};
