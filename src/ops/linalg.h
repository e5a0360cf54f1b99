/* Linear systems and factorisations. All of them work on copies, so a result may be an input and a
 * failure changes nothing. The copies are doubles on the host; but those of large Cuda tensors stay
 * on a GPU that has the routines, in the arithmetic type. */
#ifndef GT_OPS_LINALG_H
#define GT_OPS_LINALG_H

#include "ops/check.h"

/* The results and inputs of a routine, in Torch7's order, and its option letters. */
typedef struct {
    gt_context *ctx;
    const char *name;
    gt_tensor *const *out, *const *in;
    char option[4];
    gt_device *device; /* and the type, of the copies; gt_linalg_run chooses */
    gt_dtype type;
} gt_linalg_call;

typedef gt_status gt_linalg(const gt_linalg_call *call);

/* The caller has checked that the tensors are floating and alike, and that the options are valid.
 * `run` is one of those below. */
gt_status gt_linalg_run(gt_linalg *run, gt_linalg_call call, int input_count);

gt_linalg gt_gesv;    /* x, lu; b, a */
gt_linalg gt_trtrs;   /* x, a; b, a; U|L, N|T, N|U */
gt_linalg gt_gels;    /* x, factors; b, a */
gt_linalg gt_inverse; /* inverse; a */
gt_linalg gt_potrf;   /* factor; a; U|L */
gt_linalg gt_potri;   /* inverse; factor; U|L */
gt_linalg gt_potrs;   /* x; b, factor; U|L */
gt_linalg gt_pstrf;   /* factor, pivots (of any type); a; U|L */
gt_linalg gt_symeig;  /* values, vectors; a; N|V, U|L */
gt_linalg gt_eig;     /* values, vectors; a; N|V */
gt_linalg gt_svd;     /* u, s, v; a; S|A */
gt_linalg gt_qr;      /* q, r; a */
gt_linalg gt_geqrf;   /* reflectors, tau; a */
gt_linalg gt_orgqr;   /* q; reflectors, tau */
gt_linalg gt_ormqr;   /* product; reflectors, tau, c; L|R, N|T */

#endif
