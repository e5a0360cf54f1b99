/* Storages whose memory is a file. */
#ifndef GT_IO_MAPPED_H
#define GT_IO_MAPPED_H

#include "core/storage.h"

/* Maps the first `size` elements of a file, or all of it if that is 0, into an empty CPU storage,
 * which cannot be resized afterwards. Only if `shared` do writes reach the file, which is then
 * created or lengthened as needed. With `in_memory` the name is that of a POSIX shared memory
 * object. */
gt_status gt_storage_map(gt_context *ctx, gt_storage *storage, const char *name, bool shared,
                         int64_t size, bool in_memory);

#endif
