/* The host's memory. */
#include "cpu/memory.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

enum { ALIGNMENT = 128, HUGE_PAGE = 2 << 20 };

gt_status gt_cpu_memory(gt_lane *lane, gt_memory *out) {
    struct sysinfo info = {0};
    sysinfo(&info);
    *out = (gt_memory){.free_bytes = (int64_t)(info.freeram + info.bufferram) * info.mem_unit,
                       .total = (int64_t)info.totalram * info.mem_unit};
    (void)lane;
    return GT_OK;
}

static void release(gt_block *block) {
    free(block->owner);
    free(block);
}

gt_status gt_cpu_allocate(gt_lane *lane, int64_t bytes, bool pinned_host, gt_block *block) {
    (void)pinned_host;
    int64_t alignment = bytes >= INT64_C(2) * HUGE_PAGE ? HUGE_PAGE
                        : bytes > 256 || lane->queue    ? ALIGNMENT
                                                        : 16;
    if (alignment == HUGE_PAGE) {
        /* The kernel would promise more than it has, and kill the process on first use. */
        struct sysinfo info = {0};
        if (sysinfo(&info) == 0 && (uint64_t)bytes / info.mem_unit > info.totalram + info.totalswap)
            return GT_ENOMEM;
    }
    /* Aligned by hand: glibc reuses a freed block only for a request no larger than it. */
    char *start = malloc((size_t)(bytes + alignment - 16));
    if (!start)
        return GT_ENOMEM;
    block->data = start + (-(uintptr_t)start & (uintptr_t)(alignment - 1));
    if (alignment == HUGE_PAGE)
        madvise(block->data, (size_t)bytes / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    block->bytes = bytes;
    block->owner = start;
    block->release = release;
    return GT_OK;
}

void gt_cpu_trim(gt_lane *lane, bool workspaces) { (void)lane, (void)workspaces; }
