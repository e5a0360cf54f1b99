/* Blocks of memory, and what is known of the life of their contents.
 *
 * A block on a Cuda device may be without memory for a time: its contents are dead, or are yet to
 * be written, or are held as a recipe (queue/recipes.h). It gets memory when a step that is about
 * to launch needs it (queue/binding.h). Tasks therefore name a place by block and offset, and their
 * addresses are good only during a launch.
 *
 * All that applies only to a *managed* block: one from a back end's allocator, whose address no
 * other code has. Such a block belongs to one context, so its gt_life needs no lock. Nothing may
 * write to the gt_life of any other block, which threads may share. */
#ifndef GT_CORE_BLOCK_H
#define GT_CORE_BLOCK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct gt_device gt_device;

/* The address of a block that has no memory: aligned, and certain to fault. */
#define GT_NO_MEMORY ((char *)(UINT64_C(1) << 62))

typedef enum {
    GT_LIVE,
    GT_SPENT, /* its owner is done with it, but a script may look until memory runs short */
    GT_TAKEN, /* its contents are gone for scripts; queued tasks and recipes may still use them */
    GT_REPLACED, /* likewise, as its storage has moved on to a new block */
} gt_block_state;

/* Those of a block's first `count` elements, as they were at a version. See queue/signs.h. */
typedef struct {
    struct gt_block *block; /* which this holds, or NULL */
    uint64_t version;
    int64_t count;
} gt_signs;

typedef struct {
    int64_t bytes; /* that it needs, with or without memory; 0 if it is not managed */
    gt_block_state state;
    const char *why_taken;
    /* The successor of a taken block is valid only as far as it has been written. */
    bool partial;
    int64_t written_begin, written_end;
    bool used;        /* by anything, since it was allocated */
    bool unshared;    /* if it borrows memory for a segment, no other block gets the same */
    bool in_hand;     /* code outside the queue is about to use its memory */
    int queued;       /* operands of queued tasks that lie in it */
    int held;         /* references that recipes, derivations and its successor own */
    uint64_t version; /* rises with each write */
    /* A result of this many elements was left as a recipe and then wanted, so store the next. */
    int64_t store_count;
    gt_signs signs;
    struct gt_use *uses;              /* by recipes */
    struct gt_derivation *derivation; /* how its contents came about, or NULL */
    struct gt_block *previous;        /* the replaced block whose memory it may inherit, or NULL */
    struct gt_block *next, **link;    /* in its lane's list of those that could give memory back */
} gt_life;

/* One allocation. Queued ops hold their blocks, so a storage may drop or outgrow one any time. */
typedef struct gt_block {
    atomic_int references;
    char *data;
    int64_t bytes;
    gt_device *device;
    void (*release)(struct gt_block *block); /* frees the data and the block; never waits */
    void *owner;                             /* for `release` */
    /* The stream that used the block, so that its memory is handed out again in stream order. */
    uint64_t stream;
    bool many_streams;
    bool late; /* for the allocator: see gt_room_allocate_late */
    gt_life life;
} gt_block;

static inline void gt_block_retain(gt_block *block) {
    atomic_fetch_add_explicit(&block->references, 1, memory_order_relaxed);
}

void gt_block_release(gt_block *block); /* takes NULL */

static inline bool gt_block_is_managed(const gt_block *block) { return block->life.bytes > 0; }
static inline bool gt_block_has_memory(const gt_block *block) {
    return block->data != GT_NO_MEMORY;
}

/* Whether no script will see its contents again. */
static inline bool gt_block_is_released(const gt_block *block) {
    return block->life.state == GT_TAKEN || block->life.state == GT_REPLACED;
}

/* Whether nothing will read it once the queued tasks have run. */
static inline bool gt_block_dies(const gt_block *block) {
    return gt_block_is_released(block) && !block->life.uses;
}

/* A managed block with no memory, or NULL if the host is out of it. */
gt_block *gt_block_promise(gt_device *device, uint64_t stream, int64_t bytes);

/* Gives `to`, which has no memory, that of `from`, which then has none. */
void gt_block_move_memory(gt_block *to, gt_block *from);

/* Hands a managed block's memory back to the allocator. */
void gt_block_drop_memory(gt_block *block);

void gt_block_list(gt_block **list, gt_block *block);
void gt_block_unlist(gt_block *block); /* it need not be in one */

/* Lets go of the block's `previous`, if it has one. */
void gt_block_drop_previous(gt_block *block);
void gt_block_drop_signs(gt_block *block); /* likewise */

#endif
