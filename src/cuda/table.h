/* A bounded map from text to objects, for kernels and the libraries' plans. */
#ifndef GT_CUDA_TABLE_H
#define GT_CUDA_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { GT_TABLE_SLOTS = 8192 };

typedef struct {
    int count;
    struct {
        char *key;
        void *value;
    } slots[GT_TABLE_SLOTS];
} gt_table;

void *gt_table_get(const gt_table *table, const char *key);
static inline bool gt_table_is_full(const gt_table *table) {
    return table->count >= GT_TABLE_SLOTS / 2;
}

/* Adds a new key to a table that is not full, with a zeroed value. NULL if memory is short. */
void *gt_table_add(gt_table *table, const char *key, size_t value_bytes);

/* `destroy` releases what a value holds, and may be NULL. */
void gt_table_clear(gt_table *table, void (*destroy)(void *value));

#endif
