/* Sorting on the CPU, and the mode. Sorts are stable. */
#include <stdlib.h>
#include <string.h>

#include "cpu/cpu.h"
#include "cpu/kernels.h"
#include "kernels/order.h"

typedef struct {
    gt_ulong key;
    int64_t place;
} entry;

enum { INSERTION_LIMIT = 64, DIGITS = 256, MIN_SURPLUS = 48 };

static void insertion_sort(entry *entries, int64_t count) {
    for (int64_t i = 1; i < count; i++) {
        entry moving = entries[i];
        int64_t at = i;
        for (; at > 0 && entries[at - 1].key > moving.key; at--)
            entries[at] = entries[at - 1];
        entries[at] = moving;
    }
}

/* Deals the entries out by the highest eight bits in which any differ, then sorts each pile. */
static void radix_sort(entry *entries, entry *spare, int64_t count) {
    if (count <= INSERTION_LIMIT) {
        insertion_sort(entries, count);
        return;
    }
    gt_ulong differing = 0;
    for (int64_t i = 1; i < count; i++)
        differing |= entries[i].key ^ entries[0].key;
    if (!differing)
        return;
    int shift = GT_MAX(0, 56 - __builtin_clzll(differing));
    int64_t next[DIGITS + 1] = {0};
    for (int64_t i = 0; i < count; i++)
        next[(entries[i].key >> shift) % DIGITS + 1]++;
    for (int digit = 1; digit < DIGITS; digit++)
        next[digit] += next[digit - 1];
    for (int64_t i = 0; i < count; i++)
        spare[next[(entries[i].key >> shift) % DIGITS]++] = entries[i];
    memcpy(entries, spare, (size_t)count * sizeof *entries);
    for (int64_t digit = 0, first = 0; digit < DIGITS; first = next[digit++])
        if (next[digit] - first > 1)
            radix_sort(entries + first, spare, next[digit] - first);
}

static void load_keys(const gt_view *line, int64_t first, int count, gt_ulong *keys) {
    gt_dtype math = gt_dtype_math(line->type);
    gt_chunk buffer;
    const void *values = gt_cpu_load(line, first, count, math, &buffer);
    for (int i = 0; i < count; i++)
        keys[i] = math == GT_I64   ? gt_whole_key(((const gt_long *)values)[i])
                  : math == GT_F64 ? gt_double_key(((const double *)values)[i])
                                   : gt_float_key(((const float *)values)[i]);
}

/* Leaves the line's first `wanted` entries in order. Whenever `room` entries have gathered, all
 * but the best are dropped, and the last of those is the bar for the rest of the line. */
static void rank_line(const gt_view *line, bool descending, int64_t wanted, entry *entries,
                      int64_t room) {
    gt_ulong flip = descending ? ~0ULL : 0, bar = ~0ULL;
    int64_t held = 0;
    for (int64_t first = 0; first < line->count; first += GT_CHUNK) {
        int count = (int)GT_MIN(GT_CHUNK, line->count - first);
        gt_ulong keys[GT_CHUNK];
        load_keys(line, first, count, keys);
        for (int i = 0; i < count; i++) {
            if ((keys[i] ^ flip) > bar)
                continue;
            if (held == room) {
                radix_sort(entries, entries + room, held);
                held = wanted;
                bar = entries[wanted - 1].key;
            }
            entries[held++] = (entry){keys[i] ^ flip, first + i};
        }
    }
    radix_sort(entries, entries + room, held);
}

/* The last entry of the longest run of equal keys; of the first such run if there are several. */
static const entry *commonest(const entry *sorted, int64_t count) {
    const entry *best = sorted;
    for (int64_t i = 0, run = 0, longest = 0; i < count; i++) {
        run = i > 0 && sorted[i].key == sorted[i - 1].key ? run + 1 : 1;
        if (run > longest) {
            longest = run;
            best = &sorted[i];
        }
    }
    return best;
}

static void write_line(const gt_task *task, int64_t which, const gt_view *line,
                       const entry *chosen) {
    int64_t inner = task->n[3], kept = task->n[5], size = gt_dtype_size(line->type);
    int64_t at = which / inner * kept * inner + which % inner;
    for (int64_t i = 0; i < kept; i++, at += inner) {
        memcpy(task->sort->values.data + at * size, line->data + chosen[i].place * inner * size,
               (size_t)size);
        ((int64_t *)task->sort->indices.data)[at] = chosen[i].place + 1;
    }
}

gt_status gt_cpu_sort(gt_context *ctx, const gt_task *task) {
    const gt_view *in = &task->sort->in;
    bool mode = task->kind == GT_OP_MODE;
    int64_t length = task->n[2], inner = task->n[3], lines = task->n[1] * inner;
    int64_t wanted = mode ? length : task->n[4] + task->n[5];
    int64_t room = GT_MIN(length, 4 * wanted + MIN_SURPLUS);
    int64_t parts = in->count < GT_PARALLEL ? 1 : GT_MIN(lines, gt_cpu_threads());
    entry *scratch;
    GT_TRY(gt_cpu_scratch(ctx, parts * 2 * room * (int64_t)sizeof *scratch, (void *)&scratch));
#pragma omp parallel for schedule(static) if (parts > 1)
    for (int64_t part = 0; part < parts; part++) {
        entry *entries = scratch + part * 2 * room;
        for (int64_t i = part * lines / parts; i < (part + 1) * lines / parts; i++) {
            gt_view line = gt_cpu_span(in, i / inner * length * inner + i % inner, length);
            line.stride[0] = inner;
            rank_line(&line, task->n[0], wanted, entries, room);
            write_line(task, i, &line, mode ? commonest(entries, length) : entries + task->n[4]);
        }
    }
    free(scratch);
    return GT_OK;
}
