/* The structs that launchers pass to the kernels that scan and sort. Compiled as C and as CUDA C.
 * Their input is dense, outer x length x inner, and a line runs along its middle dimension. */
#ifndef GT_KERNELS_CUDA_LINES_H
#define GT_KERNELS_CUDA_LINES_H

#include "kernels/numeric.h"

/* Each line is cut into `parts` of `span` elements, and a group of threads takes each part. */
typedef struct {
    void *out; /* NULL to store each part's total instead */
    const void *in;
    void *totals; /* outer x parts x inner; with `out`, already scanned themselves */
    gt_long groups, length, inner, parts, span;
    gt_long room; /* in `out`, when finding */
} gt_scan_arguments;

enum { GT_SORT_TILE = 2048 };

/* Between kernels, each line is `runs` sorted runs that cover `width` elements each. Only their
 * first `wanted` entries are held, one run after another, in `pitch` entries for the line. */
typedef struct {
    void *values;
    gt_long *indices;
    const void *in;
    void *from, *to; /* entries; `to` is NULL in the last kernel, which writes the results */
    gt_long lines, length, inner, skipped, wanted, runs, width, pitch;
    int descending;
} gt_sort_arguments;

#endif
