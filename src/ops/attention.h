/* Scaled dot-product attention, and rotary positions. A sequence is a BxTxC tensor. */
#ifndef GT_OPS_ATTENTION_H
#define GT_OPS_ATTENTION_H

#include "ops/check.h"

enum { GT_LARGEST_HEAD = 512 };

typedef struct {
    int64_t heads;
    bool causal;
    gt_tensor *log_sums;    /* forward fills it for backward; NULL with a cache */
    const gt_tensor *cache; /* B x capacity x 2C keys and values, or NULL */
    int64_t past;           /* positions that the cache holds; forward adds T after them */
} gt_attention_layer;

/* Each row of qkv is the queries of all heads, then their keys, then their values. */
gt_status gt_attention(gt_context *ctx, const gt_attention_layer *layer, gt_tensor *y,
                       const gt_tensor *qkv);
gt_status gt_attention_grad(gt_context *ctx, const gt_attention_layer *layer, gt_tensor *dqkv,
                            const gt_tensor *qkv, const gt_tensor *y, const gt_tensor *dy);

/* In each head within the first `columns`, turns elements i and i + size / 2 by the angle
 * position / base^(2i / size). Positions start at `past`. Turning back gives the gradient. */
gt_status gt_rotary(gt_context *ctx, const gt_tensor *x, int64_t size, int64_t columns,
                    int64_t past, double base, bool back);

#endif
