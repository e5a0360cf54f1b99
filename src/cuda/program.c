/* Launches programs, and compiles the kernels that have one in them. */
#include "cuda/program.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

gt_status gt_cuda_fused_kernel(gt_cuda_lane *lane, const gt_kernel **out, const char *file,
                               const gt_schedule *before, const gt_schedule *after,
                               const char *format, ...) {
    char expression[256], key[sizeof expression + 2 * (size_t)GT_SCHEDULE_KEY_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(expression, sizeof expression, format, arguments);
    va_end(arguments);
    char *end = stpcpy(key, expression);
    end = before ? gt_schedule_key(before, end) : end;
    if (after)
        gt_schedule_key(after, end);
    if ((*out = gt_cuda_known_kernel(lane, key)))
        return GT_OK;

    char *source = NULL;
    size_t size;
    FILE *text = open_memstream(&source, &size);
    if (text) {
        fprintf(text, "#include \"kernels/cuda/%s\"\n", file);
        if (before)
            gt_write_program(text, "Before", before);
        if (after)
            gt_write_program(text, "After", after);
    }
    gt_status status = text && fclose(text) == 0
                           ? gt_cuda_add_kernel(lane, out, key, source, expression)
                           : gt_fail(lane->base.ctx, GT_ENOMEM, "out of host memory");
    free(source);
    return status;
}

/* ---- Sums down the columns ---- */

gt_status gt_cuda_finish_channels(gt_cuda_lane *lane, const gt_task *task,
                                  gt_channel_arguments sums) {
    bool plain = task->kind == GT_OP_REDUCE_DIM, summed = gt_task_part(task) == GT_DOWN_COLUMNS;
    gt_channel_arguments arguments = {
        .partials = sums.partials,
        .sums = sums.sums,
        .squares = sums.squares,
        .channels = summed ? gt_task_columns(task) : task->norm_stats->table.size[1],
        .parts = sums.parts,
        .from_batch = (int)task->n[0],
        .fresh = plain ? GT_BIT(reduce_dim, out) : task->fresh,
        .k = {plain ? 1 / task->k[1].value : task->k[0].value, task->k[1].value}};
    arguments.rows = summed ? (double)gt_task_count(task) / (double)arguments.channels : 0;
    char types[GT_COUNT(arguments.operand) * sizeof ", unsigned char"], *end = types;
    for (int i = 0; i < gt_op_infos[task->kind].operand_count; i++) {
        arguments.operand[i] = task->arg[i].data;
        end = stpcpy(stpcpy(end, i ? ", " : ""), gt_c_type_or_void(&task->arg[i]));
    }
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "channels.cu", "gt_finish_%s<%s>",
                          gt_op_infos[plain ? GT_OP_CHANNEL_SUM : task->kind].name, types));
    gt_grid grid = {GT_CEIL_DIV(arguments.channels, GT_CHANNEL_WIDTH), GT_BLOCK, 0};
    return GT_CUDA_RUN(lane, kernel, grid, &arguments);
}

static int64_t partial_bytes(const gt_sums_arguments *sums) { /* of one tail */
    return sums->parts * sums->columns * 2 * (int64_t)sizeof(double);
}

gt_status gt_cuda_begin_sums(gt_cuda_lane *lane, const gt_schedule *schedule, int64_t parts,
                             gt_sums_arguments *sums) {
    const gt_program *program = schedule->program;
    *sums = (gt_sums_arguments){schedule->columns, parts};
    for (int t = 0; t < program->tail_count; t++)
        if (program->tails[t].task->kind == GT_OP_NORM_GRADS)
            sums->means[t] =
                program->tails[t].task->norm_grads->statistics.data; /* the first row */
    return gt_cuda_workspace(lane, program->tail_count * partial_bytes(sums),
                             (char **)&sums->partials);
}

gt_status gt_cuda_workspace_after_sums(gt_cuda_lane *lane, const gt_schedule *schedule,
                                       gt_sums_arguments *sums, int64_t bytes, char **out) {
    int64_t taken = schedule->program->tail_count * partial_bytes(sums);
    GT_TRY(gt_cuda_workspace(lane, taken + bytes, out));
    sums->partials = *out;
    *out = *out ? *out + taken : NULL;
    return GT_OK;
}

static void end_bulk(gt_cuda_lane *lane, const gt_program *program) {
    const gt_view *late[GT_MAX_LATE_VIEWS];
    int count = 0;
    for (int t = 0; t < program->tail_count; t++) {
        const gt_task *task = program->tails[t].task;
        for (int i = 0; i < gt_op_infos[task->kind].operand_count; i++)
            if (task->arg[i].data && !(gt_task_values(task) & 1U << i))
                late[count++] = &task->arg[i];
    }
    if (count)
        gt_graph_end_bulk(lane, late, count);
}

gt_status gt_cuda_finish_sums(gt_cuda_lane *lane, const gt_schedule *schedule,
                              const gt_sums_arguments *sums) {
    end_bulk(lane, schedule->program);
    for (int t = 0; t < schedule->program->tail_count; t++) {
        const char *partials = sums->partials; /* NULL where kernels are only compiled */
        gt_channel_arguments own = {.partials =
                                        partials ? partials + t * partial_bytes(sums) : NULL,
                                    .parts = (int)sums->parts};
        GT_TRY(gt_cuda_finish_channels(lane, schedule->program->tails[t].task, own));
    }
    return GT_OK;
}

/* ---- The three forms ---- */

static gt_status run_summing(gt_cuda_lane *lane, const gt_schedule *schedule,
                             const gt_kernel *kernel, gt_grid grid, int64_t parts,
                             gt_rows_arguments *arguments) {
    GT_TRY(gt_cuda_begin_sums(lane, schedule, parts, &arguments->sums));
    GT_TRY(GT_CUDA_RUN(lane, kernel, grid, schedule->words, arguments));
    return gt_cuda_finish_sums(lane, schedule, &arguments->sums);
}

static gt_status run_rows(gt_cuda_lane *lane, const gt_schedule *schedule) {
    const gt_program *program = schedule->program;
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_fused_kernel(lane, &kernel, "program.cu", NULL, schedule,
                                "gt_rows<After, %d, %d>", schedule->width, schedule->turns));
    int64_t vectors = schedule->columns / schedule->width;
    int64_t strips = GT_CEIL_DIV(vectors, 32);
    gt_rows_arguments arguments = {.rows = program->count / schedule->columns,
                                   .across = (unsigned)GT_CEIL_DIV(vectors, strips),
                                   .strips = (unsigned)strips};
    int64_t tiles =
        GT_CEIL_DIV(arguments.rows, (int64_t)(GT_BLOCK / arguments.across) * schedule->turns);
    arguments.run =
        (unsigned)GT_MAX(1, GT_MIN(4, tiles * strips / (4 * (int64_t)kernel->resident)));
    int64_t parts = program->tail_count ? GT_MAX(1, GT_MIN(tiles, kernel->resident / strips))
                                        : GT_CEIL_DIV(tiles, arguments.run);
    return run_summing(lane, schedule, kernel, (gt_grid){parts * strips, GT_BLOCK, 0}, parts,
                       &arguments);
}

static gt_status run_lines(gt_cuda_lane *lane, const gt_schedule *schedule) {
    const gt_program *program = schedule->program;
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_fused_kernel(lane, &kernel, "program.cu", NULL, schedule,
                                "gt_lines<After, %d, %d, %d>", schedule->width, schedule->turns,
                                schedule->group));
    int threads = schedule->group > 32 ? schedule->group : GT_BLOCK;
    gt_rows_arguments arguments = {.rows = program->count / schedule->columns};
    int64_t blocks = GT_CEIL_DIV(arguments.rows, threads / schedule->group);
    int64_t enough = (int64_t)lane->gpu->card.multiprocessors * GT_MAX(1, 512 / threads);
    blocks = GT_MIN(blocks, program->tail_count ? enough : 1 << 22);
    return run_summing(lane, schedule, kernel, (gt_grid){blocks, threads, 0}, blocks, &arguments);
}

static gt_status run_flat(gt_cuda_lane *lane, const gt_schedule *schedule) {
    const gt_program *program = schedule->program;
    const gt_kernel *kernel;
    GT_TRY(gt_cuda_fused_kernel(lane, &kernel, "program.cu", NULL, schedule,
                                "gt_flat%s<After, %d, %d>", program->tail_count ? "_total" : "",
                                schedule->width, schedule->turns));
    gt_grid grid = {
        GT_CEIL_DIV(program->count, (int64_t)GT_BLOCK * schedule->width * schedule->turns),
        GT_BLOCK, 0};
    if (!program->tail_count)
        return GT_CUDA_RUN(lane, kernel, grid, schedule->words, &schedule->lead);
    const gt_task *tail = program->tails->task;
    const gt_view *total = &tail->reduce->total;
    char *totals = total->data;
    int parts = (int)(grid.blocks = GT_MIN(grid.blocks, kernel->resident));
    if (parts > 1)
        GT_TRY(gt_cuda_workspace(lane, grid.blocks * 8, &totals));
    GT_TRY(GT_CUDA_RUN(lane, kernel, grid, schedule->words, &totals));
    if (parts == 1 && lane->mode != GT_COMPILING)
        return GT_OK;
    GT_TRY(gt_cuda_kernel(lane, &kernel, "program.cu", "gt_final_total<%s, %s>",
                          gt_combiner_type((gt_reduction)tail->n[0]), gt_c_type(total)));
    return GT_CUDA_RUN(lane, kernel, gt_grid_for(1), &total->data, &totals, &parts);
}

static bool only_transposes(const gt_program *program) {
    const gt_task *task = program->instructions->task;
    return program->instruction_count == 1 && !program->tail_count && program->anchored < 0 &&
           task->kind == GT_OP_POINTWISE && task->n[0] == GT_PW_COPY &&
           gt_view_is_flat(&task->pointwise->out) && gt_is_transposition(&task->pointwise->a);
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

static gt_status run_program(gt_cuda_lane *lane, const gt_program *program,
                             const gt_task *pooling) {
    if (only_transposes(program)) {
        const gt_pointwise_views *copy = program->instructions->task->pointwise;
        return run_transposition(lane, &copy->out, &copy->a);
    }
    gt_schedule schedule;
    gt_schedule_alone(&schedule, program, pooling);
    return schedule.form == GT_RUN_LINES  ? run_lines(lane, &schedule)
           : schedule.form == GT_RUN_ROWS ? run_rows(lane, &schedule)
                                          : run_flat(lane, &schedule);
}

/* ---- Launchers ---- */

gt_status gt_cuda_program(gt_cuda_lane *lane, const gt_step *step) {
    gt_op_kind kind = step->task->kind;
    if (step->count == 1 && (kind == GT_OP_SOFTMAX || kind == GT_OP_SOFTMAX_GRAD))
        return gt_cuda_softmax(lane, step); /* which need not be compiled for each length */
    return run_program(lane, step->program, NULL);
}

/* A batch normalisation that is evaluating has nothing to sum. */
gt_status gt_cuda_norm_table(gt_cuda_lane *lane, const gt_step *step) {
    return gt_cuda_finish_channels(lane, step->task, (gt_channel_arguments){0});
}

/* Each thread gathers its own part of the gradient, so the program's loop serves as the kernel. */
gt_status gt_cuda_pool_grad(gt_cuda_lane *lane, const gt_step *step) {
    gt_program plain;
    if (!step->program) {
        const gt_view *image = &step->task->pool_grad->grad_input;
        gt_program_start(&plain, image->count, image->size[1], false);
        int result =
            gt_program_value(&plain, step->task, GT_PLACE(pool_grad, grad_input), GT_ANCHORED);
        plain.values[result].stored = true;
    }
    return run_program(lane, step->program ? step->program : &plain, step->task);
}

gt_status gt_cuda_run_tasks(gt_cuda_lane *lane, const gt_task *tasks, int count) {
    gt_program program;
    gt_program_of(&program, tasks, count);
    return run_program(lane, &program, NULL);
}

static gt_view flat_view(const gt_view *dense) {
    return gt_value_view(&(gt_value){dense, .flat = true});
}

gt_status gt_cuda_run_epilogue(gt_cuda_lane *lane, const gt_step *step, const gt_view *result) {
    const gt_instruction *instruction = step->program->instructions;
    gt_view views[1 + GT_MAX_INPUTS];
    gt_task task = *instruction->task;
    task.arg = memcpy(views, task.arg, sizeof views);
    for (int i = 0; i < instruction->input_count; i++)
        if (instruction->in[i] == step->program->anchored)
            views[GT_PLACE(pointwise, a) + i] = flat_view(result);
    return gt_cuda_run_tasks(lane, &task, 1);
}

gt_status gt_cuda_finish_rows(gt_cuda_lane *lane, const gt_view *out, const gt_view *row,
                              bool relu) {
    gt_view all = flat_view(out);
    gt_view added[1 + GT_MAX_INPUTS] = {all, all}, rectified[1 + GT_MAX_INPUTS] = {all, all};
    gt_task tasks[] = {
        {GT_OP_POINTWISE, "bias", {added}, {GT_PW_ADD, gt_dtype_math(out->type)}},
        {GT_OP_POINTWISE, "relu", {rectified}, {GT_PW_RELU, gt_dtype_math(out->type)}}};
    if (row) {
        gt_view *repeated = &added[GT_PLACE(pointwise, b)];
        *repeated = *row;
        repeated->count = out->count;
        repeated->dim = 2;
        repeated->size[0] = out->count / row->count, repeated->size[1] = row->count;
        repeated->stride[0] = 0, repeated->stride[1] = 1;
        gt_view_collapse(repeated);
    }
    int count = (row != NULL) + relu;
    return count ? gt_cuda_run_tasks(lane, row ? tasks : tasks + 1, count) : GT_OK;
}
