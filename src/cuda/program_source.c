/* Writes a program as CUDA C, from the formulas of kernels/pointwise.def and reductions.def.
 * kernels/cuda/program.cuh says what the kernels expect of the result. */
#include "cuda/program.h"

const char *gt_combiner_type(gt_reduction reduction) {
    static const char *const names[] = {"gt_by_sum", "gt_by_product", "gt_by_max", "gt_by_min"};
    return names[gt_reductions[reduction].combiner];
}

gt_text gt_pooling_type(const gt_task *task) {
    const gt_view *choice =
        task->kind == GT_OP_POOL ? &task->pool->choice : &task->pool_grad->choice;
    gt_geometry g = gt_task_geometry(task);
    gt_text out;
    snprintf(out.text, sizeof out.text, "gt_pooling<%s, %d, %d, %d, %d, %d, %d, %d, %d, %d>",
             choice->data ? gt_c_type(choice) : "unsigned char", g.groups, g.kernel_h, g.kernel_w,
             g.stride_h, g.stride_w, g.pad_h, g.pad_w, g.dilation_h, g.dilation_w);
    return out;
}

/* ---- Values ---- */

/* The struct that holds a value. */
typedef enum { IN_VALUES, IN_ROW, IN_LINE } home;

static home home_of(const gt_schedule *schedule, int v) {
    return schedule->program->values[v].per_row                 ? IN_LINE
           : schedule->values[v].address == GT_ADDRESS_REPEATED ? IN_ROW
                                                                : IN_VALUES;
}

static const char *type_of(const gt_schedule *schedule, int v) {
    return gt_c_type(&schedule->values[v].view);
}

/* Element j of turn h. */
static gt_text element_of(const gt_schedule *schedule, int v) {
    gt_text out;
    home where = home_of(schedule, v);
    if (where == IN_LINE)
        snprintf(out.text, sizeof out.text, "line.v%d.at[0]", v);
    else
        snprintf(out.text, sizeof out.text, "%s[h].v%d.at[j]",
                 where == IN_ROW ? "repeated" : "values", v);
    return out;
}

static void write_address(FILE *out, const gt_schedule *schedule, int v) {
    const gt_value_access *place = &schedule->values[v];
    int word = place->word; /* then a size and a stride for each dimension */
    fprintf(out, "GT_INLINE %s *at%d(const Words &p, Index i, Index row, Index column) {\n",
            type_of(schedule, v), v);
    if (place->reach == GT_REACH_PACKED) {
        fprintf(out, "  Index offset = i / %d;\n", gt_view_packing(&place->view));
    } else if (place->address == GT_ADDRESS_FLAT) {
        fputs("  Index offset = i;\n", out);
    } else if (place->address != GT_ADDRESS_STRIDED) {
        fprintf(out, "  Index offset = row * (Index)p.at[%d] + column * (Index)p.at[%d];\n",
                word + 2, word + 4);
    } else {
        fputs("  Index offset = 0;\n", out);
        for (int d = place->view.dim - 1; d > 0; d--)
            fprintf(out,
                    "  offset += i %% (Index)p.at[%d] * (Index)p.at[%d]; i /= (Index)p.at[%d];\n",
                    word + 1 + 2 * d, word + 2 + 2 * d, word + 1 + 2 * d);
        fprintf(out, "  offset += i * (Index)p.at[%d];\n", word + 2);
    }
    fprintf(out, "  return (%s *)p.at[%d] + offset;\n}\n", type_of(schedule, v), word);
}

static void write_pooling(FILE *out, const gt_schedule *schedule, int v) {
    int word = schedule->pooling_word;
    fprintf(out,
            "    using P = %s;\n"
            "    v%d = P::backward<%s, N>(make_int4(p.at[%d], p.at[%d], p.at[%d], p.at[%d]),\n"
            "      (const %s *)p.at[%d], (const P::choice_type *)p.at[%d], row, (Index)p.at[%d], "
            "column);\n",
            gt_pooling_type(schedule->pooling).text, v, type_of(schedule, v), word, word + 1,
            word + 2, word + 3, type_of(schedule, v), word + 4, word + 5, word + 6);
}

static bool stays_as_loaded(const gt_schedule *schedule, int v) {
    const gt_value *value = &schedule->program->values[v];
    return value->origin == GT_LOADED && !value->stored && home_of(schedule, v) == IN_VALUES &&
           schedule->values[v].reach == GT_REACH_VECTOR;
}

/* For a value that is in memory as bits, how many share a byte; else 0. */
static int packing_of(const gt_schedule *schedule, int v) {
    const gt_value_access *place = &schedule->values[v];
    return place->reach == GT_REACH_PACKED ? gt_view_packing(&place->view) : 0;
}

static bool stays_packed(const gt_schedule *schedule, int v) {
    return packing_of(schedule, v) && schedule->program->values[v].origin == GT_LOADED;
}

static void write_member(FILE *out, const gt_schedule *schedule, int v) {
    if (stays_packed(schedule, v))
        fprintf(out, "  gt_bits<%d, N> v%d;\n", packing_of(schedule, v), v);
    else
        fprintf(out, "  gt_%s<%s, N> v%d;\n", stays_as_loaded(schedule, v) ? "loaded" : "pack",
                type_of(schedule, v), v);
}

static void write_load(FILE *out, const gt_schedule *schedule, int v) {
    gt_reach reach = schedule->values[v].reach;
    if (stays_packed(schedule, v))
        fprintf(out, "    v%d.load(at%d(p, i, row, column), i);\n", v, v);
    else if (stays_as_loaded(schedule, v))
        fprintf(out, "    v%d.load(at%d(p, i, row, column));\n", v, v);
    else if (reach == GT_REACH_EACH)
        fprintf(out,
                "    GT_UNROLL for (int j = 0; j < N; j++) v%d.at[j] = *at%d(p, i + j, row, column "
                "+ j);\n",
                v, v);
    else
        fprintf(out, "    v%d = gt_load%s<N>(at%d(p, i, row, column));\n", v,
                reach == GT_REACH_SHIFTED ? "_shifted"
                : reach == GT_REACH_SAME  ? "_same"
                                          : "",
                v);
}

static void write_store(FILE *out, const gt_schedule *schedule, int v) {
    if (packing_of(schedule, v))
        fprintf(out, "    gt_bits<%d, N>::store(at%d(p, i, row, column), i, v%d);\n",
                packing_of(schedule, v), v, v);
    else if (schedule->values[v].reach == GT_REACH_EACH)
        fprintf(out,
                "    GT_UNROLL for (int j = 0; j < N; j++) *at%d(p, i + j, row, column + j) = "
                "v%d.at[j];\n",
                v, v);
    else
        fprintf(out, "    gt_store(at%d(p, i, row, column), v%d);\n", v, v);
}

static void write_holder(FILE *out, const gt_schedule *schedule, const char *name, home which) {
    static const char place[] = "(const Words &p, Index i, Index row, Index column)";
    const gt_program *program = schedule->program;
    fprintf(out, "template <int N> struct %s {\n", name);
    for (int v = 0; v < program->value_count; v++)
        if (home_of(schedule, v) == which)
            write_member(out, schedule, v);
    fprintf(out, "  GT_MEMBER void load%s {\n", place);
    for (int v = 0; v < program->value_count; v++) {
        if (home_of(schedule, v) == which && program->values[v].origin == GT_LOADED)
            write_load(out, schedule, v);
        else if (which == IN_VALUES && v == program->anchored && schedule->pooling)
            write_pooling(out, schedule, v);
    }
    fprintf(out, "  }\n  GT_INLINE void prefetch%s {\n", place);
    for (int v = 0; which == IN_VALUES && v < program->value_count; v++)
        if (stays_as_loaded(schedule, v) || stays_packed(schedule, v))
            fprintf(out, "    gt_prefetch(at%d(p, i, row, column));\n", v);
    fprintf(out, "  }\n  GT_MEMBER void store%s const {\n", place);
    for (int v = 0; v < program->value_count; v++)
        if (home_of(schedule, v) == which && program->values[v].stored)
            write_store(out, schedule, v);
    fputs("  }\n", out);
    if (which == IN_VALUES && (program->anchored >= 0 || program->result >= 0))
        fprintf(out, "  GT_MEMBER auto &joint() { return v%d; }\n",
                GT_MAX(program->anchored, program->result));
    fputs("};\n", out);
}

/* ---- Instructions ---- */

static void write_inputs(FILE *out, const gt_schedule *schedule,
                         const gt_instruction *instruction) {
    for (int i = 0; i < instruction->input_count; i++)
        fprintf(out, "    const real %c = gt_as<real>(%s);\n", 'a' + i,
                element_of(schedule, instruction->in[i]).text);
}

static void write_scalar(FILE *out, gt_dtype held_as, int index, int word) {
    fprintf(out, "    const real k%d = %s(p.at[%d]);\n", index,
            held_as == GT_F32   ? "gt_bits_to_float"
            : held_as == GT_F64 ? "__longlong_as_double"
                                : "(gt_long)",
            word);
}

static void write_result(FILE *out, const gt_schedule *schedule, int v, const char *expression) {
    fprintf(out, "    %s = gt_as<%s>((real)(%s));\n", element_of(schedule, v).text,
            type_of(schedule, v), expression);
}

static void write_element_wise(FILE *out, const gt_schedule *schedule, int index) {
    const gt_instruction *instruction = &schedule->program->instructions[index];
    gt_dtype math = (gt_dtype)instruction->task->n[1];
    const gt_formula_info *info = gt_formula_of(instruction->task->n);
    bool per_row = home_of(schedule, instruction->out) == IN_LINE;
    int word = schedule->scalar_word[index], scalars = gt_formula_scalar_count(info);
    fprintf(out, "  %s{ /* %s */\n    using real = %s;\n", per_row ? "" : "GT_EACH_HELD ", info->id,
            gt_dtypes[math].c_name);
    if (gt_dtype_is_half(schedule->values[instruction->out].view.type))
        fputs("    constexpr bool gt_rough = true;\n", out);
    write_inputs(out, schedule, instruction);
    for (int k = 0; k < scalars; k++)
        write_scalar(out, math, k, word + k);
    if (info->flags & GT_POSITIONAL)
        fprintf(out, "    const gt_long position = %s;\n",
                per_row ? "row" : "i + h * GROUP * N + j");
    if (info->flags & GT_NOISY)
        fprintf(out, "    const gt_noise noise = gt_philox(p.at[%d], p.at[%d], position);\n",
                word + scalars, word + scalars + 1);
    write_result(out, schedule, instruction->out,
                 math == GT_I64 ? info->whole_source : info->real_source);
    fputs("  }\n", out);
}

/* Leaves in `total` the terms of the thread's elements, combined. */
static void write_share(FILE *out, const gt_schedule *schedule, const gt_instruction *instruction,
                        const char *by, const char *total, const char *term) {
    fprintf(out, "    real %s = %s::none<real>();\n    GT_EACH_HELD if (h * GROUP * N < left) {\n",
            total, by);
    write_inputs(out, schedule, instruction);
    fprintf(out, "    %s = %s::of(%s, (real)(%s));\n    }\n", total, by, total, term);
}

/* The same of a whole row's. */
static void write_across(FILE *out, const gt_schedule *schedule, const gt_instruction *instruction,
                         const char *by, const char *total, const char *term) {
    write_share(out, schedule, instruction, by, total, term);
    fprintf(out, "    %s = gt_across<%s, GROUP>(%s);\n", total, by, total);
}

/* Products, and sums for a wider result such as a norm's, could leave the range of a float. Most
 * cards are slow at doubles, so a thread tries its share of such a sum in floats first. */
static void write_reduction(FILE *out, const gt_schedule *schedule, int index) {
    const gt_instruction *instruction = &schedule->program->instructions[index];
    const gt_task *task = instruction->task;
    const gt_reduction_info *info = &gt_reductions[task->n[0]];
    bool wide = info->combiner == GT_BY_PRODUCT || task->reduce_dim->out.type == GT_F64;
    gt_dtype math = gt_dtype_math(task->reduce_dim->in.type);
    const char *by = gt_combiner_type((gt_reduction)task->n[0]);
    int word = schedule->scalar_word[index];
    fprintf(out,
            "  { /* %s */\n    using real = %s;\n    auto share = [&](auto zero) {\n"
            "    using real = decltype(zero);\n",
            info->id, gt_dtypes[wide ? GT_F64 : math].c_name);
    write_scalar(out, GT_F64, 0, word);
    write_share(out, schedule, instruction, by, "total", info->real_source);
    fputs("    return total;\n    };\n", out);
    for (int k = 0; k < 2; k++)
        write_scalar(out, GT_F64, k, word + k);
    bool tries = wide && math == GT_F32 && info->combiner != GT_BY_PRODUCT;
    fputs(tries ? "    real own = share(0.0F);\n"
                  "    if ((float)k0 != k0 || !gt_is_mid_range(own)) own = share(0.0);\n"
                : "    real own = share(real());\n",
          out);
    fprintf(out, "    real total = gt_across<%s, GROUP>(own);\n", by);
    write_result(out, schedule, instruction->out, "total / k1");
    fputs("  }\n", out);
}

/* The first extreme wins, and so does the first NaN. */
static void write_extreme(FILE *out, const gt_schedule *schedule,
                          const gt_instruction *instruction) {
    const gt_task *task = instruction->task;
    fprintf(out, "  {\n    using real = %s;\n",
            gt_dtypes[gt_dtype_math(task->arg_extreme->in.type)].c_name);
    write_across(out, schedule, instruction, task->n[0] ? "gt_by_max" : "gt_by_min", "top", "a");
    write_result(out, schedule, instruction->out, "top");
    bool wanted = schedule->program->values[instruction->out + 1].stored;
    for (const gt_instruction *later = instruction;
         later < schedule->program->instructions + schedule->program->instruction_count; later++)
        for (int i = 0; i < later->input_count; i++)
            wanted |= later->in[i] == instruction->out + 1;
    if (wanted) {
        write_across(out, schedule, instruction, "gt_by_min", "place",
                     "a == top || a != a ? column + h * GROUP * N + j + 1 : 1e9F");
        write_result(out, schedule, instruction->out + 1, "place");
    }
    fputs("  }\n", out);
}

static void write_softmax(FILE *out, const gt_schedule *schedule,
                          const gt_instruction *instruction) {
    bool logarithm = instruction->task->n[0];
    fprintf(out, "  {\n    using T = %s;\n    using real = gt_math<T>;\n",
            type_of(schedule, instruction->out));
    const char *result;
    if (instruction->task->kind == GT_OP_SOFTMAX) {
        write_across(out, schedule, instruction, "gt_by_max", "top", "a");
        fputs("    real raised[HELD][N];\n", out);
        write_across(out, schedule, instruction, "gt_by_sum", "sum",
                     "raised[h][j] = gt_exp_for<T>(a - top)");
        fprintf(out, "    sum = %s;\n", logarithm ? "log(sum)" : "1 / sum");
        result = logarithm ? "a - top - sum" : "raised[h][j] * sum";
    } else { /* a is the gradient, and b the forward pass's result */
        write_across(out, schedule, instruction, "gt_by_sum", "sum", logarithm ? "a" : "a * b");
        result = logarithm ? "a - gt_exp_for<T>(b) * sum" : "b * (a - sum)";
    }
    fputs("    GT_EACH_HELD {\n", out);
    write_inputs(out, schedule, instruction);
    write_result(out, schedule, instruction->out, result);
    fputs("    }\n  }\n", out);
}

static void write_compute(FILE *out, const gt_schedule *schedule) {
    const gt_program *program = schedule->program;
    fputs("template <int N, int HELD, int GROUP>\n"
          "GT_INLINE void compute(const Words &p, Values<N> *values, const Row<N> *repeated,\n"
          "    Line<1> &line, Index i, Index row, Index column, int left) {\n",
          out);
    for (int i = 0; i < program->instruction_count; i++) {
        gt_op_kind kind = program->instructions[i].task->kind;
        if (kind == GT_OP_POINTWISE)
            write_element_wise(out, schedule, i);
        else if (kind == GT_OP_REDUCE_DIM)
            write_reduction(out, schedule, i);
        else if (kind == GT_OP_ARG_EXTREME)
            write_extreme(out, schedule, &program->instructions[i]);
        else
            write_softmax(out, schedule, &program->instructions[i]);
    }
    fputs("}\n", out);
}

/* ---- Tails ---- */

static void write_total(FILE *out, const gt_schedule *schedule, gt_dtype math) {
    const gt_instruction *tail = schedule->program->tails;
    const gt_reduction_info *info = &gt_reductions[tail->task->n[0]];
    fprintf(out,
            "using By = %s;\ntemplate <class real, int N>\n"
            "GT_INLINE real terms(const Words &p, const Values<N> *values) {\n"
            "  real total = By::none<real>();\n  constexpr int h = 0;\n"
            "  GT_UNROLL for (int j = 0; j < N; j++) {\n",
            gt_combiner_type((gt_reduction)tail->task->n[0]));
    write_inputs(out, schedule, tail);
    write_scalar(out, math == GT_I64 ? GT_I64 : GT_F64, 0, schedule->total_word);
    fprintf(out, "    total = By::of(total, (real)(%s));\n  }\n  return total;\n}\n",
            math == GT_I64 ? info->whole_source : info->real_source);
    /* A product may leave a float's range and come back, and a mean needs all its digits. */
    fprintf(out,
            "GT_INLINE bool suits_floats(const Words &p) {\n"
            "  double k0 = __longlong_as_double(p.at[%d]);\n  return %s && (float)k0 == k0;\n}\n",
            schedule->total_word, info->combiner == GT_BY_PRODUCT ? "false" : "true");
}

static void write_sums(FILE *out, const gt_schedule *schedule) {
    const gt_program *program = schedule->program;
    fprintf(out,
            "static constexpr int TAILS = %d;\nGT_INLINE constexpr int sums(int tail) {\n  return",
            program->tail_count);
    for (int t = 0; t < program->tail_count; t++) {
        gt_op_kind kind = program->tails[t].task->kind;
        fprintf(out, " tail == %d ? GT_SUMS_%s :", t,
                kind == GT_OP_NORM_STATS   ? "MOMENTS"
                : kind == GT_OP_NORM_GRADS ? "GRADIENT"
                                           : "PLAIN");
    }
    fputs(" 0;\n}\ntemplate <int N>\n"
          "GT_INLINE Summed summed(const Values<N> *values, const Row<N> *repeated, const Line<1> "
          "&line,\n"
          "    int tail, int which, int j) {\n  constexpr int h = 0;\n",
          out);
    for (int t = 0; t < program->tail_count; t++)
        for (int i = 0; i < program->tails[t].input_count; i++)
            fprintf(out, "  if (tail == %d && which == %d) return gt_open(%s);\n", t, i,
                    element_of(schedule, program->tails[t].in[i]).text);
    fputs("  return 0;\n}\n", out);
}

void gt_write_program(FILE *out, const char *name, const gt_schedule *schedule) {
    const gt_program *program = schedule->program;
    gt_dtype math = program->tail_count
                        ? gt_dtype_math(program->values[program->tails->in[0]].view->type)
                        : GT_F32;
    fprintf(
        out,
        "struct %s {\nusing Index = %s;\nusing Summed = %s;\nstruct Words { gt_ulong at[%d]; };\n",
        name, schedule->narrow ? "unsigned" : "gt_ulong", gt_dtypes[math].c_name,
        schedule->word_count);
    for (int v = 0; v < program->value_count; v++)
        if (schedule->values[v].reach != GT_REACH_NONE)
            write_address(out, schedule, v);
    write_holder(out, schedule, "Values", IN_VALUES);
    write_holder(out, schedule, "Row", IN_ROW);
    write_holder(out, schedule, "Line", IN_LINE);
    write_compute(out, schedule);
    if (program->tail_count && program->tails->task->kind == GT_OP_REDUCE_ALL)
        write_total(out, schedule, math);
    else
        write_sums(out, schedule);
    fputs("};\n", out);
}
