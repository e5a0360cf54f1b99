/* Finding memory, and the one kind of liveness that gives it back.
 *
 * A block is *spent* when its owner, such as a container that has used a child's gradInput for the
 * last time, has no more use for its contents. Scripts may still read it. It is *taken* when an
 * allocation would otherwise fail, or at once where the owner has said that nobody will look.
 * Reading a taken block is an error that says why; the next write starts its storage afresh. */
#ifndef GT_QUEUE_ROOM_H
#define GT_QUEUE_ROOM_H

#include "core/context.h"

/* When memory is short: launches the queues, collects garbage, empties the cache, takes what is
 * spent, and tries again. `device` is the lane's, or the CPU for page-locked memory. */
gt_status gt_room_allocate(gt_lane *lane, gt_device *device, int64_t bytes, gt_block **out);

/* The same for memory that comes and goes within every turn of a loop. It is kept apart from that
 * of tensors, so that those which a script makes meanwhile do not move its addresses. */
gt_status gt_room_allocate_late(gt_lane *lane, int64_t bytes, gt_block **out);

/* For a managed block. `why` completes "its memory was taken back, because". */
void gt_room_take(gt_lane *lane, gt_block *block, const char *why);
void gt_room_spend(gt_lane *lane, gt_block *block);

/* Keeps a block that its storage has left, for `heir` to inherit its memory. Takes over the
 * storage's reference. */
void gt_room_bequeath(gt_lane *lane, gt_block *block, gt_block *heir);

/* Takes the spent blocks that queued tasks refer to. Those that the tasks fill give up their
 * memory, so that they can share some. Returns whether there were any. */
bool gt_room_take_queued(gt_lane *lane);

/* Whether memory has lately run short, and these bytes would not fit now. A loop that only just
 * fits asks this, since to fail and then make room costs a collection, the cache and every graph.
 */
bool gt_room_is_short(gt_lane *lane, int64_t bytes);

/* Lets go of what recipes and derivations hold for tensors that no longer exist. */
void gt_room_sweep(gt_lane *lane);

#endif
