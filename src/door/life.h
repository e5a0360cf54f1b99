/* Liveness at the door: what an access does to the life of a block (core/block.h), and how owners
 * say that they are done with one.
 *
 * Every access to a Cuda storage takes two steps here. It is *admitted* before anything else looks
 * at the storage, which refuses a read of what has been taken back and gives a write a fresh block.
 * It is *claimed* just before it is queued, which keeps it in order with the recipes. Code that
 * uses the memory itself takes both steps by calling gt_life_reach. */
#ifndef GT_DOOR_LIFE_H
#define GT_DOOR_LIFE_H

#include "core/context.h"

gt_status gt_life_review(gt_context *ctx, const char *op, const gt_tensor *t, bool reads,
                         bool writes);

/* Whether an access has no need to be reviewed. */
static inline bool gt_life_is_plain(const gt_block *block) {
    return block->life.state == GT_LIVE && !block->life.partial;
}

/* For a tensor that has elements, and lies inside its storage. */
static inline gt_status gt_life_admit(gt_context *ctx, const char *op, const gt_tensor *t,
                                      bool reads, bool writes) {
    return gt_life_is_plain(t->storage->block) ? GT_OK : gt_life_review(ctx, op, t, reads, writes);
}

/* `storage` is that of a view which is overwritten, and none of which the op reads; or else NULL.
 * The view may come to name another block. */
gt_status gt_life_claim(gt_lane *lane, gt_storage *storage, gt_view *view, bool writes);

/* A new storage that is all tagged as zeros needs no memory until it is used. */
void gt_life_note_zeros(const gt_tensor *t);

/* Launches all that a Cuda tensor's bytes depend on, and makes sure that it has memory. */
gt_status gt_life_reach(gt_context *ctx, const char *op, const gt_tensor *t, bool reads,
                        bool writes);

/* After gt_life_reach on all of a storage: other code is to keep its address. */
void gt_life_abandon(gt_context *ctx, gt_storage *storage);

/* Says that the storage's contents have been used for the last time. With a reason (see
 * gt_room_take), which must outlive it, they are taken at once. Without, only a Cuda storage is
 * spent. Does nothing to memory that others may reach. */
gt_status gt_life_spend(gt_context *ctx, gt_storage *storage, const char *why);

bool gt_life_is_taken(const gt_storage *storage);

/* Before a whole storage is saved or copied: what has not been written since it was taken back
 * counts from now on as never initialised, like the room that a resize adds. */
static inline void gt_life_complete(const gt_storage *storage) {
    if (storage->block && storage->block->life.partial)
        storage->block->life.partial = false;
}

#endif
