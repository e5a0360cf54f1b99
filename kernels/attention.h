/* What both back ends know about attention and rotary positions. Compiled as C and as CUDA C.
 *
 * For each head, output = dropout(softmax(scale * query key' + bias)) value, over the keys that a
 * query sees. A query that sees none, or whose biases are all minus infinity, gets zeros, and plus
 * infinity as the logarithm of its sum, so that the backward pass finds weights of 0. */
#ifndef GT_KERNELS_ATTENTION_H
#define GT_KERNELS_ATTENTION_H

#ifndef __CUDACC_RTC__
#include <math.h>
#endif

#include "kernels/numeric.h"

/* No sequence is longer, so sums of three positions fit an int. */
enum { GT_LONGEST_SEQUENCE = 1 << 29 };

/* A batch x positions x heads x features tensor whose features are neighbours. */
typedef struct {
    void *data;
    gt_long batch, row, head; /* strides */
} gt_heads;

typedef struct {
    gt_heads query, key, value, output;
    gt_heads grad_query, grad_key, grad_value, grad_output;
    /* These four have the arithmetic type. */
    const void *bias;       /* batch x heads x queries x keys */
    void *grad_bias;        /* the same, and dense */
    void *log_sums;         /* of each query's softmax: batch x heads x room */
    void *dots;             /* of output with grad_output, laid out alike; only a GPU keeps them */
    gt_long bias_stride[4]; /* 0 where it repeats */
    const gt_long *used;    /* how many of the keys count, if they are a cache */
    gt_long batch;
    int heads, key_heads, queries, keys, depth, room;
    int before, after; /* how far a query sees from its own position */
    double scale;
    double gain;      /* of the weights that dropout keeps */
    unsigned dropped; /* dropout's probability, times 2^32 */
    gt_ulong seed;
} gt_attention_problem;

/* `pair` counts the heads of all samples. `sharers` is how many of them use one of this tensor's:
 * 1 for queries, and gt_sharers for keys and values. */
GT_INLINE gt_long gt_head_start(const gt_attention_problem *p, const gt_heads *tensor, gt_long pair,
                                int sharers) {
    return pair / p->heads * tensor->batch + (int)(pair % p->heads) / sharers * tensor->head;
}

GT_INLINE int gt_sharers(const gt_attention_problem *p) { return p->heads / p->key_heads; }

GT_INLINE gt_long gt_bias_start(const gt_attention_problem *p, gt_long pair) {
    return pair / p->heads * p->bias_stride[0] + pair % p->heads * p->bias_stride[1];
}

/* ---- Which queries see which keys ---- */

/* Row r of a matrix meets the columns from r + low to r + high that are among its `columns`. */
typedef struct {
    int low, high, columns;
} gt_band;

/* The last query stands at the last key that counts. */
GT_INLINE gt_band gt_band_of_queries(const gt_attention_problem *p) {
    gt_long used = p->used ? *p->used : p->keys;
    gt_band band;
    band.columns = (int)(used < 0 ? 0 : used < p->keys ? used : p->keys);
    band.low = band.columns - p->queries - p->before;
    band.high = band.columns - p->queries + p->after;
    return band;
}

GT_INLINE gt_band gt_band_of_keys(const gt_attention_problem *p) {
    gt_band seen = gt_band_of_queries(p), turned;
    turned.low = -seen.high;
    turned.high = -seen.low;
    turned.columns = p->queries;
    return turned;
}

GT_INLINE int gt_band_begin(gt_band band, int row) {
    return row + band.low < 0 ? 0 : row + band.low;
}

/* One past the row's last column. At or before its beginning if it has none. */
GT_INLINE int gt_band_end(gt_band band, int row) {
    return row + band.high < band.columns ? row + band.high + 1 : band.columns;
}

/* ---- Dropout. Any kernel can tell whether a weight is kept, so no mask is stored. ---- */

/* Each head draws its key from Philox. That is too slow for every weight, which hashes its place
 * with the key instead. */
GT_INLINE gt_ulong gt_dropout_key(const gt_attention_problem *p, gt_long pair) {
    return p->dropped ? gt_philox(p->seed, 0, (gt_ulong)pair).first : 0;
}

GT_INLINE int gt_is_kept(const gt_attention_problem *p, gt_ulong head_key, int query, int key) {
    unsigned x = (unsigned)query * 0x9E3779B1U + (unsigned)key + (unsigned)head_key;
    x = (x ^ x >> 16) * 0xD2511F53U;
    x = (x ^ x >> 15 ^ (unsigned)(head_key >> 32)) * 0xCD9E8D57U;
    return x >= p->dropped;
}

/* ---- Giving features their positions: turning them, and keeping them in a cache ---- */

typedef struct {
    gt_heads features, cache;
    gt_long batch;
    int length, heads, depth;
    int turned_heads, angles;  /* the first heads turn feature i < angles with i + angles */
    const double *frequencies; /* in whole turns from one position to the next */
    const gt_long *positions;  /* from 1; without them, each sample counts its own */
    gt_long position_stride[2];
    double gain, direction;
    int cached_heads, capacity; /* the last heads go to the cache, */
    const gt_long *used;        /* to end at this row */
} gt_placement;

/* An angle in whole turns, from -1/2 to 1/2. Doubles keep it exact at far positions. */
GT_INLINE double gt_rotary_turns(const gt_placement *p, gt_long sample, int row, int i) {
    gt_long position =
        p->positions
            ? p->positions[sample * p->position_stride[0] + row * p->position_stride[1]] - 1
            : row;
    double turns = p->direction * (double)position * p->frequencies[i];
    return turns - rint(turns);
}

/* Where a row goes in the cache, or -1 if nowhere. */
GT_INLINE gt_long gt_cached_row(const gt_placement *p, int row) {
    gt_long place = p->cached_heads ? *p->used - p->length + row : -1;
    return place >= 0 && place < p->capacity ? place : -1;
}

#endif
