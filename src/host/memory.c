/* The memory of host-backed devices. Tensors get the C library's, which the sanitizers watch.
 * Memory that is bound late comes from a pool, as on a GPU, so that a loop gets the same addresses.
 */
#include <sys/mman.h>

#include "core/pool.h"
#include "cpu/memory.h"
#include "host/device.h"

enum { PAGE = 1 << 20 };

static char *reserve(gt_pool *pool, int64_t bytes) {
    (void)pool;
    void *base = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return base == MAP_FAILED ? NULL : base;
}

static void unreserve(gt_pool *pool, char *base, int64_t bytes) {
    (void)pool;
    munmap(base, (size_t)bytes);
}

/* The system gives a page its memory when it is first touched. */
static bool commit(gt_pool *pool, char *data, int64_t bytes) {
    (void)pool, (void)data, (void)bytes;
    return true;
}

static void decommit(gt_pool *pool, char *data, int64_t bytes) {
    (void)pool;
    madvise(data, (size_t)bytes, MADV_DONTNEED);
}

static bool drain(gt_pool *pool) { return pool != NULL; }

static int64_t free_bytes(gt_pool *pool) { return pool->ceiling - pool->held; }

static gt_pool *late_pool(void) {
    static const gt_pool_source source = {reserve, unreserve, commit, decommit, drain, free_bytes};
    static gt_pool pool = {&source, NULL, PAGE, INT64_C(64) << 30, PTHREAD_MUTEX_INITIALIZER};
    return &pool;
}

gt_status gt_host_allocate(gt_lane *lane, int64_t bytes, bool pinned_host, gt_block *block) {
    if (!block->late)
        return gt_cpu_allocate(lane, bytes, pinned_host, block);
    uint64_t stream = block->stream;
    block->stream = 1; /* steps run as they are launched, so all streams are one */
    bool taken = gt_pool_take(late_pool(), bytes, block);
    block->stream = stream;
    return taken ? GT_OK : GT_ENOMEM;
}

void gt_host_trim(gt_lane *lane, bool workspaces) {
    (void)lane, (void)workspaces;
    gt_pool_trim(late_pool());
}
