/* Programs: tasks that share one pass over memory.
 *
 * A program walks `count` elements. Element i of every value is handled together, in registers: a
 * value is loaded, or comes from the step's anchor, or is the result of an instruction, and only
 * those marked `stored` reach memory. Each value is rounded to its view's type, stored or not, so
 * no result depends on how tasks were grouped.
 *
 * The elements may form rows of `columns`. A program can then reduce along its rows, compute on the
 * results once for each row, and use them again beside the elements: softmax is one program. Its
 * tails are reductions whose results no instruction can use, as they need every row. */
#ifndef GT_CORE_PROGRAM_H
#define GT_CORE_PROGRAM_H

#include "core/op.h"

enum { GT_MAX_VALUES = 64, GT_MAX_INSTRUCTIONS = 40, GT_MAX_TAILS = 4 };

/* A row must fit the registers of the threads that share it. */
enum { GT_LONGEST_ROW = 8192 };

typedef enum { GT_LOADED, GT_COMPUTED, GT_ANCHORED } gt_origin;

typedef struct {
    const gt_view *view; /* where it is, or would be, in memory; see gt_value_view */
    uint8_t origin;
    bool flat;    /* the view has a shape of its own, and is walked in the order of memory */
    bool per_row; /* one number for each row, and not for each element */
    bool stored;
} gt_value;

/* A POINTWISE task; a REDUCE_DIM, ARG_EXTREME, SOFTMAX or SOFTMAX_GRAD along the rows; or as a tail
 * a REDUCE_ALL or a sum by channel. `in` and `out` number values; an ARG_EXTREME's indices are
 * value out + 1. */
typedef struct {
    const gt_task *task;
    int8_t out, input_count, in[GT_MAX_INPUTS];
} gt_instruction;

typedef struct {
    int64_t count, columns; /* no columns: nothing in it needs rows */
    bool by_rows;           /* it reduces along its rows */
    int anchored;           /* the value that the step's anchor yields, or -1 */
    int result;             /* in a prologue, the value that the anchor takes */
    int value_count, instruction_count, tail_count;
    gt_value values[GT_MAX_VALUES];
    gt_instruction instructions[GT_MAX_INSTRUCTIONS], tails[GT_MAX_TAILS];
} gt_program;

/* The part that a task can play in a program. */
typedef enum { GT_NO_PART, GT_ELEMENT_WISE, GT_ALONG_ROWS, GT_DOWN_COLUMNS, GT_TOTAL } gt_part;

gt_part gt_task_part(const gt_task *task);

/* The operands, as bits, that are a program's values when the task plays its part. */
unsigned gt_task_values(const gt_task *task);

/* The elements that such a task walks, and the length of its rows or 0. */
int64_t gt_task_count(const gt_task *task);
int64_t gt_task_columns(const gt_task *task);

/* The value's view, collapsed. */
gt_view gt_value_view(const gt_value *value);

/* Whether a collapsed view repeats one row of `columns` consecutive elements. */
static inline bool gt_view_is_row(const gt_view *view, int64_t columns) {
    return view->dim == 2 && view->stride[0] == 0 && view->stride[1] == 1 &&
           view->size[1] == columns;
}

/* How many rows that repeat it loads, or else how many tensors. Packed ones are too small to count.
 */
int gt_program_loads(const gt_program *program, bool rows);

/* Whether nothing would come of running it, as other steps and recipes do all of its work. */
static inline bool gt_program_is_idle(const gt_program *program) {
    return !program->instruction_count && !program->tail_count &&
           (program->anchored < 0 || !program->values[program->anchored].stored);
}

/* ---- Building one. Each function returns -1 or false when the program is full. ---- */

void gt_program_start(gt_program *program, int64_t count, int64_t columns, bool by_rows);

/* A new value for an operand. A loaded one is shared with an earlier load of the same view. */
int gt_program_value(gt_program *program, const gt_task *task, int operand, gt_origin origin);

/* Adds a task, given the value of each operand that it reads. Its results are not stored. */
bool gt_program_add(gt_program *program, const gt_task *task, const int *operand_values);

/* The program of a few tasks in a row, which store all their results. An operand must either be
 * an earlier one's result exactly, or be clear of it. */
void gt_program_of(gt_program *program, const gt_task *tasks, int count);

#endif
