/* What steps do to memory. */
#include "core/step.h"

const gt_view *gt_epilogue_result(const gt_step *step) {
    return step->program->values[step->program->instructions->out].view;
}

const gt_view *gt_epilogue_input(const gt_step *step) {
    for (int v = 0; v < step->program->value_count; v++)
        if (step->program->values[v].origin == GT_LOADED)
            return step->program->values[v].view;
    return NULL;
}

static bool touches_conflict(const gt_touch *a, const gt_touch *b, bool count_dropped) {
    if (!count_dropped && (a->how == GT_TOUCH_DROPPED || b->how == GT_TOUCH_DROPPED))
        return false;
    return (a->how != GT_TOUCH_READ || b->how != GT_TOUCH_READ) &&
           a->view->data < b->view->data + b->view->bytes &&
           b->view->data < a->view->data + a->view->bytes;
}

bool gt_steps_conflict(const gt_step *a, const gt_step *b, bool count_dropped) {
    for (int i = 0; i < a->touch_count; i++)
        for (int j = 0; j < b->touch_count; j++)
            if (touches_conflict(&a->touches[i], &b->touches[j], count_dropped))
                return true;
    return false;
}

int64_t gt_step_bytes(const gt_step *step) {
    int64_t bytes = 0;
    for (int i = 0; i < step->touch_count; i++)
        if (step->touches[i].how != GT_TOUCH_DROPPED)
            bytes += gt_view_traffic(step->touches[i].view);
    return bytes;
}
