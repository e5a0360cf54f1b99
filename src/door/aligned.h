/* Aligned copies of weights that lie misaligned in the flat parameters. A copy is kept with its
 * storage, and made again only after a write to the weight. */
#ifndef GT_DOOR_ALIGNED_H
#define GT_DOOR_ALIGNED_H

#include "core/context.h"

enum { GT_VECTOR_BYTES = 16 }; /* cuDNN and cuBLASLt are many times slower below this alignment */

/* Points a borrowed view of a matrix or vector, which the next op only reads, at its aligned copy.
 * Leaves it if it needs none, or none can be kept: the door then copies it for the one op. */
gt_status gt_aligned_weight(gt_context *ctx, gt_tensor *weight);

/* Whatever writes to a Cuda storage says so. Positions count elements. */
static inline void gt_aligned_spoil(const gt_storage *storage, int64_t begin, int64_t end) {
    for (gt_aligned *copy = storage->aligned; copy; copy = copy->next)
        if (copy->begin < end && begin < copy->end)
            copy->current = false;
}

#endif
