/* A bounded table from strings of words to entries. */
#include "queue/memo.h"

#include <stdlib.h>
#include <string.h>

struct gt_memo_entry {
    gt_memo_entry *next; /* in its bucket */
    uint64_t hash, last_use;
    size_t words;
    uint64_t key[]; /* and after it the value */
};

static uint64_t hash_words(const uint64_t *words, size_t count) {
    uint64_t sum = 0, weighted = 0; /* two independent additions a word; memcmp has the last say */
    for (size_t i = 0; i < count; i++) {
        sum += words[i];
        weighted += sum;
    }
    return (sum * UINT64_C(0x9E3779B97F4A7C15) + weighted) * UINT64_C(0xD6E8FEB86659FD93) >> 32;
}

static void remove_entry(gt_memo *memo, gt_memo_entry **link) {
    gt_memo_entry *entry = *link;
    *link = entry->next;
    memo->drop(entry->key + entry->words, memo->data);
    free(entry);
    memo->count--;
}

static void remove_oldest(gt_memo *memo) {
    gt_memo_entry **oldest = NULL;
    for (int b = 0; b < GT_MEMO_BUCKETS; b++)
        for (gt_memo_entry **link = &memo->buckets[b]; *link; link = &(*link)->next)
            if (!oldest || (*link)->last_use < (*oldest)->last_use)
                oldest = link;
    if (oldest)
        remove_entry(memo, oldest);
}

void *gt_memo_find(gt_memo *memo, const uint64_t *key, size_t words) {
    uint64_t hash = hash_words(key, words);
    size_t bytes = words * sizeof *key;
    gt_memo_entry **bucket = &memo->buckets[hash % GT_MEMO_BUCKETS], *entry = *bucket;
    while (entry &&
           (entry->hash != hash || entry->words != words || memcmp(entry->key, key, bytes) != 0))
        entry = entry->next;
    if (!entry) {
        if (memo->count == memo->limit)
            remove_oldest(memo);
        if (!(entry = calloc(1, sizeof *entry + bytes + memo->value_bytes)))
            return NULL;
        *entry = (gt_memo_entry){*bucket, hash, .words = words};
        memcpy(entry->key, key, bytes);
        *bucket = entry;
        memo->count++;
    }
    entry->last_use = ++memo->clock;
    return entry->key + words;
}

void gt_memo_clear(gt_memo *memo) {
    for (int b = 0; b < GT_MEMO_BUCKETS; b++)
        while (memo->buckets[b])
            remove_entry(memo, &memo->buckets[b]);
}
