/* Matrices of 16 rows that a warp holds in registers, and multiplies on the tensor cores of compute
 * capability 8.0 and later. T is gt_half or gt_bfloat.
 *
 * The layout is that of PTX's mma.m16n8k16. Four neighbouring threads share rows r and r + 8, where
 * r is lane / 4, and of every 8 columns each holds the two from 2 * (lane % 4). */
#pragma once

#include "kernels/cuda/common.cuh"

/* `half` is 0 for a thread's upper row and 1 for its lower. */
GT_INLINE int gt_row_in_warp(int half) { return threadIdx.x % 32 / 4 + 8 * half; }
GT_INLINE int gt_column_in_warp(int eight, int i) { return 8 * eight + threadIdx.x % 4 * 2 + i; }

template <class T> GT_INLINE unsigned gt_pair_of(float first, float second);

template <> __device__ __forceinline__ unsigned gt_pair_of<gt_half>(float first, float second) {
    unsigned pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return pair;
}

template <> __device__ __forceinline__ unsigned gt_pair_of<gt_bfloat>(float first, float second) {
    unsigned pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return pair;
}

/* sums (16 x 8) += a (16 x 16) b (16 x 8). The tag selects the type. Floats take the same
 * registers, so for them the inner size is 8. */
#define GT_DEFINE_MMA(T, shape, name)                                                              \
    GT_INLINE void gt_mma(T, float(&sums)[2][2], const unsigned(&left)[2],                         \
                          const unsigned(&right)[2], unsigned upper, unsigned lower) {             \
        asm("mma.sync.aligned." shape ".row.col.f32." name "." name ".f32 "                        \
            "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                      \
            : "+f"(sums[0][0]), "+f"(sums[0][1]), "+f"(sums[1][0]), "+f"(sums[1][1])               \
            : "r"(left[0]), "r"(left[1]), "r"(right[0]), "r"(right[1]), "r"(upper), "r"(lower));   \
    }
GT_DEFINE_MMA(gt_half, "m16n8k16", "f16")
GT_DEFINE_MMA(gt_bfloat, "m16n8k16", "bf16")
GT_DEFINE_MMA(float, "m16n8k8", "tf32")

/* A matrix of 16-bit numbers, as pairs: the left operand of a product. */
template <class T, int COLUMNS> struct gt_warp_operand {
    unsigned at[COLUMNS / 8][2];

    /* From global memory, with zeros beyond `rows` and `columns`. */
    __device__ __forceinline__ void load(const T *first, gt_long stride, int rows, int columns) {
        GT_UNROLL for (int half = 0; half < 2; half++) {
            const T *row = first + gt_row_in_warp(half) * stride;
            GT_UNROLL for (int e = 0; e < COLUMNS / 8; e++) {
                bool inside = gt_row_in_warp(half) < rows && 8 * e < columns;
                at[e][half] = inside ? *(const unsigned *)(row + gt_column_in_warp(e, 0)) : 0;
            }
        }
    }

    __device__ __forceinline__ float get(int eight, int half, int i) const {
        return gt_open(T{(unsigned short)(at[eight][half] >> 16 * i)});
    }
};

/* Rows of WIDTH numbers in shared memory. The 16 spare bytes of each spread them over the banks. */
template <class T, int WIDTH> struct gt_shared_rows {
    static constexpr int PITCH = 2 * WIDTH + 16;
    unsigned address;

    __device__ gt_shared_rows from(int row) const { return {address + row * PITCH}; }

    /* Starts the block's copy of ROWS rows, with zeros beyond `rows` and `columns`. */
    template <int ROWS, int THREADS>
    __device__ __forceinline__ void fetch(const T *first, gt_long stride, int rows,
                                          int columns) const {
        constexpr int RUNS = WIDTH / 8;
        static_assert(ROWS * RUNS % THREADS == 0, "every thread copies as much");
        GT_UNROLL for (int turn = 0; turn < ROWS * RUNS / THREADS; turn++) {
            unsigned i = turn * THREADS + threadIdx.x;
            int row = i / RUNS, column = i % RUNS * 8;
            bool inside = row < rows && column < columns;
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(
                             address + row * PITCH + 2 * column),
                         "l"(inside ? first + row * stride + column : first), "r"(inside ? 16 : 0)
                         : "memory");
        }
    }
};

/* Waits until the whole block can read what it has fetched. */
GT_INLINE void gt_await_fetches() {
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
}

/* Like __syncthreads for THREADS threads whose warps have other jobs, and so are in other branches.
 * Each set of warps that meets needs its own BARRIER. */
template <int THREADS, int BARRIER = 1> GT_INLINE void gt_meet() {
    asm volatile("bar.sync %0, %1;" ::"n"(BARRIER), "n"(THREADS) : "memory");
}

/* A matrix of floats: the result of products. */
template <int COLUMNS> struct gt_warp_sums {
    float at[COLUMNS / 8][2][2] = {};

    /* Calls visit(element, half, column) for the thread's own. */
    template <class Visit> __device__ __forceinline__ void each(Visit visit) {
        GT_UNROLL for (int e = 0; e < COLUMNS / 8; e++) {
            GT_UNROLL for (int i = 0; i < 4; i++)
                visit(at[e][i / 2][i % 2], i / 2, gt_column_in_warp(e, i % 2));
        }
    }

    /* The same with the elements of two matrices. */
    template <class Visit> __device__ __forceinline__ void each(gt_warp_sums &other, Visit visit) {
        GT_UNROLL for (int e = 0; e < COLUMNS / 8; e++) {
            GT_UNROLL for (int i = 0; i < 4; i++) visit(
                at[e][i / 2][i % 2], other.at[e][i / 2][i % 2], i / 2, gt_column_in_warp(e, i % 2));
        }
    }

    /* Adds a b', where b is COLUMNS rows. */
    template <class T, int WIDTH>
    __device__ __forceinline__ void add_dots(const gt_warp_operand<T, WIDTH> &a,
                                             gt_shared_rows<T, WIDTH> b) {
        unsigned lane = threadIdx.x % 32;
        unsigned own = b.address + (lane % 8 + lane / 16 * 8) * b.PITCH + lane / 8 % 2 * 16;
        GT_UNROLL for (int k = 0; k < WIDTH / 8; k += 2) {
            GT_UNROLL for (int e = 0; e < COLUMNS / 8; e += 2) {
                unsigned r[4];
                asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                             : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                             : "r"(own + 8 * e * b.PITCH + 16 * k));
                gt_mma(T{}, at[e], a.at[k], a.at[k + 1], r[0], r[1]);
                gt_mma(T{}, at[e + 1], a.at[k], a.at[k + 1], r[2], r[3]);
            }
        }
    }

    /* Adds a b, where a is rounded to T and b is INNER rows. */
    template <class T, int INNER>
    __device__ __forceinline__ void add_product(const gt_warp_sums<INNER> &a,
                                                gt_shared_rows<T, COLUMNS> b) {
        unsigned lane = threadIdx.x % 32, own = b.address + lane % 16 * b.PITCH + lane / 16 * 16;
        GT_UNROLL for (int k = 0; k < INNER / 8; k += 2) {
            unsigned rounded[2][2];
            GT_UNROLL for (int i = 0; i < 4; i++) {
                const float *pair = a.at[k + i / 2][i % 2];
                rounded[i / 2][i % 2] = gt_pair_of<T>(pair[0], pair[1]);
            }
            GT_UNROLL for (int e = 0; e < COLUMNS / 8; e += 2) {
                unsigned r[4];
                asm volatile(
                    "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                    : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                    : "r"(own + 8 * k * b.PITCH + 16 * e));
                gt_mma(T{}, at[e], rounded[0], rounded[1], r[0], r[1]);
                gt_mma(T{}, at[e + 1], rounded[0], rounded[1], r[2], r[3]);
            }
        }
    }

    /* To global memory, up to `rows` and `columns`, times a factor for each of the two rows. */
    template <class T>
    __device__ __forceinline__ void store(T *first, gt_long stride, int rows, int columns,
                                          const float (&factor)[2]) const {
        GT_UNROLL for (int half = 0; half < 2; half++) {
            T *row = first + gt_row_in_warp(half) * stride;
            GT_UNROLL for (int e = 0; e < COLUMNS / 8; e++) {
                if (gt_row_in_warp(half) < rows && 8 * e < columns)
                    *(unsigned *)(row + gt_column_in_warp(e, 0)) =
                        gt_pair_of<T>(at[e][half][0] * factor[half], at[e][half][1] * factor[half]);
            }
        }
    }
};
