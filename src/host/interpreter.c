/* Runs a step on the CPU as a GPU would. A register is a dense array of all the value's elements,
 * and each instruction is its task's own CPU kernel, run on registers in place of its operands. */
#include "host/interpreter.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/kernels.h"
#include "cpu/launch.h"

typedef struct {
    gt_context *ctx;
    const gt_program *program;
    char *registers[GT_MAX_VALUES]; /* NULL for a loaded value that is read where it lies */
} machine;

static void free_registers(machine *m) {
    for (int v = 0; m->program && v < m->program->value_count; v++)
        free(m->registers[v]);
}

static void unpack(char *elements, const gt_view *packed, int each) {
    for (int64_t i = 0; i < packed->count; i++)
        elements[i] = (char)((unsigned char)packed->data[i / each] >> i % each & 1);
}

static void pack(const gt_view *packed, const char *elements, int each) {
    memset(packed->data, 0, (size_t)packed->bytes);
    for (int64_t i = 0; i < packed->count; i++)
        ((unsigned char *)packed->data)[i / each] |= (unsigned char)(elements[i] << i % each);
}

static gt_status make_registers(machine *m) {
    for (int v = 0; m->program && v < m->program->value_count; v++) {
        const gt_view *view = m->program->values[v].view;
        bool loaded = m->program->values[v].origin == GT_LOADED;
        int packing = gt_view_packing(view);
        if (!loaded || packing)
            GT_TRY(
                gt_cpu_scratch(m->ctx, view->count * gt_dtype_size(view->type), &m->registers[v]));
        if (loaded && packing)
            unpack(m->registers[v], view, packing);
    }
    return GT_OK;
}

static gt_view register_view(const machine *m, int v) {
    const gt_view *view = m->program->values[v].view;
    return gt_cpu_span(&(gt_view){m->registers[v], .type = view->type}, 0, view->count);
}

/* Points an operand at a value. One that is not paired keeps its own shape, which is dense. */
static void substitute(const machine *m, gt_task *task, int operand, int v) {
    const gt_value *value = &m->program->values[v];
    gt_view *view = &task->arg[operand];
    int64_t count = view->count;
    if (gt_operand_layout(task->kind, operand) != GT_PAIRED) {
        view->data = m->registers[v] ? m->registers[v] : value->view->data;
        return;
    }
    *view = m->registers[v] ? register_view(m, v) : gt_value_view(value);
    if (view->count < count) { /* a value for each row, read beside the elements */
        view->dim = 2;
        view->size[1] = count / view->count;
        view->stride[1] = 0;
        view->count = count;
    }
}

static gt_task copy_of(const gt_task *task, gt_view *views) {
    gt_task copy = *task;
    copy.arg =
        memcpy(views, task->arg, (size_t)gt_op_infos[task->kind].operand_count * sizeof *views);
    return copy;
}

static gt_status run_instruction(const machine *m, const gt_instruction *instruction) {
    gt_view views[GT_MAX_OPERANDS];
    gt_task task = copy_of(instruction->task, views);
    unsigned values = gt_task_values(&task);
    for (int i = 0, inputs = 0, results = 0; values >> i; i++)
        if (values & 1U << i)
            substitute(m, &task, i,
                       gt_task_writes(&task, i) ? instruction->out + results++
                                                : instruction->in[inputs++]);
    return gt_cpu_run(m->ctx, &task);
}

static gt_status run_instructions(const machine *m) {
    for (int i = 0; i < m->program->instruction_count; i++)
        GT_TRY(run_instruction(m, &m->program->instructions[i]));
    for (int i = 0; i < m->program->tail_count; i++)
        GT_TRY(run_instruction(m, &m->program->tails[i]));
    return GT_OK;
}

static void poison(const gt_view *range) {
    if (range->data >= GT_NO_MEMORY || gt_view_packing(range))
        return;
    gt_view views[1 + GT_MAX_INPUTS] = {*range};
    gt_view_collapse(views);
    gt_cpu_pointwise(&(gt_task){GT_OP_POINTWISE,
                                "poison",
                                {views},
                                .n = {GT_PW_FILL, gt_dtype_math(range->type)},
                                .k = {{NAN, -1}}});
}

/* On a GPU one thread stores while another has yet to load. Only the value that a store replaces
 * in place is safe from that, so all other stores spoil their memory before anything is read. */
static void race_stores(const gt_program *program) {
    for (const gt_value *value = program->values; value < program->values + program->value_count;
         value++) {
        bool in_place = false;
        for (const gt_value *load = program->values; load < program->values + program->value_count;
             load++)
            in_place |= load->origin == GT_LOADED && load->view->data == value->view->data &&
                        (value->per_row || load->view->bytes == value->view->bytes);
        if (value->stored && !in_place)
            poison(value->view);
    }
}

static void store(const machine *m) {
    for (int v = 0; m->program && v < m->program->value_count; v++) {
        if (!m->program->values[v].stored)
            continue;
        gt_view to = gt_value_view(&m->program->values[v]), from = register_view(m, v);
        int packing = gt_view_packing(&to);
        if (packing)
            pack(&to, from.data, packing);
        else
            gt_cpu_copy(&to, &from);
    }
}

static gt_status run_anchor(const gt_step *step, const machine *before, const machine *after) {
    gt_view views[GT_MAX_OPERANDS];
    gt_task task = copy_of(step->task, views);
    if (step->prologue) {
        GT_TRY(run_instructions(before));
        substitute(before, &task, step->prologue_operand, step->prologue->result);
    }
    if (step->program) {
        int result = step->program->anchored;
        substitute(after, &task, (int)(step->program->values[result].view - step->task->arg),
                   result);
    }
    return gt_cpu_run(before->ctx, &task);
}

static gt_status run(const gt_step *step, machine *before, machine *after) {
    GT_TRY(make_registers(before));
    GT_TRY(make_registers(after));
    if (step->prologue)
        race_stores(step->prologue);
    if (step->program)
        race_stores(step->program);
    if (step->anchored)
        GT_TRY(run_anchor(step, before, after));
    if (step->program)
        GT_TRY(run_instructions(after));
    for (int i = 0; i < step->touch_count; i++)
        if (step->touches[i].how == GT_TOUCH_DROPPED)
            poison(step->touches[i].view);
    store(before);
    store(after);
    return GT_OK;
}

gt_status gt_host_interpret(gt_context *ctx, const gt_step *step) {
    bool simple = step->count == 1 && step->task->kind != GT_OP_ARG_EXTREME &&
                  step->task->kind != GT_OP_REDUCE_DIM;
    for (int i = 0; i < step->touch_count; i++)
        simple &= !gt_view_packing(step->touches[i].view);
    if (simple) /* it stores all that it computes */
        return gt_cpu_run(ctx, step->task);
    machine before = {ctx, step->prologue}, after = {ctx, step->program};
    gt_status status = run(step, &before, &after);
    free_registers(&before);
    free_registers(&after);
    return status;
}
