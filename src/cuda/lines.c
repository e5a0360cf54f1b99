/* Launchers of the ops that work along whole lines: scans and weighted sampling. */
#include "kernels/cuda/lines.h"

#include "cuda/kernel.h"

/* A scan is cut up until it has about BUSY_THREADS, each with at least MIN_STEPS elements. */
enum { WARP = 32, BUSY_THREADS = 1 << 18, MIN_STEPS = 16, TOTAL_BYTES = 8 };

typedef struct {
    const char *type, *wide, *by;
    bool find;
    int pack; /* elements that the lines are aligned to */
} scan_kind;

static gt_status find_scan(gt_cuda_lane *lane, const gt_kernel **out, scan_kind kind, int group) {
    return gt_cuda_kernel(lane, out, "scan.cu", "gt_scan<%s, %s, %s, %d, %d, %s>", kind.type,
                          kind.wide, kind.by, group, kind.pack, kind.find ? "true" : "false");
}

/* A block takes each part of a few long rows, and adds up the totals of the parts before its own.
 * A thread takes each part of a column, and those totals are first scanned by the same code, in
 * place; each level is MIN_STEPS times smaller. */
static gt_status scan(gt_cuda_lane *lane, scan_kind kind, int64_t lines, gt_scan_arguments p) {
    enum { FEWEST_PARTS = 4 }; /* as cutting costs a second reading */
    bool few_and_long =
        lines * WARP * FEWEST_PARTS <= BUSY_THREADS && p.length / GT_BLOCK >= GT_SCAN_RUN;
    int group = p.inner > 1 || p.length < WARP ? 1 : few_and_long ? GT_BLOCK : WARP;
    const gt_kernel *kernel;
    GT_TRY(find_scan(lane, &kernel, kind, group));
    /* Blocks that the card does not hold at once would run on their own at the end. */
    int64_t groups = group == GT_BLOCK ? kernel->resident : BUSY_THREADS / group;
    int64_t parts = GT_MIN(groups / lines, p.length / group / MIN_STEPS);
    int64_t tile = (int64_t)group * GT_SCAN_RUN;
    p.span = GT_CEIL_DIV(p.length, (parts < FEWEST_PARTS ? 1 : parts) * tile) * tile;
    p.parts = GT_CEIL_DIV(p.length, p.span);
    p.groups = lines * p.parts;
    gt_grid grid = {GT_CEIL_DIV(p.groups * group, GT_BLOCK), GT_BLOCK, 0};
    gt_scan_arguments totalling = p;
    totalling.out = NULL;
    if (p.parts > 1)
        GT_TRY(GT_CUDA_RUN(lane, kernel, grid, &totalling));
    if (p.parts > 1 && group == 1) {
        char *rest = p.totals ? (char *)p.totals + p.groups * TOTAL_BYTES : NULL;
        GT_TRY(scan(lane, (scan_kind){kind.wide, kind.wide, kind.by, .pack = 1}, lines,
                    (gt_scan_arguments){p.totals, p.totals, rest, 0, p.parts, p.inner}));
        GT_TRY(find_scan(lane, &kernel, kind, group));
    }
    return GT_CUDA_RUN(lane, kernel, grid, &p);
}

gt_status gt_cuda_scan(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *task = step->task;
    bool find = task->kind == GT_OP_FIND;
    const gt_view *out = find ? &task->find->places : &task->scan->out;
    const gt_view *in = find ? &task->find->in : &task->scan->in;
    scan_kind kind = {gt_c_type(in), gt_dtype_is_floating(out->type) ? "double" : "gt_long",
                      !find && task->n[0] ? "gt_by_product" : "gt_by_sum", find};
    gt_scan_arguments p = {out->data,
                           in->data,
                           .length = find ? in->count : task->n[2],
                           .inner = find ? 1 : task->n[3],
                           .room = out->size[0],
                           .dims = in->dim};
    for (int d = 0; d < in->dim; d++)
        p.sizes[d] = in->size[d];
    kind.pack = p.inner > 1 ? 1 : GT_MIN(gt_pack_width(task, in->type, p.length), GT_SCAN_RUN);
    int64_t totals = 2 * GT_MIN(BUSY_THREADS, in->count / MIN_STEPS);
    GT_TRY(gt_cuda_workspace(lane, totals * TOTAL_BYTES, (char **)&p.totals));
    return scan(lane, kind, in->count / p.length, p);
}

gt_status gt_cuda_multinomial(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *task = step->task;
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "multinomial.cu", "gt_multinomial"));
    gt_vector weights = gt_vector_of(&task->multinomial->weights);
    gt_grid grid = {task->n[1], GT_MAX(task->n[3], task->n[4]) <= GT_BLOCK ? WARP : 1024, 0};
    return GT_CUDA_RUN(lane, kernel, grid, &task->multinomial->out.data,
                       &task->multinomial->trees.data, &weights, &task->multinomial->uniforms.data,
                       &task->n[0], &task->n[2], &task->n[3], &task->n[4]);
}
