/* Random numbers. CPU tensors take Torch7's streams from a generator. Cuda tensors take theirs
 * from the counter of the device they are on, and ignore the generator. */
#ifndef GT_OPS_RANDOM_H
#define GT_OPS_RANDOM_H

#include "ops/check.h"

/* k holds the distribution's parameters (core/generator.h). */
gt_status gt_check_distribution(gt_context *ctx, const char *name, gt_distribution distribution,
                                const gt_scalar *k);
gt_status gt_random_fill(gt_context *ctx, const char *name, gt_generator *generator,
                         const gt_tensor *t, gt_distribution distribution, const gt_scalar *k);

/* A shuffle of 1 to n, always drawn from the generator. */
gt_status gt_randperm(gt_context *ctx, gt_generator *generator, gt_tensor *out, int64_t n);

#endif
