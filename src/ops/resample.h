/* Weighted sums and maxima over windows that a table gives (kernels/resample.h). The caller has
 * sized the results, and answers for the table's bands lying inside the input. */
#ifndef GT_OPS_RESAMPLE_H
#define GT_OPS_RESAMPLE_H

#include "ops/check.h"

typedef struct {
    const gt_tensor *bands; /* ints, a row for each gt_band */
    int64_t channels;       /* planes in one sample */
    const int64_t *in,
        *out; /* the three sides of a plane that is read, and of one that is written */
} gt_resampling;

/* The weights have the arithmetic type. */
gt_status gt_resample(gt_context *ctx, const gt_resampling *how, const gt_tensor *y,
                      const gt_tensor *x, const gt_tensor *weights);

/* The winners are longs: places in the flattened input, from 1. The first of equal values wins, and
 * so does the first NaN. `starts`, ints, may give each plane its own row of the bands' firsts. */
gt_status gt_window_max(gt_context *ctx, const gt_resampling *how, const gt_tensor *y,
                        const gt_tensor *winners, const gt_tensor *x, const gt_tensor *starts);

/* The bands say which outputs an input may have won. */
gt_status gt_window_max_grad(gt_context *ctx, const gt_resampling *how, const gt_tensor *dx,
                             const gt_tensor *winners, const gt_tensor *dy);

#endif
