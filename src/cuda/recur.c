/* Launching the recurrence of a recurrent layer, and deciding how a block holds its weights. */
#include <string.h>

#include "cuda/kernel.h"
#include "kernels/cell.h"

_Static_assert(sizeof((gt_recur_arguments){0}.operand) == GT_RECUR_OPERANDS * sizeof(void *),
               "a pointer for each operand");

enum {
    WARP = 32,
    MAX_WARPS = 8, /* so many threads with the most registers each are a multiprocessor's all */
    PACK_BYTES = 16,
    MAX_SUM_WORDS = 16, /* of running sums in a thread */
    /* Of a thread's 255 registers, these leave the cell enough (check with `ptxas -v`). */
    FLOAT_PACKS = 50,
    DOUBLE_PACKS = 40,
    /* About what a product and a kernel for the cells take, launched from a graph. */
    STEPWISE_CYCLES = 8000,
};

/* The template arguments of a gt_resident_matrix, and what they come to. No threads: no fit. */
typedef struct {
    int across, slices, held;
    int threads, shared_bytes;
    int cycles; /* an estimate, for one product */
} tiling;

static tiling tile(int rows, int columns, int units, int bytes, int across, int slices) {
    int pack = PACK_BYTES / bytes, words = bytes / 4;
    int threads = across * slices, warps = threads / WARP;
    int width = GT_CEIL_DIV(columns, across), depth = GT_CEIL_DIV(rows, slices * pack);
    if (threads < units || width * words > MAX_SUM_WORDS)
        return (tiling){0};
    int room = (words == 1 ? FLOAT_PACKS : DOUBLE_PACKS) - width * words / 12 * 2;
    int held = GT_MIN(depth * width, room), stored = depth * width - held;
    int shared = (slices * depth + threads * stored) * PACK_BYTES + threads * width * bytes;
    /* Four warps issue at a time, a sum's next term waits 4 cycles, and shared memory moves 128
     * bytes a cycle. Whichever is slowest sets the pace; adding up the slices comes after it. */
    int issuing = GT_CEIL_DIV(warps, 4) * (depth * width * 4 + depth + stored + width);
    int moving = warps * (stored * 4 + depth * 2 + width * words);
    int gathering = slices * columns / units * GT_MAX(4, units * words / WARP);
    int cycles = GT_MAX(GT_MAX(issuing, moving), depth * 16) + gathering + warps * 4;
    return (tiling){across, slices, held, threads, shared, cycles};
}

static tiling search_tilings(const gt_card *card, gt_dtype type, int64_t units, int gates,
                             bool backward) {
    tiling best = {0};
    if (units > (int64_t)MAX_WARPS * WARP)
        return best;
    int few = (int)units, many = few * gates, bytes = gt_dtype_size(gt_dtype_math(type));
    for (int warps = 1; warps <= MAX_WARPS; warps++) {
        for (int slices = 1; slices * warps <= MAX_WARPS; slices++) {
            tiling t = tile(backward ? many : few, backward ? few : many, few, bytes, warps * WARP,
                            slices);
            if (t.threads && t.shared_bytes <= card->shared_bytes &&
                (!best.threads || t.cycles < best.cycles))
                best = t;
        }
    }
    return best;
}

/* Every call of a layer asks, while the device waits; and a net's layers are mostly alike. */
static tiling best_tiling(const gt_card *card, gt_dtype type, int64_t units, int gates,
                          bool backward) {
    static _Thread_local struct {
        int64_t question[4];
        tiling answer;
    } last[2];
    const int64_t question[] = {card->shared_bytes, type, units, gates};
    if (memcmp(question, last[backward].question, sizeof question) != 0) {
        memcpy(last[backward].question, question, sizeof question);
        last[backward].answer = search_tilings(card, type, units, gates, backward);
    }
    return last[backward].answer;
}

bool gt_cuda_takes_sequence(gt_lane *lane, gt_dtype type, int64_t batch, int64_t units, int gates) {
    const gt_card *card = &((gt_cuda_lane *)lane)->gpu->card;
    tiling forward = best_tiling(card, type, units, gates, false);
    /* Samples that share a multiprocessor take turns, while a product spreads over the card. */
    return forward.threads && best_tiling(card, type, units, gates, true).threads &&
           GT_CEIL_DIV(batch, card->multiprocessors) * forward.cycles <= STEPWISE_CYCLES;
}

gt_status gt_cuda_recur(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *task = step->task;
    const gt_view *h = &task->recur->hidden;
    int cell = (int)task->n[0];
    bool backward = task->kind == GT_OP_RECUR_GRAD, descending = task->n[1];
    const char *name = backward ? "gt_recur_grad" : "gt_recur";
    int64_t batch = h->size[0], units = h->size[1], rows = task->recur->gates.size[0];
    gt_recur_arguments arguments = {.batch = batch,
                                    .units = units,
                                    .first_row = descending ? rows - batch : 0,
                                    .row_step = descending ? -batch : batch,
                                    .steps = (int)(rows / batch)};
    for (int i = 0; i < GT_RECUR_OPERANDS; i++)
        arguments.operand[i] = task->arg[i].data;
    const gt_kernel *kernel;
    if (!task->recur->weights.data) {
        GT_TRY(
            gt_cuda_kernel(lane, &kernel, "recur.cu", "%s_step<%s, %d>", name, gt_c_type(h), cell));
        gt_grid grid = {GT_CEIL_DIV(h->count, GT_BLOCK), GT_BLOCK, 0};
        return GT_CUDA_RUN(lane, kernel, grid, &arguments);
    }
    tiling t = best_tiling(&lane->gpu->card, h->type, units, GT_CELL_GATES(cell), backward);
    if (!t.threads || rows / batch > INT32_MAX)
        return gt_fail(lane->base.ctx, GT_EINVAL, "%s: the layer is too large for one GPU kernel",
                       task->name);
    GT_TRY(gt_cuda_kernel(lane, &kernel, "recur.cu", "%s_sequence<%s, %d, %d, %d, %d, %d>", name,
                          gt_c_type(h), cell, (int)units, t.across, t.slices, t.held));
    return GT_CUDA_RUN(lane, kernel, ((gt_grid){batch, t.threads, t.shared_bytes}), &arguments);
}
