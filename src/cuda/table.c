/* A bounded map from text to objects. */
#include "cuda/table.h"

#include <stdlib.h>
#include <string.h>

#include "system/disk_cache.h"

static size_t slot_of(const gt_table *table, const char *key) {
    size_t at = gt_hash_bytes(0, key, strlen(key)) % GT_TABLE_SLOTS;
    while (table->slots[at].key && strcmp(table->slots[at].key, key) != 0)
        at = (at + 1) % GT_TABLE_SLOTS;
    return at;
}

void *gt_table_get(const gt_table *table, const char *key) {
    return table->slots[slot_of(table, key)].value;
}

void *gt_table_add(gt_table *table, const char *key, size_t value_bytes) {
    char *value = calloc(1, value_bytes + strlen(key) + 1);
    if (!value)
        return NULL;
    size_t at = slot_of(table, key);
    table->slots[at].key = memcpy(value + value_bytes, key, strlen(key) + 1);
    table->slots[at].value = value;
    table->count++;
    return value;
}

void gt_table_clear(gt_table *table, void (*destroy)(void *value)) {
    for (int i = 0; i < GT_TABLE_SLOTS && table->count > 0; i++) {
        if (!table->slots[i].key)
            continue;
        if (destroy)
            destroy(table->slots[i].value);
        free(table->slots[i].value);
        table->slots[i].key = table->slots[i].value = NULL;
        table->count--;
    }
}
