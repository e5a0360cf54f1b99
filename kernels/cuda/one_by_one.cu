/* 1x1 convolution of channels-last images, or with BACK the gradient of its input, on the tensor
 * cores of compute capability 8.0 and later. Floats are rounded to TF32.
 *
 * It multiplies a tall matrix, which has a row of DEPTH channels for each pixel, by a small one.
 * A block keeps its strip of the small matrix in shared memory, and the pixels pass by in tiles.
 * Its warps are ACROSS wide and DOWN high, and each has 32 pixels and 64 bytes of their results.
 *
 * The tensor cores leave each thread two neighbouring columns of every eight. The strip's columns
 * are shuffled to make those the 16 bytes of N neighbouring channels, so that the program `After`
 * (program.cuh) takes the results from the registers in which they were summed.
 *
 * With a prologue, `Before`, the block has FEEDERS more warps. They run it for the next tile while
 * the others multiply this one, so neither kind needs registers for the other's work. */
#include "kernels/cuda/program.cuh"
#include "kernels/cuda/warp_matrix.cuh"

/* Four blocks of 8 rows by 16 bytes. Each thread gives the address of one row. */
template <class T> GT_INLINE void gt_load_blocks(unsigned (&to)[2][2], unsigned address) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0][0]), "=r"(to[0][1]), "=r"(to[1][0]), "=r"(to[1][1])
                 : "r"(address)
                 : "memory");
    if constexpr (sizeof(T) == 4)
        GT_UNROLL for (int i = 0; i < 4; i++) asm("cvt.rna.tf32.f32 %0, %1;" :
                                                  "=r"(to[i / 2][i % 2]) :
                                                  "f"(__uint_as_float(to[i / 2][i % 2])));
}

/* The two matrices in shared memory. Both have a row of DEPTH numbers, padded with zeros, for each
 * channel or pixel of the result. src/cuda/one_by_one.c reserves their room. */
template <class T, int DEPTH, int ACROSS, int DOWN> struct gt_thin_product {
    static constexpr int N = 16 / sizeof(T), WARP_COLUMNS = 4 * N, THREADS = 32 * ACROSS * DOWN;
    static constexpr int COLUMNS = ACROSS * WARP_COLUMNS, PIXELS = 32 * DOWN;
    static constexpr int STEPS = (DEPTH + 2 * N - 1) / (2 * N), RUNS = 2 * STEPS; /* of 16 bytes */
    static constexpr int PITCH = 16 * RUNS + 16; /* the spare bytes spread rows over the banks */
    using sums = float[2][N / 2][2][2];
    char *memory;

    GT_MEMBER unsigned address(int row) const {
        return (unsigned)__cvta_generic_to_shared(memory) + row * PITCH;
    }

    /* Of the two buffers of pixels, which follow one another. */
    GT_MEMBER uint4 *vector(int row, int run) const {
        return (uint4 *)(memory + (COLUMNS + row) * PITCH) + run;
    }

    GT_INLINE int row_of(int column) {
        int own = column % WARP_COLUMNS;
        return column - own + own % N / 2 * 8 + own / N * 2 + own % 2;
    }

    GT_MEMBER void start_copy(int row, int run, const T *from, bool inside) const {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address(row) + 16 * run),
                     "l"(from), "r"(inside ? 16 : 0)
                     : "memory");
    }

    /* From filters that have a row for each of the result's channels. */
    GT_MEMBER void fetch_strip(const T *filters, int first, int columns) const {
        for (int i = threadIdx.x; i < COLUMNS * RUNS; i += THREADS) {
            int column = i / RUNS, run = i % RUNS;
            bool inside = first + column < columns && run * N < DEPTH;
            start_copy(row_of(column), run,
                       filters + (inside ? (first + column) * DEPTH + run * N : 0), inside);
        }
    }

    /* From filters that have a column for each. */
    GT_MEMBER void turn_strip(const T *filters, int first, int columns) const {
#pragma unroll 8
        for (int i = threadIdx.x; i < COLUMNS * RUNS; i += THREADS) {
            int k = i % (RUNS * N), column = i / (RUNS * N) * N;
            gt_loaded<T, N> part = {};
            if (k < DEPTH && first + column < columns)
                part.load(filters + k * columns + first + column);
            GT_UNROLL for (int j = 0; j < N; j++)((T *)(memory + row_of(column + j) * PITCH))[k] =
                part.at[j];
        }
    }

    GT_MEMBER void fetch_tile(int buffer, const T *source, int top, int pixels) const {
        GT_UNROLL for (int done = 0; done < PIXELS * RUNS; done += THREADS) {
            unsigned i = done + threadIdx.x;
            int row = i / RUNS, run = i % RUNS;
            bool inside = top + row < pixels && run * N < DEPTH;
            if (done + THREADS <= PIXELS * RUNS || row < PIXELS)
                start_copy(COLUMNS + buffer * PIXELS + row, run,
                           source + (inside ? (top + row) * DEPTH + run * N : 0), inside);
        }
    }

    GT_MEMBER void multiply(sums &totals, int buffer) const {
        unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32;
        unsigned left =
            address(COLUMNS + buffer * PIXELS + warp / ACROSS * 32 + lane % 16) + lane / 16 * 16;
        unsigned right =
            address(warp % ACROSS * WARP_COLUMNS + lane % 8 + lane / 16 * 8) + lane / 8 % 2 * 16;
#pragma unroll 4
        for (int step = 0; step < STEPS; step++) {
            unsigned a[2][2][2], b[N / 4][2][2];
            GT_UNROLL for (int m = 0; m < 2; m++)
                gt_load_blocks<T>(a[m], left + 16 * m * PITCH + 32 * step);
            GT_UNROLL for (int e = 0; e < N / 4; e++)
                gt_load_blocks<T>(b[e], right + 16 * e * PITCH + 32 * step);
            GT_UNROLL for (int m = 0; m < 2; m++) GT_UNROLL for (int e = 0; e < N / 2; e++)
                gt_mma(T{}, totals[m][e], a[m][0], a[m][1], b[e / 2][e % 2][0], b[e / 2][e % 2][1]);
        }
    }
};

/* The work of the warps that run a prologue, for the tiles from `top` down, `stride` pixels apart.
 * A thread stays with its channels, and loads a BATCH of pixels while it computes the one before.
 */
template <class Before, class Product, int DEPTH, int FEEDERS, int BATCH>
GT_INLINE void gt_feed(const typename Before::Words &before, const Product &product, int top,
                       int stride, int pixels) {
    constexpr int N = Product::N, RUNS = DEPTH / N, LANES = 32 * FEEDERS / RUNS;
    constexpr int EACH = (Product::PIXELS + LANES - 1) / LANES;
    constexpr int BATCHES = (EACH + BATCH - 1) / BATCH, HELD = (EACH + BATCHES - 1) / BATCHES;
    using Values = typename Before::template Values<N>;
    unsigned thread = threadIdx.x - Product::THREADS;
    int run = thread % RUNS, lane = thread / RUNS;
    if constexpr (RUNS < Product::RUNS)
        for (int row = thread; row < 2 * Product::PIXELS; row += 32 * FEEDERS)
            *product.vector(row, RUNS) = {};
    gt_columns<Before, N> source;
    source.start(before, run * N, DEPTH);
    /* A row that is not there reads the tile's last, since a branch would cost more. */
    auto pixel_of = [&](int first, int i) {
        return min(first + min(lane + i * LANES, Product::PIXELS - 1), pixels - 1);
    };
    Values next[HELD];
    GT_UNROLL for (int h = 0; h < HELD; h++) source.load(before, next[h], pixel_of(top, h));
    for (int buffer = 0; top >= 0; top -= stride, buffer ^= 1) {
        GT_UNROLL for (int batch = 0; batch < BATCHES; batch++) {
            Values held[HELD];
            GT_UNROLL for (int h = 0; h < HELD; h++) {
                held[h] = next[h];
                source.load(before, next[h],
                            batch + 1 < BATCHES ? pixel_of(top, (batch + 1) * HELD + h)
                                                : pixel_of(top < stride ? top : top - stride, h));
                if (top >= stride)
                    source.prefetch(before, pixel_of(top - stride, batch * HELD + h));
            }
            GT_UNROLL for (int h = 0; h < HELD; h++) {
                int row = lane + (batch * HELD + h) * LANES;
                if (lane >= LANES || row >= Product::PIXELS || top + row >= pixels)
                    continue;
                source.compute(before, held[h], top + row);
                source.store(before, held[h], top + row);
                uint4 bits;
                memcpy(&bits, &held[h].joint(), sizeof bits);
                *product.vector(buffer * Product::PIXELS + row, run) = bits;
            }
        }
        gt_meet<Product::THREADS + 32 * FEEDERS>();
    }
}

/* There are only as many blocks as the card holds. As in gt_rows they start from the last tile, so
 * that the next pass finds the first in the cache. */
template <class Before, class After, class T, bool BACK, int DEPTH, int ACROSS, int DOWN,
          int FEEDERS, int BATCH, int BLOCKS>
__global__ void __launch_bounds__(32 * (ACROSS * DOWN + FEEDERS), BLOCKS)
    gt_one_by_one(const typename Before::Words before, const typename After::Words after,
                  const gt_one_by_one_arguments a) {
    GT_KERNEL_START
    extern __shared__ uint4 gt_matrices[];
    using Product = gt_thin_product<T, DEPTH, ACROSS, DOWN>;
    constexpr int N = Product::N, PIXELS = Product::PIXELS;
    const Product product = {(char *)gt_matrices};
    const T *source = (const T *)a.source;
    int columns = a.sums.columns, warp = threadIdx.x / 32;
    int part = blockIdx.x / a.strips, parts = gridDim.x / a.strips;
    int first = blockIdx.x % a.strips * Product::COLUMNS;
    int column = first + warp % ACROSS * Product::WARP_COLUMNS + threadIdx.x % 4 * N;
    bool active = column < columns;
    column = active ? column : 0; /* a load that is not used costs less than a branch */

    int top = ((a.pixels - 1) / PIXELS - part) * PIXELS;
    if constexpr (FEEDERS == 0)
        product.fetch_tile(0, source, top, a.pixels);
    else if (threadIdx.x >= Product::THREADS)
        return gt_feed<Before, Product, DEPTH, FEEDERS, BATCH>(before, product, top, parts * PIXELS,
                                                               a.pixels);
    if constexpr (BACK)
        product.turn_strip((const T *)a.filters, first, columns);
    else
        product.fetch_strip((const T *)a.filters, first, columns);
    gt_columns<After, N> target;
    gt_sums<After, N> sums;
    gt_loaded<T, N> bias = {};
    target.start(after, column, columns);
    sums.start(a.sums, column, true);
    if (!BACK && a.bias)
        bias.load((const T *)a.bias + column);

    for (int buffer = 0; top >= 0; top -= parts * PIXELS, buffer ^= 1) {
        int pixel = top + warp / ACROSS * 32 + gt_row_in_warp(0); /* and every eighth after it */
        typename After::template Values<N> results[4];
        GT_UNROLL for (int r = 0; r < 4; r++)
            target.load(after, results[r], min(pixel + 8 * r, a.pixels - 1));
        asm volatile("cp.async.wait_all;" ::: "memory");
        gt_meet<Product::THREADS + 32 * FEEDERS>(); /* all are then done with the other buffer */
        if (top >= parts * PIXELS) {
            if constexpr (FEEDERS == 0)
                product.fetch_tile(buffer ^ 1, source, top - parts * PIXELS, a.pixels);
            GT_UNROLL for (int r = 0; r < 4; r++)
                target.prefetch(after, pixel + 8 * r - parts * PIXELS);
        }
        typename Product::sums totals;
        GT_UNROLL for (int r = 0; r < 4; r++) GT_UNROLL for (int j = 0; j < N; j++)
            totals[r / 2][j / 2][r % 2][j % 2] = BACK ? 0 : gt_open(bias.at[j]);
        product.multiply(totals, buffer);
        GT_UNROLL for (int r = 0; r < 4; r++) {
            if (!active || pixel + 8 * r >= a.pixels)
                continue;
            GT_UNROLL for (int j = 0; j < N; j++) results[r].joint().at[j] =
                gt_as<T>(totals[r / 2][j / 2][r % 2][j % 2]);
            target.compute(after, results[r], pixel + 8 * r);
            target.store(after, results[r], pixel + 8 * r);
            sums.add(results[r], target.repeated);
        }
    }
    sums.template publish_warp<4>(a.sums, part * DOWN + warp / ACROSS, column, active);
}
