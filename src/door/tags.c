/* Tags: ranges of a Cuda storage whose bytes are not what scripts see. */
#include "door/tags.h"

#include <stdlib.h>

#include "door/aligned.h"
#include "door/memory.h"
#include "door/submit.h"

/* Past USUAL_TAGS the oldest are settled. The rest is room for the splits that one op can cause. */
enum { USUAL_TAGS = 8, MAX_TAGS = USUAL_TAGS + 6 * GT_MAX_OPERANDS };

typedef struct {
    int64_t begin, end;
    gt_frame frame;
} tag;

struct gt_tags {
    int64_t conversions;
    int count;
    tag list[MAX_TAGS]; /* disjoint, oldest first */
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

/* Rewrites the bytes of `piece` through a stand-in storage that has no tags. */
static gt_status rewrite(gt_context *ctx, const gt_storage *storage, tag piece) {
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
        int64_t size[] = {count / image, piece.frame.pixels, piece.frame.channels};
        gt_tensor held = gt_reshaped(&copy, 3, size), seen = gt_transposed(&held, 1, 2);
        status = gt_submit_copy(ctx, &range, &seen);
    }
    gt_tensor_discard(&copy);
    return status;
}

static gt_status convert(gt_context *ctx, gt_storage *storage, tag piece) {
    gt_lane *lane;
    GT_TRY(gt_lane_for(ctx, storage->device, &lane));
    /* The script ordered its streams around its own writes, and knows nothing of this one. */
    if (lane->many_streams)
        GT_TRY(gt_wait(lane, -1));
    GT_TRY(rewrite(ctx, storage, piece));
    gt_tags_drop(storage, piece.begin, piece.end);
    storage->tags->conversions++;
    ctx->counts.conversions++;
    return lane->many_streams ? gt_wait(lane, -1) : GT_OK;
}

gt_status gt_tags_settle(gt_context *ctx, gt_storage *storage, int64_t begin, int64_t end) {
    for (const tag *found; (found = first_touching(storage, begin, end));) {
        tag piece = *found; /* zeros go whole: one fill is cheaper than many */
        int64_t image = image_size(found);
        if (image > 0 && storage->tags->count < USUAL_TAGS) {
            int64_t first = (GT_MAX(begin, found->begin) - found->begin) / image;
            int64_t last = GT_CEIL_DIV(GT_MIN(end, found->end) - found->begin, image);
            piece.begin = found->begin + first * image;
            piece.end = found->begin + last * image;
        }
        GT_TRY(convert(ctx, storage, piece));
    }
    return GT_OK;
}

gt_status gt_tags_settle_tensor(gt_context *ctx, const gt_tensor *t) {
    if (t->dim == 0 || !t->storage->tags)
        return GT_OK;
    return gt_tags_settle(ctx, t->storage, t->offset, t->offset + gt_tensor_extent(t));
}

static gt_status settle_oldest(gt_context *ctx, gt_storage *storage) {
    while (storage->tags->count > USUAL_TAGS)
        GT_TRY(convert(ctx, storage, storage->tags->list[0]));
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

gt_status gt_tags_prepare(gt_context *ctx, const gt_tensor *t, bool *can) {
    gt_storage *storage = t->storage;
    *can = ctx->settings.layout && t->cuda && !storage->escaped && gt_tensor_is_contiguous(t);
    if (!*can)
        return GT_OK;
    if (!storage->tags && !(storage->tags = calloc(1, sizeof *storage->tags)))
        return gt_fail(ctx, GT_ENOMEM, "out of host memory");
    return settle_oldest(ctx, storage);
}
