/* The plan: which steps do the work of a segment of tasks, and which values reach memory.
 *
 * It is a pure function of the tasks' kinds, integers, types, shapes and places, of three facts
 * about their blocks (gt_block_dies, gt_task_may_wait, whether one is spent), and of the back end's
 * table (gt_lane.revision). It never looks at an address or a scalar, so it is made once for each
 * segment and cached.
 *
 * Invariants
 *
 *  1. Running the steps in order, and after them the postponed tasks in order, leaves in every
 * range that a script can still see exactly what running the tasks one by one would have left.
 *  2. Every write by a task is a *value*. A read that takes just that value, element for element,
 * is linked to it; any other read that overlaps it pins it to memory.
 *  3. Tasks are grouped by dependency, wherever they stand. Two groups merge only if no third one
 *     must run between them, and only if all the memory that they share is shared element for
 *     element, or row for row. So the groups always have an order, and a pass has no races.
 *  4. A value is left unstored only if all who want it can do without: its own step has it in
 *     registers, a later step computes it again, and a script either cannot see it or will get it
 *     from a *recipe*: its tasks, postponed until somebody looks (queue/recipes.h).
 *  5. Whatever is computed again or postponed reads only memory that no later store in the segment
 *     touches. That is why neither adds a dependency between steps.
 *  6. A visible result that nothing reads is always computed: work that a script asks for is done.
 *     Only a mere copy of it may wait.
 *  7. A back end launches every step that it has accepted, and never splits one.
 *
 * values.c, groups.c, stores.c, feeders.c and programs.c are the five passes, in that order. */
#ifndef GT_PLAN_PLAN_H
#define GT_PLAN_PLAN_H

#include "core/context.h"

/* Tasks, with their blocks numbered in order of appearance. */
typedef struct {
    const gt_task *tasks;
    int count, block_count;
    int16_t block_of[GT_MAX_STEPS][GT_MAX_OPERANDS];
    gt_block *blocks[GT_MAX_STEPS * GT_MAX_OPERANDS];
    bool may_postpone;
} gt_segment;

typedef enum {
    GT_DONE,      /* or dead */
    GT_STORED,    /* done, and its first operand reached memory */
    GT_POSTPONED, /* left as a recipe, even if some step also computes it in passing */
} gt_fate;

enum { GT_MAX_DERIVING = 3 };

/* How a stored value follows cheaply from one other tensor. The last task gives the value. */
typedef struct {
    int count;
    int16_t task[GT_MAX_DERIVING];
    int8_t from[GT_MAX_DERIVING][GT_MAX_OPERANDS]; /* the one that gives an operand, or -1 */
} gt_deriving;

typedef struct {
    int16_t first, last; /* the steps that touch it; -1 for none */
    bool needs_memory;   /* they do more than drop stores to it */
    bool kept;           /* a postponed task refers to it */
} gt_span;

/* It points into the array of tasks, and holds whenever that has the same segment in it. */
typedef struct {
    int step_count, deriving_count;
    int fused_tasks; /* that share their step */
    int64_t bytes;   /* that the steps move */
    gt_step *steps;
    gt_span *spans; /* by block */
    gt_deriving *derivings;
    uint8_t fates[GT_MAX_STEPS];
} gt_plan;

/* A recipe's first operand is its only result, and those that are absent come last. */
enum { GT_RECIPE_OPERANDS = 1 + GT_MAX_INPUTS };

/* Whether the task's result is large enough to be worth a recipe, and its blocks allow one. */
bool gt_task_may_wait(const gt_lane *lane, const gt_task *task);

/* NULL if the host is out of memory. */
gt_plan *gt_plan_make(gt_lane *lane, const gt_segment *segment);
void gt_plan_free(gt_plan *plan);

#endif
