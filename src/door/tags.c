/* Tags: ranges of a Cuda storage whose bytes are not what scripts see. */
#include "door/tags.h"

#include <stdlib.h>

#include "door/aligned.h"
#include "door/memory.h"
#include "door/submit.h"

enum {
    USUAL_TAGS = 8, /* past which the oldest are settled */
    FILTER_TAGS = 512,
    SPARE_TAGS = 6 * GT_MAX_OPERANDS, /* room for the splits that one op can cause */
    /* In uses of a storage's filters: */
    FIRST_PAUSE = 64, /* they stay plain for so long after one was settled */
    LONG_RUN = 4096,  /* with none settled, after which earlier pauses are forgotten */
};

typedef struct {
    int64_t begin, end;
    gt_frame frame;
} tag;

struct gt_tags {
    int64_t conversions;
    int64_t run;   /* uses of filters since one was settled */
    int64_t pause; /* how long a run must be before they are held again */
    int count, usual;
    tag list[]; /* disjoint, oldest first */
};

static int64_t image_size(const tag *t) { return t->frame.channels * t->frame.pixels; }

static tag *first_touching(const gt_storage *storage, int64_t begin, int64_t end) {
    gt_tags *tags = storage->tags;
    for (int i = 0; tags && i < tags->count; i++)
        if (tags->list[i].begin < end && begin < tags->list[i].end)
            return &tags->list[i];
    return NULL;
}

gt_holding gt_tags_holding(const gt_tensor *t, gt_frame *frame) {
    if (!t->storage->tags)
        return GT_HELD_PLAIN;
    int64_t begin = t->offset, end = begin + gt_tensor_extent(t);
    const tag *found = first_touching(t->storage, begin, end);
    if (!found)
        return GT_HELD_PLAIN;
    if (begin < found->begin || end > found->end || !gt_tensor_is_contiguous(t))
        return GT_HELD_MIXED;
    int64_t image = image_size(found);
    if (image == 0)
        return GT_HELD_ZEROS;
    *frame = found->frame;
    return (begin - found->begin) % image || (end - begin) % image ? GT_HELD_MIXED : GT_HELD_IMAGES;
}

int64_t gt_tags_conversions(const gt_storage *storage) {
    return storage->tags ? storage->tags->conversions : 0;
}

void gt_tags_drop(gt_storage *storage, int64_t begin, int64_t end) {
    gt_tags *tags = storage->tags;
    gt_aligned_spoil(storage, begin, end);
    for (tag *t; (t = first_touching(storage, begin, end));) {
        if (t->begin < begin && end < t->end) {
            tags->list[tags->count++] = (tag){end, t->end, t->frame};
            t->end = begin;
        } else if (t->begin < begin) {
            t->end = begin;
        } else if (end < t->end) {
            t->begin = end;
        } else {
            for (tags->count--; t < tags->list + tags->count; t++)
                *t = t[1];
        }
    }
}

void gt_tags_add(const gt_tensor *t, gt_frame frame) {
    gt_tags *tags = t->storage->tags;
    tag added = {t->offset, t->offset + gt_tensor_count(t), frame};
    for (int i = tags->count - 1; i >= 0; i--) {
        tag old = tags->list[i];
        if (old.frame.channels != frame.channels || old.frame.pixels != frame.pixels ||
            (old.end != added.begin && old.begin != added.end))
            continue;
        gt_tags_drop(t->storage, old.begin, old.end);
        added.begin = GT_MIN(added.begin, old.begin);
        added.end = GT_MAX(added.end, old.end);
    }
    tags->list[tags->count++] = added;
}

/* Rewrites the bytes of `piece`, to or from its tagged form, through a stand-in that has no tags.
 */
static gt_status rewrite(gt_context *ctx, const gt_storage *storage, tag piece, bool holds) {
    gt_storage bare = {.type = storage->type,
                       .size = storage->size,
                       .block = storage->block,
                       .device = storage->device,
                       .stand_in = true};
    int64_t count = piece.end - piece.begin, image = image_size(&piece);
    gt_tensor range = gt_storage_span(&bare, piece.begin, count), copy;
    if (image == 0) {
        gt_op op = gt_pointwise_op("zero", GT_PW_FILL, gt_dtype_math(range.type), &range);
        return gt_submit(ctx, &op);
    }
    gt_status status = gt_tensor_create(ctx, &copy, range.type, bare.device, 1, &count);
    if (status == GT_OK)
        status = gt_submit_copy(ctx, &copy, &range);
    if (status == GT_OK) {
        int64_t rows = holds ? piece.frame.channels : piece.frame.pixels;
        int64_t size[] = {count / image, rows, image / rows};
        gt_tensor before = gt_reshaped(&copy, 3, size), after = gt_transposed(&before, 1, 2);
        status = gt_submit_copy(ctx, &range, &after);
    }
    gt_tensor_discard(&copy);
    return status;
}

static void pause_filters(gt_tags *tags) {
    if (tags->run <= tags->pause) /* they have been paused already */
        return;
    tags->pause =
        tags->run - tags->pause > LONG_RUN ? FIRST_PAUSE : GT_MAX(FIRST_PAUSE, 8 * tags->pause);
    tags->run = 0;
}

static gt_status convert(gt_context *ctx, gt_storage *storage, tag piece, bool holds) {
    gt_lane *lane;
    GT_TRY(gt_lane_for(ctx, storage->device, &lane));
    /* The script ordered its streams around its own writes, and knows nothing of this one. */
    if (lane->many_streams)
        GT_TRY(gt_wait(lane, -1));
    GT_TRY(rewrite(ctx, storage, piece, holds));
    gt_tags_drop(storage, piece.begin, piece.end);
    gt_tensor range = gt_storage_span(storage, piece.begin, piece.end - piece.begin);
    if (holds)
        gt_tags_add(&range, piece.frame);
    else if (image_size(&piece) > 0)
        pause_filters(storage->tags);
    storage->tags->conversions++;
    ctx->counts.conversions++;
    return lane->many_streams ? gt_wait(lane, -1) : GT_OK;
}

gt_status gt_tags_settle(gt_context *ctx, gt_storage *storage, int64_t begin, int64_t end) {
    for (const tag *found; (found = first_touching(storage, begin, end));) {
        /* Zeros go whole, as one fill is cheaper than many. But not in a model's gradients, where
         * the layers still to come would rather overwrite theirs. */
        tag piece = *found;
        int64_t image = GT_MAX(image_size(found), gt_tags_allows_filters(storage));
        if (image > 0 && storage->tags->count < storage->tags->usual) {
            int64_t first = (GT_MAX(begin, found->begin) - found->begin) / image;
            int64_t last = GT_CEIL_DIV(GT_MIN(end, found->end) - found->begin, image);
            piece.begin = found->begin + first * image;
            piece.end = found->begin + last * image;
        }
        GT_TRY(convert(ctx, storage, piece, false));
    }
    return GT_OK;
}

gt_status gt_tags_settle_tensor(gt_context *ctx, const gt_tensor *t) {
    if (t->dim == 0 || !t->storage->tags)
        return GT_OK;
    return gt_tags_settle(ctx, t->storage, t->offset, t->offset + gt_tensor_extent(t));
}

static gt_status settle_oldest(gt_context *ctx, gt_storage *storage) {
    while (storage->tags->count > storage->tags->usual)
        GT_TRY(convert(ctx, storage, storage->tags->list[0], false));
    return GT_OK;
}

gt_status gt_tags_cut(gt_context *ctx, gt_storage *storage, int64_t begin, int64_t end) {
    if (!storage->tags)
        return GT_OK;
    GT_TRY(settle_oldest(ctx, storage));
    const int64_t edges[] = {begin, end};
    for (int i = 0; i < 2; i++) {
        const tag *found = first_touching(storage, edges[i], edges[i] + 1);
        if (found && image_size(found) > 0 && (edges[i] - found->begin) % image_size(found))
            GT_TRY(gt_tags_settle(ctx, storage, edges[i], edges[i] + 1));
    }
    return GT_OK;
}

gt_status gt_tags_settle_zeros(gt_context *ctx, const gt_tensor *t) {
    gt_storage *storage = t->storage;
    int64_t begin = t->offset, end = begin + gt_tensor_count(t);
    GT_TRY(gt_tags_cut(ctx, storage, begin, end));
    /* Settling takes a tag out of the list, which moves only the later ones. */
    for (int i = storage->tags ? storage->tags->count - 1 : -1; i >= 0; i--) {
        tag found = storage->tags->list[i];
        if (image_size(&found) == 0 && found.begin < end && begin < found.end)
            GT_TRY(convert(ctx, storage, found, false));
    }
    return GT_OK;
}

static gt_status make_room(gt_context *ctx, gt_storage *storage, int usual) {
    if (storage->tags && storage->tags->usual >= usual)
        return GT_OK;
    gt_tags *tags =
        realloc(storage->tags, sizeof *tags + (size_t)(usual + SPARE_TAGS) * sizeof(tag));
    if (!tags)
        return gt_fail(ctx, GT_ENOMEM, "out of host memory");
    if (!storage->tags)
        *tags = (gt_tags){0};
    tags->usual = usual;
    storage->tags = tags;
    return GT_OK;
}

gt_status gt_tags_prepare(gt_context *ctx, const gt_tensor *t, bool *can) {
    gt_storage *storage = t->storage;
    *can = ctx->settings.layout && t->cuda && !storage->escaped && gt_tensor_is_contiguous(t);
    if (!*can)
        return GT_OK;
    GT_TRY(make_room(ctx, storage, USUAL_TAGS));
    return settle_oldest(ctx, storage);
}

/* ---- Filters ---- */

gt_status gt_tags_hold(gt_context *ctx, const gt_tensor *t, gt_frame frame) {
    gt_frame now;
    if (gt_tags_holding(t, &now) == GT_HELD_IMAGES && now.channels == frame.channels &&
        now.pixels == frame.pixels)
        return GT_OK;
    GT_TRY(gt_tags_settle_tensor(ctx, t));
    return convert(ctx, t->storage, (tag){t->offset, t->offset + gt_tensor_count(t), frame}, true);
}

gt_status gt_tags_allow_filters(gt_context *ctx, gt_storage *storage) {
    return make_room(ctx, storage, FILTER_TAGS);
}

bool gt_tags_allows_filters(const gt_storage *storage) {
    return storage->tags && storage->tags->usual == FILTER_TAGS;
}

bool gt_tags_wants_filter(const gt_storage *storage) {
    gt_tags *tags = storage->tags;
    return gt_tags_allows_filters(storage) && ++tags->run > tags->pause &&
           tags->count < FILTER_TAGS / 2; /* which leaves room to match two such storages */
}

/* The first tag that reaches past a position, or one that starts at the limit. */
static tag next_tag(const gt_storage *storage, int64_t position, int64_t limit) {
    tag next = {limit, limit};
    for (const tag *t = storage->tags->list; t < storage->tags->list + storage->tags->count; t++)
        if (t->end > position && t->begin < next.begin)
            next = *t;
    return next;
}

gt_status gt_tags_match(gt_context *ctx, const gt_tensor *t, const gt_tensor *model) {
    int64_t shift = t->offset - model->offset, end = model->offset + gt_tensor_count(model);
    for (int64_t at = model->offset; at < end;) {
        tag next = next_tag(model->storage, at, end);
        int64_t first = GT_MAX(at, next.begin), last = GT_MIN(end, next.end);
        gt_tensor images = gt_storage_span(t->storage, first + shift, last - first);
        if (at < first)
            GT_TRY(gt_tags_settle(ctx, t->storage, at + shift, first + shift));
        if (first < last) {
            GT_TRY(settle_oldest(ctx, t->storage));
            GT_TRY(gt_tags_hold(ctx, &images, next.frame));
        }
        at = last;
    }
    return GT_OK;
}

gt_status gt_tags_copy(gt_context *ctx, const gt_tensor *to, const gt_tensor *from) {
    GT_TRY(gt_tags_settle_zeros(ctx, from));
    GT_TRY(gt_tags_allow_filters(ctx, to->storage));
    gt_tags *held = from->storage->tags, *copied = to->storage->tags;
    from->storage->tags = NULL; /* so that the door takes its bytes as they lie */
    gt_status status = gt_submit_plain_copy(ctx, to, from);
    from->storage->tags = held;
    for (int i = 0; status == GT_OK && i < held->count; i++)
        if (held->list[i].end <= to->storage->size)
            copied->list[copied->count++] = held->list[i];
    return status;
}
