/* The door: every operation passes gt_submit. */
#include "door/submit.h"

#include <string.h>

#include "door/aligned.h"
#include "door/channels.h"
#include "door/life.h"
#include "door/memory.h"
#include "door/passage.h"
#include "door/scale.h"
#include "door/transfer.h"
#include "door/watch.h"
#include "queue/profile.h"
#include "queue/queue.h"
#include "queue/signs.h"

gt_status gt_fail_devices(gt_context *ctx, const char *op, const gt_tensor *a, const gt_tensor *b) {
    return gt_fail(ctx, GT_EINVAL,
                   "%s: expected operands on one device, got a %s %s on %s and a %s %s on %s; "
                   "copy() moves a tensor between devices",
                   op, gt_shape_text(a).text, gt_type_text(a).text,
                   gt_device_text(a->storage->device).text, gt_shape_text(b).text,
                   gt_type_text(b).text, gt_device_text(b->storage->device).text);
}

static gt_status submit_copy(gt_context *ctx, const gt_tensor *to, const gt_tensor *from,
                             bool untagged) {
    gt_op op = gt_pointwise_op("copy", GT_PW_COPY, gt_dtype_math(from->type), to);
    op.pointwise.a = from;
    op.untagged = untagged;
    return gt_submit(ctx, &op);
}

gt_status gt_submit_copy(gt_context *ctx, const gt_tensor *to, const gt_tensor *from) {
    return submit_copy(ctx, to, from, false);
}

gt_status gt_submit_plain_copy(gt_context *ctx, const gt_tensor *to, const gt_tensor *from) {
    return submit_copy(ctx, to, from, true);
}

gt_status gt_passage_copy(gt_passage *passage, int i, const int64_t *stride) {
    const gt_tensor *t = passage->arg[i];
    gt_tensor copy;
    gt_tensor_init(&copy, t->type, t->cuda);
    GT_TRY(gt_tensor_make_passing(passage->lane, &copy, t->dim, t->size, stride));
    /* A graph makes all its copies of weights ahead, unless they have to wait for their memory. */
    if (t->cuda)
        copy.storage->block->life.unshared = gt_operand_layout(passage->op->kind, i) == GT_FILTER;
    gt_access access = gt_operand_access(passage->op->kind, i);
    gt_status status = GT_OK;
    if (access == GT_READ || access == GT_UPDATE)
        status = gt_submit_plain_copy(passage->ctx, &copy, t);
    if (passage->copied & 1U << i)
        gt_tensor_discard(&passage->copy[i]);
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
    /* Reads first: an op in place on what has been taken back must fail, and not start it afresh.
     */
    for (int writing = 0; writing <= 1; writing++) {
        for (int i = 0; i < passage->count; i++) {
            gt_access access = gt_operand_access(op->kind, i);
            bool reads = access != GT_WRITE && !(access == GT_ADD && op->overwrite);
            if (op->arg[i] && reads != writing)
                GT_TRY(gt_life_admit(passage->ctx, op->name, op->arg[i], reads, access != GT_READ));
        }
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
            t->offset + gt_tensor_count(t) > storage->size || !gt_life_is_plain(storage->block) ||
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
        view->offset = t->offset * size;
        view->data = view->block->data + view->offset;
        view->count = view->size[0] = count;
        view->bytes = count * size;
        view->type = t->type;
        view->stride[0] = view->dim = 1;
    }
}

static bool reads_block(const gt_task *task, int count, const gt_block *block) {
    for (int i = 0; i < count; i++)
        if (task->arg[i].data && task->arg[i].block == block && gt_task_reads(task, i))
            return true;
    return false;
}

static gt_status enqueue(const gt_passage *passage, gt_task *task) {
    gt_lane *lane = passage->lane;
    bool at_once = !passage->ctx->settings.queue;
    for (int i = 0; i < passage->count; i++) {
        const gt_tensor *t = passage->arg[i];
        if (!t)
            continue;
        bool writes = gt_task_writes(task, i);
        gt_view *view = &task->arg[i];
        bool replaces = writes && !reads_block(task, passage->count, view->block);
        if (view->block->life.uses || view->block->life.previous)
            GT_TRY(gt_life_claim(lane, replaces ? t->storage : NULL, view, writes));
        if (writes && t->storage->aligned)
            gt_aligned_spoil(t->storage, t->offset, t->offset + gt_tensor_extent(t));
        at_once |= t->storage->escaped;
    }
    GT_TRY(task->kind == GT_OP_CHANNELS    ? gt_channels_append(lane, task)
           : task->kind == GT_OP_POINTWISE ? gt_channels_follow(lane, task)
                                           : gt_queue_append(lane, task));
    return at_once ? gt_queue_flush(lane) : GT_OK;
}

static gt_status dispatch(gt_passage *passage, bool plain) {
    const gt_op *op = passage->op;
    gt_lane *lane = passage->lane;
    if (lane->queue)
        GT_TRY(gt_queue_consider_cut(lane, op));
    gt_view views[GT_MAX_OPERANDS];
    gt_task task; /* not cleared, for speed */
    task.kind = op->kind;
    task.name = op->name;
    task.arg = views;
    task.fresh = passage->fresh;
    task.scope = passage->ctx->scope;
    task.host = op->host;
    task.revived = false;
    memcpy(task.n, !plain && passage->reordered ? passage->n : op->n, sizeof op->n);
    memcpy(task.k, op->k, sizeof op->k);
    if (plain)
        describe_plain(passage, views);
    else
        gt_passage_commit(passage, views);
    /* A plain op writes only its first operand. */
    for (int i = 0; i < passage->count && (i == 0 || !plain); i++)
        if (views[i].data && !passage->arg[i]->storage->escaped && gt_task_writes(&task, i) &&
            !reads_block(&task, passage->count, views[i].block)) {
            passage->arg[i]->storage->born_in = passage->ctx->pass;
            passage->ctx->wrote_large |=
                lane->queue && views[i].count >= passage->ctx->settings.large;
        }
    if (lane->queue) {
        gt_block *signs = task.kind == GT_OP_POINTWISE ? gt_signs_apply(lane, &task) : NULL;
        gt_status status = enqueue(passage, &task);
        gt_block_release(signs);
        return status;
    }
    gt_step step = {&task, 1, true};
    return passage->ctx->profile ? gt_profile_launch(lane, &step)
                                 : lane->device->backend->launch(lane, &step);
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
            GT_TRY(gt_submit_plain_copy(passage->ctx, home, &passage->copy[i]));
            continue;
        }
        gt_op add = gt_pointwise_op(op->name, GT_PW_ADD, gt_dtype_math(home->type), home);
        add.arg[1] = home;
        add.arg[2] = &passage->copy[i];
        GT_TRY(gt_submit(passage->ctx, &add));
    }
    return GT_OK;
}

static gt_status pass(gt_passage *passage) {
    const gt_backend *backend = passage->lane->device->backend;
    passage->any_strides =
        passage->op->strided | (backend->any_strides ? backend->any_strides(passage->op) : 0);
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
    for (int i = 0; ctx->watches && i < gt_op_infos[op->kind].operand_count; i++)
        if (op->arg[i] && gt_operand_access(op->kind, i) != GT_READ)
            GT_TRY(gt_watch_before_write(ctx, op->arg[i]));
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
    bool native =
        device->index == 0 || op->kind == GT_OP_CHANNELS || device->backend->supports(op->kind);
    gt_status status = native ? pass(&passage) : pass_through_host(&passage);
    for (int i = 0; passage.copied >> i; i++)
        if (passage.copied & 1U << i)
            gt_tensor_discard(&passage.copy[i]);
    return status;
}
