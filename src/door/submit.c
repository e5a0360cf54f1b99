/* The door: every operation passes gt_submit. */
#include "door/submit.h"

#include <string.h>

#include "door/aligned.h"
#include "door/memory.h"
#include "door/passage.h"
#include "door/scale.h"
#include "door/transfer.h"
#include "queue/profile.h"
#include "queue/queue.h"

gt_status gt_fail_devices(gt_context *ctx, const char *op, const gt_tensor *a, const gt_tensor *b) {
    return gt_fail(ctx, GT_EINVAL,
                   "%s: expected operands on one device, got a %s %s on %s and a %s %s on %s; "
                   "copy() moves a tensor between devices",
                   op, gt_shape_text(a).text, gt_type_text(a).text,
                   gt_device_text(a->storage->device).text, gt_shape_text(b).text,
                   gt_type_text(b).text, gt_device_text(b->storage->device).text);
}

gt_status gt_submit_copy(gt_context *ctx, const gt_tensor *to, const gt_tensor *from) {
    gt_op op = gt_pointwise_op("copy", GT_PW_COPY, gt_dtype_math(from->type), to);
    op.arg[1] = from;
    return gt_submit(ctx, &op);
}

gt_status gt_passage_copy(gt_passage *passage, int i, const int64_t *stride) {
    const gt_tensor *t = passage->arg[i];
    gt_tensor copy;
    gt_tensor_init(&copy, t->type, t->cuda);
    GT_TRY(
        gt_tensor_resize_on(passage->ctx, &copy, passage->lane->device, t->dim, t->size, stride));
    gt_access access = gt_operand_access(passage->op->kind, i);
    gt_status status = GT_OK;
    if (access == GT_READ || access == GT_UPDATE) {
        /* Its strides say how the copy lies, so it must not inherit a tag. */
        bool layout = passage->ctx->settings.layout;
        passage->ctx->settings.layout = false;
        status = gt_submit_copy(passage->ctx, &copy, t);
        passage->ctx->settings.layout = layout;
    }
    if (passage->copied & 1U << i)
        gt_tensor_clear(&passage->copy[i]);
    passage->copy[i] = copy;
    passage->arg[i] = &passage->copy[i];
    passage->copied |= 1U << i;
    passage->ctx->counts.copies++;
    return status;
}

static gt_status check_operands(gt_passage *passage) {
    const gt_op *op = passage->op;
    for (int i = 0; i < passage->count; i++) {
        const gt_tensor *t = passage->arg[i] = op->arg[i];
        if (!t)
            continue;
        if (t->dim == 0)
            return gt_fail(passage->ctx, GT_EINVAL, "%s: an operand is empty", op->name);
        GT_TRY(gt_tensor_check_bounds(passage->ctx, op->name, t));
        if (t->storage->device != op->arg[0]->storage->device)
            return gt_fail_devices(passage->ctx, op->name, op->arg[0], t);
    }
    return GT_OK;
}

/* Copies the inputs that a result would clobber, so that it is what separate tensors would give. */
static gt_status separate_operands(gt_passage *passage) {
    const gt_op *op = passage->op;
    bool pointwise = op->kind == GT_OP_POINTWISE;
    for (int i = 0; i < (pointwise ? 1 : passage->count); i++) {
        const gt_tensor *out = op->arg[i];
        if (!out || gt_operand_access(op->kind, i) == GT_READ)
            continue;
        if (!gt_tensor_is_contiguous(out) && gt_tensor_overlaps_itself(out) &&
            !(pointwise && op->n[0] == GT_PW_FILL))
            return gt_fail(passage->ctx, GT_EINVAL,
                           "%s: elements of the %s result overlap in memory, as after expand or "
                           "unfold; write to a clone() of it",
                           op->name, gt_shape_text(out).text);
        for (int j = 0; j < passage->count; j++) {
            const gt_tensor *other = passage->arg[j];
            if (j == i || !other || (other->storage != out->storage && !out->storage->escaped) ||
                (pointwise && gt_tensor_same_view(out, other)) ||
                !gt_tensor_may_overlap(out, other))
                continue;
            if (gt_operand_access(op->kind, j) != GT_READ)
                return gt_fail(passage->ctx, GT_EINVAL,
                               "%s: two tensors that it writes (%s and %s) overlap in memory",
                               op->name, gt_shape_text(out).text, gt_shape_text(other).text);
            GT_TRY(gt_passage_copy(passage, j, NULL));
        }
    }
    return GT_OK;
}

/* The usual element-wise op, which needs nothing from the door: each operand is contiguous, in
 * bounds, on one device and never tagged, and is either the result itself or clear of it. */
static bool is_plain(gt_passage *passage) {
    const gt_tensor *out = passage->op->arg[0];
    for (int i = 0; i < passage->count; i++) {
        const gt_tensor *t = passage->arg[i] = passage->op->arg[i];
        if (!t || (i > 0 && t == out))
            continue;
        const gt_storage *storage = t->storage;
        if (t->dim == 0 || !gt_tensor_is_contiguous(t) || storage->tags ||
            t->offset + gt_tensor_count(t) > storage->size ||
            storage->device != out->storage->device ||
            (storage == out->storage ? t->offset != out->offset : storage->escaped))
            return false;
    }
    return true;
}

static void describe_plain(const gt_passage *passage, gt_view *views) {
    int64_t count = gt_tensor_count(passage->op->arg[0]);
    for (int i = 0; i < passage->count; i++) {
        const gt_tensor *t = passage->arg[i];
        gt_view *view = &views[i];
        if (!t) {
            view->data = NULL;
            continue;
        }
        int64_t size = gt_dtype_size(t->type);
        view->block = t->storage->block;
        view->data = view->block->data + t->offset * size;
        view->count = view->size[0] = count;
        view->bytes = count * size;
        view->type = t->type;
        view->stride[0] = view->dim = 1;
    }
}

static gt_status dispatch(gt_passage *passage, bool plain) {
    const gt_op *op = passage->op;
    gt_lane *lane = passage->lane;
    gt_view views[GT_MAX_OPERANDS];
    gt_task local, *task = &local;
    local.arg = views;
    if (lane->queue)
        GT_TRY(gt_queue_reserve(lane, op->kind, &task));
    task->kind = op->kind;
    task->name = op->name;
    task->fresh = passage->fresh;
    task->scope = passage->ctx->scope;
    task->host = op->host;
    memcpy(task->n, op->n, sizeof op->n);
    memcpy(task->k, op->k, sizeof op->k);
    if (plain)
        describe_plain(passage, task->arg);
    else
        gt_passage_commit(passage, task->arg);
    if (!lane->queue) {
        gt_step step = {task, 1};
        return passage->ctx->profile ? gt_profile_launch(lane, &step)
                                     : lane->device->backend->launch(lane, &step);
    }
    bool at_once = !passage->ctx->settings.queue;
    for (int i = 0; i < passage->count; i++) {
        const gt_tensor *t = passage->arg[i];
        at_once |= t && t->storage->escaped;
        if (t && t->storage->aligned && gt_operand_access(op->kind, i) != GT_READ)
            gt_aligned_spoil(t->storage, t->offset, t->offset + gt_tensor_extent(t));
    }
    return gt_queue_append(lane, at_once);
}

/* Brings the results that went to copies home. */
static gt_status write_back(const gt_passage *passage) {
    const gt_op *op = passage->op;
    for (int i = 0; i < passage->count; i++) {
        gt_access access = gt_operand_access(op->kind, i);
        if (!(passage->copied & 1U << i) || access == GT_READ)
            continue;
        const gt_tensor *home = op->arg[i];
        gt_frame frame;
        if (access != GT_ADD || op->overwrite || gt_tags_holding(home, &frame) == GT_HELD_ZEROS) {
            GT_TRY(gt_submit_copy(passage->ctx, home, &passage->copy[i]));
            continue;
        }
        gt_op add = gt_pointwise_op(op->name, GT_PW_ADD, gt_dtype_math(home->type), home);
        add.arg[1] = home;
        add.arg[2] = &passage->copy[i];
        GT_TRY(gt_submit(passage->ctx, &add));
    }
    return GT_OK;
}

/* cutorch updates each element of an expanded tensor once, and where a mask differs among the
 * element's repeats, one of them counts. This narrows such an update to the last repeat. */
static bool narrow_to_last_repeat(const gt_op *op, int count, gt_tensor *out, gt_tensor *mask) {
    const gt_tensor *t = op->arg[0];
    if (op->kind != GT_OP_POINTWISE || !t->cuda || op->arg[1] != t || gt_tensor_is_contiguous(t))
        return false;
    bool masked = op->n[0] == GT_PW_WHERE_SCALAR, repeats = false;
    if (masked && !gt_tensor_same_shape(t, op->arg[2]))
        return false;
    for (int i = 2 + masked; i < count; i++)
        if (op->arg[i])
            return false;
    *out = *t;
    *mask = *op->arg[masked ? 2 : 0];
    for (int d = 0; d < t->dim; d++) {
        if (t->stride[d] != 0 || t->size[d] == 1)
            continue;
        mask->offset += (t->size[d] - 1) * mask->stride[d];
        out->size[d] = mask->size[d] = 1;
        repeats = true;
    }
    return repeats;
}

static gt_status pass(gt_passage *passage) {
    gt_tensor out, mask;
    if (narrow_to_last_repeat(passage->op, passage->count, &out, &mask)) {
        gt_op once = *passage->op;
        once.arg[0] = once.arg[1] = &out;
        once.arg[2] = once.arg[2] ? &mask : NULL;
        return gt_submit(passage->ctx, &once);
    }
    GT_TRY(separate_operands(passage));
    GT_TRY(gt_passage_arrange(passage));
    GT_TRY(dispatch(passage, false));
    return passage->copied ? write_back(passage) : GT_OK;
}

/* Runs on the CPU an op that the device has no kernel for. */
static gt_status pass_through_host(gt_passage *passage) {
    gt_context *ctx = passage->ctx;
    const gt_op *op = passage->op;
    gt_op on_host = *op;
    for (int i = 0; i < passage->count; i++) {
        const gt_tensor *t = op->arg[i];
        if (!t)
            continue;
        on_host.arg[i] = &passage->copy[i];
        passage->copied |= 1U << i;
        GT_TRY(gt_tensor_create(ctx, &passage->copy[i], t->type, ctx->devices[0], t->dim, t->size));
        if (gt_operand_access(op->kind, i) != GT_WRITE)
            GT_TRY(gt_transfer(ctx, &passage->copy[i], t, false));
    }
    GT_TRY(gt_submit(ctx, &on_host));
    for (int i = 0; i < passage->count; i++)
        if (op->arg[i] && gt_operand_access(op->kind, i) != GT_READ)
            GT_TRY(gt_transfer(ctx, op->arg[i], &passage->copy[i], false));
    return GT_OK;
}

gt_status gt_submit(gt_context *ctx, const gt_op *op) {
    if (op->arg[0]->dim == 0)
        return GT_OK;
    if (gt_scale_wants(ctx, op))
        return gt_scale_submit(ctx, op);
    gt_passage passage; /* not cleared: `copy` is large, and this runs for the smallest ops too */
    passage.ctx = ctx;
    passage.op = op;
    passage.count = gt_op_infos[op->kind].operand_count;
    passage.copied = passage.fresh = passage.overwritten = passage.channels_last = 0;
    bool plain = op->kind == GT_OP_POINTWISE && is_plain(&passage);
    if (!plain)
        GT_TRY(check_operands(&passage));
    gt_device *device = op->arg[0]->storage->device;
    GT_TRY(gt_lane_for(ctx, device, &passage.lane));
    if (plain)
        return dispatch(&passage, true);
    bool native = device->index == 0 || device->backend->supports(op->kind);
    gt_status status = native ? pass(&passage) : pass_through_host(&passage);
    for (int i = 0; passage.copied >> i; i++)
        if (passage.copied & 1U << i)
            gt_tensor_clear(&passage.copy[i]);
    return status;
}
