/* Recognises segments that repeat, and runs them as recorded graphs. */
#include "queue/replay.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_SEGMENTS = 512, /* a recurrent net unrolled over 50 clones has about 150 */
    BUCKETS = 1024,
    MAX_FAILURES = 10, /* each doubles the pause before a segment is recorded again */
    OPERANDS = GT_MAX_STEPS * GT_MAX_OPERANDS,
    BLOCK_SLOTS = 8192,
    TASK_WORDS = 2 + GT_MAX_INTEGERS + GT_MAX_SCALARS + GT_MAX_OPERANDS * (3 + 2 * GT_MAX_DIMS),
};
_Static_assert(BLOCK_SLOTS > 2 * OPERANDS, "the table of blocks must stay sparse");

/* What may differ between two launches of one segment. */
typedef struct {
    const char *address[GT_MAX_OPERANDS];
    gt_scalar k[GT_MAX_SCALARS];
} variables;

struct gt_segment {
    gt_segment *next; /* in its bucket */
    uint64_t hash, last_use;
    int sightings, failures, step_count;
    gt_graph *graph;
    variables *recorded; /* for each task, as the graph has them now */
    int16_t lengths[GT_MAX_STEPS];
    size_t key_words;
    uint64_t key[];
};

typedef struct {
    const gt_block *block;
    const char *first_address;
    uint64_t stamp;
    int ordinal;
} block_slot;

struct gt_replay_cache {
    gt_segment *buckets[BUCKETS];
    int count, blocks_seen;
    uint64_t clock;
    block_slot blocks[BLOCK_SLOTS]; /* those of the segment in hand have the current stamp */
    uint64_t key[1 + GT_MAX_STEPS * TASK_WORDS];
};

gt_replay_cache *gt_replay_create(void) { return calloc(1, sizeof(gt_replay_cache)); }

static void drop_graph(gt_lane *lane, gt_segment *segment) {
    if (segment->graph)
        lane->device->backend->forget(lane, segment->graph);
    free(segment->recorded);
    segment->graph = NULL;
    segment->recorded = NULL;
}

static void remove_segment(gt_lane *lane, gt_replay_cache *cache, gt_segment **link) {
    gt_segment *segment = *link;
    *link = segment->next;
    drop_graph(lane, segment);
    free(segment);
    cache->count--;
}

void gt_replay_destroy(gt_lane *lane, gt_replay_cache *cache) {
    for (int b = 0; b < BUCKETS; b++)
        while (cache->buckets[b])
            remove_segment(lane, cache, &cache->buckets[b]);
    free(cache);
}

static void evict_oldest(gt_lane *lane, gt_replay_cache *cache) {
    gt_segment **oldest = NULL;
    for (int b = 0; b < BUCKETS; b++)
        for (gt_segment **link = &cache->buckets[b]; *link; link = &(*link)->next)
            if (!oldest || (*link)->last_use < (*oldest)->last_use)
                oldest = link;
    if (oldest)
        remove_segment(lane, cache, oldest);
}

/* Blocks are numbered as they first appear, and views are placed relative to that appearance: a
 * batch that slides along a data set is then the same segment every time. */
static const block_slot *number_block(gt_replay_cache *cache, const gt_view *view) {
    size_t at = (uintptr_t)view->block * UINT64_C(0x9E3779B97F4A7C15) >> 40;
    for (;; at++) {
        block_slot *slot = &cache->blocks[at % BLOCK_SLOTS];
        if (slot->stamp != cache->clock)
            *slot = (block_slot){view->block, view->data, cache->clock, cache->blocks_seen++};
        if (slot->block == view->block)
            return slot;
    }
}

static uint64_t *write_task(gt_replay_cache *cache, uint64_t *word, const gt_task *task,
                            unsigned frozen) {
    *word++ = (uint64_t)task->kind | (uint64_t)task->fresh << 16;
    *word++ = (uintptr_t)task->name;
    memcpy(word, task->n, sizeof task->n);
    word += GT_MAX_INTEGERS;
    for (int i = 0; frozen & GT_FROZEN_SCALARS && i < GT_MAX_SCALARS; i++)
        memcpy(word++, &task->k[i].value, sizeof *word);
    for (int i = 0; i < gt_op_infos[task->kind].operand_count; i++) {
        const gt_view *view = &task->arg[i];
        if (!view->data) {
            *word++ = 0;
            continue;
        }
        const block_slot *slot = number_block(cache, view);
        uintptr_t address = (uintptr_t)view->data;
        uint64_t misalignment = address % 16;
        *word++ = (uint64_t)view->dim | (uint64_t)view->type << 8 | misalignment << 16 |
                  (uint64_t)slot->ordinal << 32;
        *word++ = address - (uintptr_t)slot->first_address;
        if (frozen & 1U << i)
            *word++ = address;
        for (int d = 0; d < view->dim; d++) {
            *word++ = (uint64_t)view->size[d];
            *word++ = (uint64_t)view->stride[d];
        }
    }
    return word;
}

static uint64_t hash_words(const uint64_t *words, size_t count) {
    uint64_t sum = 0, weighted = 0; /* two independent additions a word; memcmp has the last say */
    for (size_t i = 0; i < count; i++) {
        sum += words[i];
        weighted += sum;
    }
    return (sum * UINT64_C(0x9E3779B97F4A7C15) + weighted) * UINT64_C(0xD6E8FEB86659FD93) >> 16;
}

gt_segment *gt_replay_find(gt_lane *lane, gt_replay_cache *cache, const gt_task *tasks, int count) {
    const gt_settings *settings = &lane->ctx->settings;
    uint64_t *word = cache->key;
    *word++ = (uint64_t)lane->stream << 8 | (uint64_t)settings->fusion |
              (uint64_t)settings->tf32 << 1 | (uint64_t)settings->deterministic << 2 |
              (uint64_t)settings->tune << 3 | (uint64_t)(lane->ctx->profile != NULL) << 4;
    cache->clock++;
    cache->blocks_seen = 0;
    for (int i = 0; i < count; i++)
        word = write_task(cache, word, &tasks[i], lane->device->backend->frozen(lane, &tasks[i]));
    size_t words = (size_t)(word - cache->key), bytes = words * sizeof *word;
    uint64_t hash = hash_words(cache->key, words);

    gt_segment *segment = cache->buckets[hash % BUCKETS];
    while (segment && (segment->hash != hash || segment->key_words != words ||
                       memcmp(segment->key, cache->key, bytes) != 0))
        segment = segment->next;
    if (!segment) {
        if (cache->count == MAX_SEGMENTS)
            evict_oldest(lane, cache);
        segment = malloc(sizeof *segment + bytes);
        if (!segment)
            return NULL;
        *segment = (gt_segment){cache->buckets[hash % BUCKETS], hash, .key_words = words};
        memcpy(segment->key, cache->key, bytes);
        cache->buckets[hash % BUCKETS] = segment;
        cache->count++;
    }
    segment->last_use = cache->clock;
    segment->sightings += segment->sightings < 2;
    return segment;
}

int gt_replay_steps(const gt_segment *segment, const gt_task *tasks, gt_step *steps) {
    for (int i = 0; i < segment->step_count; tasks += steps[i++].count)
        steps[i] = (gt_step){tasks, segment->lengths[i]};
    return segment->step_count;
}

/* Notes the step's variables, and says whether they have changed. */
static bool update_variables(variables *recorded, const gt_step *step) {
    bool changed = false;
    for (int t = 0; t < step->count; t++) {
        const gt_task *task = &step->tasks[t];
        for (int i = 0; i < gt_op_infos[task->kind].operand_count; i++) {
            changed |= recorded[t].address[i] != task->arg[i].data;
            recorded[t].address[i] = task->arg[i].data;
        }
        if (memcmp((const char *)recorded[t].k, (const char *)task->k, sizeof task->k) != 0) {
            memcpy(recorded[t].k, task->k, sizeof task->k);
            changed = true;
        }
    }
    return changed;
}

static bool record(gt_lane *lane, gt_segment *segment, const gt_step *steps, int count) {
    size_t tasks = (size_t)(steps[count - 1].tasks + steps[count - 1].count - steps[0].tasks);
    segment->recorded = calloc(tasks, sizeof *segment->recorded);
    if (!segment->recorded || !lane->device->backend->record(lane, steps, count, &segment->graph))
        return false;
    segment->step_count = count;
    for (int i = 0; i < count; i++) {
        segment->lengths[i] = (int16_t)steps[i].count;
        update_variables(&segment->recorded[steps[i].tasks - steps[0].tasks], &steps[i]);
    }
    lane->ctx->counts.records++;
    return true;
}

static bool patch_and_launch(gt_lane *lane, gt_segment *segment, const gt_step *steps, int count) {
    const gt_backend *backend = lane->device->backend;
    for (int i = 0; i < count; i++) {
        if (!update_variables(&segment->recorded[steps[i].tasks - steps[0].tasks], &steps[i]))
            continue;
        if (!backend->patch(lane, segment->graph, i, &steps[i]))
            return false;
        lane->ctx->counts.patches++;
    }
    return backend->replay(lane, segment->graph);
}

bool gt_replay_launch(gt_lane *lane, gt_segment *segment, const gt_step *steps, int count) {
    if (count < 2 || segment->sightings < 2)
        return false;
    if (segment->graph && patch_and_launch(lane, segment, steps, count))
        return true;
    drop_graph(lane, segment); /* it may have gone stale, as when a workspace moves */
    if (record(lane, segment, steps, count) && patch_and_launch(lane, segment, steps, count)) {
        segment->failures = 0;
        return true;
    }
    drop_graph(lane, segment);
    /* The cause may pass, as a lack of memory does. */
    segment->failures += segment->failures < MAX_FAILURES;
    segment->sightings = 2 - (1 << segment->failures);
    return false;
}
