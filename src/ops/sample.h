/* Draws whose probabilities are a tensor. These wait for the device to check them. */
#ifndef GT_OPS_SAMPLE_H
#define GT_OPS_SAMPLE_H

#include "ops/check.h"

/* `samples` indices for each row of weights, or for a vector of them. */
gt_status gt_multinomial(gt_context *ctx, gt_generator *generator, gt_tensor *out,
                         const gt_tensor *weights, int64_t samples, bool replacement);

/* Each element of t becomes 1 with its own probability, and otherwise 0. */
gt_status gt_bernoulli_each(gt_context *ctx, gt_generator *generator, const gt_tensor *t,
                            const gt_tensor *probabilities);

#endif
