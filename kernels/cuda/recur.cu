/* The recurrence of a recurrent layer, forward and backward. */
#include "kernels/cuda/resident.cuh"

/* Every step waits for its gates, and an exact division would be much of that wait. */
#undef GT_LOGISTIC
#define GT_LOGISTIC(x) gt_logistic<true>(x)

#define real float
#define GT_REAL_NAME(name) name
#include "kernels/cell.h"
#undef real
#define real double
#include "kernels/cell.h"
#undef real

template <class T> GT_INLINE T *gt_operand(const gt_recur_arguments &a, gt_recur_operand i) {
    return (T *)a.operand[i];
}

/* One unit of one sample, going forward. `fetch` only starts loads, so that work which is placed
 * between it and `step` hides their latency. */
template <class T, int CELL> struct gt_forward_unit {
    using real = gt_math<T>;
    static constexpr int GATES = GT_CELL_GATES(CELL);
    real h, c, bias[GATES];
    T input[GATES];

    __device__ __forceinline__ void open(const gt_recur_arguments &a, gt_long sample, gt_long units,
                                         gt_long u) {
        h = gt_open(gt_operand<T>(a, GT_RECUR_H)[sample * units + u]);
        c = CELL == GT_CELL_LSTM ? gt_operand<real>(a, GT_RECUR_C)[sample * units + u] : 0;
#pragma unroll
        for (int g = 0; g < GATES; g++)
            bias[g] = gt_open(gt_operand<T>(a, GT_RECUR_BIAS)[g * units + u]);
    }

    __device__ __forceinline__ void fetch(const gt_recur_arguments &a, gt_long row, gt_long units,
                                          gt_long u) {
#pragma unroll
        for (int g = 0; g < GATES; g++)
            input[g] = gt_operand<T>(a, GT_RECUR_GATES)[(row * GATES + g) * units + u];
    }

    __device__ __forceinline__ void step(const gt_recur_arguments &a, gt_long row, gt_long units,
                                         gt_long u, const real *product) {
        real gate[GT_MAX_GATES], recurrent[GT_MAX_GATES];
#pragma unroll
        for (int g = 0; g < GATES; g++) {
            gate[g] = gt_open(input[g]);
            recurrent[g] = product[g] + bias[g];
        }
        gt_operand<T>(a, GT_RECUR_PREVIOUS)[row * units + u] = gt_as<T>(h);
        real kept = gt_cell_forward(CELL, gate, recurrent, &h, &c);
#pragma unroll
        for (int g = 0; g < GATES; g++)
            gt_operand<T>(a, GT_RECUR_GATES)[(row * GATES + g) * units + u] = gt_as<T>(gate[g]);
        if (GATES > 1)
            gt_operand<real>(a, GT_RECUR_KEPT)[row * units + u] = kept;
        gt_operand<T>(a, GT_RECUR_Y)[row * units + u] = gt_as<T>(h);
    }
};

/* The same going backward, where h and c are the states' gradients. */
template <class T, int CELL> struct gt_backward_unit {
    using real = gt_math<T>;
    static constexpr int GATES = GT_CELL_GATES(CELL);
    real h, c, kept;
    T activation[GATES], previous, dy;

    __device__ __forceinline__ void open(const gt_recur_arguments &a, gt_long sample, gt_long units,
                                         gt_long u) {
        h = gt_open(gt_operand<T>(a, GT_RECUR_H)[sample * units + u]);
        c = CELL == GT_CELL_LSTM ? gt_operand<real>(a, GT_RECUR_C)[sample * units + u] : 0;
    }

    __device__ __forceinline__ void fetch(const gt_recur_arguments &a, gt_long row, gt_long units,
                                          gt_long u) {
#pragma unroll
        for (int g = 0; g < GATES; g++)
            activation[g] = gt_operand<T>(a, GT_RECUR_GATES)[(row * GATES + g) * units + u];
        dy = gt_operand<T>(a, GT_RECUR_Y)[row * units + u];
        if (GATES > 1)
            kept = gt_operand<real>(a, GT_RECUR_KEPT)[row * units + u];
        if (CELL == GT_CELL_GRU)
            previous = gt_operand<T>(a, GT_RECUR_PREVIOUS)[row * units + u];
    }

    __device__ __forceinline__ void step(const gt_recur_arguments &a, gt_long row, gt_long units,
                                         gt_long u, real *drecurrent) {
        real gate[GT_MAX_GATES], dgate[GT_MAX_GATES];
#pragma unroll
        for (int g = 0; g < GATES; g++)
            gate[g] = gt_open(activation[g]);
        h += gt_open(dy);
        gt_cell_backward(CELL, gate, CELL == GT_CELL_GRU ? gt_open(previous) : 0,
                         GATES > 1 ? kept : 0, &h, &c, dgate, drecurrent);
#pragma unroll
        for (int g = 0; g < GATES; g++) {
            gt_long at = (row * GATES + g) * units + u;
            gt_operand<T>(a, GT_RECUR_DGATES)[at] = gt_as<T>(dgate[g]);
            if (CELL == GT_CELL_GRU)
                gt_operand<T>(a, GT_RECUR_DRECURRENT)[at] = gt_as<T>(drecurrent[g]);
        }
    }
};

template <class T, int CELL>
GT_INLINE void gt_store_states(const gt_recur_arguments &a, gt_long at, gt_math<T> h,
                               gt_math<T> c) {
    gt_operand<T>(a, GT_RECUR_H)[at] = gt_as<T>(h);
    if (CELL == GT_CELL_LSTM)
        gt_operand<gt_math<T>>(a, GT_RECUR_C)[at] = c;
}

/* ---- One step, with a thread for each unit of each sample ---- */

template <class T, int CELL> __global__ void gt_recur_step(gt_recur_arguments a) {
    GT_KERNEL_START
    gt_long at = (gt_long)blockIdx.x * blockDim.x + threadIdx.x;
    gt_long sample = at / a.units, u = at % a.units;
    if (sample >= a.batch)
        return;
    gt_forward_unit<T, CELL> unit;
    gt_math<T> product[GT_CELL_GATES(CELL)];
    unit.open(a, sample, a.units, u);
    unit.fetch(a, sample, a.units, u);
#pragma unroll
    for (int g = 0; g < GT_CELL_GATES(CELL); g++)
        product[g] = gt_open(
            gt_operand<T>(a, GT_RECUR_PRODUCT)[(sample * GT_CELL_GATES(CELL) + g) * a.units + u]);
    unit.step(a, sample, a.units, u, product);
    gt_store_states<T, CELL>(a, at, unit.h, unit.c);
}

template <class T, int CELL> __global__ void gt_recur_grad_step(gt_recur_arguments a) {
    GT_KERNEL_START
    gt_long at = (gt_long)blockIdx.x * blockDim.x + threadIdx.x;
    gt_long sample = at / a.units, u = at % a.units;
    if (sample >= a.batch)
        return;
    gt_backward_unit<T, CELL> unit;
    gt_math<T> drecurrent[GT_MAX_GATES];
    unit.open(a, sample, a.units, u);
    unit.fetch(a, sample, a.units, u);
    unit.step(a, sample, a.units, u, drecurrent);
    gt_store_states<T, CELL>(a, at, unit.h, unit.c);
}

/* ---- A whole sequence, with a block for each sample ---- */

/* In both kernels the first UNITS threads also work one unit each. */
template <class T, int CELL, int UNITS, int ACROSS, int SLICES, int HELD>
__global__ void __launch_bounds__((ACROSS * SLICES), 1) gt_recur_sequence(gt_recur_arguments a) {
    GT_KERNEL_START
    constexpr int GATES = GT_CELL_GATES(CELL);
    gt_resident_matrix<gt_math<T>, UNITS, GATES * UNITS, ACROSS, SLICES, HELD> weights;
    gt_forward_unit<T, CELL> unit;
    int u = threadIdx.x;
    weights.load(gt_operand<T>(a, GT_RECUR_WEIGHTS));
    if (u < UNITS) {
        unit.open(a, blockIdx.x, UNITS, u);
        weights.vector()[u] = unit.h;
    }
    gt_long row = a.first_row + blockIdx.x;
#pragma unroll 1
    for (int step = 0; step < a.steps; step++, row += a.row_step) {
        __syncthreads();
        if (u < UNITS)
            unit.fetch(a, row, UNITS, u);
        weights.multiply();
        __syncthreads();
        if (u < UNITS) {
            gt_math<T> product[GATES];
#pragma unroll
            for (int g = 0; g < GATES; g++)
                product[g] = weights.product(g * UNITS + u);
            unit.step(a, row, UNITS, u, product);
            weights.vector()[u] = unit.h;
        }
    }
    if (u < UNITS)
        gt_store_states<T, CELL>(a, (gt_long)blockIdx.x * UNITS + u, unit.h, unit.c);
}

template <class T, int CELL, int UNITS, int ACROSS, int SLICES, int HELD>
__global__ void __launch_bounds__((ACROSS * SLICES), 1)
    gt_recur_grad_sequence(gt_recur_arguments a) {
    GT_KERNEL_START
    constexpr int GATES = GT_CELL_GATES(CELL);
    gt_resident_matrix<gt_math<T>, GATES * UNITS, UNITS, ACROSS, SLICES, HELD> weights;
    gt_backward_unit<T, CELL> unit;
    int u = threadIdx.x;
    gt_long row = a.first_row + blockIdx.x;
    weights.load(gt_operand<T>(a, GT_RECUR_WEIGHTS));
    if (u < UNITS) {
        unit.open(a, blockIdx.x, UNITS, u);
        unit.fetch(a, row, UNITS, u);
    }
#pragma unroll 1
    for (int left = a.steps - 1; left >= 0; left--) {
        if (u < UNITS) {
            gt_math<T> drecurrent[GT_MAX_GATES];
            unit.h += weights.product(u);
            unit.step(a, row, UNITS, u, drecurrent);
#pragma unroll
            for (int g = 0; g < GATES; g++)
                weights.vector()[g * UNITS + u] = drecurrent[g];
        }
        row += left > 0 ? a.row_step : 0;
        __syncthreads();
        if (u < UNITS)
            unit.fetch(a, row, UNITS, u);
        weights.multiply();
        __syncthreads();
    }
    if (u < UNITS)
        gt_store_states<T, CELL>(a, (gt_long)blockIdx.x * UNITS + u, unit.h + weights.product(u),
                                 unit.c);
}
