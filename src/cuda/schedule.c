/* Chooses how a program is run on a GPU, and collects its kernel's arguments. */
#include <string.h>

#include "cuda/program.h"

enum {
    MAX_WIDTH = 8,
    LINE_BYTES = 128,
    MOST_STREAMS = 12, /* tensors that a thread loads; more would not stay in its registers */
    /* Smaller programs take misaligned elements singly, which saves compiling more kernels. */
    WORTH_REALIGNING = 1 << 13,
    WORTH_TILING = 1 << 16, /* elements of a transposition */
};

static bool is_in_memory(const gt_value *value) {
    return value->origin == GT_LOADED || value->stored;
}

static bool has_total(const gt_program *program) {
    return program->tail_count && program->tails->task->kind == GT_OP_REDUCE_ALL;
}

/* ---- Reaching the values ---- */

/* Whether a vector that starts at element `first` is aligned. */
static bool is_aligned(const gt_view *view, int64_t first, int width) {
    int64_t size = gt_dtype_size(view->type);
    return (uintptr_t)(view->data + first * size) % (uintptr_t)GT_MIN(16, width * size) == 0;
}

static bool has_whole_runs(const gt_view *view, int width) {
    return view->dim == 1 || view->size[view->dim - 1] % width == 0;
}

/* Whether each run of `width` elements is dense, and aligned like the first. */
static bool has_vectors(const gt_view *view, int width) {
    bool fits = view->stride[view->dim - 1] == 1 && has_whole_runs(view, width);
    for (int d = 0; d < view->dim - 1; d++)
        fits &= view->stride[d] % width == 0;
    return fits;
}

static gt_address_form choose_address(const gt_schedule *schedule, const gt_value *value,
                                      const gt_view *view) {
    if (gt_view_is_flat(view))
        return GT_ADDRESS_FLAT;
    if (schedule->form == GT_RUN_FLAT || value->per_row || view->dim != 2 ||
        view->size[1] != schedule->columns)
        return GT_ADDRESS_STRIDED;
    return view->stride[0] == 0 && value->origin == GT_LOADED ? GT_ADDRESS_REPEATED
                                                              : GT_ADDRESS_GRID;
}

static gt_reach choose_reach(const gt_schedule *schedule, const gt_value *value,
                             const gt_value_access *place) {
    const gt_view *view = &place->view;
    int width = schedule->width;
    if (!is_in_memory(value))
        return GT_REACH_NONE;
    if (gt_view_packing(view))
        return GT_REACH_PACKED;
    if (width == 1 || value->per_row)
        return GT_REACH_VECTOR;
    if (view->stride[view->dim - 1] == 0 && value->origin == GT_LOADED &&
        has_whole_runs(view, width))
        return GT_REACH_SAME;
    if (!has_vectors(view, width))
        return GT_REACH_EACH;
    if (is_aligned(view, schedule->lead, width))
        return GT_REACH_VECTOR;
    bool shifts = value->origin == GT_LOADED && place->address != GT_ADDRESS_REPEATED &&
                  schedule->program->count >= WORTH_REALIGNING &&
                  width * gt_dtype_size(view->type) == 16;
    return shifts ? GT_REACH_SHIFTED : GT_REACH_EACH;
}

/* Narrow stores are slow, so the vectors of a misaligned result, such as a layer's part of the flat
 * gradient, start at its first whole cache line. */
static unsigned choose_lead(const gt_schedule *schedule) {
    const gt_program *program = schedule->program;
    const gt_view *out = NULL;
    if (schedule->form != GT_RUN_FLAT || program->tail_count || program->count < WORTH_REALIGNING)
        return 0;
    for (int v = 0; v < program->value_count; v++) {
        const gt_view *view = &schedule->values[v].view;
        if (is_in_memory(&program->values[v]) && (!gt_view_is_flat(view) || gt_view_packing(view)))
            return 0;
        out = !out && program->values[v].stored ? view : out;
    }
    if (!out || is_aligned(out, 0, schedule->width))
        return 0;
    return (unsigned)(-(uintptr_t)out->data % LINE_BYTES) / (unsigned)gt_dtype_size(out->type);
}

/* ---- The arguments ---- */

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

static void add_place(gt_schedule *schedule, gt_value_access *place) {
    const gt_view *view = &place->view;
    place->word = add_word(schedule, (uintptr_t)view->data);
    for (int d = 0; place->address != GT_ADDRESS_FLAT && d < view->dim; d++) {
        add_word(schedule, (uint64_t)view->size[d]);
        add_word(schedule, (uint64_t)view->stride[d]);
    }
}

static void add_scalars(gt_schedule *schedule, const gt_task *task) {
    if (task->kind == GT_OP_REDUCE_DIM) {
        add_scalar(schedule, GT_F64, task->k[0]);
        add_scalar(schedule, GT_F64, task->k[1]);
    } else if (task->kind == GT_OP_POINTWISE) {
        const gt_formula_info *info = gt_formula_of(task->n);
        for (int k = 0, count = gt_formula_scalar_count(info); k < count; k++)
            add_scalar(schedule, (gt_dtype)task->n[1], task->k[k]);
        for (int k = GT_SEED_SCALAR; info->flags & GT_NOISY && k <= GT_CALL_SCALAR; k++)
            add_scalar(schedule, GT_I64, task->k[k]);
    }
}

static void add_pooling(gt_schedule *schedule) {
    const gt_pool_grad_views *pool = schedule->pooling->pool_grad;
    const uint64_t words[] = {
        (uint64_t)pool->grad_input.size[2],  (uint64_t)pool->grad_input.size[3],
        (uint64_t)pool->grad_output.size[2], (uint64_t)pool->grad_output.size[3],
        (uintptr_t)pool->grad_output.data,   (uintptr_t)pool->choice.data,
        (uint64_t)schedule->columns};
    schedule->pooling_word = schedule->word_count;
    for (int i = 0; i < GT_COUNT(words); i++)
        add_word(schedule, words[i]);
}

/* Once the form, the columns and the width are settled. */
static void finish(gt_schedule *schedule) {
    const gt_program *program = schedule->program;
    schedule->lead = choose_lead(schedule);
    schedule->word_count = 0;
    add_word(schedule, (uint64_t)program->count);
    for (int v = 0; v < program->value_count; v++) {
        gt_value_access *place = &schedule->values[v];
        place->address = is_in_memory(&program->values[v])
                             ? choose_address(schedule, &program->values[v], &place->view)
                             : GT_ADDRESS_FLAT;
        place->reach = choose_reach(schedule, &program->values[v], place);
        if (place->reach != GT_REACH_NONE)
            add_place(schedule, place);
    }
    for (int i = 0; i < program->instruction_count; i++) {
        schedule->scalar_word[i] = schedule->word_count;
        add_scalars(schedule, program->instructions[i].task);
    }
    if (schedule->pooling)
        add_pooling(schedule);
    if (has_total(program)) {
        const gt_task *total = program->tails->task;
        bool floating = gt_dtype_is_floating(total->reduce->a.type);
        schedule->total_word = add_scalar(schedule, floating ? GT_F64 : GT_I64, total->k[0]);
    }
}

static void start(gt_schedule *schedule, const gt_program *program, const gt_task *pooling) {
    schedule->program = program;
    schedule->pooling = pooling;
    schedule->columns = program->columns;
    schedule->narrow = program->count < 1 << 30;
    schedule->turns = schedule->group = 1;
    for (int v = 0; v < program->value_count; v++) {
        const gt_view *view = &schedule->values[v].view;
        schedule->values[v].view = gt_value_view(&program->values[v]);
        schedule->narrow &= view->bytes / gt_dtype_size(view->type) < 1 << 30;
    }
}

/* ---- A program that is a kernel by itself ---- */

/* A large program with a value for each channel gains from reading those once. */
static int64_t columns_worth_having(const gt_schedule *schedule) {
    const gt_program *program = schedule->program;
    for (int v = 0; v < program->value_count && program->count >= 1 << 18 && !has_total(program);
         v++) {
        const gt_view *view = &schedule->values[v].view;
        if (is_in_memory(&program->values[v]) && view->dim == 2 &&
            gt_view_is_row(view, view->size[1]) && view->size[1] >= 16)
            return view->size[1];
    }
    return 0;
}

/* Sums down the columns take registers too, and so does each further tensor. */
static void share_lines(gt_schedule *schedule, int streams) {
    int64_t vectors = schedule->columns / schedule->width;
    int most = schedule->program->tail_count || streams > 2 ? 2 : 4;
    while (schedule->group < 1024 &&
           (int64_t)schedule->group * (schedule->group < 16 ? 1 : most) < vectors)
        schedule->group *= 2;
    schedule->turns = (int)GT_CEIL_DIV(vectors, schedule->group);
}

void gt_schedule_alone(gt_schedule *schedule, const gt_program *program, const gt_task *pooling) {
    start(schedule, program, pooling);
    if (!schedule->columns)
        schedule->columns = columns_worth_having(schedule);
    schedule->form = program->by_rows    ? GT_RUN_LINES
                     : schedule->columns ? GT_RUN_ROWS
                                         : GT_RUN_FLAT;
    bool flat = schedule->form == GT_RUN_FLAT, scattered = false;
    int largest = 1, streams = pooling ? 2 : 0;
    for (int v = 0; v < program->value_count; v++) {
        const gt_value *value = &program->values[v];
        const gt_view *view = &schedule->values[v].view;
        if (value->per_row || gt_view_packing(view) ||
            (!is_in_memory(value) && value->origin != GT_ANCHORED) ||
            (!flat && gt_view_is_row(view, schedule->columns)) ||
            (view->stride[view->dim - 1] == 0 && view->count > 1))
            continue;
        largest = GT_MAX(largest, gt_dtype_size(view->type));
        streams += value->origin == GT_LOADED;
        scattered |= view->stride[view->dim - 1] > 1;
    }
    int width = scattered && flat ? 1 : GT_MIN(16 / largest, MAX_WIDTH);
    while (!flat && schedule->columns % width)
        width /= 2;
    schedule->width = width;
    int in_flight = streams * width * largest; /* bytes, for one turn */
    if (program->by_rows)
        share_lines(schedule, streams);
    else if (program->count >= 1 << 19 ||
             program->tail_count) /* else too little to fill the card */
        schedule->turns = in_flight <= 16 && (program->tail_count || !flat || width == 1) ? 4
                          : in_flight <= (flat ? 16 : 48)                                 ? 2
                                                                                          : 1;
    finish(schedule);
}

/* ---- Programs in an anchor's kernel ---- */

static void schedule_beside(gt_schedule *schedule, const gt_program *program, const gt_view *image,
                            int width) {
    start(schedule, program, NULL);
    schedule->form = GT_RUN_ROWS;
    schedule->columns = image->size[1];
    schedule->width = width;
    finish(schedule);
}

static int start_plain(gt_program *plain, const gt_task *task, int operand, gt_origin origin) {
    const gt_view *image = &task->arg[operand];
    gt_program_start(plain, image->count, image->size[1], false);
    return gt_program_value(plain, task, operand, origin);
}

void gt_schedule_input(gt_schedule *schedule, const gt_step *step, int operand, int width,
                       gt_program *plain) {
    bool fused = step->prologue && step->prologue_operand == operand;
    if (!fused) {
        int value = start_plain(plain, step->task, operand, GT_LOADED);
        plain->result = value;
    }
    schedule_beside(schedule, fused ? step->prologue : plain, &step->task->arg[operand], width);
}

void gt_schedule_output(gt_schedule *schedule, const gt_step *step, int operand, int width,
                        gt_program *plain) {
    if (!step->program)
        plain->values[start_plain(plain, step->task, operand, GT_ANCHORED)].stored = true;
    schedule_beside(schedule, step->program ? step->program : plain, &step->task->arg[operand],
                    width);
}

/* ---- Telling programs apart ---- */

#define PUT(number) (*key++ = (char)('0' + (number)))

static char *put_instruction(char *key, const gt_instruction *instruction) {
    const gt_task *task = instruction->task;
    *key++ = ' ';
    PUT(task->kind), PUT(instruction->out);
    for (int j = 0; j < instruction->input_count; j++)
        PUT(instruction->in[j]);
    if (gt_task_part(task) != GT_DOWN_COLUMNS) /* the formula or the reduction */
        PUT(task->n[0] / 32), PUT(task->n[0] % 32);
    if (task->kind != GT_OP_POINTWISE)
        return key;
    PUT(task->n[1]);
    const gt_custom_formula *custom = gt_custom_formula_of(task->n);
    return key + (custom ? sprintf(key, "/%x", (unsigned)custom->serial) : 0);
}

char *gt_schedule_key(const gt_schedule *schedule, char *key) {
    const gt_program *program = schedule->program;
    *key++ = '#';
    PUT(schedule->form), PUT(schedule->narrow), PUT(program->anchored), PUT(program->result);
    for (int v = 0; v < program->value_count; v++) {
        const gt_value *value = &program->values[v];
        const gt_value_access *place = &schedule->values[v];
        *key++ = (char)place->reach;
        if (place->reach == GT_REACH_PACKED)
            PUT(gt_view_packing(&place->view));
        PUT(place->view.type), PUT(value->origin + 4 * value->stored + 8 * value->per_row);
        PUT(place->address == GT_ADDRESS_STRIDED ? 4 + place->view.dim : (int)place->address);
    }
    for (int i = 0; i < program->instruction_count; i++)
        key = put_instruction(key, &program->instructions[i]);
    for (int i = 0; i < program->tail_count; i++)
        key = put_instruction(key, &program->tails[i]);
    return key +
           sprintf(key, "%s", schedule->pooling ? gt_pooling_type(schedule->pooling).text : "");
}

/* ---- What the plan may ask for ---- */

bool gt_is_transposition(const gt_view *from) {
    int last = from->dim - 1;
    return (last == 1 || last == 2) && from->stride[last - 1] == 1 &&
           from->stride[last] == from->size[last - 1] &&
           GT_MIN(from->size[last], from->size[last - 1]) >= 16 &&
           (last == 1 || from->stride[0] == from->size[1] * from->size[2]);
}

/* A large transposition is several times faster alone, through tiles, than among other work. */
static bool drags_transposition(const gt_program *program) {
    for (int i = 0; program->count >= WORTH_TILING && i < program->instruction_count; i++) {
        const gt_task *task = program->instructions[i].task;
        if (task->kind == GT_OP_POINTWISE && task->n[0] == GT_PW_COPY &&
            gt_is_transposition(&task->pointwise->a))
            return program->instruction_count + program->tail_count > 1 || program->anchored >= 0 ||
                   program->result >= 0;
    }
    return false;
}

bool gt_cuda_accepts(gt_lane *lane, const gt_program *program) {
    (void)lane;
    int words = 1 + 7 + 1, streams = 0; /* the count, a pooling's, and a total's */
    for (int v = 0; v < program->value_count; v++) {
        const gt_value *value = &program->values[v];
        words += is_in_memory(value) ? 1 + (value->flat ? 0 : 2 * value->view->dim) : 0;
        streams += value->origin == GT_LOADED && !value->per_row &&
                   gt_view_traffic(value->view) >= value->view->count;
    }
    for (int i = 0; i < program->instruction_count; i++) {
        const gt_task *task = program->instructions[i].task;
        words +=
            2 +
            (task->kind == GT_OP_POINTWISE ? gt_formula_scalar_count(gt_formula_of(task->n)) : 0);
    }
    for (int i = 1; i < program->tail_count; i++) /* the tails share one type of sum */
        if (has_total(program) ||
            gt_dtype_math(program->values[program->tails[i].in[0]].view->type) !=
                gt_dtype_math(program->values[program->tails[0].in[0]].view->type))
            return false;
    return words <= GT_MAX_WORDS && streams <= MOST_STREAMS && !drags_transposition(program);
}
