/* A device's caching allocator: best fit, with neighbouring holes joined as soon as they are free.
 */
#include "core/pool.h"

#include <stdlib.h>
#include <string.h>

/* Small blocks are kept apart because scripts leave many to the collector, whose timing would
 * otherwise move the large ones. */
enum { SMALL_BYTES = 1 << 20, SMALL_ARENA = 1 << 30, PAGELESS_ARENA = 32 << 20 };
enum { ALIGNMENT = 512, NO_STREAM = 0 };

typedef struct {
    int64_t start, bytes;
} span;

struct gt_arena {
    gt_arena *next;
    gt_pool *pool;
    char *base;
    int64_t bytes, page;
    uint64_t stream;
    bool small, late;
    /* The holes, in two orders; no two touch. `shared` lists freed blocks that several streams
     * used, which still count as blocks. Each list has room for one more span than there are
     * blocks, so freeing never allocates. */
    span *by_start, *by_size, *shared;
    int holes, shared_count, blocks, room;
    bool committed[]; /* by page */
};

static int64_t round_up(int64_t bytes, int64_t unit) { return GT_CEIL_DIV(bytes, unit) * unit; }

/* ---- The lists of holes ---- */

/* The place of the first hole that does not come before `key`. */
static int search(const gt_arena *arena, const span *list, span key) {
    int low = 0, high = arena->holes;
    while (low < high) {
        int middle = (low + high) / 2;
        bool before = list == arena->by_size && list[middle].bytes != key.bytes
                          ? list[middle].bytes < key.bytes
                          : list[middle].start < key.start;
        low = before ? middle + 1 : low;
        high = before ? high : middle;
    }
    return low;
}

static void add_hole(gt_arena *arena, span hole) {
    span *lists[] = {arena->by_start, arena->by_size};
    for (int i = 0; i < GT_COUNT(lists); i++) {
        int at = search(arena, lists[i], hole);
        memmove(&lists[i][at + 1], &lists[i][at], (size_t)(arena->holes - at) * sizeof hole);
        lists[i][at] = hole;
    }
    arena->holes++;
}

static void remove_hole(gt_arena *arena, span hole) {
    span *lists[] = {arena->by_start, arena->by_size};
    for (int i = 0; i < GT_COUNT(lists); i++) {
        int at = search(arena, lists[i], hole);
        memmove(&lists[i][at], &lists[i][at + 1], (size_t)(arena->holes - at - 1) * sizeof hole);
    }
    arena->holes--;
}

static void free_span(gt_arena *arena, span freed) {
    int at = search(arena, arena->by_start, freed);
    span below = at > 0 ? arena->by_start[at - 1] : (span){-1, 0};
    span above = at < arena->holes ? arena->by_start[at] : (span){-1, 0};
    if (above.start == freed.start + freed.bytes) {
        remove_hole(arena, above);
        freed.bytes += above.bytes;
    }
    if (below.start + below.bytes == freed.start) {
        remove_hole(arena, below);
        freed = (span){below.start, below.bytes + freed.bytes};
    }
    add_hole(arena, freed);
    arena->blocks--;
}

static bool make_room_for_block(gt_arena *arena) {
    if (arena->room > arena->blocks + 1)
        return true;
    int room = 2 * arena->room + 16;
    span **lists[] = {&arena->by_start, &arena->by_size, &arena->shared};
    for (int i = 0; i < GT_COUNT(lists); i++) {
        span *longer = realloc(*lists[i], (size_t)room * sizeof *longer);
        if (!longer)
            return false;
        *lists[i] = longer;
    }
    arena->room = room;
    return true;
}

/* ---- Pages ---- */

static int64_t uncommitted_bytes(const gt_arena *arena, span range) {
    int64_t bytes = 0;
    for (int64_t p = range.start / arena->page; p * arena->page < range.start + range.bytes; p++)
        bytes += arena->committed[p] ? 0 : arena->page;
    return bytes;
}

/* Some drivers (WSL2's) spill into host memory rather than fail, so the pool does not pass what the
 * device says is free while a trim may still help. */
static bool may_grow(gt_pool *pool, int64_t bytes) {
    return pool->held + bytes <= pool->ceiling &&
           (pool->trimmed || bytes <= pool->source->free_bytes(pool));
}

static bool commit(gt_arena *arena, span range) {
    gt_pool *pool = arena->pool;
    int64_t page = arena->page, end = GT_CEIL_DIV(range.start + range.bytes, page);
    int64_t missing = uncommitted_bytes(arena, range);
    if (missing == 0 || !may_grow(pool, missing))
        return missing == 0;
    for (int64_t first = range.start / page, last; first < end; first = last + 1) {
        for (last = first; last < end && !arena->committed[last];)
            last++;
        if (last > first &&
            !pool->source->commit(pool, arena->base + first * page, (last - first) * page))
            return false;
        memset(&arena->committed[first], true, (size_t)(last - first));
        pool->held += (last - first) * page;
    }
    return true;
}

static void decommit(gt_arena *arena, span hole) {
    gt_pool *pool = arena->pool;
    int64_t page = arena->page;
    for (int64_t p = GT_CEIL_DIV(hole.start, page); p < (hole.start + hole.bytes) / page; p++) {
        if (!arena->committed[p])
            continue;
        if (pool->page)
            pool->source->decommit(pool, arena->base + p * page, page);
        arena->committed[p] = false;
        pool->held -= page;
    }
}

/* ---- Arenas ---- */

static void destroy_arena(gt_arena *arena) {
    arena->pool->source->unreserve(arena->pool, arena->base, arena->bytes);
    free(arena->by_start);
    free(arena->by_size);
    free(arena->shared);
    free(arena);
}

/* Reserves *bytes, or if that fails as many halves of it as will hold `least`. */
static char *reserve(gt_pool *pool, int64_t least, int64_t *bytes) {
    for (;; *bytes = GT_MAX(least, round_up(*bytes / 2, GT_MAX(pool->page, ALIGNMENT)))) {
        char *base =
            pool->page || may_grow(pool, *bytes) ? pool->source->reserve(pool, *bytes) : NULL;
        if (base || *bytes == least)
            return base;
    }
}

static gt_arena *add_arena(gt_pool *pool, uint64_t stream, bool late, int64_t least) {
    bool small = least <= SMALL_BYTES;
    int64_t bytes = !pool->page ? PAGELESS_ARENA : small ? SMALL_ARENA : 2 * pool->ceiling;
    int64_t unit = GT_MAX(pool->page, ALIGNMENT);
    bytes = round_up(GT_MAX(bytes, least), unit);
    char *base = reserve(pool, round_up(least, unit), &bytes);
    if (!base)
        return NULL;
    int64_t page = pool->page ? pool->page : bytes;
    gt_arena *arena = calloc(1, sizeof *arena + (size_t)(bytes / page));
    if (!arena) {
        pool->source->unreserve(pool, base, bytes);
        return NULL;
    }
    *arena = (gt_arena){NULL, pool, base, bytes, page, stream, small, late};
    if (!make_room_for_block(arena)) {
        destroy_arena(arena);
        return NULL;
    }
    add_hole(arena, (span){0, bytes});
    if (!pool->page) {
        arena->committed[0] = true;
        pool->held += bytes;
    }
    gt_arena **last = &pool->arenas;
    while (*last)
        last = &(*last)->next;
    return *last = arena;
}

/* The smallest hole that is large enough, the lowest of those, in the first arena that has one. */
static gt_arena *find_hole(const gt_pool *pool, uint64_t stream, bool late, int64_t bytes,
                           span *hole) {
    for (gt_arena *arena = pool->arenas; arena; arena = arena->next) {
        if (arena->stream != stream || arena->late != late ||
            arena->small != (bytes <= SMALL_BYTES))
            continue;
        int at = search(arena, arena->by_size, (span){0, bytes});
        if (at < arena->holes) {
            *hole = arena->by_size[at];
            return arena;
        }
    }
    return NULL;
}

/* ---- Blocks ---- */

static bool drain(gt_pool *pool) {
    if (!pool->source->drain(pool))
        return false;
    for (gt_arena *arena = pool->arenas; arena; arena = arena->next)
        while (arena->shared_count > 0)
            free_span(arena, arena->shared[--arena->shared_count]);
    pool->shared = 0;
    return true;
}

static void release(gt_block *block) {
    gt_arena *arena = block->owner;
    gt_pool *pool = arena->pool;
    span freed = {block->data - arena->base, block->bytes};
    pthread_mutex_lock(&pool->lock);
    if (block->many_streams) {
        arena->shared[arena->shared_count++] = freed;
        pool->shared += freed.bytes;
    } else {
        free_span(arena, freed);
    }
    pool->live -= freed.bytes;
    pool->trimmed = false;
    pthread_mutex_unlock(&pool->lock);
    free(block);
}

static bool take(gt_pool *pool, int64_t bytes, gt_block *block) {
    span hole = {0};
    gt_arena *arena = find_hole(pool, block->stream, block->late, bytes, &hole);
    /* Waiting for the device is worth it only where the pool would have to grow. */
    if (pool->shared >= bytes &&
        (!arena || uncommitted_bytes(arena, (span){hole.start, bytes}) > 0) && drain(pool))
        arena = find_hole(pool, block->stream, block->late, bytes, &hole);
    if (!arena && (arena = find_hole(pool, NO_STREAM, block->late, bytes, &hole)))
        arena->stream = block->stream;
    if (!arena && (arena = add_arena(pool, block->stream, block->late, bytes)))
        hole = arena->by_start[0];
    if (!arena || !make_room_for_block(arena) || !commit(arena, (span){hole.start, bytes}))
        return false;
    remove_hole(arena, hole);
    if (hole.bytes > bytes)
        add_hole(arena, (span){hole.start + bytes, hole.bytes - bytes});
    arena->blocks++;
    pool->live += bytes;
    block->data = arena->base + hole.start;
    block->bytes = bytes;
    block->owner = arena;
    block->release = release;
    return true;
}

bool gt_pool_take(gt_pool *pool, int64_t bytes, gt_block *block) {
    pthread_mutex_lock(&pool->lock);
    bool taken = bytes <= pool->ceiling && take(pool, round_up(GT_MAX(bytes, 1), ALIGNMENT), block);
    pthread_mutex_unlock(&pool->lock);
    return taken;
}

void gt_pool_trim(gt_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    pool->trimmed = pool->held == pool->live || drain(pool);
    for (gt_arena **link = &pool->arenas, *arena; pool->trimmed && (arena = *link);) {
        for (int i = 0; i < arena->holes; i++)
            decommit(arena, arena->by_start[i]);
        /* An arena with pages keeps its addresses for as long as its stream may come back. */
        if (arena->blocks == 0 && (!pool->page || arena->stream == NO_STREAM)) {
            *link = arena->next;
            destroy_arena(arena);
        } else {
            link = &arena->next;
        }
    }
    pthread_mutex_unlock(&pool->lock);
}

int64_t gt_pool_cached(gt_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    int64_t cached = pool->held - pool->live;
    pthread_mutex_unlock(&pool->lock);
    return cached;
}

void gt_pool_disown(gt_pool *pool, uint64_t stream) {
    pthread_mutex_lock(&pool->lock);
    for (gt_arena *arena = pool->arenas; arena; arena = arena->next)
        if (arena->stream == stream)
            arena->stream = NO_STREAM;
    pthread_mutex_unlock(&pool->lock);
}

bool gt_pool_each_page(gt_pool *pool, bool (*visit)(gt_pool *pool, char *data, int64_t bytes)) {
    bool good = true;
    pthread_mutex_lock(&pool->lock);
    for (const gt_arena *arena = pool->arenas; arena && pool->page; arena = arena->next)
        for (int64_t p = 0; good && p < arena->bytes / arena->page; p++)
            good = !arena->committed[p] || visit(pool, arena->base + p * arena->page, arena->page);
    pthread_mutex_unlock(&pool->lock);
    return good;
}
