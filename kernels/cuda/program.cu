/* The kernels that loop over a generated program (program.cuh). A thread takes several Values at
 * once and loads them all before it stores any, which keeps enough memory traffic in flight. */
#include "kernels/cuda/pool.cuh"
#include "kernels/cuda/program.cuh"

/* For a program with no rows. */
template <class Program, int N>
GT_INLINE void gt_finish(const typename Program::Words &p,
                         typename Program::template Values<N> &values, typename Program::Index i) {
    typename Program::template Line<1> none;
    Program::template compute<N, 1, 1>(p, &values, nullptr, none, i, 0, 0, N);
    values.store(p, i, 0, 0);
}

/* Elements in one line. Each thread takes TURNS vectors, a block apart. The first `lead` elements,
 * and those after the last vector, go singly to the first block's threads. */
template <class Program, int N, int TURNS>
__global__ void __launch_bounds__(GT_BLOCK)
    gt_flat(const typename Program::Words p, unsigned lead) {
    GT_KERNEL_START
    using Index = typename Program::Index;
    Index count = p.at[0], vectors = (count - lead) / N,
          first = (Index)blockIdx.x * TURNS * GT_BLOCK + threadIdx.x;
    typename Program::template Values<N> values[TURNS];
    GT_UNROLL for (int t = 0; t < TURNS; t++) {
        if (first + t * GT_BLOCK < vectors)
            values[t].load(p, lead + (first + t * GT_BLOCK) * N, 0, 0);
    }
    GT_UNROLL for (int t = 0; t < TURNS; t++) {
        if (first + t * GT_BLOCK < vectors)
            gt_finish<Program, N>(p, values[t], lead + (first + t * GT_BLOCK) * N);
    }
    if constexpr (N > 1) {
        if (first < count - vectors * N) {
            Index i = first < lead ? first : vectors * N + first;
            typename Program::template Values<1> rest;
            rest.load(p, i, 0, 0);
            gt_finish<Program, 1>(p, rest, i);
        }
    }
}

/* A vector's terms, combined. Most cards are slow at doubles, so floats serve where they can: a
 * result near the ends of their range is worked out again. */
template <class Program, int N>
GT_INLINE auto gt_terms(const typename Program::Words &p,
                        const typename Program::template Values<N> &values) {
    using real = typename Program::Summed;
    if constexpr (sizeof(real) == 4) {
        real terms = Program::template terms<real, N>(p, &values);
        if (Program::suits_floats(p) && gt_is_mid_range(terms))
            return (double)terms;
    }
    return Program::template terms<gt_wide<real>, N>(p, &values);
}

/* The same loop, with every element's term combined. Each block leaves one total. */
template <class Program, int N, int TURNS>
__global__ void __launch_bounds__(GT_BLOCK)
    gt_flat_total(const typename Program::Words p, gt_wide<typename Program::Summed> *totals) {
    GT_KERNEL_START
    using Index = typename Program::Index;
    using By = typename Program::By;
    using Total = gt_wide<typename Program::Summed>;
    Index count = p.at[0], vectors = count / N;
    Total total = By::template none<Total>();
    for (Index first = (Index)blockIdx.x * TURNS * GT_BLOCK + threadIdx.x; first < vectors;
         first += (Index)gridDim.x * TURNS * GT_BLOCK) {
        typename Program::template Values<N> values[TURNS];
        GT_UNROLL for (int t = 0; t < TURNS; t++) {
            if (first + t * GT_BLOCK < vectors)
                values[t].load(p, (first + t * GT_BLOCK) * N, 0, 0);
        }
        GT_UNROLL for (int t = 0; t < TURNS; t++) {
            if (first + t * GT_BLOCK < vectors) {
                gt_finish<Program, N>(p, values[t], (first + t * GT_BLOCK) * N);
                total = By::of(total, gt_terms<Program, N>(p, values[t]));
            }
        }
    }
    if (N > 1 && blockIdx.x == 0 && threadIdx.x < count - vectors * N) {
        typename Program::template Values<1> rest;
        rest.load(p, vectors * N + threadIdx.x, 0, 0);
        gt_finish<Program, 1>(p, rest, vectors * N + threadIdx.x);
        total = By::of(total, gt_terms<Program, 1>(p, rest));
    }
    total = gt_across<By, GT_BLOCK>(total);
    if (threadIdx.x == 0)
        totals[blockIdx.x] = total;
}

template <class By, class Total>
__global__ void gt_final_total(Total *out, const Total *totals, int count) {
    GT_KERNEL_START
    Total total = By::template none<Total>();
    for (int i = threadIdx.x; i < count; i += GT_BLOCK)
        total = By::of(total, totals[i]);
    total = gt_across<By, GT_BLOCK>(total);
    if (threadIdx.x == 0)
        *out = total;
}

/* Rows of channels. A thread stays with N channels, so it reads their per-channel values once and
 * can sum down them. A block is `across` threads wide, and takes tiles of TURNS rows a thread.
 *
 * With sums there are only as many blocks as the card holds, and they start from the last tile: the
 * kernel before ended there and the one after starts at the first, so both ends meet the L2 cache.
 * Without, each block takes `run` tiles in a row. */
template <class Program, int N, int TURNS>
__global__ void __launch_bounds__(GT_BLOCK)
    gt_rows(const typename Program::Words p, gt_rows_arguments a) {
    GT_KERNEL_START
    using Index = typename Program::Index;
    constexpr bool SUMS = Program::TAILS > 0;
    Index columns = a.sums.columns, rows = a.rows, down = GT_BLOCK / a.across;
    Index part = blockIdx.x / a.strips, parts = gridDim.x / a.strips,
          start = blockIdx.x % a.strips * a.across * N;
    Index column = start + threadIdx.x % a.across * N, lane = threadIdx.x / a.across;
    Index tiles = column < columns && lane < down ? (rows + down * TURNS - 1) / (down * TURNS) : 0;
    gt_columns<Program, N> own;
    gt_sums<Program, N> sums;
    if (tiles)
        own.start(p, column, columns);
    sums.start(a.sums, column, tiles > 0);
    Index end = SUMS ? tiles : min(tiles, (Index)((part + 1) * a.run));
    for (Index tile = SUMS ? part : part * a.run; tile < end; tile += SUMS ? parts : 1) {
        Index top = (SUMS ? tiles - 1 - tile : tile) * down * TURNS + lane;
        typename Program::template Values<N> values[TURNS];
        GT_UNROLL for (int t = 0; t < TURNS; t++) {
            if (top + t * down < rows)
                own.load(p, values[t], top + t * down);
        }
        if (tile + (SUMS ? parts : 1) < end) {
            Index next = SUMS ? top - parts * down * TURNS : top + down * TURNS;
            GT_UNROLL for (int t = 0; t < TURNS; t++)
                own.prefetch(p, min(next + t * down, rows - 1));
        }
        GT_UNROLL for (int t = 0; t < TURNS; t++) {
            if (top + t * down < rows) {
                own.compute(p, values[t], top + t * down);
                own.store(p, values[t], top + t * down);
                sums.add(values[t], own.repeated);
            }
        }
    }
    sums.template publish<GT_BLOCK>(a.sums, part, start, a.across);
}

/* Whole rows, which stay in registers from one reduction along them to the next. GROUP threads
 * share a row, each holding HELD vectors of it. A group is part of a warp, or else the whole block.
 */
template <class Program, int N, int HELD, int GROUP>
__global__ void __launch_bounds__(GROUP > 32 ? GROUP : GT_BLOCK)
    gt_lines(const typename Program::Words p, gt_rows_arguments a) {
    GT_KERNEL_START
    using Index = typename Program::Index;
    constexpr int THREADS = GROUP > 32 ? GROUP : GT_BLOCK, DOWN = THREADS / GROUP,
                  APART = GROUP * N;
    Index columns = a.sums.columns, rows = a.rows, column = threadIdx.x % GROUP * N;
    typename Program::template Row<N> repeated[HELD];
    gt_sums<Program, N> sums[HELD];
    GT_UNROLL for (int h = 0; h < HELD; h++) {
        if (column + h * APART < columns)
            repeated[h].load(p, column + h * APART, 0, column + h * APART);
        sums[h].start(a.sums, column + h * APART, column + h * APART < columns);
    }
    for (Index top = (Index)blockIdx.x * DOWN; top < rows; top += (Index)gridDim.x * DOWN) {
        Index row = top + threadIdx.x / GROUP, i = row * columns + column;
        int left =
            row < rows ? (int)columns - (int)column : 0; /* of the row, from this thread on */
        typename Program::template Values<N> values[HELD];
        typename Program::template Line<1> line;
        if (row < rows)
            line.load(p, row, 0, 0);
        GT_UNROLL for (int h = 0; h < HELD; h++) {
            if (h * APART < left)
                values[h].load(p, i + h * APART, row, column + h * APART);
        }
        Index next = row + (Index)gridDim.x * DOWN;
        GT_UNROLL for (int h = 0; h < HELD; h++) {
            if (Program::TAILS && next < rows && h * APART < left)
                values->prefetch(p, next * columns + column + h * APART, next, column + h * APART);
        }
        Program::template compute<N, HELD, GROUP>(p, values, repeated, line, i, row, column, left);
        GT_UNROLL for (int h = 0; h < HELD; h++) {
            if (h * APART < left) {
                values[h].store(p, i + h * APART, row, column + h * APART);
                sums[h].add(values[h], repeated[h], line);
            }
        }
        /* One thread stores what its whole group may have loaded. */
        GROUP > 32 ? __syncthreads() : __syncwarp();
        if (row < rows && column == 0)
            line.store(p, row, 0, 0);
    }
    GT_UNROLL for (int h = 0; h < HELD; h++) sums[h].template publish<THREADS>(a.sums, blockIdx.x,
                                                                               h * APART, GROUP);
}

/* A copy that turns batches of matrices over, through shared memory so that both sides coalesce. */
template <class To, class From>
__global__ void gt_transpose(To *to, const From *from, gt_long rows, gt_long columns) {
    GT_KERNEL_START
    __shared__ To tile[32][33];
    unsigned wide = (columns + 31) / 32, high = (rows + 31) / 32, x = threadIdx.x % 32,
             y = threadIdx.x / 32;
    gt_long left = blockIdx.x % wide * 32LL, top = blockIdx.x / wide % high * 32LL;
    gt_long base = blockIdx.x / wide / high * rows * columns;
    GT_UNROLL for (int i = 0; i < 32; i += GT_BLOCK / 32) {
        if (left + y + i < columns && top + x < rows)
            tile[y + i][x] = gt_as<To>(from[base + (left + y + i) * rows + top + x]);
    }
    __syncthreads();
    GT_UNROLL for (int i = 0; i < 32; i += GT_BLOCK / 32) {
        if (top + y + i < rows && left + x < columns)
            to[base + (top + y + i) * columns + left + x] = tile[x][y + i];
    }
}
