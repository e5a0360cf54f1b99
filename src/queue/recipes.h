/* Recipes: tasks that the plan has postponed until somebody wants their results.
 *
 * A layer's output stays visible to scripts, and few ever look. So where all the ops that read such
 * a value got it in registers, the task that would store it waits here, and its result needs no
 * memory. Most are element-wise. An anchor waits too, to run again, if only its epilogue took its
 * result.
 *
 * Invariants
 *
 *  1. The recipes, run in the order of their sequence numbers after all that has been launched or
 *     queued, would give every block the contents that scripts expect.
 *  2. So nothing may overtake a recipe that it conflicts with. Whatever reads what a recipe writes,
 *     or writes what it reads or writes, first *revives* it: puts it back in the queue, with the
 *     earlier recipes that it conflicts with in turn. The plan may then postpone it again.
 *  3. A write has two ways round that. A storage that is overwritten whole moves on to a new block
 *     and leaves the old one to the recipes (door/life.c), and a small input is copied for them.
 *  4. A recipe ends when no script can see its result and no later recipe reads it.
 *  5. History chooses, and never decides a result: a block whose recipe had to be run after all is
 *     marked so that its next result of that size is stored. */
#ifndef GT_QUEUE_RECIPES_H
#define GT_QUEUE_RECIPES_H

#include "plan/plan.h"

enum { GT_MANY_RECIPES = 2048 }; /* from here on, a lane postpones no more */

/* Keeps the tasks that a launched plan has postponed. */
gt_status gt_recipes_adopt(gt_lane *lane, const gt_plan *plan);

/* Before an access to the bytes that a view spans: invariant 2, and the small inputs of 3. If the
 * queue fills up it is launched, and nothing is postponed again. */
gt_status gt_recipes_revive(gt_lane *lane, const gt_view *view, bool writes);

/* If no script can see the block: ends its recipes, and takes its memory if none reads it. */
void gt_recipes_prune(gt_lane *lane, gt_block *block);

/* Likewise for every block whose storage the collector has freed. */
void gt_recipes_sweep(gt_lane *lane);

void gt_recipes_clear(gt_lane *lane);

#endif
