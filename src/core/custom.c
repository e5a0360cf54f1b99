/* Ops that users add. */
#include "core/custom.h"

#include <pthread.h>
#include <string.h>

_Static_assert((int)GTRUN_MAX_TENSORS <= GT_MAX_OPERANDS &&
                   (int)GTRUN_MAX_NUMBERS <= GT_MAX_SCALARS && (int)GTRUN_MAX_DIMS == GT_MAX_DIMS,
               "an op record must hold what the public header promises");

static bool are_alike(const gt_op_info *a, const gt_op_info *b) {
    for (int i = 0; i < a->operand_count; i++)
        if (a->operands[i].access != b->operands[i].access)
            return false;
    return a->operand_count == b->operand_count && a->flags == b->flags;
}

gt_status gt_custom_choose_kind(gt_context *ctx, gt_custom *custom) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int count;
    gt_op_info wanted = {"custom", 0, custom->source ? 0 : GT_OP_CPU_ONLY};
    for (int i = 0; i < custom->parameter_count; i++)
        if (custom->parameters[i].access)
            wanted.operands[wanted.operand_count++] =
                (gt_operand_info){"tensor", custom->parameters[i].access, GT_DENSE | GT_OPTIONAL};
    gt_op_info *infos = &gt_op_infos[GT_OP_COUNT];
    int at = 0;
    pthread_mutex_lock(&lock);
    while (at < count && !are_alike(&wanted, &infos[at]))
        at++;
    if (at == count && count < GT_MAX_CUSTOM_KINDS)
        infos[count++] = wanted;
    pthread_mutex_unlock(&lock);
    if (at == GT_MAX_CUSTOM_KINDS)
        return gt_fail(
            ctx, GT_EINVAL,
            "%s: a process's ops may read and write their tensors in at most %d patterns",
            custom->name, GT_MAX_CUSTOM_KINDS);
    custom->kind = (gt_op_kind)(GT_OP_COUNT + at);
    return GT_OK;
}

void gt_custom_arguments(const gt_task *task, gtrun_arguments *out) {
    memset(out, 0, sizeof *out);
    for (int i = 0; i < gt_op_infos[task->kind].operand_count; i++) {
        const gt_view *view = &task->arg[i];
        if (!view->data)
            continue;
        out->tensor[i] = (gtrun_array){view->data, view->count, view->type, view->dim};
        for (int d = 0; d < view->dim; d++)
            out->tensor[i].size[d] = view->size[d];
    }
    for (int i = 0; i < GTRUN_MAX_NUMBERS; i++)
        out->number[i] = task->k[i].value;
}
