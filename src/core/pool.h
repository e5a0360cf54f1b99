/* A device's caching allocator.
 *
 * Each stream cuts its blocks out of long ranges of addresses (arenas), one for small blocks and
 * one for large, and the same again for late ones (gt_block.late). Memory is put behind an arena
 * page by page, as blocks first reach there, and stays until the pool is trimmed. So:
 *
 * - A freed block can be handed out again at once: its next user follows its last in one stream.
 * - A block's address depends only on which blocks of its arena are live, and not on how the pool
 *   has grown or been trimmed. A loop that allocates and frees alike on each turn gets the same
 *   addresses, and its graphs stay valid.
 * - Holes between blocks cost nothing once trimmed, however they lie. */
#ifndef GT_CORE_POOL_H
#define GT_CORE_POOL_H

#include <pthread.h>

#include "core/storage.h"

typedef struct gt_pool gt_pool;
typedef struct gt_arena gt_arena;

/* Where a pool gets addresses and memory. All are called under the pool's lock. */
typedef struct {
    char *(*reserve)(gt_pool *pool, int64_t bytes); /* NULL if it cannot */
    void (*unreserve)(gt_pool *pool, char *base, int64_t bytes);
    /* For whole pages. Not called if the pool has no pages. `commit` does all or nothing. */
    bool (*commit)(gt_pool *pool, char *data, int64_t bytes);
    void (*decommit)(gt_pool *pool, char *data, int64_t bytes);
    bool (*drain)(gt_pool *pool);         /* waits for all the device's streams */
    int64_t (*free_bytes)(gt_pool *pool); /* that the device says it has left */
} gt_pool_source;

/* Its owner fills in the first four members, initialises the lock, and zeroes the rest. */
struct gt_pool {
    const gt_pool_source *source;
    void *owner;
    /* 0 if addresses come only with their memory. Arenas are then short, and go back only whole. */
    int64_t page;
    int64_t ceiling; /* the most memory that it may hold */

    pthread_mutex_t lock;
    gt_arena *arenas;
    int64_t held, live; /* bytes of memory behind the arenas, and of blocks */
    int64_t shared;     /* bytes of freed blocks that wait for a drain */
    bool trimmed;       /* no block has been freed since the last trim */
};

/* Gives the block its data, bytes, owner and release, for use on block->stream, which is not 0.
 * False if memory is short; a trim may then help. */
bool gt_pool_take(gt_pool *pool, int64_t bytes, gt_block *block);

/* Waits for the device, and gives back the pages that hold no block. All work on freed blocks must
 * have been launched. */
void gt_pool_trim(gt_pool *pool);

/* The memory that it holds and no block uses. */
int64_t gt_pool_cached(gt_pool *pool);

/* After a stream has finished for good: another may take over its arenas. */
void gt_pool_disown(gt_pool *pool, uint64_t stream);

/* Calls `visit` for each page that has memory, under the lock, until it returns false. */
bool gt_pool_each_page(gt_pool *pool, bool (*visit)(gt_pool *pool, char *data, int64_t bytes));

#endif
