/* A step of a plan that outlives its segment: it has copies of all that it points to, but for its
 * members' list, and holds none of their memory. */
#ifndef GT_CORE_KEPT_STEP_H
#define GT_CORE_KEPT_STEP_H

#include "core/step.h"

typedef struct gt_step_parts gt_step_parts;

/* Room for all that a step points to, which the caller frees; NULL if there is no memory. */
gt_step_parts *gt_step_parts_for(const gt_step *step);

/* The copy. The parts must be for this step, or for the same one of another launch of its plan. */
gt_step gt_step_keep(gt_step_parts *parts, const gt_step *step);

#endif
