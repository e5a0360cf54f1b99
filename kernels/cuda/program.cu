/* The loops around a generated element-wise program (src/cuda/program_source.c).
 *
 * A Program has: Index, wide enough for its elements; Words, its arguments; and Values<N>, which
 * holds N neighbouring elements of each slot, with load, compute and store. In row form it also has
 * Row<N>, the slots that repeat for every row. A thread takes several Values at once and loads them
 * all before it stores any, which keeps enough memory traffic in flight. */
#include "kernels/cuda/pool.cu"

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

/* Elements in one line. Each thread takes TURNS vectors, a block apart. The first `lead` elements,
 * and those after the last vector, go singly to the first block's threads. */
template <class Program, int N, int TURNS>
__global__ void __launch_bounds__(GT_BLOCK)
    gt_flat(const typename Program::Words p, unsigned lead) {
    GT_KERNEL_START
    using Index = typename Program::Index;
    Index count = p.at[0], vectors = (count - lead) / N,
          first = (Index)blockIdx.x * TURNS * GT_BLOCK + threadIdx.x;
    typename Program::template Row<N> row;
    typename Program::template Values<N> values[TURNS];
    GT_UNROLL for (int t = 0; t < TURNS; t++) {
        if (first + t * GT_BLOCK < vectors)
            values[t].load(p, lead + (first + t * GT_BLOCK) * N, 0, 0);
    }
    GT_UNROLL for (int t = 0; t < TURNS; t++) {
        if (first + t * GT_BLOCK < vectors) {
            values[t].compute(p, row, lead + (first + t * GT_BLOCK) * N);
            values[t].store(p, lead + (first + t * GT_BLOCK) * N);
        }
    }
    if constexpr (N > 1) {
        if (first < count - vectors * N) {
            Index i = first < lead ? first : vectors * N + first;
            typename Program::template Values<1> rest;
            rest.load(p, i, 0, 0);
            rest.compute(p, {}, i);
            rest.store(p, i);
        }
    }
}

/* The same, with every element's term combined. Each block leaves one total. */
template <class Program, int N, int TURNS>
__global__ void __launch_bounds__(GT_BLOCK)
    gt_flat_total(const typename Program::Words p, typename Program::Total *totals) {
    GT_KERNEL_START
    using Index = typename Program::Index;
    using By = typename Program::By;
    using Total = typename Program::Total;
    Index count = p.at[0], vectors = count / N;
    Total total = By::template none<Total>();
    auto finish = [&](auto &values, Index i) {
        values.compute(p, {}, i);
        values.store(p, i);
        total = By::of(total, values.terms(p));
    };
    for (Index first = (Index)blockIdx.x * TURNS * GT_BLOCK + threadIdx.x; first < vectors;
         first += (Index)gridDim.x * TURNS * GT_BLOCK) {
        typename Program::template Values<N> values[TURNS];
        GT_UNROLL for (int t = 0; t < TURNS; t++) {
            if (first + t * GT_BLOCK < vectors)
                values[t].load(p, (first + t * GT_BLOCK) * N, 0, 0);
        }
        GT_UNROLL for (int t = 0; t < TURNS; t++) {
            if (first + t * GT_BLOCK < vectors)
                finish(values[t], (first + t * GT_BLOCK) * N);
        }
    }
    if (N > 1 && blockIdx.x == 0 && threadIdx.x < count - vectors * N) {
        typename Program::template Values<1> rest;
        rest.load(p, vectors * N + threadIdx.x, 0, 0);
        finish(rest, vectors * N + threadIdx.x);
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

/* What is summed down each column. */
enum { GT_SUMS_NONE, GT_SUMS_PLAIN, GT_SUMS_MOMENTS, GT_SUMS_GRADIENT };

/* Rows of channels. A thread stays with N channels, so it reads their per-channel values once and
 * can sum down them. A block is `across` threads wide, and takes tiles of TURNS rows a thread.
 *
 * With sums there are only as many blocks as the card holds, and they start from the last tile: the
 * kernel before ended there and the one after starts at the first, so both ends meet the L2 cache.
 * Without, each block takes `run` tiles in a row. */
template <class Program, int N, int TURNS, int SUMS>
__global__ void __launch_bounds__(GT_BLOCK)
    gt_rows(const typename Program::Words p, gt_rows_arguments a) {
    GT_KERNEL_START
    using Index = typename Program::Index;
    using real = typename Program::Summed;
    Index columns = a.columns, rows = a.rows, down = GT_BLOCK / a.across;
    Index part = blockIdx.x / a.strips, parts = gridDim.x / a.strips,
          start = blockIdx.x % a.strips * a.across * N;
    Index column = start + threadIdx.x % a.across * N, lane = threadIdx.x / a.across;
    Index tiles = column < columns && lane < down ? (rows + down * TURNS - 1) / (down * TURNS) : 0;
    typename Program::template Row<N> repeated;
    real origin[N] = {}, first[N] = {}, second[N] = {};
    int taken = 0;
    if (tiles) {
        repeated.load(p, column);
        GT_UNROLL for (int j = 0; j < N; j++) origin[j] =
            SUMS == GT_SUMS_GRADIENT ? ((const real *)a.means)[column + j] : 0;
    }
    Index end = SUMS ? tiles : min(tiles, (Index)((part + 1) * a.run));
    for (Index tile = SUMS ? part : part * a.run; tile < end; tile += SUMS ? parts : 1) {
        Index top = (SUMS ? tiles - 1 - tile : tile) * down * TURNS + lane;
        typename Program::template Values<N> values[TURNS];
        GT_UNROLL for (int t = 0; t < TURNS; t++) {
            Index row = top + t * down;
            if (row < rows)
                values[t].load(p, row * columns + column, row, column);
        }
        GT_UNROLL for (int t = 0; t < TURNS; t++) {
            Index row = top + t * down;
            if (row >= rows)
                continue;
            values[t].compute(p, repeated, row * columns + column);
            values[t].store(p, row * columns + column);
            if constexpr (SUMS != GT_SUMS_NONE) {
                GT_UNROLL for (int j = 0; j < N; j++) {
                    real x = values[t].summed(0, j);
                    if (SUMS ==
                        GT_SUMS_MOMENTS) { /* around a value of its own, which loses no digits */
                        origin[j] = taken ? origin[j] : x;
                        x -= origin[j];
                        second[j] += x * x;
                    } else if (SUMS == GT_SUMS_GRADIENT) {
                        second[j] += x * (values[t].summed(1, j) - origin[j]);
                    }
                    first[j] += x;
                }
                taken++;
            }
        }
    }
    if constexpr (SUMS != GT_SUMS_NONE) {
        __shared__ double2 sums[N][GT_BLOCK + 1];
        GT_UNROLL for (int j = 0; j < N; j++) {
            double shift = SUMS == GT_SUMS_MOMENTS ? origin[j] : 0, all = first[j] + taken * shift;
            sums[j][threadIdx.x] = make_double2(
                all, SUMS == GT_SUMS_MOMENTS ? second[j] + shift * (first[j] + all) : second[j]);
        }
        __syncthreads();
        if (threadIdx.x < a.across * N && start + threadIdx.x < columns) {
            double2 total = {};
#pragma unroll 4
            for (Index i = 0; i < down; i++) {
                double2 more = sums[threadIdx.x % N][i * a.across + threadIdx.x / N];
                total.x += more.x;
                total.y += more.y;
            }
            ((double2 *)a.partials)[part * columns + start + threadIdx.x] = total;
        }
    }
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
