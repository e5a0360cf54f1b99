/* Checking and submitting the ops that users add. */
#ifndef GT_OPS_CUSTOM_H
#define GT_OPS_CUSTOM_H

#include "core/custom.h"
#include "ops/check.h"

/* Tensors and numbers are each in the order of their parameters. */
typedef struct {
    gt_tensor *tensor[GT_MAX_OPERANDS]; /* NULL if left out */
    gt_scalar number[GT_MAX_SCALARS];
    gt_dtype type; /* the generic one, which gt_custom_check finds */
    gtrun_launch launch;
} gt_custom_call;

/* Checks types and devices, and that numbers fit their parameters. */
gt_status gt_custom_check(gt_context *ctx, const gt_custom *custom, gt_custom_call *call);

/* For a checked call. The kernel is compiled here, so that its errors reach the line that calls. */
gt_status gt_custom_submit(gt_context *ctx, gt_custom *custom, const gt_custom_call *call);

#endif
