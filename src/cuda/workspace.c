/* Scratch memory for steps, and what launchers do when a card is nearly full. */
#include "cuda/workspace.h"

#include <stdio.h>

enum { SMALLEST = 1 << 20, LARGEST_BESIDE = 12 << 20 };

int64_t gt_cuda_room(gt_cuda_lane *lane) {
    gt_memory memory = {0};
    (void)gt_lane_memory(&lane->base, &memory); /* a broken device has no room */
    return memory.free_bytes + memory.cached;
}

static void drop(gt_cuda_lane *lane, gt_block **workspace) {
    lane->generation += *workspace != NULL;
    gt_block_release(*workspace);
    *workspace = NULL;
}

void gt_cuda_drop_workspaces(gt_cuda_lane *lane, gt_stream *stream) {
    for (int i = 0; i < GT_WORKSPACES; i++)
        drop(lane, &stream->workspaces[i]);
    stream->workspace_bytes = 0;
}

static int64_t size_of(const gt_block *workspace) { return workspace ? workspace->bytes : 0; }

static void await_room(gt_cuda_lane *lane, int64_t room) {
    lane->short_of_memory = true;
    if (lane->mode == GT_RECORDING && (!lane->awaited_room || room < lane->awaited_room))
        lane->awaited_room = room;
}

static gt_status refuse(gt_cuda_lane *lane, int64_t bytes) {
    await_room(lane, 2 * bytes);
    return gt_fail(lane->base.ctx, GT_ENOMEM,
                   "out of memory on device %d: an op needs %s of scratch memory, and tensors hold "
                   "%s. Use a smaller batch, or drop tensors that are no longer needed.",
                   lane->base.device->index, gt_bytes_text(bytes).text,
                   gt_bytes_text(lane->base.device->bytes).text);
}

static gt_status allocate(gt_cuda_lane *lane, gt_block **workspace, int64_t bytes) {
    return gt_block_create(&lane->base, lane->base.device, GT_MAX(bytes, SMALLEST), false,
                           workspace);
}

/* Makes the stream's first workspace, the one that direct launches use, hold `bytes`. */
static gt_status grow(gt_cuda_lane *lane, gt_stream *stream, int64_t bytes) {
    gt_block **all = stream->workspaces;
    int64_t room = gt_cuda_room(lane), before = size_of(all[0]);
    for (int i = 0; i < GT_WORKSPACES; i++)
        room += size_of(all[i]);
    /* Blocks that share a page keep part of the cache from being of use. */
    if (bytes > room || (bytes >= stream->failed_bytes && room <= stream->failed_room))
        return refuse(lane, bytes);
    for (int i = 0; i < GT_WORKSPACES; i++)
        drop(lane, &all[i]);
    gt_status status = allocate(lane, all, bytes);
    if (status == GT_ENOMEM) {
        gt_cuda_trim(&lane->base, false);
        status = allocate(lane, all, bytes);
    }
    if (status != GT_ENOMEM)
        return status;
    stream->failed_bytes = bytes;
    stream->failed_room = room;
    if (before)
        (void)allocate(lane, all, before);
    return refuse(lane, bytes);
}

gt_status gt_cuda_trial_workspace(gt_cuda_lane *lane, int64_t bytes, char **out) {
    *out = NULL;
    if (lane->mode == GT_COMPILING || bytes == 0)
        return GT_OK;
    if (lane->setup.previewing) { /* any address will do, as nothing runs */
        *out = lane->mailbox.data;
        return GT_OK;
    }
    gt_stream *stream = &lane->streams[lane->base.stream];
    if (lane->workspace > 0 && size_of(stream->workspaces[lane->workspace]) < bytes)
        GT_TRY(gt_graph_use_first_workspace(lane));
    if (size_of(stream->workspaces[lane->workspace]) < bytes)
        GT_TRY(lane->mode == GT_DIRECT ? grow(lane, stream, bytes) : refuse(lane, bytes));
    *out = stream->workspaces[lane->workspace]->data;
    return GT_OK;
}

gt_status gt_cuda_workspace(gt_cuda_lane *lane, int64_t bytes, char **out) {
    gt_stream *stream = &lane->streams[lane->base.stream];
    GT_TRY(gt_cuda_trial_workspace(lane, bytes, out));
    if (!lane->setup.previewing)
        stream->workspace_bytes = GT_MAX(stream->workspace_bytes, bytes);
    return GT_OK;
}

int gt_cuda_share_workspaces(gt_cuda_lane *lane) {
    gt_stream *stream = &lane->streams[lane->base.stream];
    gt_block **all = stream->workspaces;
    int64_t needed = stream->workspace_bytes;
    if (size_of(all[0]) > 2 * GT_MAX(needed, SMALLEST)) /* trials left it so large */
        drop(lane, all);
    if (needed == 0 || (size_of(all[0]) < needed && grow(lane, stream, needed) != GT_OK))
        return 1;
    /* Running steps side by side gains a few percent, and is worth only a little of the room. */
    needed = GT_MIN(needed, LARGEST_BESIDE);
    int count = 1;
    for (; count < GT_WORKSPACES; count++) {
        if (size_of(all[count]) >= needed)
            continue;
        drop(lane, &all[count]);
        if (needed > gt_cuda_room(lane) / 16 || allocate(lane, &all[count], needed) != GT_OK)
            break;
    }
    return count;
}

int64_t gt_cuda_before_planning(gt_cuda_lane *lane) {
    gt_cuda_start_setup(lane);
    gt_memory driver = {0}; /* a cap does not bind the libraries */
    (void)gt_cuda_memory(&lane->base, &driver);
    if (driver.free_bytes < GT_PLANNING_ROOM && driver.cached > driver.free_bytes) {
        gt_cuda_trim(&lane->base, false);
        (void)gt_cuda_memory(&lane->base, &driver);
    }
    return driver.free_bytes >= GT_PLANNING_ROOM ? 0
                                                 : 2 * gt_cuda_room(lane) + GT_PLANNING_ROOM / 8;
}

bool gt_cuda_may_plan_again(gt_cuda_lane *lane, int64_t room) {
    if (room == 0)
        return false;
    if (lane->mode == GT_DIRECT && gt_cuda_room(lane) >= room)
        return true;
    await_room(lane, room);
    return false;
}

void gt_cuda_warn_of_plain_kernel(gt_cuda_lane *lane, const gt_task *task, const char *library) {
    bool *warned = &lane->warned[task->kind][lane->short_of_memory];
    if (*warned || lane->mode != GT_DIRECT)
        return;
    *warned = true;
    const gt_view *result = &task->arg[0];
    fprintf(stderr, "gtrun: warning: %s with a %s %s result runs on a much slower kernel, since ",
            task->name, gt_sizes_text(result->dim, result->size).text,
            gt_dtypes[result->type].name);
    if (lane->short_of_memory)
        fprintf(stderr, "device %d has too little memory free for %s.\n", lane->base.device->index,
                library);
    else
        fprintf(stderr, "%s cannot do it on %s.\n", library, lane->gpu->card.name);
}
