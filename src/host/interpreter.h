/* Runs a step on the CPU as a GPU would: values stay in "registers", and only those that the plan
 * stores reach memory. What a GPU would leave undefined becomes NaN, so that a wrong plan fails the
 * specs on a machine that has no GPU. */
#ifndef GT_HOST_INTERPRETER_H
#define GT_HOST_INTERPRETER_H

#include "core/context.h"

gt_status gt_host_interpret(gt_context *ctx, const gt_step *step);

#endif
