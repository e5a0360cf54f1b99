/* Byte-pair encoding of one piece of text: neighbours are joined, best rank first and leftmost
 * among equals, until no pair has a rule. Tokens are positive. */
#ifndef GT_MODULES_TOKENIZER_MERGE_H
#define GT_MODULES_TOKENIZER_MERGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    int32_t left, right, joined, rank;
} gt_bpe_rule;

typedef struct {
    int32_t token, previous, next; /* the token is 0 once its left neighbour has absorbed it */
} gt_bpe_symbol;

typedef struct {
    gt_bpe_rule *rules; /* a hash table, at most half full */
    size_t mask;
    gt_bpe_symbol *symbols; /* working space for a piece of up to `longest` tokens */
    uint64_t *heap;
    size_t longest;
    int32_t *tokens; /* the result so far */
    size_t count, capacity;
} gt_bpe;

/* Makes room for so many rules in a zeroed encoder. False if memory ran out. */
bool gt_bpe_init(gt_bpe *bpe, size_t rules);

/* A later rule for the same pair replaces the earlier one. */
void gt_bpe_add_rule(gt_bpe *bpe, gt_bpe_rule rule);

/* Appends a token to the result. False if memory ran out. */
bool gt_bpe_emit(gt_bpe *bpe, int32_t token);

/* Joins the result's tokens from `first` on, which spell one piece. False if memory ran out. */
bool gt_bpe_merge(gt_bpe *bpe, size_t first);

/* Frees the result and the working space. */
void gt_bpe_clear(gt_bpe *bpe);

void gt_bpe_free(gt_bpe *bpe);

#endif
