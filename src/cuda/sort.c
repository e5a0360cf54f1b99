/* The launcher of sorting, selection and the mode. kernels/cuda/{sort,select}.cu tell the methods.
 */
#include "cuda/kernel.h"
#include "kernels/cuda/lines.h"

enum {
    SHORT_LINE = 128,      /* up to here, counting an entry's betters is quickest */
    TILE_BYTES = 32 << 10, /* of entries in shared memory */
    BUSY_BLOCKS = 768,     /* long lines are cut into parts until there are this many */
    SELECTING_THREADS = 1024,
    LEAST_PART = 1 << 16, /* for selection, where sharing a line takes six more launches */
};

typedef struct {
    gt_cuda_lane *lane;
    const char *type, *word;
    int key_bytes, word_bytes;
    gt_sort_arguments p;
} sorter;

static gt_status run(const sorter *s, const char *file, const char *name, int items, gt_grid grid) {
    const gt_kernel *kernel;
    if (items)
        GT_TRY(gt_cuda_kernel(s->lane, &kernel, file, "%s<%s, %s, %d>", name, s->type, s->word,
                              items));
    else
        GT_TRY(gt_cuda_kernel(s->lane, &kernel, file, "%s<%s, %s>", name, s->type, s->word));
    return GT_CUDA_RUN(s->lane, kernel, grid, &s->p);
}

static gt_grid blocks(int64_t count) { return (gt_grid){count, GT_BLOCK, 0}; }

static int64_t tile_size(const sorter *s) { return TILE_BYTES / (2 * s->word_bytes); }

/* A whole number of tiles, which keeps a part's counts within 32 bits. */
static int64_t sorting_span(const sorter *s) {
    int64_t parts = GT_CEIL_DIV(BUSY_BLOCKS, s->p.lines), tile = tile_size(s);
    return GT_MIN(GT_CEIL_DIV(s->p.count, parts * tile) * tile, INT64_C(1) << 30);
}

/* Passes go to and fro between two buffers, and the last goes to p.to. That may be the buffer
 * `key_bytes % 2`, and the input may be buffer 0. */
static gt_status sort_in_passes(sorter s, char *const *buffers) {
    void *destination = s.p.to;
    s.p.span = sorting_span(&s);
    s.p.parts = GT_CEIL_DIV(s.p.count, s.p.span);
    gt_grid each_part = blocks(s.p.lines * s.p.parts);
    for (s.p.phase = 0; s.p.phase < s.key_bytes; s.p.phase++, s.p.from = s.p.to) {
        s.p.to = s.p.phase == s.key_bytes - 1 ? destination : buffers[(s.p.phase + 1) % 2];
        GT_TRY(run(&s, "sort.cu", "gt_count_digits", 0, each_part));
        const gt_kernel *kernel;
        GT_TRY(gt_cuda_kernel(s.lane, &kernel, "sort.cu", "gt_sum_digits<%s>", s.word));
        GT_TRY(GT_CUDA_RUN(s.lane, kernel, blocks(s.p.lines * GT_DIGITS * 32 / GT_BLOCK), &s.p));
        GT_TRY(run(&s, "sort.cu", "gt_deal_digits", (int)tile_size(&s) / GT_BLOCK, each_part));
    }
    return GT_OK;
}

static gt_status sort(const sorter *s, char *const *buffers) {
    if (s->p.count <= SHORT_LINE)
        return run(s, "sort.cu", "gt_sort_short", 0,
                   blocks(GT_CEIL_DIV(s->p.lines, GT_BLOCK / s->p.count)));
    if (s->p.count > tile_size(s))
        return sort_in_passes(*s, buffers);
    int items = 1;
    while ((int64_t)items * GT_BLOCK < s->p.count)
        items *= 2;
    return run(s, "sort.cu", "gt_sort_tile", items, blocks(s->p.lines));
}

static int64_t selecting_parts(const sorter *s) {
    int64_t room = INT64_C(2) * s->lane->gpu->card.multiprocessors / s->p.lines;
    return GT_MAX(GT_MIN(room, s->p.length / LEAST_PART), GT_CEIL_DIV(s->p.length, INT32_MAX));
}

static gt_status select_ranks(sorter s) {
    int threads = 64;
    while (threads < SELECTING_THREADS && threads * INT64_C(16) < s.p.length)
        threads *= 2;
    s.p.parts = selecting_parts(&s);
    s.p.span = GT_CEIL_DIV(s.p.length, s.p.parts * threads) * 32; /* for each warp */
    if (s.p.parts > 1) {
        const gt_kernel *kernel;
        int64_t count = s.p.lines * s.key_bytes * GT_DIGITS * s.word_bytes / 4;
        GT_TRY(gt_cuda_kernel(s.lane, &kernel, "select.cu", "gt_clear_counts"));
        GT_TRY(GT_CUDA_RUN(s.lane, kernel, gt_grid_for(count), &s.p.counts, &count));
    }
    for (s.p.phase = 0; s.p.phase < (s.p.parts > 1 ? s.key_bytes + 2 : 1); s.p.phase++)
        GT_TRY(run(&s, "select.cu", "gt_select", 0, (gt_grid){s.p.lines * s.p.parts, threads, 0}));
    return GT_OK;
}

/* Finds room for the counts, and for as many buffers of entries as are needed. */
static gt_status find_room(sorter *s, bool selects, int least_buffers, char **buffers) {
    bool passes = s->p.count > tile_size(s);
    int64_t words = passes ? GT_DIGITS * (GT_CEIL_DIV(s->p.count, sorting_span(s)) + 1) : 0;
    int64_t parts = selects ? selecting_parts(s) : 1;
    if (parts > 1)
        words = GT_MAX(words, (int64_t)s->key_bytes * GT_DIGITS + parts * SELECTING_THREADS / 16);
    int64_t buffer_bytes = s->p.lines * s->p.count * 2 * s->word_bytes;
    int count = passes ? 2 : least_buffers;
    char *room;
    GT_TRY(gt_cuda_workspace(s->lane, count * buffer_bytes + s->p.lines * words * s->word_bytes,
                             &room));
    for (int i = 0; room && i < 2; i++)
        buffers[i] = room + i % GT_MAX(count, 1) * buffer_bytes;
    s->p.counts = room ? room + count * buffer_bytes : NULL;
    return GT_OK;
}

gt_status gt_cuda_sort(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *task = step->task;
    const gt_view *in = &task->sort->in;
    bool narrow = gt_dtype_size(in->type) <= 4 && task->n[2] <= INT32_MAX;
    sorter s = {lane,
                gt_c_type(in),
                narrow ? "unsigned" : "gt_ulong",
                gt_dtype_size(in->type),
                narrow ? 4 : 8,
                {.values = task->sort->values.data,
                 .indices = (gt_long *)task->sort->indices.data,
                 .in = in->data,
                 .lines = task->n[1] * task->n[3],
                 .length = task->n[2],
                 .inner = task->n[3],
                 .skipped = task->n[4],
                 .kept = task->n[5],
                 .descending = (int)task->n[0]}};
    bool mode = task->kind == GT_OP_MODE, one_rank = s.p.kept == 1;
    bool selects = !mode && s.p.length > SHORT_LINE &&
                   (one_rank || (s.p.skipped == 0 && s.p.kept <= s.p.length / 2));
    s.p.count = selects ? s.p.kept : s.p.length;
    char *buffers[2] = {0};
    GT_TRY(find_room(&s, selects, mode || (selects && !one_rank), buffers));
    if (selects) {
        s.p.to = one_rank ? NULL : buffers[0];
        GT_TRY(select_ranks(s));
        s.p.from = s.p.to;
        s.p.to = NULL;
        return one_rank ? GT_OK : sort(&s, buffers);
    }
    s.p.to = mode ? buffers[s.key_bytes % 2] : NULL;
    GT_TRY(sort(&s, buffers));
    s.p.from = s.p.to;
    return mode ? run(&s, "sort.cu", "gt_longest_run", 0, blocks(s.p.lines)) : GT_OK;
}
