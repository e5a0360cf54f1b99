/* The structs that launchers pass to the kernels that treat each plane alike. Compiled as C and as
 * CUDA C. Images are dense and channels-last; row-major planes come as images of one channel. */
#ifndef GT_KERNELS_CUDA_PLANES_H
#define GT_KERNELS_CUDA_PLANES_H

#include "kernels/cuda/arguments.h"
#include "kernels/resample.h"

/* Divides numbers below 2^31 by a multiplication and a shift. */
typedef struct {
    unsigned divisor, multiplier, shift;
} gt_divider;

/* A shifted maximum has `starts` for each plane's windows. */
typedef enum { GT_WEIGHTED_SUM, GT_WINDOW_MAX, GT_SHIFTED_MAX, GT_WINDOW_MAX_GRAD } gt_window_rule;

typedef struct {
    void *out;
    const void *in, *weights;
    const gt_band *bands;
    const int *starts;
    gt_long *winners;
    gt_long items; /* packs of channels in the result */
    gt_divider packs, out_sides[GT_AXES];
    int in_sides[GT_AXES];
} gt_resample_arguments;

typedef struct {
    const void *x, *dy; /* dy is NULL going forward */
    void *table;        /* see kernels/norm.h */
    void *partials;     /* two numbers of the arithmetic type for each part of each plane */
    gt_vector weight, bias;
    gt_long planes, pixels;
    int channels, held_channels; /* of a sample, and of the images: the same, or 1 */
    int group, parts;            /* channels in a group; parts of a plane */
    double epsilon;
} gt_group_arguments;

#endif
