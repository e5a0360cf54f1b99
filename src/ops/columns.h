/* Host matrices in the form that LAPACK takes. Private to solve.c and factor.c. */
#ifndef GT_OPS_COLUMNS_H
#define GT_OPS_COLUMNS_H

#include "ops/linalg.h"

/* Column-major, with no gaps. */
typedef struct {
    gt_tensor tensor;
    double *data;
    int rows, columns;
} gt_columns;

static inline void gt_columns_clear(gt_columns *m) { gt_tensor_clear(&m->tensor); }

/* Declares a matrix that is freed when its scope ends. */
#define GT_COLUMNS(name) gt_columns name __attribute__((cleanup(gt_columns_clear))) = {0}

/* Full of zeros. */
gt_status gt_columns_create(const gt_linalg_call *call, gt_columns *m, int64_t rows,
                            int64_t columns);

/* A copy of input i: any matrix; a square one; or a matrix or vector with that many rows. */
gt_status gt_columns_read(const gt_linalg_call *call, gt_columns *m, int i);
gt_status gt_columns_read_square(const gt_linalg_call *call, gt_columns *m, int i);
gt_status gt_columns_read_rows(const gt_linalg_call *call, gt_columns *m, int i, int rows);

/* Zeroes what lies outside the upper ('U') or lower triangle. */
void gt_columns_keep_triangle(gt_columns *m, char which);

/* Copies a host tensor to result i. As in Torch7 the result takes its strides too, unless it is a
 * view that has the right size and is not contiguous. */
gt_status gt_columns_give(const gt_linalg_call *call, int i, gt_tensor from);

/* Runs a routine twice: to ask how much room it wants, and then with that room. The routine's
 * arguments name `work` and `&room`. */
#define GT_WITH_WORK(call, routine)                                                                \
    do {                                                                                           \
        GT_COLUMNS(space);                                                                         \
        double wanted = 1, *work = &wanted;                                                        \
        int room = -1;                                                                             \
        (routine);                                                                                 \
        GT_TRY(gt_columns_create(call, &space, GT_MAX(gt_real(wanted).whole, 1), 1));              \
        work = space.data;                                                                         \
        room = space.rows;                                                                         \
        (routine);                                                                                 \
    } while (0)

#endif
