/* Group normalisation's table on the CPU. Threads take whole groups. */
#include <math.h>

#include "cpu/kernels.h"
#include "kernels/norm.h"

#define GT_TEMPLATE "kernels/cpu/group_norm.h"
#include "cpu/both_reals.h"

gt_status gt_cpu_group_sums(gt_context *ctx, const gt_task *task) {
    (void)ctx;
    const gt_group_stats_views *v = task->group_stats;
    int64_t group = v->table.size[2] / task->n[0], planes = v->table.size[1] * v->table.size[2];
    void (*run)(const gt_task *, int64_t, int64_t) = task->kind == GT_OP_GROUP_STATS
                                                         ? GT_BY_TYPE(v->input.type, measure_group)
                                                         : GT_BY_TYPE(v->input.type, retrace_group);
#pragma omp parallel for schedule(static) if (v->input.count >= GT_PARALLEL)
    for (int64_t first = 0; first < planes; first += group)
        run(task, first, group);
    if (task->kind == GT_OP_GROUP_GRADS) {
        void (*add)(const gt_task *, int, int) = GT_BY_TYPE(v->input.type, add_samples);
        add(task, GT_PLACE(group_grads, grad_weight), GT_GROUP_DWEIGHT);
        add(task, GT_PLACE(group_grads, grad_bias), GT_GROUP_DBIAS);
    }
    return GT_OK;
}
