/* Histograms, and convolution outside of layers. For Cuda tensors these run on the host. */
#ifndef GT_OPS_SIGNAL_H
#define GT_OPS_SIGNAL_H

#include "ops/check.h"

/* Counts the elements from low to high in equal bins: all together, or each row of a matrix apart.
 * Equal bounds stand for those of the data. */
gt_status gt_histogram(gt_context *ctx, const char *name, bool by_row, gt_tensor *out,
                       const gt_tensor *in, int64_t bins, double low, double high);

/* Over the last `rank` (2 or 3) dimensions. With one more dimension in both, planes pair up; with
 * two more in the kernel, each of its rows sums over the input's planes. `flip` makes it a
 * convolution, and `full` includes the places where the kernel only overlaps the input. */
gt_status gt_correlate(gt_context *ctx, const char *name, int rank, bool flip, bool full,
                       gt_tensor *out, const gt_tensor *in, const gt_tensor *kernel);

#endif
