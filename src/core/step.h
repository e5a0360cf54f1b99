/* Steps: the units that a back end launches, and the table in which it says what it can fuse.
 *
 * A step is prologue, anchor, epilogue. The anchor is a task with a kernel of its own, such as a
 * product, a convolution or a pooling. The prologue is a program that works out one of its inputs,
 * and the epilogue one that takes its result. A step may also be a program with no anchor.
 *
 * A prologue shares no memory with the rest of its step, unless both only read it. */
#ifndef GT_CORE_STEP_H
#define GT_CORE_STEP_H

#include "core/program.h"

typedef struct gt_lane gt_lane;

/* What a step does to a range of memory. */
typedef struct {
    const gt_view *view;
    enum {
        GT_TOUCH_READ,
        GT_TOUCH_WRITE,
        GT_TOUCH_DROPPED, /* the store of a dead value, which the step leaves out */
    } how;
} gt_touch;

typedef struct {
    const gt_task *task; /* the anchor, or else the program's first task */
    int count;           /* of `members` */
    bool anchored;
    bool any_epilogue;          /* its epilogue was taken under GT_EPILOGUE_ANY */
    const gt_program *program;  /* the epilogue, or the whole of a step with no anchor; or NULL */
    const gt_program *prologue; /* or NULL */
    int prologue_operand;       /* of the anchor, which is then not in memory */
    /* Only the plan's steps have these. */
    const gt_task **members; /* every task whose work it does */
    gt_touch *touches;
    int touch_count;
} gt_step;

/* Of an epilogue that is one element-wise task: its result, and its other input or NULL. */
const gt_view *gt_epilogue_result(const gt_step *step);
const gt_view *gt_epilogue_input(const gt_step *step);

/* Whether the steps touch the same addresses, one of them writing. */
bool gt_steps_conflict(const gt_step *a, const gt_step *b, bool count_dropped);

/* Bytes that it reads and writes, each touch once. */
int64_t gt_step_bytes(const gt_step *step);

typedef enum {
    GT_PROLOGUE, /* element-wise tasks on one tensor, with values for each channel */
    /* For a kernel that visits each element of the input once: any program that does not reduce
     * along rows, whose values it may store too. */
    GT_PROLOGUE_STORING,
    GT_EPILOGUE_ANY, /* any program that does not reduce along rows */
    GT_EPILOGUE_ONE, /* one task, of the row's kind and formula */
} gt_fusion_form;

static inline bool gt_form_is_prologue(gt_fusion_form form) {
    return form == GT_PROLOGUE || form == GT_PROLOGUE_STORING;
}

/* What becomes of the anchor's own result under GT_EPILOGUE_ONE. */
typedef enum { GT_RESULT_DROPPED, GT_RESULT_STORED, GT_RESULT_EITHER } gt_result_rule;

/* One row of a back end's table. The plan takes the first that fits. */
typedef struct {
    gt_op_kind anchor;
    int operand; /* the result that an epilogue takes, or the input that a prologue gives */
    gt_fusion_form form;
    /* Any further condition, or NULL. The plan is cached, so of an address it may use only the
     * last four bits. For a prologue it is first asked with no program. */
    bool (*applies)(gt_lane *lane, const gt_task *anchor, const gt_program *program);
    /* For GT_EPILOGUE_ONE: */
    gt_op_kind kind;
    gt_formula formula;
    unsigned inputs; /* the task's operands, as bits, of which one must be the anchor's result */
    gt_result_rule result;
} gt_fusion;

#endif
