/* The exponents of a storage's ranges (see scale.h), and how to change them while the true values
 * stay. Private to the scale's files: all that takes a context runs inside the pass. */
#ifndef GT_DOOR_SCALE_RANGES_H
#define GT_DOOR_SCALE_RANGES_H

#include "core/context.h"

enum {
    GT_SCALE_STEP = 4,
    GT_SCALE_HIGHEST = 40,
    /* The exponent of zeros and of memory never written, which suit any other. Only Cuda ranges are
     * noted so: C code writes the CPU's memory freely, and there a look for zeros costs no wait. */
    GT_SCALE_BLANK = 1 << 20,
    /* Past this many ranges, a storage's are brought to one exponent. */
    GT_SCALE_USUAL_RANGES = 32,
};

typedef struct {
    gt_storage *storage;
    int64_t begin, end;
} gt_stretch;

/* From the first element of t to its last, with any gaps. */
static inline gt_stretch gt_stretch_of(const gt_tensor *t) {
    return (gt_stretch){t->storage, t->offset, t->offset + gt_tensor_extent(t)};
}

static inline bool gt_exponent_scales(int exponent) {
    return exponent > 0 && exponent != GT_SCALE_BLANK;
}

/* The allowed exponent that is nearest from below. NaN gives 0. */
int gt_exponent_below(double bits);

/* Whether the storage's ranges may have exponents other than 0. */
bool gt_scales_allowed(const gt_storage *storage);

/* The exponent at a position, and through *until the end of the run that shares it. */
int gt_scales_at(const gt_storage *storage, int64_t position, int64_t *until);

/* Notes an exponent, and leaves the elements alone. */
gt_status gt_scales_note(gt_context *ctx, gt_stretch stretch, int exponent);

/* Brings a stretch to an exponent by multiplying its elements in place. */
gt_status gt_scales_change(gt_context *ctx, gt_stretch stretch, int exponent);

/* Gives the stretch's exponent, after bringing its ranges to one if they differ. */
gt_status gt_scales_unify(gt_context *ctx, gt_stretch stretch, int *exponent);

/* Whether the storage has too many ranges, and then through *all the stretch that holds them. */
bool gt_scales_crowded(gt_storage *storage, gt_stretch *all);

/* to = from * 2^shift, as stored. */
gt_status gt_scales_shift(gt_context *ctx, const gt_tensor *to, const gt_tensor *from, int shift);

/* The highest exponent that leaves room, for true values that are `factor` times what t stores:
 * GT_SCALE_BLANK if they are all zero. May give 0 for anything below `wanted`. Waits. */
gt_status gt_scales_measure(gt_context *ctx, const gt_tensor *t, double factor, int wanted,
                            int *exponent);

/* Raises *exponent, which is known to suit such values, towards `top` if it is far below and a
 * measurement allows. */
gt_status gt_scales_raise(gt_context *ctx, const gt_tensor *t, double factor, int top,
                          int *exponent);

#endif
