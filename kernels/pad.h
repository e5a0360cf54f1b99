/* Padding along one side of an image, as kernels on the CPU and the GPU work it out. */
#ifndef GT_KERNELS_PAD_H
#define GT_KERNELS_PAD_H

#include "kernels/numeric.h"

typedef enum { GT_PAD_ZEROS, GT_PAD_MIRROR, GT_PAD_REPEAT } gt_pad_mode;

/* `before` is negative where the image is cropped. */
typedef struct {
    int plain, padded, before;
} gt_pad_side;

/* The place in the image that a padded place shows, or -1 for a zero. */
GT_INLINE int gt_pad_source(int mode, gt_pad_side side, int place) {
    int at = place - side.before, last = side.plain - 1;
    if (at >= 0 && at <= last)
        return at;
    if (mode == GT_PAD_MIRROR)
        return at < 0 ? -at : 2 * last - at;
    return mode == GT_PAD_ZEROS ? -1 : at < 0 ? 0 : last;
}

/* The padded places that show a place of the image: `count` from `first` on, and two mirror
 * images, each -1 if absent. */
typedef struct {
    int first, count, mirrors[2];
} gt_pad_copies;

GT_INLINE gt_pad_copies gt_pad_copies_of(int mode, gt_pad_side side, int at) {
    int last = side.plain - 1, begin = at + side.before, end = begin + 1;
    int near = side.before - at, far = near + 2 * last;
    if (begin < 0 || (mode == GT_PAD_REPEAT && at == 0))
        begin = 0;
    if (end > side.padded || (mode == GT_PAD_REPEAT && at == last))
        end = side.padded;
    gt_pad_copies copies = {begin, end > begin ? end - begin : 0, {-1, -1}};
    if (mode == GT_PAD_MIRROR && at > 0 && near >= 0 && near < side.padded)
        copies.mirrors[0] = near;
    if (mode == GT_PAD_MIRROR && at < last && far >= 0 && far < side.padded)
        copies.mirrors[1] = far;
    return copies;
}

/* Copy number i, from -2 up to the count; -1 if it is absent. */
GT_INLINE int gt_pad_copy(gt_pad_copies copies, int i) {
    return i >= 0 ? copies.first + i : i == -1 ? copies.mirrors[1] : copies.mirrors[0];
}

#endif
