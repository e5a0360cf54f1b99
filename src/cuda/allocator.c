/* The caching allocator. Freed memory goes back to the stream that used it, so handing it out again
 * needs no wait. The smallest fit with the lowest address wins, so a loop that allocates the same
 * sizes gets the same addresses, and its graphs stay valid. */
#include <stdlib.h>
#include <string.h>

#include "cuda/lane.h"

/* Owners of cached memory that are not streams. */
#define ANY_STREAM 0
#define AFTER_WAITING UINT64_MAX /* several streams used it: free once the device has been idle */

/* Sixteen sizes to each doubling. */
static int64_t rounded(int64_t bytes) {
    int64_t unit = 512;
    while (unit * 32 <= bytes)
        unit *= 2;
    return GT_CEIL_DIV(bytes, unit) * unit;
}

static int place_of(const gt_gpu *gpu, int64_t bytes, const char *data) {
    int low = 0, high = gpu->spare_count;
    while (low < high) {
        const gt_spare *middle = &gpu->spares[(low + high) / 2];
        if (middle->bytes < bytes ||
            (middle->bytes == bytes && (uintptr_t)middle->data < (uintptr_t)data))
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    }
    return low;
}

static void free_now(gt_gpu *gpu, cudaError_t (*how)(void *), void *data) {
    CUcontext before = NULL;
    gt_driver.get_context(&before);
    gt_driver.set_context(gpu->context);
    (void)how(data);
    gt_driver.set_context(before);
}

static void release_to_cache(gt_block *block) {
    gt_gpu *gpu = block->owner;
    pthread_mutex_lock(&gpu->lock);
    if (gpu->spare_count == gpu->spare_room) {
        gt_spare *more = realloc(gpu->spares, (size_t)(gpu->spare_room * 2 + 64) * sizeof *more);
        gpu->spare_room = more ? gpu->spare_room * 2 + 64 : gpu->spare_room;
        gpu->spares = more ? more : gpu->spares;
    }
    if (gpu->spare_count < gpu->spare_room) {
        gt_spare *spare = &gpu->spares[place_of(gpu, block->bytes, block->data)];
        memmove(spare + 1, spare,
                (size_t)(gpu->spares + gpu->spare_count++ - spare) * sizeof *spare);
        *spare = (gt_spare){block->bytes, block->many_streams ? AFTER_WAITING : block->stream,
                            block->data};
    } else {
        free_now(gpu, cudaFree, block->data);
    }
    pthread_mutex_unlock(&gpu->lock);
    free(block);
}

static void release_pinned(gt_block *block) {
    free_now(block->owner, cudaFreeHost, block->data);
    free(block);
}

static void disown(gt_gpu *gpu, uint64_t stream) {
    for (int i = 0; i < gpu->spare_count; i++)
        if (gpu->spares[i].stream == stream)
            gpu->spares[i].stream = ANY_STREAM;
}

void gt_cuda_disown(gt_gpu *gpu, uint64_t stream) {
    pthread_mutex_lock(&gpu->lock);
    disown(gpu, stream);
    pthread_mutex_unlock(&gpu->lock);
}

/* Takes cached memory that wastes at most a quarter. The caller holds the lock. */
static bool take_spare(gt_gpu *gpu, uint64_t stream, int64_t bytes, gt_block *block) {
    gt_spare *found = NULL, *end = gpu->spares + gpu->spare_count;
    for (int i = place_of(gpu, bytes, NULL); i < gpu->spare_count; i++) {
        gt_spare *spare = &gpu->spares[i];
        if (spare->bytes > bytes + bytes / 4)
            break;
        if (spare->stream == stream || spare->stream == ANY_STREAM) {
            found = spare;
            break;
        }
        found = !found && spare->stream == AFTER_WAITING ? spare : found;
    }
    if (!found || (found->stream == AFTER_WAITING && cudaDeviceSynchronize() != cudaSuccess))
        return false;
    if (found->stream == AFTER_WAITING)
        disown(gpu, AFTER_WAITING);
    block->data = found->data;
    block->bytes = found->bytes;
    memmove(found, found + 1, (size_t)(end - found - 1) * sizeof *found);
    gpu->spare_count--;
    return true;
}

gt_status gt_cuda_allocate(gt_lane *base, int64_t bytes, bool pinned_host, gt_block *block) {
    gt_cuda_lane *lane = (gt_cuda_lane *)base;
    gt_gpu *gpu = lane->gpu;
    GT_TRY(gt_cuda_enter(lane));
    block->owner = gpu;
    block->release = pinned_host ? release_pinned : release_to_cache;
    block->bytes = pinned_host ? bytes : rounded(bytes);
    pthread_mutex_lock(&gpu->lock);
    bool cached = !pinned_host && take_spare(gpu, base->stream_key, block->bytes, block);
    pthread_mutex_unlock(&gpu->lock);
    if (cached)
        return GT_OK;
    void **data = (void **)&block->data;
    cudaError_t error = pinned_host ? cudaHostAlloc(data, (size_t)bytes, cudaHostAllocPortable)
                                    : cudaMalloc(data, (size_t)block->bytes);
    if (error == cudaErrorMemoryAllocation && !pinned_host && block->bytes > bytes + 512) {
        block->bytes =
            GT_CEIL_DIV(bytes, 512) * 512; /* the rounding may be all that does not fit */
        error = cudaMalloc(data, (size_t)block->bytes);
    }
    (void)cudaGetLastError();
    if (error == cudaSuccess || error == cudaErrorMemoryAllocation)
        return error == cudaSuccess ? GT_OK : GT_ENOMEM;
    return gt_cuda_fail(lane, (int)error, "allocating memory");
}

void gt_cuda_trim(gt_lane *base) {
    gt_cuda_lane *lane = (gt_cuda_lane *)base;
    gt_gpu *gpu = lane->gpu;
    if (gt_cuda_enter(lane) != GT_OK)
        return;
    pthread_mutex_lock(&gpu->lock);
    if (gpu->spare_count > 0)
        (void)cudaDeviceSynchronize();
    while (gpu->spare_count > 0)
        (void)cudaFree(gpu->spares[--gpu->spare_count].data);
    pthread_mutex_unlock(&gpu->lock);
}

gt_status gt_cuda_memory(gt_lane *base, int64_t *free_bytes, int64_t *total, int64_t *cached) {
    gt_cuda_lane *lane = (gt_cuda_lane *)base;
    size_t available, all;
    GT_TRY(gt_cuda_enter(lane));
    GT_CUDA_TRY(lane, cudaMemGetInfo(&available, &all), "asking for its free memory");
    *free_bytes = (int64_t)available;
    *total = (int64_t)all;
    *cached = 0;
    pthread_mutex_lock(&lane->gpu->lock);
    for (int i = 0; i < lane->gpu->spare_count; i++)
        *cached += lane->gpu->spares[i].bytes;
    pthread_mutex_unlock(&lane->gpu->lock);
    return GT_OK;
}
