/* The rules of fusion: which neighbouring tasks may share a pass over memory. */
#include "core/step.h"

#include <string.h>

static bool views_touch(const gt_view *a, const gt_view *b) {
    return a->data && b->data && a->data < b->data + b->bytes && b->data < a->data + a->bytes;
}

static bool views_equal(const gt_view *a, const gt_view *b) {
    size_t bytes = (size_t)a->dim * sizeof *a->size;
    return a->data == b->data && a->type == b->type && a->dim == b->dim &&
           memcmp(a->size, b->size, bytes) == 0 && memcmp(a->stride, b->stride, bytes) == 0;
}

static bool is_channel_reduction(gt_op_kind kind) {
    return kind == GT_OP_CHANNEL_SUM || kind == GT_OP_NORM_STATS || kind == GT_OP_NORM_GRADS;
}

bool gt_kind_is_programmable(gt_op_kind kind) {
    return kind == GT_OP_POINTWISE || kind == GT_OP_REDUCE_ALL || kind == GT_OP_POOL_GRAD ||
           is_channel_reduction(kind);
}

bool gt_slot_is_row(const gt_slot *slot, int64_t columns) {
    const gt_view *view = &slot->view;
    return view->dim == 2 && view->stride[0] == 0 && view->stride[1] == 1 &&
           view->size[1] == columns;
}

/* A channels-last image in the order of its memory. */
static gt_view flattened(const gt_view *image) {
    gt_view view = *image;
    view.dim = 1;
    view.size[0] = view.count;
    view.stride[0] = 1;
    return view;
}

/* Whether an operand that is no slot, and so is read or written at any time, disturbs none. */
static bool clear_of_slots(const gt_program *program, const gt_view *view, bool writes) {
    for (int s = 0; s < program->slot_count; s++)
        if ((writes || program->slots[s].store) && views_touch(view, &program->slots[s].view))
            return false;
    return true;
}

/* The slot for a view, or -1 if one pass could not keep its accesses in order. The door has
 * already separated the operands of one task, whose slots start at `own`. */
static int find_slot(gt_program *program, const gt_view *view, bool writes, int own) {
    int found = -1;
    for (int s = 0; s < program->slot_count; s++) {
        const gt_slot *slot = &program->slots[s];
        if (views_equal(view, &slot->view))
            found = s;
        else if (s < own && (writes || slot->store) && views_touch(view, &slot->view))
            return -1;
    }
    const gt_task *head = program->head;
    if (head && writes && (views_touch(view, &head->arg[1]) || views_touch(view, &head->arg[2])))
        return -1;
    if (found >= 0 || program->slot_count == GT_MAX_SLOTS)
        return found;
    gt_slot *slot = &program->slots[program->slot_count];
    memcpy(&slot->view, view, sizeof *view);
    slot->load = !writes;
    slot->store = false;
    return program->slot_count++;
}

static bool add_pointwise(gt_program *program, const gt_task *task) {
    if (program->instruction_count == GT_MAX_INSTRUCTIONS || task->arg[0].count != program->count)
        return false;
    gt_instruction instruction = {.task = task};
    int own = program->slot_count;
    for (int i = 0; i < GT_MAX_INPUTS && task->arg[i + 1].data; i++) {
        instruction.in[instruction.input_count++] =
            find_slot(program, &task->arg[i + 1], false, own);
        if (instruction.in[i] < 0)
            return false;
    }
    instruction.out = find_slot(program, &task->arg[0], true, own);
    if (instruction.out < 0)
        return false;
    program->slots[instruction.out].store = true;
    program->instructions[program->instruction_count++] = instruction;
    return true;
}

static bool add_tail(gt_program *program, const gt_task *task) {
    bool by_channel = is_channel_reduction(task->kind);
    if (!task->arg[1].data || task->arg[1].count != program->count ||
        (by_channel && program->columns && program->columns != task->arg[1].size[1]))
        return false;
    int own = program->slot_count, inputs = 0;
    for (int i = 0; i < gt_op_infos[task->kind].operand_count; i++) {
        const gt_view *view = &task->arg[i];
        gt_layout layout = gt_operand_layout(task->kind, i);
        if (view->data && (layout == GT_PAIRED || layout == GT_IMAGE)) {
            gt_view slot = by_channel ? flattened(view) : *view;
            program->tail_in[inputs] = find_slot(program, &slot, false, own);
            if (program->tail_in[inputs++] < 0)
                return false;
        } else if (!clear_of_slots(program, view, gt_operand_access(task->kind, i) != GT_READ) &&
                   own) {
            return false;
        }
    }
    if (by_channel)
        program->columns = task->arg[1].size[1];
    program->tail = task;
    return true;
}

int gt_program_build(gt_program *program, const gt_task *tasks, int count) {
    bool has_head = tasks->kind == GT_OP_POOL_GRAD;
    program->count = tasks->arg[has_head || tasks->kind == GT_OP_POINTWISE ? 0 : 1].count;
    program->columns = has_head ? tasks->arg[0].size[1] : 0;
    program->head = has_head ? tasks : NULL;
    program->tail = NULL;
    program->tail_in[0] = program->tail_in[1] = -1;
    program->slot_count = program->instruction_count = 0;
    int taken = 0;
    if (has_head) {
        program->slots[program->slot_count++] = (gt_slot){flattened(&tasks->arg[0]), false, true};
        taken++;
    }
    for (; taken < count && !program->tail; taken++) {
        const gt_task *task = &tasks[taken];
        int slots = program->slot_count;
        bool reduces = task->kind == GT_OP_REDUCE_ALL || is_channel_reduction(task->kind);
        if (task->kind == GT_OP_POINTWISE ? !add_pointwise(program, task)
                                          : !reduces || !add_tail(program, task)) {
            program->slot_count = slots;
            program->tail_in[0] = program->tail_in[1] = -1;
            break;
        }
    }
    for (int s = 0; s < program->slot_count && !program->columns; s++) {
        const gt_slot *slot = &program->slots[s];
        if (slot->view.dim == 2 && gt_slot_is_row(slot, slot->view.size[1]))
            program->columns = slot->view.size[1];
    }
    return GT_MAX(taken, 1);
}

static bool rectifies_in_place(const gt_task *task, const gt_view *image) {
    gt_view flat = flattened(image);
    return task->kind == GT_OP_POINTWISE && task->n[0] == GT_PW_RELU &&
           views_equal(&task->arg[0], &flat) && views_equal(&task->arg[1], &flat);
}

int gt_step_length(const gt_task *tasks, int count) {
    if (count > 1 && tasks->kind == GT_OP_CONV && rectifies_in_place(&tasks[1], &tasks->arg[0]))
        return 2;
    if (count > 1 && tasks->kind == GT_OP_CONV && tasks[1].kind == GT_OP_NORM_STATS &&
        tasks[1].arg[1].data && views_equal(&tasks[1].arg[1], &tasks->arg[0]))
        return 2;
    if (count == 1 || !gt_kind_is_programmable(tasks->kind))
        return 1;
    gt_program program;
    return gt_program_build(&program, tasks, count);
}

static bool tasks_conflict(const gt_task *a, const gt_task *b) {
    for (int i = 0; i < gt_op_infos[a->kind].operand_count; i++)
        for (int j = 0; a->arg[i].data && j < gt_op_infos[b->kind].operand_count; j++)
            if (views_touch(&a->arg[i], &b->arg[j]) && (gt_operand_access(a->kind, i) != GT_READ ||
                                                        gt_operand_access(b->kind, j) != GT_READ))
                return true;
    return false;
}

bool gt_steps_conflict(const gt_step *a, const gt_step *b) {
    for (int i = 0; i < a->count; i++)
        for (int j = 0; j < b->count; j++)
            if (tasks_conflict(&a->tasks[i], &b->tasks[j]))
                return true;
    return false;
}

static void move_task(gt_task *tasks, int from, int to) {
    gt_task moved = tasks[from];
    if (from < to)
        memmove(&tasks[from], &tasks[from + 1], (size_t)(to - from) * sizeof *tasks);
    else
        memmove(&tasks[to + 1], &tasks[to], (size_t)(from - to) * sizeof *tasks);
    tasks[to] = moved;
}

static bool is_movable(const gt_task *tasks, int index, int first, int last) {
    for (int i = first; i <= last; i++)
        if (tasks_conflict(&tasks[i], &tasks[index]))
            return false;
    return true;
}

void gt_tasks_gather(gt_task *tasks, int count) {
    enum { REACH = 12, WORTH_SINKING = 1 << 16 };
    int last = count - 1;
    const gt_task *task = &tasks[last];
    bool sums = task->kind == GT_OP_CHANNEL_SUM;
    if (!sums &&
        (task->kind != GT_OP_POINTWISE || task->arg[0].count < WORTH_SINKING || !task->arg[1].data))
        return;
    for (int i = last - 1; i >= 0 && i >= last - REACH; i--) {
        const gt_task *feeder = &tasks[i];
        bool yields = feeder->kind == GT_OP_POINTWISE || (sums && feeder->kind == GT_OP_POOL_GRAD);
        if (!yields || feeder->arg[0].data != task->arg[1].data ||
            feeder->arg[0].count != task->arg[1].count)
            continue;
        /* A bias gradient is asked for after its layer's products, and goes back before them. A
         * residual branch ends before the shortcut runs, and waits for it. */
        if (sums && is_movable(tasks, last, i + 1, last - 1))
            move_task(tasks, last, i + 1);
        else if (!sums && is_movable(tasks, i, i + 1, last - 1))
            move_task(tasks, i, last - 1);
        return;
    }
}
