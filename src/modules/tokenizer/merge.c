/* The symbols of a piece form a linked list, and a heap holds the pairs that have a rule, so even a
 * piece of megabytes takes n log n steps. */
#include "merge.h"

#include <stdlib.h>

bool gt_bpe_init(gt_bpe *bpe, size_t rules) {
    size_t slots = 2;
    while (slots < 2 * rules)
        slots *= 2;
    bpe->mask = slots - 1;
    bpe->rules = calloc(slots, sizeof *bpe->rules);
    return bpe->rules != NULL;
}

/* The pair's rule, or the empty slot where it belongs. */
static gt_bpe_rule *slot_of(const gt_bpe *bpe, int32_t left, int32_t right) {
    uint64_t hash = ((uint64_t)left << 32 | (uint32_t)right) * UINT64_C(0x9e3779b97f4a7c15);
    for (size_t i = hash >> 32;; i++) {
        gt_bpe_rule *rule = &bpe->rules[i & bpe->mask];
        if (!rule->joined || (rule->left == left && rule->right == right))
            return rule;
    }
}

void gt_bpe_add_rule(gt_bpe *bpe, gt_bpe_rule rule) { *slot_of(bpe, rule.left, rule.right) = rule; }

bool gt_bpe_emit(gt_bpe *bpe, int32_t token) {
    if (bpe->count == bpe->capacity) {
        size_t capacity = 2 * bpe->capacity + 256;
        int32_t *larger = realloc(bpe->tokens, capacity * sizeof *larger);
        if (!larger)
            return false;
        bpe->tokens = larger;
        bpe->capacity = capacity;
    }
    bpe->tokens[bpe->count++] = token;
    return true;
}

static bool reserve(gt_bpe *bpe, size_t length) {
    if (length <= bpe->longest)
        return true;
    free(bpe->symbols);
    free(bpe->heap);
    bpe->symbols = malloc(length * sizeof *bpe->symbols);
    /* A join takes one entry from the heap and adds at most two. */
    bpe->heap = malloc(2 * length * sizeof *bpe->heap);
    bpe->longest = bpe->symbols && bpe->heap ? length : 0;
    return bpe->longest > 0;
}

/* The rule for the symbol at a position and the next, or NULL. */
static const gt_bpe_rule *rule_at(const gt_bpe *bpe, int32_t at) {
    if (at < 0 || bpe->symbols[at].next < 0)
        return NULL;
    const gt_bpe_symbol *s = &bpe->symbols[at];
    const gt_bpe_rule *rule = slot_of(bpe, s->token, bpe->symbols[s->next].token);
    return rule->joined ? rule : NULL;
}

/* An entry is a rank above a position, so the least is the next to join. */
static void offer(gt_bpe *bpe, size_t *size, int32_t at) {
    const gt_bpe_rule *rule = rule_at(bpe, at);
    if (!rule)
        return;
    uint64_t entry = (uint64_t)rule->rank << 32 | (uint32_t)at;
    size_t i = (*size)++;
    for (; i > 0 && bpe->heap[(i - 1) / 2] > entry; i = (i - 1) / 2)
        bpe->heap[i] = bpe->heap[(i - 1) / 2];
    bpe->heap[i] = entry;
}

static uint64_t take_least(uint64_t *heap, size_t *size) {
    uint64_t least = heap[0], last = heap[--*size];
    size_t i = 0;
    for (size_t child = 1; child < *size; child = 2 * i + 1) {
        child += child + 1 < *size && heap[child + 1] < heap[child];
        if (heap[child] >= last)
            break;
        heap[i] = heap[child];
        i = child;
    }
    heap[i] = last;
    return least;
}

bool gt_bpe_merge(gt_bpe *bpe, size_t first) {
    size_t length = bpe->count - first;
    if (length < 2)
        return true;
    if (length > INT32_MAX || !reserve(bpe, length))
        return false;
    gt_bpe_symbol *symbols = bpe->symbols;
    int32_t count = (int32_t)length;
    size_t size = 0;
    for (int32_t i = 0; i < count; i++)
        symbols[i] =
            (gt_bpe_symbol){bpe->tokens[first + (size_t)i], i - 1, i + 1 < count ? i + 1 : -1};
    for (int32_t i = 0; i < count; i++)
        offer(bpe, &size, i);
    while (size > 0) {
        uint64_t entry = take_least(bpe->heap, &size);
        int32_t at = (int32_t)(uint32_t)entry;
        const gt_bpe_rule *rule = rule_at(bpe, at);
        if (!rule || (uint64_t)rule->rank != entry >> 32)
            continue; /* one of the two has been joined to something else since */
        gt_bpe_symbol *left = &symbols[at], *right = &symbols[left->next];
        left->token = rule->joined;
        left->next = right->next;
        right->token = 0;
        if (left->next >= 0)
            symbols[left->next].previous = at;
        offer(bpe, &size, left->previous);
        offer(bpe, &size, at);
    }
    bpe->count = first;
    for (int32_t at = 0; at >= 0; at = symbols[at].next)
        bpe->tokens[bpe->count++] = symbols[at].token;
    return true;
}

void gt_bpe_clear(gt_bpe *bpe) {
    free(bpe->symbols);
    free(bpe->heap);
    free(bpe->tokens);
    bpe->symbols = NULL;
    bpe->heap = NULL;
    bpe->tokens = NULL;
    bpe->longest = bpe->count = bpe->capacity = 0;
}

void gt_bpe_free(gt_bpe *bpe) {
    gt_bpe_clear(bpe);
    free(bpe->rules);
    bpe->rules = NULL;
}
