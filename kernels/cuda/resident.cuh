/* A matrix that stays in one block's registers and shared memory from one product to the next. */
#pragma once

#include "kernels/cuda/common.cuh"

extern __shared__ uint4 gt_on_chip[];

/* A ROWS x COLUMNS matrix that a block holds, and multiplies a row vector by.
 *
 * The rows are cut into SLICES, each for ACROSS threads: whole warps, so that they all read the
 * same elements of the vector. A thread has WIDTH columns of its slice, ACROSS apart, as PACKS
 * packs of consecutive rows. HELD of them are in its registers. The rest are in shared memory, and
 * evenly spread among those, so that reading them overlaps the arithmetic. Padding is zeros. */
template <class real, int ROWS, int COLUMNS, int ACROSS, int SLICES, int HELD>
struct gt_resident_matrix {
    static constexpr int PACK = 16 / sizeof(real);
    using pack = gt_pack<real, PACK>;
    static constexpr int THREADS = ACROSS * SLICES, WIDTH = (COLUMNS + ACROSS - 1) / ACROSS;
    static constexpr int DEPTH = (ROWS + SLICES * PACK - 1) / (SLICES * PACK),
                         PACKS = DEPTH * WIDTH;
    /* Places in shared memory, after the vector; src/cuda/recur.c adds up the same sizes. */
    static constexpr int SUMS = SLICES * DEPTH, STORED = SUMS + THREADS * WIDTH / PACK;
    pack held[HELD];

    GT_INLINE pack *shared() { return (pack *)gt_on_chip; }
    GT_INLINE real *vector() { return (real *)shared(); }
    GT_INLINE real *sums(int slice) { return (real *)&shared()[SUMS] + slice * WIDTH * ACROSS; }
    GT_INLINE int held_before(int n) { return (n * HELD + PACKS - 1) / PACKS; }
    GT_INLINE bool is_held(int n) { return held_before(n + 1) > held_before(n); }
    GT_INLINE pack &stored(int n) {
        return shared()[STORED + (n - held_before(n)) * THREADS + threadIdx.x];
    }

    template <class T> GT_INLINE pack read(const T *matrix, int n) {
        int first_row = threadIdx.x / ACROSS * DEPTH * PACK, first_column = threadIdx.x % ACROSS;
        const T *corner = matrix + first_row * COLUMNS + first_column;
        pack p;
#pragma unroll
        for (int k = 0; k < PACK; k++) {
            /* The first half of each test is known when compiling. */
            int row = n / WIDTH * PACK + k, column = n % WIDTH * ACROSS;
            bool inside = ((SLICES - 1) * DEPTH * PACK + row < ROWS || first_row + row < ROWS) &&
                          (column + ACROSS <= COLUMNS || first_column + column < COLUMNS);
            p.at[k] = inside ? gt_open(corner[row * COLUMNS + column]) : 0;
        }
        return p;
    }

    /* Also clears the vector and the product. All the block's threads call it. */
    template <class T> __device__ __forceinline__ void load(const T *matrix) {
#pragma unroll
        for (int n = 0; n < PACKS; n++)
            if (!is_held(n))
                stored(n) = read(matrix, n);
#pragma unroll 1
        for (int i = threadIdx.x; i < STORED; i += THREADS)
            shared()[i] = pack{};
        __syncthreads(); /* placed here, it also keeps the two sets of loads from spilling */
#pragma unroll
        for (int n = 0; n < PACKS; n++)
            if (is_held(n))
                held[held_before(n)] = read(matrix, n);
    }

    /* All the block's threads call it, between two barriers. */
    __device__ __forceinline__ void multiply() const {
        int slice = threadIdx.x / ACROSS;
        real sum[WIDTH] = {};
#pragma unroll
        for (int j = 0; j < DEPTH; j++) {
            pack v = shared()[slice * DEPTH + j];
#pragma unroll
            for (int i = 0; i < WIDTH; i++) {
                int n = j * WIDTH + i;
                pack w = is_held(n) ? held[held_before(n)] : stored(n);
#pragma unroll
                for (int k = 0; k < PACK; k++)
                    sum[i] += v.at[k] * w.at[k];
            }
        }
#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            sums(slice)[i * ACROSS + threadIdx.x % ACROSS] = sum[i];
    }

    GT_INLINE real product(int column) {
        real total = sums(0)[column];
#pragma unroll
        for (int slice = 1; slice < SLICES; slice++)
            total += sums(slice)[column];
        return total;
    }
};
