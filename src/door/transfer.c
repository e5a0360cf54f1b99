/* Moving elements between devices, and between a device and C code on the host. */
#include "door/transfer.h"

#include "door/aligned.h"
#include "door/life.h"
#include "door/memory.h"
#include "door/scale.h"
#include "door/submit.h"
#include "door/tags.h"
#include "door/watch.h"
#include "queue/queue.h"

/* Contiguous tensors of one type, on two devices. */
static gt_status move_bytes(gt_context *ctx, const gt_tensor *to, const gt_tensor *from,
                            bool async) {
    int64_t count = gt_tensor_count(to), bytes = count * gt_dtype_size(to->type);
    gt_lane *to_lane, *from_lane;
    GT_TRY(gt_lane_for(ctx, to->storage->device, &to_lane));
    GT_TRY(gt_lane_for(ctx, from->storage->device, &from_lane));
    GT_TRY(gt_life_admit(ctx, "copy", from, true, false));
    GT_TRY(gt_life_admit(ctx, "copy", to, false, true));
    GT_TRY(gt_tags_settle_tensor(ctx, from));
    GT_TRY(gt_tags_cut(ctx, to->storage, to->offset, to->offset + count));
    if (from->cuda)
        GT_TRY(gt_life_reach(ctx, "copy", from, true, false));
    if (to->cuda)
        GT_TRY(gt_life_reach(ctx, "copy", to, false, true));
    char *target = gt_storage_address(to->storage, to->offset);
    const char *source = gt_storage_address(from->storage, from->offset);
    const gt_backend *backend = (to->cuda ? to_lane : from_lane)->device->backend;
    if (to->cuda && from->cuda) {
        GT_TRY(backend->copy_across(to_lane, target, from_lane, source, bytes));
    } else if (to->cuda) {
        gt_direction direction = async && from->storage->pinned ? GT_UPLOAD_ASYNC : GT_UPLOAD;
        GT_TRY(backend->transfer(to_lane, direction, target, source, bytes));
    } else {
        gt_direction direction = async && to->storage->pinned ? GT_DOWNLOAD_ASYNC : GT_DOWNLOAD;
        GT_TRY(backend->transfer(from_lane, direction, target, source, bytes));
    }
    gt_tags_drop(to->storage, to->offset, to->offset + count);
    return gt_scale_overwritten(ctx, to);
}

/* The narrower type travels; gathering and converting happen on either side as needed. */
static gt_status transfer_through(gt_context *ctx, const gt_tensor *to, const gt_tensor *from,
                                  bool async, gt_tensor *sent, gt_tensor *received) {
    gt_dtype wire = gt_dtype_size(to->type) < gt_dtype_size(from->type) ? to->type : from->type;
    int64_t count = gt_tensor_count(to);
    gt_frame frame;
    /* Reading a layer's output to look at it should leave it channels-last for the next layer. */
    if (from->type != wire || !gt_tensor_is_contiguous(from) ||
        gt_tags_holding(from, &frame) == GT_HELD_IMAGES) {
        GT_TRY(gt_tensor_create(ctx, sent, wire, from->storage->device, 1, &count));
        GT_TRY(gt_submit_plain_copy(ctx, sent, from));
        from = sent;
    }
    if (to->type == wire && gt_tensor_is_contiguous(to))
        return move_bytes(ctx, to, from, async);
    GT_TRY(gt_tensor_create(ctx, received, wire, to->storage->device, 1, &count));
    GT_TRY(move_bytes(ctx, received, from, async));
    return gt_submit_copy(ctx, to, received);
}

gt_status gt_transfer(gt_context *ctx, const gt_tensor *to, const gt_tensor *from, bool async) {
    if (to->dim == 0)
        return GT_OK;
    if (to->storage->device == from->storage->device)
        return gt_submit_copy(ctx, to, from);
    GT_TRY(gt_tensor_check_bounds(ctx, "copy", to));
    GT_TRY(gt_tensor_check_bounds(ctx, "copy", from));
    GT_TRY(gt_watch_before_write(ctx, to));
    bool done;
    GT_TRY(gt_scale_transfer(ctx, to, from, &done));
    if (done)
        return GT_OK;
    gt_tensor sent = {0}, received = {0};
    gt_status status = transfer_through(ctx, to, from, async, &sent, &received);
    gt_tensor_clear(&sent);
    gt_tensor_clear(&received);
    return status;
}

gt_status gt_mailbox_open(gt_context *ctx, gt_mailbox *mailbox, gt_device *device, gt_dtype type) {
    gt_lane *lane;
    GT_TRY(gt_lane_for(ctx, device, &lane));
    mailbox->storage =
        (gt_storage){.type = type, .size = 1, .block = lane->mailbox, .device = device};
    mailbox->tensor = gt_storage_span(&mailbox->storage, 0, 1);
    return GT_OK;
}

gt_status gt_mailbox_read(gt_context *ctx, const gt_mailbox *mailbox, gt_scalar *out) {
    gt_lane *lane = ctx->lanes[mailbox->storage.device->index];
    GT_TRY(gt_wait(lane, lane->stream));
    *out = gt_element_load(mailbox->storage.type, lane->mailbox->data);
    return GT_OK;
}

gt_status gt_element_get(gt_context *ctx, gt_storage *storage, int64_t position, gt_scalar *out) {
    if (gt_scale_hides(ctx, storage))
        return gt_scale_get(ctx, storage, position, out);
    if (storage->device->index == 0) {
        *out = gt_element_load(storage->type, gt_storage_address(storage, position));
        return GT_OK;
    }
    gt_mailbox mailbox;
    gt_tensor element = gt_storage_span(storage, position, 1);
    GT_TRY(gt_mailbox_open(ctx, &mailbox, storage->device, storage->type));
    GT_TRY(gt_submit_copy(ctx, &mailbox.tensor, &element));
    return gt_mailbox_read(ctx, &mailbox, out);
}

gt_status gt_element_set(gt_context *ctx, gt_storage *storage, int64_t position, gt_scalar value) {
    if (storage->device->index == 0 && !gt_scale_hides(ctx, storage) &&
        !gt_is_watched(ctx, storage)) {
        gt_element_store(storage->type, gt_storage_address(storage, position), value);
        return GT_OK;
    }
    gt_tensor element = gt_storage_span(storage, position, 1);
    gt_op op = gt_pointwise_op("set", GT_PW_FILL, gt_dtype_math(storage->type), &element);
    op.k[0] = value;
    return gt_submit(ctx, &op);
}

gt_status gt_tensor_expose(gt_context *ctx, const gt_tensor *t, bool keep, void **out) {
    *out = 0;
    if (t->dim == 0)
        return GT_OK;
    gt_storage *storage = t->storage;
    GT_TRY(gt_tensor_check_bounds(ctx, "data", t));
    GT_TRY(gt_scale_settle(ctx, storage, keep ? 0 : t->offset,
                           keep ? storage->size : t->offset + gt_tensor_extent(t)));
    if (t->cuda) {
        gt_tensor reached = keep ? gt_storage_span(storage, 0, storage->size) : *t;
        GT_TRY(gt_life_admit(ctx, "data", t, true, true));
        GT_TRY(gt_life_admit(ctx, "data", &reached, false, true));
        GT_TRY(gt_tags_settle_tensor(ctx, &reached));
        GT_TRY(gt_life_reach(ctx, "data", &reached, true, true));
        gt_aligned_spoil(storage, t->offset, t->offset + gt_tensor_extent(t));
        if (keep)
            gt_life_abandon(ctx, storage);
    }
    while (keep && storage->aligned)
        gt_aligned_remove(&storage->aligned);
    storage->escaped |= keep;
    *out = gt_storage_address(storage, t->offset);
    return GT_OK;
}
