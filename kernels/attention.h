/* What both back ends know about attention and rotary positions. Compiled as C and as CUDA C. */
#ifndef GT_KERNELS_ATTENTION_H
#define GT_KERNELS_ATTENTION_H

#include "kernels/numeric.h"

/* The operands of GT_OP_ATTENTION or GT_OP_ATTENTION_GRAD. */
typedef struct {
    void *y, *log_sums, *qkv, *cache, *dy, *dqkv;
    void *dots; /* of y with dy, laid out like log_sums; only a GPU keeps them */
    gt_long batch, heads, capacity;
    int length, depth, past, causal; /* positions, a head's size, positions before these */
    double scale;
} gt_attention_problem;

enum { GT_QUERY, GT_KEY, GT_VALUE };

/* Where a head's features start in a tensor whose rows have `parts` times all heads' features.
 * `pair` counts the heads of all samples. */
GT_INLINE gt_long gt_head_start(const gt_attention_problem *p, gt_long pair, gt_long length,
                                int parts, int part) {
    return ((pair / p->heads * length * parts + part) * p->heads + pair % p->heads) * p->depth;
}

typedef struct {
    gt_long rows, length, width, size, columns, past;
    double base, direction;
} gt_rotation;

GT_INLINE double gt_rotary_angle(const gt_rotation *r, gt_long row, gt_long i) {
    double position = (double)(r->past + row % r->length);
    return r->direction * position * pow(r->base, -2.0 * (double)i / (double)r->size);
}

#endif
