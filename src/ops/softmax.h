/* Softmax, and the losses over classes. */
#ifndef GT_OPS_SOFTMAX_H
#define GT_OPS_SOFTMAX_H

#include "ops/check.h"

/* As in Torch7, the classes are the first dimension of a 1-D or 3-D input, and the second of a 2-D
 * or 4-D one. */
gt_status gt_softmax(gt_context *ctx, gt_tensor *y, const gt_tensor *x, bool logarithm);
gt_status gt_softmax_grad(gt_context *ctx, gt_tensor *dx, const gt_tensor *dy, const gt_tensor *y,
                          bool logarithm);

typedef struct {
    const gt_tensor *x;       /* a row of classes for each sample, or one such vector */
    const gt_tensor *labels;  /* from 1; of any type, and on x's device or the host */
    const gt_tensor *weights; /* by class; may be NULL */
    gt_tensor *total_weight;  /* float, or double for doubles; forward fills it for backward */
    bool logits;              /* x still needs its log-softmax */
    bool average;
    int64_t ignored; /* a label whose samples do not count */
} gt_class_loss_args;

/* Waits for the device. */
gt_status gt_class_loss(gt_context *ctx, const gt_class_loss_args *args, double *loss);
/* The same as a tensor of one double, without waiting. */
gt_status gt_class_loss_into(gt_context *ctx, const gt_class_loss_args *args, gt_tensor *loss);
gt_status gt_class_loss_grad(gt_context *ctx, const gt_class_loss_args *args, gt_tensor *dx,
                             gt_scalar scale);

/* The mean cross-entropy as a tensor of one element, without waiting. With `gradient`, the logits
 * become its gradient times their count of rows, which keeps small ones within half's range. */
gt_status gt_logit_loss(gt_context *ctx, gt_tensor *loss, const gt_tensor *logits,
                        const gt_tensor *labels, int64_t ignored, bool gradient);

#endif
