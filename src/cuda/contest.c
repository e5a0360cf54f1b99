/* Timing our convolution kernels against the library's. */
#include "cuda/contest.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/compile.h"
#include "system/disk_cache.h"

enum { KEY_BYTES = 128, ALIGNMENT = 256, FEWEST_ELEMENTS = 1 << 20 };

#define LAUNCH_SECONDS 3e-6
#define USABLE_BANDWIDTH 0.85 /* of the memory's peak, by a pass over it */
#define CLEAR_MARGIN 1.05     /* for a fused step, whose loss means compiling others */

typedef enum { OPEN, WON = 'w', LOST = 'l' } verdict;

/* ---- Verdicts ---- */

static void write_key(char *key, const gt_task *task, gt_entry entry) {
    gt_conv_roles roles = gt_task_conv_roles(task);
    uint64_t shape = gt_hash_bytes(0, task->n, GT_HALVINGS * sizeof *task->n);
    shape = gt_hash_bytes(shape, roles.input->size, 4 * sizeof *roles.input->size);
    snprintf(key, KEY_BYTES, "%d %d %d %" PRId64 " %" PRIx64, entry, task->kind, roles.input->type,
             roles.output->size[1], shape);
}

static gt_text disk_key(const gt_cuda_lane *lane, const char *key) {
    gt_text out;
    const char *card = lane->gpu->card.name;
    snprintf(out.text, sizeof out.text, "contest %" PRIx64 " %.64s",
             gt_hash_bytes(gt_kernels_digest(), card, strlen(card)), key);
    return out;
}

/* NULL if there is to be no contest. */
static verdict *verdict_of(gt_cuda_lane *lane, const gt_task *task, gt_entry entry, char *key) {
    const gt_settings *settings = &lane->base.ctx->settings;
    gt_conv_roles roles = gt_task_conv_roles(task);
    if (!settings->tune || settings->deterministic || lane->mode == GT_COMPILING ||
        roles.input->count + roles.output->count < FEWEST_ELEMENTS)
        return NULL;
    write_key(key, task, entry);
    verdict *known = gt_table_get(&lane->verdicts, key);
    /* A verdict that plans rest on cannot be forgotten, so a full table ends the contests. */
    if (known || gt_table_is_full(&lane->verdicts) ||
        !(known = gt_table_add(&lane->verdicts, key, sizeof *known)))
        return known;
    size_t size;
    char *saved = gt_cache_read(disk_key(lane, key).text, &size);
    *known = !saved ? OPEN : *saved == LOST ? LOST : WON;
    free(saved);
    return known;
}

bool gt_contest_is_lost(gt_lane *lane, const gt_task *convolution, gt_entry entry) {
    char key[KEY_BYTES];
    const verdict *known =
        gt_cuda_card(lane) ? verdict_of((gt_cuda_lane *)lane, convolution, entry, key) : NULL;
    return known && *known == LOST;
}

/* ---- What the library's way costs at least ---- */

static double seconds_to_move(gt_cuda_lane *lane, int64_t bytes) {
    if (lane->bandwidth == 0) {
        int kilohertz = 0, bits = 0;
        (void)cudaDeviceGetAttribute(&kilohertz, cudaDevAttrMemoryClockRate, lane->gpu->ordinal);
        (void)cudaDeviceGetAttribute(&bits, cudaDevAttrGlobalMemoryBusWidth, lane->gpu->ordinal);
        lane->bandwidth = 2e3 * kilohertz * bits / 8;
    }
    double peak = lane->bandwidth;
    return LAUNCH_SECONDS + (peak > 0 ? (double)bytes / (USABLE_BANDWIDTH * peak) : 0);
}

/* Of a prologue or an epilogue as a pass of its own, which meets the convolution in memory. */
static double seconds_apart(gt_cuda_lane *lane, const gt_program *program) {
    int64_t bytes = 0;
    for (int v = 0; program && v < program->value_count; v++) {
        const gt_value *value = &program->values[v];
        if (value->origin != GT_COMPUTED || value->stored || v == program->result)
            bytes += gt_view_traffic(value->view);
    }
    return program ? seconds_to_move(lane, bytes) : 0;
}

/* ---- Trials ---- */

typedef struct {
    gt_cuda_lane *lane;
    const gt_step *step;
    gt_launcher *launcher;
} trial;

static bool run_trial(void *data) {
    const trial *t = data;
    return t->launcher(t->lane, t->step) == GT_OK;
}

/* Times a launcher with these views moved to scratch memory, each as well aligned as it was. */
static double time_with_scratch(trial t, gt_view *const *views, int count) {
    int64_t bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += views[i]->bytes + 2 * (int64_t)ALIGNMENT;
    gt_block *scratch;
    char **homes = calloc((size_t)count + 1, sizeof *homes);
    if (!homes || gt_block_create(&t.lane->base, t.lane->base.device, bytes, true, &scratch)) {
        free((void *)homes);
        return GT_FAILED_SECONDS;
    }
    char *next = scratch->data;
    for (int i = 0; i < count; i++) {
        homes[i] = views[i]->data;
        views[i]->data = next + (uintptr_t)homes[i] % ALIGNMENT;
        next += (views[i]->bytes / ALIGNMENT + 2) * ALIGNMENT;
    }
    double seconds = gt_cuda_time(t.lane, run_trial, &t);
    for (int i = count - 1; i >= 0; i--)
        views[i]->data = homes[i];
    gt_block_release(scratch);
    free((void *)homes);
    return seconds;
}

static double time_own(gt_cuda_lane *lane, const gt_step *step, gt_launcher *own) {
    gt_view *written[2 * GT_MAX_VALUES + (1 + GT_MAX_TAILS) * GT_MAX_OPERANDS];
    int count = 0;
    for (int i = 0; i < step->touch_count; i++)
        if (step->touches[i].how == GT_TOUCH_WRITE)
            written[count++] = (gt_view *)step->touches[i].view;
    return time_with_scratch((trial){lane, step, own}, written, count);
}

static double time_library(gt_cuda_lane *lane, const gt_step *step, gt_launcher *library) {
    gt_view views[GT_MAX_OPERANDS], *moved[GT_MAX_OPERANDS];
    gt_task task = *step->task;
    task.arg = views;
    int count = 0;
    for (int i = 0; i < gt_op_infos[task.kind].operand_count; i++) {
        views[i] = step->task->arg[i];
        bool given = step->prologue && step->prologue_operand == i;
        if (views[i].data && (given || gt_task_writes(&task, i)))
            moved[count++] = &views[i];
    }
    gt_step alone = {.task = &task, .count = 1, .anchored = true};
    return time_with_scratch((trial){lane, &alone, library}, moved, count);
}

/* OPEN if there was no memory to find out. Planning for the library takes long, and is left out
 * where it could not win even at the speed of memory. */
static verdict judge(gt_cuda_lane *lane, const gt_step *step, gt_launcher *own,
                     gt_launcher *library) {
    gt_conv_roles roles = gt_task_conv_roles(step->task);
    double ours = time_own(lane, step, own);
    double passes = seconds_apart(lane, step->prologue) + seconds_apart(lane, step->program);
    double best = seconds_to_move(lane, roles.input->bytes + roles.output->bytes);
    double margin = passes > 0 ? CLEAR_MARGIN : 1;
    if (ours >= GT_FAILED_SECONDS)
        return OPEN;
    if (ours > margin * (best + passes) + 2 * LAUNCH_SECONDS)
        best = time_library(lane, step, library);
    else
        best = ours;
    return best >= GT_FAILED_SECONDS ? OPEN : ours > margin * (best + passes) ? LOST : WON;
}

void gt_contest_hold(gt_cuda_lane *lane, const gt_step *step, gt_launcher *own,
                     gt_launcher *library) {
    gt_entry entry = step->prologue       ? GT_FOR_PROLOGUE
                     : step->any_epilogue ? GT_FOR_EPILOGUE
                                          : GT_FOR_ITSELF;
    char key[KEY_BYTES];
    verdict *known =
        lane->mode == GT_DIRECT && step->touches ? verdict_of(lane, step->task, entry, key) : NULL;
    if (!known || *known != OPEN)
        return;
    gt_cuda_start_setup(lane); /* its preview must see the steps as they are */
    int64_t *needed = &lane->streams[lane->base.stream].workspace_bytes, before = *needed;
    char outcome = (char)judge(lane, step, own, library);
    *needed = before; /* the loser's workspace is of no further use */
    *known = outcome == LOST ? LOST : WON;
    lane->base.revision += outcome == LOST;
    lane->short_of_memory = false;
    if (outcome != OPEN)
        gt_cache_write(disk_key(lane, key).text, &outcome, 1);
}
