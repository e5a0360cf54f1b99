/* Scaled dot-product attention, rotary positions, and the cache of keys and values. Queries, keys,
 * values and outputs are batch x positions x heads x features, with any strides. */
#ifndef GT_OPS_ATTENTION_H
#define GT_OPS_ATTENTION_H

#include "core/generator.h"
#include "ops/check.h"

enum { GT_LARGEST_HEAD = 512 };

/* kernels/attention.h has the formula. The last query stands at the position of the last key. */
typedef struct {
    const gt_tensor *query, *key, *value; /* neighbouring query heads may share a key head */
    gt_tensor *output;
    gt_tensor *log_sums;   /* forward fills it for backward; NULL if none will follow */
    const gt_tensor *bias; /* batch x heads x queries x keys, where any size may be 1; or NULL */
    bool causal;           /* a query sees no key after its own position */
    int64_t window;        /* nor any that is this far from it or farther; 0 for no such limit */
    double scale, dropout;
    int64_t seed; /* of the dropout: forward draws it, and backward must be given the same */
} gt_attention_call;

/* `used` is NULL, or one long beside the keys that says how many of them count. */
gt_status gt_attention(gt_context *ctx, gt_attention_call *call, const gt_tensor *used,
                       gt_generator *generator);
gt_status gt_attention_grad(gt_context *ctx, const gt_attention_call *call, gt_tensor *grad_query,
                            gt_tensor *grad_key, gt_tensor *grad_value,
                            const gt_tensor *grad_output);
/* The result is batch x heads x queries x keys, whichever of the bias's sizes are 1. */
gt_status gt_attention_bias_grad(gt_context *ctx, const gt_attention_call *call,
                                 gt_tensor *grad_bias, const gt_tensor *grad_output);

/* With n frequencies, feature i of a head turns with feature i + n. */
typedef struct {
    int64_t heads;                /* the first ones, which are turned */
    const gt_tensor *frequencies; /* doubles: whole turns from one position to the next */
    const gt_tensor *positions;   /* longs from 1, batch (or 1) x positions; NULL counts them */
    double gain;                  /* multiplies the turned features */
} gt_rotation;

/* Works in place. Turning back gives the gradient. */
gt_status gt_rotary(gt_context *ctx, const gt_tensor *features, const gt_rotation *rotation,
                    bool back);

/* Turns the features in place if there are frequencies. Then copies their last heads, as many as
 * the cache has, to the positions of the cache that end at `used`, one long beside it. */
gt_status gt_append(gt_context *ctx, const gt_tensor *cache, const gt_tensor *features,
                    const gt_tensor *used, const gt_rotation *rotation);

#endif
