/* The routines that linear algebra is built from. A back end runs them at once, and not through the
 * queue, since each ends by saying whether it succeeded. They are LAPACK's, and work in place. */
#ifndef GT_CORE_LINALG_H
#define GT_CORE_LINALG_H

#include "core/dtype.h"

/* Each with LAPACK's name, and its option letters. */
typedef enum {
    GT_LU,               /* getrf: a; the vector gets the pivots, as ints */
    GT_LU_SOLVE,         /* getrs: b, from those */
    GT_TRIANGULAR_SOLVE, /* trsm: b, from a. U|L, N|T, N|U */
    GT_CHOLESKY,         /* potrf: the lower triangle of a */
    GT_SYMMETRIC_EIGEN,  /* syev: a; the vector gets the values. N|V, U|L */
    GT_SVD,              /* gesvd: b gets u, the vector s, and c gets v; a is lost. S|A */
    GT_QR,               /* geqrf: a; the vector gets tau */
    GT_FORM_Q,           /* orgqr: the first `count` columns of a */
    GT_APPLY_Q,          /* ormqr: b, from a and tau. L|R, N|T */
} gt_routine;

/* Column-major; `leading` elements lie from one column to the next. */
typedef struct {
    void *data;
    int rows, columns, leading;
} gt_routine_matrix;

typedef struct {
    gt_routine routine;
    gt_dtype type; /* GT_F64, or on a GPU also GT_F32 */
    char option[3];
    gt_routine_matrix a, b, c;
    void *vector;
    int count; /* of the vector */
} gt_routine_call;

#endif
