/* A lane's queue, as the files of this folder share it. */
#ifndef GT_QUEUE_STATE_H
#define GT_QUEUE_STATE_H

#include "plan/plan.h"
#include "queue/memo.h"
#include "queue/queue.h"

enum {
    GT_MAX_VIEWS = GT_MAX_STEPS * GT_MAX_OPERANDS,
    GT_BLOCK_SLOTS = 8192,
    GT_TASK_WORDS = 2 + GT_MAX_INTEGERS + GT_MAX_SCALARS + GT_MAX_OPERANDS * (2 + 2 * GT_MAX_DIMS),
};
_Static_assert(GT_BLOCK_SLOTS > 2 * GT_MAX_VIEWS, "the table of blocks must stay sparse");

typedef struct {
    const gt_block *block;
    int64_t first_offset;
    uint64_t stamp; /* the blocks of the segment in hand have the latest */
    int number;
} gt_block_slot;

/* A device that was waited for, as of the latest launch. */
typedef struct {
    int tasks_left; /* after so many more, or any flush but a cut, it gets no head starts */
    int64_t lead;   /* the work that it has in hand, in bytes */
} gt_start;

typedef struct {
    struct gt_late_segment *first, *last;
    int steps;
    bool patient; /* the back end would like to see more */
} gt_backlog;

struct gt_queue {
    /* ---- queue.c ---- */
    gt_segment segment; /* its tasks are `tasks`; the rest is filled in at a flush */
    int view_count;
    uint64_t sequence; /* of the latest task */
    int ahead;         /* tasks that had a head start; they still count, so that cuts stay put */
    int allocations;
    int64_t allocated, touched;
    gt_start start;
    bool flushing;
    bool sums_biases; /* the latest gradient of filters came with one of a bias */
    bool running; /* the last flush was a cut, so the device has work and the next can be longer */
    /* ---- segments.c and graphs.c ---- */
    gt_memo plans, graphs;
    uint64_t stamp, plan_serial;
    gt_block_slot slots[GT_BLOCK_SLOTS];
    uint64_t key[2 + GT_MAX_STEPS * GT_TASK_WORDS];
    /* ---- backlog.c ---- */
    gt_backlog backlog;
    /* ---- recipes.c and derivations.c ---- */
    struct gt_recipe *recipes;
    int recipe_count;
    struct gt_derivation *derivations;
    /* ---- room.c ---- */
    gt_block *spent;     /* and the replaced blocks that wait for an heir */
    int64_t tight_until; /* the count of segments up to which memory counts as short */

    gt_task tasks[GT_MAX_STEPS];
    gt_view views[GT_MAX_VIEWS];
};

/* Takes a copy of a task, and holds its blocks. There must be room. */
void gt_queue_push(gt_lane *lane, const gt_task *task);

/* Launches the tasks, postponing none unless allowed. */
gt_status gt_queue_launch(gt_lane *lane, bool may_postpone);

#endif
