/* Compiled kernels and tuned plans on disk. A missing, damaged or read-only cache only costs time.
 */
#ifndef GT_SYSTEM_DISK_CACHE_H
#define GT_SYSTEM_DISK_CACHE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

uint64_t gt_hash_bytes(uint64_t seed, const void *data, size_t length);

/* $XDG_CACHE_HOME/gtrun, or ~/.cache/gtrun. False if neither variable is set. */
bool gt_cache_folder(char *path, size_t room);

/* The bytes stored under a key, followed by a zero, for the caller to free; or NULL. */
char *gt_cache_read(const char *key, size_t *size);
void gt_cache_write(const char *key, const void *data, size_t size);

#endif
