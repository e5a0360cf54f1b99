/* Ops that can do their work on images as those are held, if they are restated for that order.
 * Each would otherwise convert its input, and the next convolution would convert it back. */
#include <string.h>

#include "door/passage.h"

enum { OUT, IN }; /* of both kinds of op */
enum { OUTER = 1, LENGTH, INNER };

static bool holds_images(const gt_tensor *t, gt_frame *frame) {
    return gt_tags_holding(t, frame) == GT_HELD_IMAGES;
}

/* ---- Moving the channels to the back, or to the front ---- */

/* Whether a tensor swaps the last two dimensions of a contiguous batch of matrices, however its own
 * dimensions cut those up. Gives the rows and columns of the matrices as they lie. */
static bool is_transposed(const gt_tensor *t, int64_t *rows, int64_t *columns) {
    int d = t->dim - 1;
    while (d >= 0 && t->size[d] == 1)
        d--;
    if (d < 0 || t->stride[d] <= 1)
        return false;
    *columns = t->stride[d];
    int64_t runs[3] = {1, 1, 1}; /* the rows, the columns and the matrices that have been passed */
    for (int run = 0; d >= 0; d--) {
        for (; run < 3 && t->size[d] > 1; run++) {
            int64_t unit = run == 0 ? *columns : run == 1 ? 1 : runs[0] * runs[1];
            if (t->stride[d] == unit * runs[run] && (run != 1 || runs[1] < *columns))
                break;
        }
        if (run == 3)
            return false;
        runs[run] *= t->size[d];
    }
    *rows = runs[0];
    return runs[1] == *columns;
}

/* Such a permutation moves nothing if the side that has its channels in front holds them last. */
static bool restate_permutation(gt_passage *passage) {
    const gt_op *op = passage->op;
    const gt_tensor *out = op->arg[OUT], *in = op->arg[IN];
    int64_t rows, columns;
    if (op->pointwise.b || gt_formula_of(op->n)->flags & (GT_POSITIONAL | GT_NOISY) ||
        !is_transposed(in, &rows, &columns))
        return false;
    gt_tensor span = gt_storage_span(in->storage, in->offset, gt_tensor_count(in));
    gt_frame frame;
    gt_holding holding = gt_tags_holding(&span, &frame);
    if (holding == GT_HELD_IMAGES)
        return frame.channels == rows && frame.pixels == columns;
    passage->frame = (gt_frame){columns, rows};
    /* A filter's gradient must lie as the filter does, which is not for this op to decide. */
    return holding == GT_HELD_PLAIN && !op->untagged && !gt_tags_allows_filters(out->storage) &&
           out->dim == 4 && out->size[1] == columns && out->size[2] * out->size[3] == rows;
}

/* ---- Reducing along a dimension ---- */

static bool restate_reduction(gt_passage *passage) {
    int64_t *n = passage->n;
    gt_frame frame;
    if (!holds_images(passage->op->arg[IN], &frame))
        return false;
    if (frame.pixels % (n[LENGTH] * n[INNER]) == 0) { /* over pixels */
        n[OUTER] /= frame.channels;
        n[INNER] *= frame.channels;
        passage->frame = (gt_frame){frame.channels, frame.pixels / n[LENGTH]};
    } else if (n[LENGTH] == frame.channels && n[INNER] == frame.pixels) { /* over channels */
        n[OUTER] *= frame.pixels;
        n[INNER] = 1;
    } else if (n[INNER] % (frame.channels * frame.pixels) == 0) { /* over images */
        passage->frame = frame;
    } else {
        return false;
    }
    return true;
}

/* ---- Both ---- */

gt_status gt_passage_reorder(gt_passage *passage) {
    const gt_op *op = passage->op;
    const gt_tensor *out = op->arg[OUT], *in = op->arg[IN];
    bool reduces = op->kind == GT_OP_REDUCE_DIM;
    passage->reordered = false;
    if (!(reduces || op->kind == GT_OP_POINTWISE) || !in || !out->cuda || passage->copied ||
        in->storage == out->storage || !gt_tensor_is_contiguous(out))
        return GT_OK;
    memcpy(passage->n, op->n, sizeof op->n);
    passage->frame = (gt_frame){0};
    bool possible = reduces ? restate_reduction(passage) : restate_permutation(passage);
    bool tagged = passage->frame.channels > 1 && passage->frame.pixels > 1;
    if (possible && tagged)
        GT_TRY(gt_tags_prepare(passage->ctx, out, &possible));
    if (!possible)
        return GT_OK;
    passage->reordered = true;
    passage->overwritten = 1U << OUT;
    passage->channels_last = (unsigned)tagged << OUT;
    return gt_tags_cut(passage->ctx, out->storage, out->offset, out->offset + gt_tensor_count(out));
}
