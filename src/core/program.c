/* What a task is to a program, and the building of programs. */
#include "core/program.h"

/* All ops along a dimension have the integers outer, length and inner from n[1] on. */
enum { OUTER = 1, LENGTH, INNER };

/* A plain sum over the leading dimension is a sum by channel, if it has enough of both. */
static bool sums_columns(const gt_task *task) {
    return task->kind == GT_OP_REDUCE_DIM && task->n[0] == GT_RED_SUM && task->n[OUTER] == 1 &&
           task->n[LENGTH] >= 32 && task->n[INNER] >= 4 && task->n[INNER] <= 256 * task->n[LENGTH];
}

/* The operand whose elements a task walks. */
static const gt_view *walked(const gt_task *task) {
    switch (task->kind) {
    case GT_OP_REDUCE_ALL:
        return &task->reduce->a;
    case GT_OP_REDUCE_DIM:
        return &task->reduce_dim->in;
    case GT_OP_ARG_EXTREME:
        return &task->arg_extreme->in;
    case GT_OP_SOFTMAX:
        return &task->softmax->input;
    case GT_OP_SOFTMAX_GRAD:
        return &task->softmax_grad->output;
    case GT_OP_CHANNEL_SUM:
        return &task->channel_sum->input;
    case GT_OP_NORM_STATS:
        return &task->norm_stats->input;
    case GT_OP_NORM_GRADS:
        return &task->norm_grads->input;
    default:
        return &task->pointwise->out;
    }
}

gt_part gt_task_part(const gt_task *task) {
    switch (task->kind) {
    case GT_OP_POINTWISE:
        return GT_ELEMENT_WISE;
    case GT_OP_REDUCE_ALL:
        return GT_TOTAL;
    case GT_OP_CHANNEL_SUM:
    case GT_OP_NORM_STATS:
    case GT_OP_NORM_GRADS:
        return walked(task)->data ? GT_DOWN_COLUMNS : GT_NO_PART;
    case GT_OP_REDUCE_DIM:
    case GT_OP_ARG_EXTREME:
    case GT_OP_SOFTMAX:
    case GT_OP_SOFTMAX_GRAD:
        if (!gt_dtype_is_floating(walked(task)->type))
            return GT_NO_PART;
        if (task->n[INNER] == 1 && task->n[LENGTH] > 1 && task->n[LENGTH] <= GT_LONGEST_ROW)
            return GT_ALONG_ROWS;
        return sums_columns(task) ? GT_DOWN_COLUMNS : GT_NO_PART;
    default:
        return GT_NO_PART;
    }
}

unsigned gt_task_values(const gt_task *task) {
    gt_part part = gt_task_part(task);
    unsigned values = 0;
    for (int i = 0; part != GT_NO_PART && i < gt_op_infos[task->kind].operand_count; i++) {
        gt_layout layout = gt_operand_layout(task->kind, i);
        if (task->arg[i].data && (part == GT_ALONG_ROWS || layout == GT_PAIRED ||
                                  layout == GT_IMAGE || &task->arg[i] == walked(task)))
            values |= 1U << i;
    }
    return values;
}

int64_t gt_task_count(const gt_task *task) { return walked(task)->count; }

int64_t gt_task_columns(const gt_task *task) {
    gt_part part = gt_task_part(task);
    if (part == GT_DOWN_COLUMNS)
        return task->kind == GT_OP_REDUCE_DIM ? task->n[INNER] : walked(task)->size[1];
    return part == GT_ALONG_ROWS ? task->n[LENGTH] : 0;
}

gt_view gt_value_view(const gt_value *value) {
    gt_view view = *value->view;
    if (value->flat) {
        view.size[0] = view.count;
        view.stride[0] = view.dim = 1;
    }
    return view;
}

int gt_program_loads(const gt_program *program, bool rows) {
    int count = 0;
    for (const gt_value *value = program->values; value < program->values + program->value_count;
         value++)
        count += value->origin == GT_LOADED && !gt_view_packing(value->view) &&
                 gt_view_is_row(value->view, program->columns) == rows;
    return count;
}

void gt_program_start(gt_program *program, int64_t count, int64_t columns, bool by_rows) {
    program->count = count;
    program->columns = columns;
    program->by_rows = by_rows;
    program->anchored = program->result = -1;
    program->value_count = program->instruction_count = program->tail_count = 0;
}

static bool is_same_place(const gt_value *a, const gt_value *b) {
    const gt_view *x = a->view, *y = b->view;
    if (x->block != y->block || x->offset != y->offset || x->data != y->data ||
        x->type != y->type || x->count != y->count)
        return false;
    return a->flat || b->flat ? a->flat == b->flat : gt_views_walk_alike(x, y);
}

static gt_value value_for(const gt_program *program, const gt_task *task, int operand,
                          gt_origin origin) {
    const gt_view *view = &task->arg[operand];
    bool flat = gt_operand_layout(task->kind, operand) != GT_PAIRED || gt_view_is_flat(view);
    return (gt_value){view, (uint8_t)origin, flat, view->count != program->count, false};
}

int gt_program_value(gt_program *program, const gt_task *task, int operand, gt_origin origin) {
    gt_value value = value_for(program, task, operand, origin);
    for (int v = 0; origin == GT_LOADED && v < program->value_count; v++)
        if (program->values[v].origin == GT_LOADED && is_same_place(&value, &program->values[v]))
            return v;
    if (program->value_count == GT_MAX_VALUES)
        return -1;
    if (origin == GT_ANCHORED)
        program->anchored = program->value_count;
    program->values[program->value_count] = value;
    return program->value_count++;
}

bool gt_program_add(gt_program *program, const gt_task *task, const int *operand_values) {
    gt_part part = gt_task_part(task);
    bool tail = part == GT_DOWN_COLUMNS || part == GT_TOTAL;
    if (tail ? program->tail_count == GT_MAX_TAILS
             : program->instruction_count == GT_MAX_INSTRUCTIONS)
        return false;
    gt_instruction instruction = {task, -1};
    unsigned values = gt_task_values(task);
    for (int i = 0; values >> i; i++) {
        if (!(values & 1U << i))
            continue;
        bool reads = gt_operand_access(task->kind, i) == GT_READ;
        int value = reads ? operand_values[i] : gt_program_value(program, task, i, GT_COMPUTED);
        if (value < 0)
            return false;
        if (reads)
            instruction.in[instruction.input_count++] = (int8_t)value;
        else if (instruction.out < 0)
            instruction.out = (int8_t)value;
    }
    if (tail)
        program->tails[program->tail_count++] = instruction;
    else
        program->instructions[program->instruction_count++] = instruction;
    return true;
}

static int latest_value(gt_program *program, const gt_task *task, int operand) {
    gt_value wanted = value_for(program, task, operand, GT_LOADED);
    for (int v = program->value_count - 1; v >= 0; v--)
        if (is_same_place(&wanted, &program->values[v]))
            return v;
    return gt_program_value(program, task, operand, GT_LOADED);
}

void gt_program_of(gt_program *program, const gt_task *tasks, int count) {
    const gt_task *last = &tasks[count - 1];
    gt_program_start(program, gt_task_count(last), gt_task_columns(last),
                     gt_task_part(last) == GT_ALONG_ROWS);
    for (const gt_task *task = tasks; task <= last; task++) {
        int inputs[GT_MAX_OPERANDS] = {0};
        unsigned values = gt_task_values(task);
        for (int i = 0; values >> i; i++)
            if (values & 1U << i && gt_operand_access(task->kind, i) == GT_READ)
                inputs[i] = latest_value(program, task, i);
        gt_program_add(program, task, inputs);
    }
    for (int v = 0; v < program->value_count; v++)
        program->values[v].stored = program->values[v].origin == GT_COMPUTED;
}
