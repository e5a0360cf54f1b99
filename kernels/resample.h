/* What the resampling kernels of the CPU and the GPU share.
 *
 * A plane has three axes, of which the first two may have size 1. Along each, an output draws on a
 * band of neighbouring inputs, and its window is the product of its three bands. A gradient is the
 * same operation with the bands turned round, so it needs no atomic sums. */
#ifndef GT_KERNELS_RESAMPLE_H
#define GT_KERNELS_RESAMPLE_H

enum { GT_AXES = 3 };

/* Indices into the integers of a resampling op. */
enum { GT_IN_SIDES = 0, GT_OUT_SIDES = GT_AXES };

/* A table has one for each output along the first axis, then along the second and the third. */
typedef struct {
    int first, length; /* the length may be 0, except for a maximum */
    int weights;       /* where the band's own begin */
} gt_band;

#endif
