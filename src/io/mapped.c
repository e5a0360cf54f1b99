/* Storages whose memory is a file. */
#include "io/mapped.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The block counts no bytes, since collecting it would free none that are short. */
typedef struct {
    gt_block block;
    size_t length;
} mapping;

static void release_mapping(gt_block *block) {
    munmap(block->data, ((mapping *)block)->length);
    free(block);
}

static gt_status fail_system(gt_context *ctx, const char *name, int code) {
    return gt_fail(ctx, GT_EIO, "Storage: cannot map '%s': %s", name, strerror(code));
}

static gt_status map_open_file(gt_context *ctx, gt_storage *storage, const char *name, int file,
                               bool shared, int64_t size) {
    struct stat facts;
    if (fstat(file, &facts) != 0)
        return fail_system(ctx, name, errno);
    if (!S_ISREG(facts.st_mode))
        return gt_fail(ctx, GT_EIO, "Storage: cannot map '%s': it is not a regular file", name);
    int64_t unit = gt_dtype_size(storage->type), held = facts.st_size / unit;
    if (size > held && !shared)
        return gt_fail(ctx, GT_EINVAL,
                       "Storage: expected %" PRId64 " elements in '%s', which holds %" PRId64, size,
                       name, held);
    /* Not ftruncate: a full disk would then show as a signal, at the first write. */
    int code = size > held ? posix_fallocate(file, 0, size * unit) : 0;
    if (code != 0)
        return fail_system(ctx, name, code);
    size = size ? size : held;
    if (size == 0)
        return GT_OK;
    mapping *map = malloc(sizeof *map);
    if (!map)
        return gt_fail(ctx, GT_ENOMEM, "out of host memory");
    map->length = (size_t)(size * unit);
    char *data = mmap(NULL, map->length, PROT_READ | PROT_WRITE,
                      shared ? MAP_SHARED : MAP_PRIVATE | MAP_NORESERVE, file, 0);
    if (data == MAP_FAILED) {
        code = errno;
        free(map);
        return fail_system(ctx, name, code);
    }
    map->block = (gt_block){1, data, 0, storage->device, release_mapping};
    storage->block = &map->block;
    storage->size = size;
    storage->escaped = storage->fixed = true;
    return GT_OK;
}

gt_status gt_storage_map(gt_context *ctx, gt_storage *storage, const char *name, bool shared,
                         int64_t size, bool in_memory) {
    if (size < 0 || size > INT64_MAX / 8)
        return gt_fail(ctx, GT_EINVAL, "Storage: cannot map %" PRId64 " elements", size);
    int flags = (shared ? O_RDWR : O_RDONLY) | (shared && size > 0 ? O_CREAT : 0);
    int file = in_memory ? shm_open(name, flags, S_IRUSR | S_IWUSR)
                         : open(name, flags | O_CLOEXEC | O_NONBLOCK, DEFFILEMODE);
    if (file < 0)
        return fail_system(ctx, name, errno);
    gt_status status = map_open_file(ctx, storage, name, file, shared, size);
    close(file);
    return status;
}
