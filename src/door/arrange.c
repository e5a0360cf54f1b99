/* Layout at the door: gives each operand the form that core/ops.def promises the back end. */
#include "door/aligned.h"
#include "door/passage.h"

enum { FILTER_BYTES = 128 }; /* cuDNN gains from aligning filters up to this */

static bool is_aligned(const gt_tensor *t, unsigned bytes) {
    return (uintptr_t)gt_storage_address(t->storage, t->offset) % bytes == 0;
}

static void set_bit(unsigned *set, int i, bool value) {
    *set = (*set & ~(1U << i)) | (unsigned)value << i;
}

static gt_status cut_around(gt_context *ctx, const gt_tensor *t) {
    return gt_tags_cut(ctx, t->storage, t->offset, t->offset + gt_tensor_count(t));
}

/* ---- Operands with a layout of their own ---- */

static gt_frame frame_of(const gt_tensor *image) {
    return (gt_frame){image->size[1], image->size[2] * image->size[3]};
}

static void channels_last_strides(const gt_tensor *image, int64_t *stride) {
    stride[1] = 1;
    stride[3] = image->size[1];
    stride[2] = stride[3] * image->size[3];
    stride[0] = stride[2] * image->size[2];
}

static bool has_strides(const gt_tensor *t, const int64_t *stride) {
    for (int d = 0; d < t->dim; d++)
        if (t->size[d] > 1 && t->stride[d] != stride[d])
            return false;
    return true;
}

/* Whether BLAS can take the tensor; if not, the strides of a copy that it can. */
static bool fits_blas(const gt_tensor *t, bool align, int64_t *stride) {
    int row = t->dim - 2, column = t->dim - 1;
    bool by_rows = t->stride[column] == 1 || t->size[column] == 1;
    bool by_columns = t->stride[row] == 1 || t->size[row] == 1;
    by_rows &= t->size[row] == 1 || t->stride[row] >= t->size[column];
    by_columns &= t->size[column] == 1 || t->stride[column] >= t->size[row];
    int outer = by_columns && !by_rows ? column : row, inner = row + column - outer;
    int64_t unit = align ? GT_VECTOR_BYTES / gt_dtype_size(t->type) : 1;
    stride[inner] = 1;
    stride[outer] = GT_CEIL_DIV(t->size[inner], unit) * unit;
    if (t->dim == 3)
        stride[0] = stride[outer] * t->size[outer];
    if (!by_rows && !by_columns)
        return false;
    return !align || (is_aligned(t, GT_VECTOR_BYTES) &&
                      (t->size[outer] == 1 || t->stride[outer] % unit == 0) &&
                      (t->dim == 2 || t->size[0] == 1 || t->stride[0] % unit == 0));
}

/* Whether a filter that a library is to take is held channels-last, or will be once it is written.
 * First layers and depthwise ones have kernels that take any strides, and stay plain. */
static gt_status hold_filter(gt_context *ctx, const gt_tensor *t, gt_access access, bool whole,
                             bool *held) {
    *held = false;
    if (t->size[1] < GT_FEW_CHANNELS || !is_aligned(t, FILTER_BYTES) ||
        !gt_tags_wants_filter(t->storage) || (access != GT_READ && !whole))
        return GT_OK;
    GT_TRY(gt_tags_prepare(ctx, t, held));
    return *held && !whole ? gt_tags_hold(ctx, t, frame_of(t)) : GT_OK;
}

static gt_status arrange_operand(gt_passage *passage, int i) {
    gt_context *ctx = passage->ctx;
    const gt_op *op = passage->op;
    const gt_tensor *t = passage->arg[i];
    gt_access access = gt_operand_access(op->kind, i);
    gt_layout layout = gt_operand_layout(op->kind, i);
    bool stand_in = passage->copied & 1U << i,
         any_strides = layout == GT_STRIDED || passage->any_strides & 1U << i;
    bool whole = access == GT_WRITE || (access == GT_ADD && (op->overwrite || stand_in));
    bool contiguous = gt_tensor_is_contiguous(t),
         library = layout == GT_IMAGE || layout == GT_FILTER;
    bool image = t->cuda && library && t->dim == 4 && t->size[1] > 1 && frame_of(t).pixels > 1;

    gt_frame frame = {0};
    gt_holding holding = gt_tags_holding(t, &frame);
    whole |= access == GT_ADD && holding == GT_HELD_ZEROS;
    bool tagged = image && holding == GT_HELD_IMAGES && !whole && frame.channels == t->size[1] &&
                  frame.pixels == frame_of(t).pixels,
         held = false;
    if (image && layout == GT_IMAGE && whole && !stand_in)
        GT_TRY(gt_tags_prepare(ctx, t, &tagged));
    if (image && layout == GT_FILTER && !stand_in && !any_strides)
        GT_TRY(hold_filter(ctx, t, access, whole, &held));
    tagged |= held;

    int64_t stride[4];
    bool fits = any_strides || contiguous;
    if (layout == GT_MATRIX) {
        fits = fits_blas(t, op->align && t->cuda, stride);
    } else if (image && !any_strides) {
        channels_last_strides(t, stride);
        fits = tagged || has_strides(t, stride);
    }
    if (t->cuda && library && !any_strides)
        fits &= is_aligned(t, layout == GT_FILTER && t->dim == 4 ? FILTER_BYTES : GT_VECTOR_BYTES);

    set_bit(&passage->channels_last, i, fits && tagged);
    set_bit(&passage->fresh, i, access == GT_ADD && (whole || !fits));
    set_bit(&passage->overwritten, i, fits && whole && contiguous);
    if (!fits)
        return gt_passage_copy(passage, i, layout == GT_MATRIX || image ? stride : 0);
    if (whole && contiguous)
        return cut_around(ctx, t);
    return tagged ? GT_OK : gt_tags_settle_tensor(ctx, t);
}

/* ---- Operands that are paired element by element ---- */

static bool is_paired(const gt_passage *passage, int i) {
    return passage->arg[i] && gt_operand_layout(passage->op->kind, i) == GT_PAIRED;
}

/* The dimension that holds the frame's channels, or -1. */
static int channel_dim(const gt_tensor *t, gt_frame frame) {
    int64_t pixels = 1;
    for (int d = t->dim - 1; d >= 0; d--) {
        if (pixels == frame.pixels && t->size[d] == frame.channels)
            return d;
        pixels *= t->size[d];
    }
    return -1;
}

/* Whether the op takes one tensor, and numbers, and would do the same with it in any order. */
static bool minds_no_order(const gt_passage *passage) {
    const gt_op *op = passage->op;
    bool pointwise = op->kind == GT_OP_POINTWISE;
    const gt_tensor *only = passage->arg[pointwise ? 0 : GT_PLACE(reduce, a)];
    gt_frame frame;
    if (!gt_tensor_is_contiguous(only) || gt_tags_holding(only, &frame) != GT_HELD_MIXED ||
        (pointwise && (gt_formula_of(op->n)->flags & (GT_POSITIONAL | GT_NOISY) ||
                       !passage->arg[1] || !gt_tensor_same_view(only, passage->arg[1]))))
        return false;
    for (int i = 1; i < passage->count; i++) {
        const gt_tensor *t = passage->arg[i];
        if (t && !gt_tensor_same_view(t, only) &&
            (gt_tensor_extent(t) > 1 || gt_tags_holding(t, &frame) != GT_HELD_PLAIN))
            return false;
    }
    return true;
}

/* Inputs stay channels-last if all the operands can be walked in that order, and a result that
 * is written whole then becomes channels-last too. */
static gt_status arrange_paired(gt_passage *passage) {
    gt_context *ctx = passage->ctx;
    unsigned images = 0;
    gt_frame frame;
    passage->channels_last = 0;
    if (minds_no_order(passage))
        return gt_tags_settle_zeros(ctx, passage->arg[1]);
    for (int i = 1; i < passage->count; i++) {
        if (!is_paired(passage, i) || gt_tags_holding(passage->arg[i], &frame) != GT_HELD_IMAGES)
            continue;
        if (!images)
            passage->frame = frame;
        if (frame.channels == passage->frame.channels && frame.pixels == passage->frame.pixels)
            images |= 1U << i;
    }
    for (int i = 0; images && i < passage->count; i++)
        if (is_paired(passage, i) && !gt_tensor_is_contiguous(passage->arg[i]) &&
            channel_dim(passage->arg[i], passage->frame) < 0)
            images = 0;
    passage->channels_last = images;
    const gt_tensor *out = passage->arg[0];
    bool in_place = false;
    for (int i = 1; i < passage->count; i++) {
        if (!is_paired(passage, i))
            continue;
        if (!(images & 1U << i))
            GT_TRY(gt_tags_settle_tensor(ctx, passage->arg[i]));
        if (gt_tensor_same_view(out, passage->arg[i])) {
            in_place = true;
            set_bit(&passage->channels_last, 0, images & 1U << i);
        }
    }
    if (!is_paired(passage, 0) || in_place)
        return GT_OK;
    if (!gt_tensor_is_contiguous(out))
        return gt_tags_settle_tensor(ctx, out);
    bool inherits = false;
    if (images && !passage->op->untagged)
        GT_TRY(gt_tags_prepare(ctx, out, &inherits));
    set_bit(&passage->channels_last, 0, inherits);
    set_bit(&passage->overwritten, 0, true);
    return cut_around(ctx, out);
}

/* ---- An optimiser's step ---- */

/* Gives all the operands the order that the parameters are held in. Sets *done unless one of them
 * cannot be tagged. */
static gt_status match_parameters(gt_passage *passage, bool *done) {
    gt_context *ctx = passage->ctx;
    const gt_tensor *parameters = passage->op->update.parameters;
    *done = !passage->copied;
    for (int i = 0; i < passage->count && *done; i++) {
        const gt_tensor *t = passage->arg[i];
        for (int j = 0; t && j < i; j++)
            *done &= !passage->arg[j] || passage->arg[j]->storage != t->storage;
        if (t && *done)
            GT_TRY(gt_tags_prepare(ctx, t, done));
    }
    for (int i = 0; i < passage->count && *done; i++) {
        const gt_tensor *t = passage->arg[i];
        if (!t)
            continue;
        GT_TRY(gt_tags_allow_filters(ctx, t->storage));
        GT_TRY(gt_tags_settle_zeros(ctx, t));
        if (t != parameters)
            GT_TRY(gt_tags_match(ctx, t, parameters));
    }
    return GT_OK;
}

static int64_t conversions(const gt_passage *passage) {
    int64_t sum = 0;
    for (int i = 0; i < passage->count; i++)
        sum += passage->op->arg[i] ? gt_tags_conversions(passage->op->arg[i]->storage) : 0;
    return sum;
}

gt_status gt_passage_arrange(gt_passage *passage) {
    gt_op_kind kind = passage->op->kind;
    bool paired = kind == GT_OP_POINTWISE || kind == GT_OP_REDUCE_ALL;
    GT_TRY(gt_passage_reorder(passage));
    if (passage->reordered || (paired && !passage->lane->queue))
        return GT_OK;
    bool done = false;
    if (kind == GT_OP_UPDATE)
        GT_TRY(match_parameters(passage, &done));
    if (done)
        return GT_OK;
    /* Operands may share a storage, so settling one can undo what was decided for another. */
    int64_t before;
    do {
        before = conversions(passage);
        if (paired)
            GT_TRY(arrange_paired(passage));
        for (int i = 0; i < passage->count; i++)
            if (passage->arg[i] && !is_paired(passage, i))
                GT_TRY(arrange_operand(passage, i));
    } while (conversions(passage) != before);
    return GT_OK;
}

/* ---- Views ---- */

static void describe(gt_view *view, const gt_tensor *t) {
    view->data = gt_storage_address(t->storage, t->offset);
    view->block = t->storage->block;
    view->offset = t->offset * gt_dtype_size(t->type);
    view->type = t->type;
    view->dim = t->dim;
    int64_t count = 1, extent = 1;
    for (int d = 0; d < t->dim; d++) {
        view->size[d] = t->size[d];
        view->stride[d] = t->stride[d];
        count *= t->size[d];
        extent += (t->size[d] - 1) * t->stride[d];
    }
    view->count = count;
    view->bytes = extent * gt_dtype_size(t->type);
}

static void move_dim(gt_view *view, int from, int to) {
    int64_t size = view->size[from], stride = view->stride[from];
    for (int step = from < to ? 1 : -1; from != to; from += step) {
        view->size[from] = view->size[from + step];
        view->stride[from] = view->stride[from + step];
    }
    view->size[to] = size;
    view->stride[to] = stride;
}

static void reshape(gt_view *view, int dim, const int64_t *size) {
    int64_t stride = 1;
    view->dim = dim;
    for (int d = dim - 1; d >= 0; d--) {
        view->size[d] = size[d];
        view->stride[d] = stride;
        stride *= size[d];
    }
}

/* Makes the views walk images: pixel by pixel, unless the result is held row-major. */
static void walk_images(const gt_passage *passage, gt_view *views) {
    gt_frame frame = passage->frame;
    bool by_pixel = passage->channels_last & 1U || !is_paired(passage, 0);
    for (int i = 0; i < passage->count; i++) {
        gt_view *view = &views[i];
        if (!is_paired(passage, i) || by_pixel == (bool)(passage->channels_last & 1U << i))
            continue;
        int64_t images = view->count / frame.channels / frame.pixels;
        if (!by_pixel) {
            reshape(view, 3, (int64_t[]){images, frame.pixels, frame.channels});
            move_dim(view, 2, 1);
        } else if (gt_tensor_is_contiguous(passage->arg[i])) {
            reshape(view, 3, (int64_t[]){images, frame.channels, frame.pixels});
            move_dim(view, 1, 2);
        } else {
            move_dim(view, channel_dim(passage->arg[i], frame), view->dim - 1);
        }
    }
}

/* Makes the views walk a transposed result in the order of its memory. */
static void walk_result(const gt_passage *passage, gt_view *views) {
    const gt_tensor *out = passage->arg[0];
    if (gt_formulas[passage->op->n[0]].flags & GT_POSITIONAL)
        return;
    for (int i = 1; i < passage->count && passage->arg[i]; i++)
        if (!gt_tensor_same_shape(passage->arg[i], out) &&
            !gt_tensor_is_contiguous(passage->arg[i]))
            return;
    for (int i = 1; i < passage->count && passage->arg[i]; i++)
        if (!gt_tensor_same_shape(passage->arg[i], out))
            reshape(&views[i], out->dim, out->size);
    for (int d = 1; d < out->dim; d++) {
        int to = d;
        while (to > 0 && views[0].stride[to - 1] < views[0].stride[d])
            to--;
        for (int i = 0; to != d && i < passage->count && passage->arg[i]; i++)
            move_dim(&views[i], d, to);
    }
}

void gt_passage_commit(const gt_passage *passage, gt_view *views) {
    gt_op_kind kind = passage->op->kind;
    bool paired = kind == GT_OP_POINTWISE || kind == GT_OP_REDUCE_ALL;
    for (int i = 0; i < passage->count; i++) {
        const gt_tensor *t = passage->arg[i];
        if (!t) {
            views[i].data = 0;
            continue;
        }
        describe(&views[i], t);
        bool channels_last = passage->channels_last & 1U << i;
        if (passage->reordered)
            reshape(&views[i], 1, &views[i].count);
        else if (channels_last && !paired)
            channels_last_strides(t, views[i].stride);
        if (!(passage->overwritten & 1U << i))
            continue;
        gt_tags_drop(t->storage, t->offset, t->offset + views[i].count);
        if (channels_last)
            gt_tags_add(t, paired || passage->reordered ? passage->frame : frame_of(t));
    }
    if (!paired || passage->reordered)
        return;
    if (passage->channels_last)
        walk_images(passage, views);
    else if (kind == GT_OP_POINTWISE && !gt_tensor_is_contiguous(passage->arg[0]))
        walk_result(passage, views);
    for (int i = 0; i < passage->count; i++)
        if (views[i].data && !gt_view_is_flat(&views[i]))
            gt_view_collapse(&views[i]);
}
