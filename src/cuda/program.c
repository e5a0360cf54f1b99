/* Element-wise programs on a GPU: chooses how each is run, and launches it. */
#include "cuda/program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WIDTH = 8, LINE_BYTES = 128 };

/* Smaller programs take misaligned elements singly, which saves compiling more kinds of kernel. */
enum { WORTH_REALIGNING = 1 << 13 };

/* Whether a vector that starts at element `first` is aligned. */
static bool is_aligned(const gt_view *view, int64_t first, int width) {
    int64_t size = gt_dtype_size(view->type);
    return (uintptr_t)(view->data + first * size) % (uintptr_t)GT_MIN(16, width * size) == 0;
}

/* Whether each run of `width` elements is dense, and aligned like the first. */
static bool has_vectors(const gt_view *view, int width) {
    bool fits = view->stride[view->dim - 1] == 1 &&
                (view->dim == 1 || view->size[view->dim - 1] % width == 0);
    for (int d = 0; d < view->dim - 1; d++)
        fits &= view->stride[d] % width == 0;
    return fits;
}

/* Narrow stores are slow, so the vectors of a misaligned result, such as a layer's part of the flat
 * gradient, start at its first whole cache line. */
static unsigned choose_lead(const gt_schedule *schedule) {
    const gt_program *program = schedule->program;
    if (schedule->rows || program->tail || program->count < WORTH_REALIGNING)
        return 0;
    for (int s = 0; s < program->slot_count; s++)
        if (!gt_view_is_flat(&program->slots[s].view))
            return 0;
    const gt_view *out = &program->slots[program->instructions->out].view;
    if (is_aligned(out, 0, schedule->width))
        return 0;
    return (unsigned)(-(uintptr_t)out->data % LINE_BYTES) / (unsigned)gt_dtype_size(out->type);
}

static bool repeats(const gt_schedule *schedule, const gt_slot *slot) {
    return schedule->rows && !slot->store && gt_slot_is_row(slot, schedule->program->columns);
}

static gt_reach choose_reach(const gt_schedule *schedule, const gt_slot *slot) {
    gt_reach best = repeats(schedule, slot) ? GT_REACH_ROW : GT_REACH_VECTOR;
    int width = schedule->width;
    if (width == 1)
        return best;
    if (!has_vectors(&slot->view, width))
        return GT_REACH_EACH;
    if (is_aligned(&slot->view, schedule->lead, width))
        return best;
    bool shifts = best == GT_REACH_VECTOR && !slot->store &&
                  schedule->program->count >= WORTH_REALIGNING &&
                  width * gt_dtype_size(slot->view.type) == 16;
    return shifts ? GT_REACH_SHIFTED : GT_REACH_EACH;
}

static bool sums_channels(const gt_program *program) {
    return program->tail && program->tail->kind != GT_OP_REDUCE_ALL;
}

static void choose_shape(gt_schedule *schedule) {
    const gt_program *program = schedule->program;
    bool total = program->tail && !sums_channels(program), scattered = false;
    schedule->rows = program->head || sums_channels(program) ||
                     (program->columns >= 32 && !total && program->count >= 1 << 18);
    schedule->narrow = program->count < 1 << 30;
    int largest = 1, streams = 0;
    for (int s = 0; s < program->slot_count; s++) {
        const gt_slot *slot = &program->slots[s];
        const gt_view *view = &slot->view;
        bool row = repeats(schedule, slot);
        schedule->narrow &= view->bytes / gt_dtype_size(view->type) < 1 << 30;
        largest = row ? largest : GT_MAX(largest, gt_dtype_size(view->type));
        streams += !row && slot->load;
        scattered |= view->stride[view->dim - 1] > 1;
    }
    int width = scattered && !schedule->rows ? 1 : GT_MIN(16 / largest, MAX_WIDTH);
    while (schedule->rows && program->columns % width)
        width /= 2;
    schedule->width = width;
    schedule->lead = choose_lead(schedule);
    for (int s = 0; s < program->slot_count; s++)
        schedule->reach[s] = choose_reach(schedule, &program->slots[s]);
    if (program->head)
        schedule->reach[0] = GT_REACH_HEAD;
    int in_flight = (streams + (program->head ? 2 : 0)) * width * largest; /* bytes, for one turn */
    schedule->turns = in_flight <= 16 && (program->tail || schedule->rows || width == 1) ? 4
                      : in_flight <= (schedule->rows ? 48 : 16)                          ? 2
                                                                                         : 1;
    if (program->count < 1 << 19 && !program->tail) /* too little work to fill the card */
        schedule->turns = 1;
}

static int add_word(gt_schedule *schedule, uint64_t word) {
    if (schedule->word_count < GT_MAX_WORDS)
        schedule->words[schedule->word_count] = word;
    return schedule->word_count++;
}

static int add_scalar(gt_schedule *schedule, gt_dtype math, gt_scalar k) {
    uint64_t word = math == GT_F32 ? gt_float_to_bits((float)k.value) : (uint64_t)k.whole;
    if (math == GT_F64)
        memcpy(&word, &k.value, sizeof word);
    return add_word(schedule, word);
}

static void collect_words(gt_schedule *schedule) {
    const gt_program *program = schedule->program;
    schedule->word_count = 0;
    add_word(schedule, (uint64_t)program->count);
    for (int s = 0; s < program->slot_count; s++) {
        const gt_view *view = &program->slots[s].view;
        schedule->slot_word[s] = add_word(schedule, (uintptr_t)view->data);
        for (int d = 0; !gt_view_is_flat(view) && d < view->dim; d++) {
            add_word(schedule, (uint64_t)view->size[d]);
            add_word(schedule, (uint64_t)view->stride[d]);
        }
    }
    for (int i = 0; i < program->instruction_count; i++) {
        const gt_task *task = program->instructions[i].task;
        schedule->scalar_word[i] = schedule->word_count;
        for (int k = 0, count = gt_formula_scalar_count(gt_formula_of(task->n)); k < count; k++)
            add_scalar(schedule, (gt_dtype)task->n[1], task->k[k]);
        for (int k = GT_SEED_SCALAR;
             gt_formulas[task->n[0]].flags & GT_NOISY && k <= GT_CALL_SCALAR; k++)
            add_scalar(schedule, GT_I64, task->k[k]);
    }
    schedule->head_word = schedule->word_count;
    if (program->head) {
        const gt_view *arg = program->head->arg;
        const uint64_t words[] = {(uint64_t)arg[0].size[2],  (uint64_t)arg[0].size[3],
                                  (uint64_t)arg[2].size[2],  (uint64_t)arg[2].size[3],
                                  (uintptr_t)arg[2].data,    (uintptr_t)arg[1].data,
                                  (uint64_t)program->columns};
        for (int i = 0; i < GT_COUNT(words); i++)
            add_word(schedule, words[i]);
    }
    if (program->tail)
        schedule->tail_word =
            add_scalar(schedule, gt_dtype_is_floating(program->tail->arg[1].type) ? GT_F64 : GT_I64,
                       program->tail->k[0]);
}

/* All that the source depends on, as printable text. */
static void write_key(const gt_schedule *schedule, char *key) {
    const gt_program *program = schedule->program;
    const gt_task *tail = program->tail;
    *key++ = '#';
#define PUT(number) (*key++ = (char)('0' + (number)))
    PUT(schedule->rows + 2 * schedule->narrow), PUT(schedule->width), PUT(schedule->turns);
    for (int s = 0; s < program->slot_count; s++) {
        const gt_slot *slot = &program->slots[s];
        *key++ = (char)schedule->reach[s];
        PUT(slot->view.type), PUT(slot->load + 2 * slot->store);
        PUT(gt_view_is_flat(&slot->view) ? 0 : slot->view.dim);
    }
    for (int i = 0; i < program->instruction_count; i++) {
        const gt_instruction *instruction = &program->instructions[i];
        *key++ = ' ';
        PUT(instruction->task->n[0] / 32), PUT(instruction->task->n[0] % 32);
        PUT(instruction->task->n[1]), PUT(instruction->out);
        for (int j = 0; j < instruction->input_count; j++)
            PUT(instruction->in[j]);
        const gt_custom_formula *custom = gt_custom_formula_of(instruction->task->n);
        key += custom ? sprintf(key, "/%x", (unsigned)custom->serial) : 0;
    }
    if (tail) {
        *key++ = '!';
        PUT(tail->kind), PUT(sums_channels(program) ? 0 : tail->n[0]);
        PUT(program->tail_in[0]), PUT(program->tail_in[1]);
    }
#undef PUT
    sprintf(key, "%s", program->head ? gt_pooling_type(program->head).text : "");
}

static gt_status find_kernel(gt_cuda_lane *lane, const gt_schedule *schedule,
                             const gt_kernel **out) {
    char key[640], expression[64];
    write_key(schedule, key);
    if ((*out = gt_cuda_known_kernel(lane, key)))
        return GT_OK;
    const gt_task *tail = schedule->program->tail;
    if (schedule->rows)
        snprintf(expression, sizeof expression, "gt_rows<Program, %d, %d, %d>", schedule->width,
                 schedule->turns, tail ? (int)tail->kind - GT_OP_CHANNEL_SUM + 1 : 0);
    else
        snprintf(expression, sizeof expression, "gt_flat%s<Program, %d, %d>", tail ? "_total" : "",
                 schedule->width, schedule->turns);
    char *source = gt_program_source(schedule);
    if (!source)
        return gt_fail(lane->base.ctx, GT_ENOMEM, "out of host memory");
    gt_status status = gt_cuda_add_kernel(lane, out, key, source, expression);
    free(source);
    return status;
}

gt_status gt_cuda_finish_channels(gt_cuda_lane *lane, const gt_task *task,
                                  gt_channel_arguments sums) {
    const gt_view *table = &task->arg[0], *x = &task->arg[1];
    gt_channel_arguments arguments = {.partials = sums.partials,
                                      .sums = sums.sums,
                                      .squares = sums.squares,
                                      .channels = x->data ? x->size[1] : table->size[1],
                                      .parts = sums.parts,
                                      .from_batch = (int)task->n[0],
                                      .fresh = task->fresh,
                                      .k = {task->k[0].value, task->k[1].value}};
    arguments.rows = x->data ? (double)x->count / (double)arguments.channels : 0;
    for (int i = 0; i < gt_op_infos[task->kind].operand_count; i++)
        arguments.operand[i] = gt_vector_of(&task->arg[i]);
    const gt_kernel *kernel;
    GT_TRY(
        gt_cuda_kernel(lane, &kernel, "channels.cu", "gt_finish_%s", gt_op_infos[task->kind].name));
    gt_grid grid = {GT_CEIL_DIV(arguments.channels, GT_CHANNEL_WIDTH), GT_BLOCK, 0};
    return GT_CUDA_RUN(lane, kernel, grid, &arguments);
}

static gt_status run_rows(gt_cuda_lane *lane, const gt_schedule *schedule,
                          const gt_kernel *kernel) {
    const gt_program *program = schedule->program;
    const gt_task *tail = program->tail;
    int64_t vectors = program->columns / schedule->width, strips = GT_CEIL_DIV(vectors, 32);
    gt_rows_arguments arguments = {program->count / program->columns, program->columns,
                                   (unsigned)GT_CEIL_DIV(vectors, strips), (unsigned)strips};
    int64_t tiles =
        GT_CEIL_DIV(arguments.rows, (int64_t)(GT_BLOCK / arguments.across) * schedule->turns);
    arguments.run =
        (unsigned)GT_MAX(1, GT_MIN(4, tiles * strips / (4 * (int64_t)kernel->resident)));
    int64_t parts = GT_CEIL_DIV(tiles, arguments.run);
    if (tail) {
        parts = GT_MAX(1, GT_MIN(tiles, kernel->resident / strips));
        arguments.means = tail->arg[0].data; /* the first row of batch normalisation's table */
        GT_TRY(
            gt_cuda_workspace(lane, parts * program->columns * 16, (char **)&arguments.partials));
    }
    GT_TRY(GT_CUDA_RUN(lane, kernel, ((gt_grid){parts * strips, GT_BLOCK, 0}), schedule->words,
                       &arguments));
    gt_channel_arguments sums = {.partials = arguments.partials, .parts = (int)parts};
    return tail ? gt_cuda_finish_channels(lane, tail, sums) : GT_OK;
}

static gt_status run_flat(gt_cuda_lane *lane, const gt_schedule *schedule,
                          const gt_kernel *kernel) {
    const gt_task *tail = schedule->program->tail;
    gt_grid grid = {GT_CEIL_DIV(schedule->program->count,
                                (int64_t)GT_BLOCK * schedule->width * schedule->turns),
                    GT_BLOCK, 0};
    if (!tail)
        return GT_CUDA_RUN(lane, kernel, grid, schedule->words, &schedule->lead);
    char *totals = tail->arg[0].data;
    int parts = (int)(grid.blocks = GT_MIN(grid.blocks, kernel->resident));
    if (parts > 1)
        GT_TRY(gt_cuda_workspace(lane, grid.blocks * 8, &totals));
    GT_TRY(GT_CUDA_RUN(lane, kernel, grid, schedule->words, &totals));
    if (parts == 1 && lane->mode != GT_COMPILING)
        return GT_OK;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "program.cu", "gt_final_total<%s, %s>",
                          gt_combiner_type((gt_reduction)tail->n[0]), gt_c_type(&tail->arg[0])));
    return GT_CUDA_RUN(lane, kernel, gt_grid_for(1), &tail->arg[0].data, &totals, &parts);
}

/* A lone copy that swaps the last two dimensions of a dense array, as layout changes do. */
static bool is_transposition(const gt_step *step) {
    const gt_task *task = step->tasks;
    if (step->count > 1 || task->kind != GT_OP_POINTWISE || task->n[0] != GT_PW_COPY)
        return false;
    const gt_view *from = &task->arg[1];
    int last = from->dim - 1;
    return gt_view_is_flat(&task->arg[0]) && (last == 1 || last == 2) &&
           from->stride[last - 1] == 1 && from->stride[last] == from->size[last - 1] &&
           GT_MIN(from->size[last], from->size[last - 1]) >= 16 &&
           (last == 1 || from->stride[0] == from->size[1] * from->size[2]);
}

static gt_status run_transposition(gt_cuda_lane *lane, const gt_view *to, const gt_view *from) {
    const int64_t *sides = &from->size[from->dim - 2];
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "program.cu", "gt_transpose<%s, %s>", gt_c_type(to),
                          gt_c_type(from)));
    int64_t tiles =
        to->count / sides[0] / sides[1] * GT_CEIL_DIV(sides[0], 32) * GT_CEIL_DIV(sides[1], 32);
    return GT_CUDA_RUN(lane, kernel, ((gt_grid){tiles, GT_BLOCK, 0}), &to->data, &from->data,
                       &sides[0], &sides[1]);
}

gt_status gt_cuda_program(gt_cuda_lane *lane, const gt_step *step) {
    const gt_task *first = step->tasks, *last = first + step->count - 1;
    if (first->kind == GT_OP_NORM_STATS && !first->arg[1].data)
        return gt_cuda_finish_channels(lane, first, (gt_channel_arguments){0});
    if (is_transposition(step))
        return run_transposition(lane, &first->arg[0], &first->arg[1]);
    gt_program program;
    gt_schedule schedule;
    schedule.program = &program;
    gt_program_build(&program, first, step->count);
    choose_shape(&schedule);
    collect_words(&schedule);
    bool pools_into_total = program.head && program.tail && !sums_channels(&program);
    if (schedule.word_count > GT_MAX_WORDS || pools_into_total) {
        GT_TRY(gt_cuda_program(lane, &(gt_step){first, step->count - 1}));
        return gt_cuda_program(lane, &(gt_step){last, 1});
    }
    const gt_kernel *kernel;
    GT_TRY(find_kernel(lane, &schedule, &kernel));
    return schedule.rows ? run_rows(lane, &schedule, kernel) : run_flat(lane, &schedule, kernel);
}

gt_status gt_cuda_finish_rows(gt_cuda_lane *lane, const gt_view *out, const gt_view *row,
                              bool relu) {
    gt_view all = {out->data, out->block, out->count, out->bytes, out->type, 1, {out->count}, {1}};
    gt_view added[1 + GT_MAX_INPUTS] = {all, all}, rectified[1 + GT_MAX_INPUTS] = {all, all};
    gt_task tasks[] = {
        {GT_OP_POINTWISE, "bias", added, {GT_PW_ADD, gt_dtype_math(out->type)}},
        {GT_OP_POINTWISE, "relu", rectified, {GT_PW_RELU, gt_dtype_math(out->type)}}};
    if (row) {
        added[2] = (gt_view){row->data,
                             row->block,
                             out->count,
                             row->bytes,
                             row->type,
                             2,
                             {out->count / row->count, row->count},
                             {0, 1}};
        gt_view_collapse(&added[2]);
    }
    int count = (row != NULL) + relu;
    return count ? gt_cuda_program(lane, &(gt_step){row ? tasks : tasks + 1, count}) : GT_OK;
}
