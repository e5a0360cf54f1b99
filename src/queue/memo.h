/* A bounded table from strings of words to entries. The one used longest ago makes way. */
#ifndef GT_QUEUE_MEMO_H
#define GT_QUEUE_MEMO_H

#include <stddef.h>
#include <stdint.h>

enum { GT_MEMO_BUCKETS = 1024 };

typedef struct gt_memo_entry gt_memo_entry;

typedef struct {
    size_t value_bytes;
    int limit;
    void (*drop)(void *value, void *data); /* called for each entry that leaves */
    void *data;
    /* The rest starts as zeros. */
    int count;
    uint64_t clock;
    gt_memo_entry *buckets[GT_MEMO_BUCKETS];
} gt_memo;

/* The key's value, which is all zeros if it is new; NULL if memory is short. It stays in place
 * until `limit` other keys have been asked for. */
void *gt_memo_find(gt_memo *memo, const uint64_t *key, size_t words);

void gt_memo_clear(gt_memo *memo);

#endif
