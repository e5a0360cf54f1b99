/* Steps: the units that a back end launches, each one task or several fused ones. */
#ifndef GT_CORE_STEP_H
#define GT_CORE_STEP_H

#include "core/op.h"

enum { GT_MAX_SLOTS = 20, GT_MAX_INSTRUCTIONS = 16 };

/* A tensor that a program reads or writes. Element i of every slot is handled together. */
typedef struct {
    gt_view view; /* collapsed */
    bool load, store;
} gt_slot;

/* slot[out] = formula(slot[in]...), rounded to that slot's type. */
typedef struct {
    const gt_task *task;
    int out, in[GT_MAX_INPUTS], input_count;
} gt_instruction;

/* Element-wise work done in one pass over memory. */
typedef struct {
    int64_t count;
    /* Above 0 when the elements are rows of this many channels: a head or tail needs that, and a
     * slot that repeats one row can then be read once. */
    int64_t columns;
    const gt_task *head; /* a POOL_GRAD that yields slot 0, or NULL */
    const gt_task *tail; /* a reduction over the slots tail_in, or NULL */
    int tail_in[2];      /* -1 where absent */
    int slot_count, instruction_count;
    gt_slot slots[GT_MAX_SLOTS];
    gt_instruction instructions[GT_MAX_INSTRUCTIONS];
} gt_program;

/* Either tasks that form a program, or one other task. A CONV may come with a second task: the
 * ReLU that overwrites its result, or the NORM_STATS of that result. */
typedef struct {
    const gt_task *tasks;
    int count;
} gt_step;

/* Whether tasks of this kind run as programs. */
bool gt_kind_is_programmable(gt_op_kind kind);

/* Starts a program with the first task and takes as many of the rest as may join it without
 * changing any result. Returns how many it took. */
int gt_program_build(gt_program *program, const gt_task *tasks, int count);

/* How many of the tasks form the next step. */
int gt_step_length(const gt_task *tasks, int count);

/* Moves the last task, or the one that feeds it, so that the two become neighbours and can fuse.
 * Only passes over tasks that touch none of the same memory. */
void gt_tasks_gather(gt_task *tasks, int count);

/* Whether the steps touch the same bytes, one of them writing. */
bool gt_steps_conflict(const gt_step *a, const gt_step *b);

/* Whether the slot repeats one row of `columns` consecutive elements. */
bool gt_slot_is_row(const gt_slot *slot, int64_t columns);

#endif
