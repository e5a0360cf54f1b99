/* Tags: ranges of a Cuda storage whose bytes are not what scripts see. A range is either images
 * held channels-last, which is what fast convolution wants, or zeros that have not been written
 * yet, which lets the first accumulation overwrite them. Positions count elements.
 *
 * Invariants
 *
 *  1. A storage's tags are disjoint, and describe its bytes as they will be once the queue and the
 *     recipes have run. They change when an op is submitted, not when it is launched.
 *  2. A tag of images covers whole images. So before a write that ends inside one, that image is
 *     *cut*: converted to plain form.
 *  3. *Settling* a range queues the ops that make it plain. It changes no value that a script sees,
 *     so it may happen at any time; but it may also convert a neighbour on the same storage.
 *  4. Whatever does not understand a tag settles it first. Whatever overwrites a range drops its
 * tags.
 *  5. A storage whose address other code has is never tagged.
 *  6. There are few tags on a storage, so a linear search is enough: the oldest are settled.
 *
 * A convolution's filters are images too. Once an optimiser has stepped a storage, they are held
 * channels-last where they lie, and so are their gradients and the optimiser's state. That works
 * since a step pairs elements and minds no order. If the script keeps settling them, as by taking
 * the gradient's address, they stay plain for longer each time, and convolutions get copies. */
#ifndef GT_DOOR_TAGS_H
#define GT_DOOR_TAGS_H

#include "core/context.h"

/* The shape of one image. No channels stands for a range of zeros. */
typedef struct {
    int64_t channels, pixels;
} gt_frame;

typedef enum {
    GT_HELD_PLAIN,
    GT_HELD_IMAGES, /* contiguous, and whole images of one tag */
    GT_HELD_ZEROS,  /* contiguous, and inside one range of zeros */
    GT_HELD_MIXED,
} gt_holding;

/* Sets the frame for GT_HELD_IMAGES. */
gt_holding gt_tags_holding(const gt_tensor *t, gt_frame *frame);

/* Makes room for the tags that one op may add. Returns through *can whether t may be tagged. */
gt_status gt_tags_prepare(gt_context *ctx, const gt_tensor *t, bool *can);

/* Queues the ops that bring a range, or a tensor's extent, to plain form. */
gt_status gt_tags_settle(gt_context *ctx, gt_storage *storage, int64_t begin, int64_t end);
gt_status gt_tags_settle_tensor(gt_context *ctx, const gt_tensor *t);

/* For an op that minds no order: writes the zeros in a contiguous tensor, and leaves its images. */
gt_status gt_tags_settle_zeros(gt_context *ctx, const gt_tensor *t);

/* How many ranges of the storage have been settled so far. */
int64_t gt_tags_conversions(const gt_storage *storage);

/* Before a range is overwritten: settles the images that its ends cut through. */
gt_status gt_tags_cut(gt_context *ctx, gt_storage *storage, int64_t begin, int64_t end);

/* After gt_tags_cut: forgets the tags on a range that is overwritten, and its aligned copies. */
void gt_tags_drop(gt_storage *storage, int64_t begin, int64_t end);

/* After gt_tags_prepare and gt_tags_drop: tags a contiguous tensor. */
void gt_tags_add(const gt_tensor *t, gt_frame frame);

/* ---- Filters ---- */

/* After gt_tags_prepare: converts a tensor of whole images, whatever form it has now. */
gt_status gt_tags_hold(gt_context *ctx, const gt_tensor *t, gt_frame frame);

/* After gt_tags_prepare: from now on the storage may hold filters channels-last. */
gt_status gt_tags_allow_filters(gt_context *ctx, gt_storage *storage);
bool gt_tags_allows_filters(const gt_storage *storage);

/* Whether it should now. To be asked once for each use of a filter. */
bool gt_tags_wants_filter(const gt_storage *storage);

/* After gt_tags_allow_filters and gt_tags_settle_zeros for both: converts t until each of its
 * elements lies where the same element of `model` does. */
gt_status gt_tags_match(gt_context *ctx, const gt_tensor *t, const gt_tensor *model);

/* Copies the start of a storage that allows filters into all of a new one, where they stay as they
 * are held. */
gt_status gt_tags_copy(gt_context *ctx, const gt_tensor *to, const gt_tensor *from);

#endif
