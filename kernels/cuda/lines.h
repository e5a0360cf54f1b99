/* The structs that launchers pass to the kernels that scan, sort and count. Compiled as C and as
 * CUDA C. Their input is dense, outer x length x inner, and a line runs along its middle dimension.
 */
#ifndef GT_KERNELS_CUDA_LINES_H
#define GT_KERNELS_CUDA_LINES_H

#include "kernels/cuda/arguments.h"

enum { GT_SCAN_RUN = 8 };

/* Each line is cut into `parts` of `span` elements, and a group of threads takes each part. */
typedef struct {
    void *out; /* NULL to store each part's total instead */
    const void *in;
    void *totals; /* outer x parts x inner; with `out` and groups of one, scanned themselves */
    gt_long groups, length, inner, parts, span;
    gt_long room,
        sizes[GT_KERNEL_DIMS]; /* when finding: the rows of `out`, and the input's shape */
    int dims;
} gt_scan_arguments;

enum { GT_DIGITS = 256 }; /* keys are taken a byte at a time */

/* The results are the ranks after the first `skipped`. Between kernels a line is `count` entries.
 */
typedef struct {
    void *values;
    gt_long *indices;
    const void *in;
    void *from, *to; /* entries; NULL for the input, and for the results */
    void *counts;
    gt_long lines, length, inner, skipped, kept, count;
    gt_long parts, span; /* of a line that several blocks share */
    int descending, phase;
} gt_sort_arguments;

enum { GT_FEW_BINS = 4096 };

typedef struct {
    void *counts;
    const void *in;
    gt_long bins, length, parts, span;
    double low, high;
    float near_low, near_scale, margin; /* a place among the bins, and how far off it may be */
} gt_histogram_arguments;

typedef struct {
    void *out;
    const void *in, *kernel;
    gt_long count, out_size[4], in_size[4], kernel_size[5];
    int flip, paired;
} gt_correlate_arguments;

#endif
