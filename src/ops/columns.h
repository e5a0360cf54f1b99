/* Matrices in the form that core/linalg.h takes. Private to solve.c and factor.c. Each is a
 * GT_TEMPORARY, or a view of one: column-major, and of the call's device and type. */
#ifndef GT_OPS_COLUMNS_H
#define GT_OPS_COLUMNS_H

#include "ops/linalg.h"

/* Not initialised. */
gt_status gt_columns_create(const gt_linalg_call *call, gt_tensor *m, int64_t rows,
                            int64_t columns);

/* A copy of any matrix; of a square one; or of a matrix or vector with that many rows. */
gt_status gt_columns_read(const gt_linalg_call *call, gt_tensor *m, const gt_tensor *from);
gt_status gt_columns_read_square(const gt_linalg_call *call, gt_tensor *m, const gt_tensor *from);
gt_status gt_columns_read_rows(const gt_linalg_call *call, gt_tensor *m, const gt_tensor *from,
                               int64_t rows);

/* Zeroes what lies outside the upper ('U') or lower triangle. */
gt_status gt_columns_keep_triangle(const gt_linalg_call *call, const gt_tensor *m, char which);

/* A routine's tensors, as gt_routine tells them; the vector is one column. Unused ones are NULL. */
typedef struct {
    const gt_tensor *a, *b, *c, *vector;
} gt_routine_operands;

/* `info` is LAPACK's, and may be NULL for a routine that cannot fail. */
gt_status gt_columns_run(const gt_linalg_call *call, gt_routine routine, const char *options,
                         gt_routine_operands operands, int *info);

/* Copies to result i, which as in Torch7 becomes column-major, or row-major with the second; unless
 * it is a view that has the right size and is not contiguous. */
gt_status gt_columns_give(const gt_linalg_call *call, int i, gt_tensor from);
gt_status gt_columns_give_rows(const gt_linalg_call *call, int i, gt_tensor from);

/* The same call on the CPU. */
gt_linalg_call gt_linalg_on_host(const gt_linalg_call *call);

static inline double *gt_columns_on_host(const gt_tensor *m) {
    return (double *)gt_storage_address(m->storage, m->offset);
}

#endif
