/* A GPU's memory: the driver's side of the pool (core/pool.h), and page-locked host memory. */
#include <stdlib.h>

#include "cuda/lane.h"

/* A page costs a call to map, and each arena wastes part of one. */
enum { PAGES_WANTED = 1024, LARGEST_PAGE = 16 << 20 };

static CUmemLocation location_of(const gt_gpu *gpu) {
    return (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = gpu->ordinal};
}

static CUmemAllocationProp page_properties(const gt_gpu *gpu) {
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = location_of(gpu)};
}

static char *reserve(gt_pool *pool, int64_t bytes) {
    void *base = NULL;
    int error = pool->page ? (int)gt_driver.reserve((CUdeviceptr *)&base, (size_t)bytes, 0, 0, 0)
                           : (int)cudaMalloc(&base, (size_t)bytes);
    (void)cudaGetLastError();
    return error ? NULL : base;
}

/* cudaFree and cudaFreeHost wait for the device, so they too must stay clear of a recording. */
static cudaError_t between_recordings(gt_gpu *gpu, cudaError_t (*call)(void *), void *data) {
    CUcontext before = NULL;
    gt_driver.get_context(&before);
    gt_driver.set_context(gpu->context);
    pthread_mutex_lock(&gpu->recording);
    cudaError_t error = call ? call(data) : cudaDeviceSynchronize();
    pthread_mutex_unlock(&gpu->recording);
    gt_driver.set_context(before);
    return error;
}

cudaError_t gt_gpu_synchronize(gt_gpu *gpu) { return between_recordings(gpu, NULL, NULL); }

static void unreserve(gt_pool *pool, char *base, int64_t bytes) {
    if (pool->page)
        gt_driver.unreserve((CUdeviceptr)base, (size_t)bytes);
    else
        (void)between_recordings(pool->owner, cudaFree, base);
}

/* Pages are open to the card itself, and to those that have been given peer access to it. */
static bool open_pages(gt_pool *pool, char *data, int64_t bytes) {
    const gt_gpu *gpu = pool->owner;
    CUmemAccessDesc cards[GT_MAX_DEVICES];
    size_t count = 0;
    for (int ordinal = 0; ordinal < GT_MAX_DEVICES; ordinal++)
        if (ordinal == gpu->ordinal || gpu->visitors >> ordinal & 1)
            cards[count++] = (CUmemAccessDesc){{.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = ordinal},
                                               CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    return gt_driver.set_access((CUdeviceptr)data, (size_t)bytes, cards, count) == CUDA_SUCCESS;
}

static void decommit(gt_pool *pool, char *data, int64_t bytes) {
    for (int64_t done = 0; done < bytes; done += pool->page)
        gt_driver.unmap((CUdeviceptr)(data + done), (size_t)pool->page);
}

/* Each page is an allocation of its own, since the driver takes back only whole ones. */
static bool map_page(gt_pool *pool, char *data) {
    CUmemAllocationProp properties = page_properties(pool->owner);
    CUmemGenericAllocationHandle memory;
    if (gt_driver.create_memory(&memory, (size_t)pool->page, &properties, 0) != CUDA_SUCCESS)
        return false;
    CUresult result = gt_driver.map((CUdeviceptr)data, (size_t)pool->page, 0, memory, 0);
    gt_driver.release_memory(memory); /* it lives for as long as it is mapped */
    return result == CUDA_SUCCESS;
}

static bool commit(gt_pool *pool, char *data, int64_t bytes) {
    int64_t mapped = 0;
    while (mapped < bytes && map_page(pool, data + mapped))
        mapped += pool->page;
    if (mapped == bytes && open_pages(pool, data, bytes))
        return true;
    decommit(pool, data, mapped);
    return false;
}

/* No wait covers the steps of a backlog. */
static bool drain(gt_pool *pool) {
    gt_gpu *gpu = pool->owner;
    return gpu->base.lanes_behind == 0 && gt_gpu_synchronize(gpu) == cudaSuccess;
}

static int64_t free_bytes(gt_pool *pool) {
    (void)pool;
    size_t available = 0, all;
    (void)cudaMemGetInfo(&available, &all);
    return (int64_t)available;
}

/* 0 where the driver cannot map memory, as on some virtual GPUs. */
static int64_t page_for(const gt_gpu *gpu, int64_t capacity) {
    CUmemAllocationProp properties = page_properties(gpu);
    int maps = 0;
    size_t page = 0;
    gt_driver.device_attribute(&maps, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
                               gpu->ordinal);
    if (!maps || gt_driver.granularity(&page, &properties, CU_MEM_ALLOC_GRANULARITY_RECOMMENDED))
        return 0;
    while (page && page < LARGEST_PAGE && (int64_t)page * 2 * PAGES_WANTED <= capacity)
        page *= 2;
    return (int64_t)page;
}

void gt_gpu_open_pool(gt_gpu *gpu) {
    static const gt_pool_source source = {reserve, unreserve, commit, decommit, drain, free_bytes};
    int64_t ceiling = gpu->base.cap ? GT_MIN(gpu->base.cap, gpu->card.memory) : gpu->card.memory;
    gpu->pool = (gt_pool){&source, gpu, page_for(gpu, ceiling), ceiling};
    pthread_mutex_init(&gpu->pool.lock, NULL);
}

bool gt_gpu_admit(gt_gpu *gpu, const gt_gpu *visitor) {
    uint64_t bit = UINT64_C(1) << visitor->ordinal;
    gpu->visitors |= bit;
    if (gt_pool_each_page(&gpu->pool, open_pages))
        return true;
    gpu->visitors &= ~bit;
    return false;
}

static void release_pinned(gt_block *block) {
    (void)between_recordings(block->owner, cudaFreeHost, block->data);
    free(block);
}

gt_status gt_cuda_allocate(gt_lane *base, int64_t bytes, bool pinned_host, gt_block *block) {
    gt_cuda_lane *lane = (gt_cuda_lane *)base;
    GT_TRY(gt_cuda_enter(lane));
    if (base->behind && lane->setup.step) /* the holes that it would get may still be in use */
        block->stream |= GT_APART;
    if (!pinned_host)
        return gt_pool_take(&lane->gpu->pool, bytes, block) ? GT_OK : GT_ENOMEM;
    GT_CUDA_TRY(lane, cudaHostAlloc((void **)&block->data, (size_t)bytes, cudaHostAllocPortable),
                "allocating page-locked memory");
    block->bytes = bytes;
    block->owner = lane->gpu;
    block->release = release_pinned;
    return GT_OK;
}

void gt_cuda_trim(gt_lane *base, bool workspaces) {
    gt_cuda_lane *lane = (gt_cuda_lane *)base;
    for (int i = 0; workspaces && i < GT_MAX_STREAMS; i++)
        gt_cuda_drop_workspaces(lane, &lane->streams[i]);
    if (gt_cuda_enter(lane) == GT_OK)
        gt_pool_trim(&lane->gpu->pool);
}

gt_status gt_cuda_memory(gt_lane *base, gt_memory *out) {
    gt_cuda_lane *lane = (gt_cuda_lane *)base;
    size_t available, all;
    GT_TRY(gt_cuda_enter(lane));
    GT_CUDA_TRY(lane, cudaMemGetInfo(&available, &all), "asking for its free memory");
    *out = (gt_memory){(int64_t)available, (int64_t)all, gt_pool_cached(&lane->gpu->pool)};
    return GT_OK;
}
