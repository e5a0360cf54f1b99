/* Launchers of the ops that work along whole lines: scans, sorts and weighted sampling. */
#include "kernels/cuda/lines.h"

#include "cuda/kernel.h"

/* A scan is cut up until it has about BUSY_THREADS, each with at least MIN_STEPS elements. */
enum { WARP = 32, BUSY_THREADS = 1 << 18, MIN_STEPS = 16, TOTAL_BYTES = 8 };

typedef struct {
    const char *type, *wide, *by;
    bool find;
} scan_kind;

/* Scans the parts' totals with the same code, in place; each level is MIN_STEPS times smaller. */
static gt_status scan(gt_cuda_lane *lane, scan_kind kind, int64_t lines, gt_scan_arguments p) {
    int group = p.inner == 1 && p.length >= WARP / 2 ? WARP : 1;
    int64_t parts = GT_MIN(BUSY_THREADS / group / lines, p.length / group / MIN_STEPS);
    p.span = GT_CEIL_DIV(p.length, GT_MAX(parts, 1) * group) * group;
    p.parts = GT_CEIL_DIV(p.length, p.span);
    p.groups = lines * p.parts;
    gt_grid grid = {GT_CEIL_DIV(p.groups * group, GT_BLOCK), GT_BLOCK, 0};
    for (int pass = p.parts > 1 ? 0 : 1; pass < 2; pass++) {
        const gt_kernel *kernel;
        GT_TRY(gt_cuda_kernel(lane, &kernel, "scan.cu", "gt_scan<%s, %s, %s, %d, %s>", kind.type,
                              kind.wide, kind.by, group, kind.find ? "true" : "false"));
        gt_scan_arguments now = p;
        now.out = pass ? p.out : NULL;
        GT_TRY(GT_CUDA_RUN(lane, kernel, grid, &now));
        if (pass)
            break;
        char *rest = p.totals ? (char *)p.totals + p.groups * TOTAL_BYTES : NULL;
        GT_TRY(scan(lane, (scan_kind){kind.wide, kind.wide, kind.by}, lines,
                    (gt_scan_arguments){p.totals, p.totals, rest, 0, p.parts, p.inner}));
    }
    return GT_OK;
}

gt_status gt_cuda_scan(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *task = step->tasks;
    bool find = task->kind == GT_OP_FIND;
    const gt_view *out = find ? &task->find->places : &task->scan->out;
    const gt_view *in = find ? &task->find->in : &task->scan->in;
    scan_kind kind = {gt_c_type(in), gt_dtype_is_floating(out->type) ? "double" : "gt_long",
                      !find && task->n[0] ? "gt_by_product" : "gt_by_sum", find};
    gt_scan_arguments p = {out->data, in->data, .length = find ? in->count : task->n[2],
                           .inner = find ? 1 : task->n[3], .room = out->count};
    int64_t totals = 2 * GT_MIN(BUSY_THREADS, in->count / MIN_STEPS);
    GT_TRY(gt_cuda_workspace(lane, totals * TOTAL_BYTES, (char **)&p.totals));
    return scan(lane, kind, in->count / p.length, p);
}

gt_status gt_cuda_sort(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *task = step->tasks;
    const gt_view *in = &task->sort->in;
    gt_sort_arguments p = {task->sort->values.data,
                           (gt_long *)task->sort->indices.data,
                           in->data,
                           .lines = task->n[1] * task->n[3],
                           .length = task->n[2],
                           .inner = task->n[3],
                           .skipped = task->n[4],
                           .wanted = task->n[4] + task->n[5],
                           .width = 1,
                           .descending = (int)task->n[0]};
    while (p.width < GT_MIN(p.length, GT_SORT_TILE))
        p.width *= 2;
    p.runs = GT_CEIL_DIV(p.length, p.width);
    p.pitch = p.wanted > p.width ? p.length : GT_MIN(p.length, p.runs * p.wanted);
    bool narrow = gt_dtype_size(in->type) <= 4 && p.length <= INT32_MAX;
    const char *word = narrow ? "unsigned" : "gt_ulong";
    int64_t bytes = p.lines * p.pitch * (narrow ? 8 : 16);
    char *buffers;
    GT_TRY(gt_cuda_workspace(lane, bytes * GT_MIN(p.runs - 1, 2), &buffers));

    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "sort.cu", "gt_sort_tiles<%s, %s>", gt_c_type(in), word));
    int64_t threads = GT_MAX(p.width / 2, GT_BLOCK), runs_in_block = 2 * threads / p.width;
    gt_grid grid = {GT_CEIL_DIV(p.lines * p.runs, runs_in_block), (int)threads, 0};
    p.to = buffers;
    GT_TRY(GT_CUDA_RUN(lane, kernel, grid, &p));
    for (; p.runs > 1; p.runs = GT_CEIL_DIV(p.runs, 2), p.width *= 2) {
        p.from = p.to;
        p.to = p.runs == 2 || !buffers ? NULL : p.from == buffers ? buffers + bytes : buffers;
        GT_TRY(
            gt_cuda_kernel(lane, &kernel, "sort.cu", "gt_sort_merge<%s, %s>", gt_c_type(in), word));
        int64_t slots = GT_MIN(p.length, p.runs * GT_MIN(p.wanted, p.width));
        GT_TRY(GT_CUDA_RUN(lane, kernel, gt_grid_for(p.lines * slots), &p));
    }
    return GT_OK;
}

gt_status gt_cuda_multinomial(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *task = step->tasks;
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "multinomial.cu", "gt_multinomial"));
    gt_vector weights = gt_vector_of(&task->multinomial->weights);
    gt_grid grid = {task->n[1], GT_MAX(task->n[3], task->n[4]) <= GT_BLOCK ? WARP : GT_BLOCK, 0};
    return GT_CUDA_RUN(lane, kernel, grid, &task->multinomial->out.data,
                       &task->multinomial->trees.data, &weights, &task->multinomial->uniforms.data,
                       &task->n[0], &task->n[2], &task->n[3], &task->n[4]);
}
