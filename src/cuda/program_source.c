/* Writes an element-wise program as CUDA C, from the formulas of kernels/pointwise.def. */
#include <stdio.h>
#include <stdlib.h>

#include "cuda/program.h"

const char *gt_combiner_type(gt_reduction reduction) {
    static const char *const names[] = {"gt_by_sum", "gt_by_product", "gt_by_max", "gt_by_min"};
    return names[gt_reductions[reduction].combiner];
}

gt_text gt_pooling_type(const gt_task *task) {
    gt_geometry g = gt_task_geometry(task);
    gt_text out;
    snprintf(out.text, sizeof out.text, "gt_pooling<%s, %d, %d, %d, %d, %d, %d, %d, %d, %d>",
             task->arg[1].data ? gt_c_type(&task->arg[1]) : "unsigned char", g.groups, g.kernel_h,
             g.kernel_w, g.stride_h, g.stride_w, g.pad_h, g.pad_w, g.dilation_h, g.dilation_w);
    return out;
}

/* at<s>(p, i): the address of element i of a slot. */
static void write_address(FILE *out, const gt_schedule *schedule, int s) {
    const gt_view *view = &schedule->program->slots[s].view;
    int word = schedule->slot_word[s];
    fprintf(out, "GT_INLINE %s *at%d(const Words &p, Index i) {\n  Index offset = 0;\n",
            gt_c_type(view), s);
    if (gt_view_is_flat(view) || schedule->reach[s] == GT_REACH_ROW) {
        fputs("  offset = i;\n", out);
    } else {
        for (int d = view->dim - 1; d > 0; d--)
            fprintf(out,
                    "  offset += i %% (Index)p.at[%d] * (Index)p.at[%d]; i /= (Index)p.at[%d];\n",
                    word + 1 + 2 * d, word + 2 + 2 * d, word + 1 + 2 * d);
        fprintf(out, "  offset += i * (Index)p.at[%d];\n", word + 2);
    }
    fprintf(out, "  return (%s *)p.at[%d] + offset;\n}\n", gt_c_type(view), word);
}

static void write_members(FILE *out, const gt_schedule *schedule, bool rows) {
    for (int s = 0; s < schedule->program->slot_count; s++)
        if ((schedule->reach[s] == GT_REACH_ROW) == rows)
            fprintf(out, "  gt_pack<%s, N> s%d;\n", gt_c_type(&schedule->program->slots[s].view),
                    s);
}

static void write_loads(FILE *out, const gt_schedule *schedule, bool rows) {
    const gt_program *program = schedule->program;
    for (int s = 0; s < program->slot_count; s++) {
        gt_reach reach = schedule->reach[s];
        int word = schedule->head_word;
        if (reach == GT_REACH_HEAD && !rows)
            fprintf(
                out,
                "    using P = %s;\n"
                "    s0 = P::backward<%s, N>(make_int4(p.at[%d], p.at[%d], p.at[%d], p.at[%d]),\n"
                "      (const %s *)p.at[%d], (const P::choice_type *)p.at[%d], row, "
                "(Index)p.at[%d], column);\n",
                gt_pooling_type(program->head).text, gt_c_type(&program->slots[0].view), word,
                word + 1, word + 2, word + 3, gt_c_type(&program->slots[0].view), word + 4,
                word + 5, word + 6);
        else if (!program->slots[s].load || (reach == GT_REACH_ROW) != rows)
            continue;
        else if (reach == GT_REACH_EACH)
            fprintf(out, "    GT_UNROLL for (int j = 0; j < N; j++) s%d.at[j] = *at%d(p, i + j);\n",
                    s, s);
        else
            fprintf(out, "    s%d = gt_load%s<N>(at%d(p, i));\n", s,
                    reach == GT_REACH_SHIFTED ? "_shifted" : "", s);
    }
}

static void write_stores(FILE *out, const gt_schedule *schedule) {
    for (int s = 0; s < schedule->program->slot_count; s++) {
        if (!schedule->program->slots[s].store)
            continue;
        if (schedule->reach[s] == GT_REACH_EACH)
            fprintf(out, "    GT_UNROLL for (int j = 0; j < N; j++) *at%d(p, i + j) = s%d.at[j];\n",
                    s, s);
        else
            fprintf(out, "    gt_store(at%d(p, i), s%d);\n", s, s);
    }
}

static void write_inputs(FILE *out, const gt_schedule *schedule, const int *slots, int count) {
    for (int i = 0; i < count && slots[i] >= 0; i++)
        fprintf(out, "      const real %c = gt_as<real>(%ss%d.at[j]);\n", 'a' + i,
                schedule->reach[slots[i]] == GT_REACH_ROW ? "row." : "", slots[i]);
}

static void write_scalar(FILE *out, gt_dtype math, int index, int word) {
    fprintf(out, "      const real k%d = %s(p.at[%d]);\n", index,
            math == GT_F32   ? "gt_bits_to_float"
            : math == GT_F64 ? "__longlong_as_double"
                             : "(gt_long)",
            word);
}

static void write_instruction(FILE *out, const gt_schedule *schedule, int index) {
    const gt_instruction *instruction = &schedule->program->instructions[index];
    gt_dtype math = (gt_dtype)instruction->task->n[1];
    const gt_formula_info *info = gt_formula_of(instruction->task->n);
    int word = schedule->scalar_word[index], scalars = gt_formula_scalar_count(info);
    fprintf(out, "    GT_UNROLL for (int j = 0; j < N; j++) { /* %s */\n      using real = %s;\n",
            info->id, gt_dtypes[math].c_name);
    write_inputs(out, schedule, instruction->in, instruction->input_count);
    for (int k = 0; k < scalars; k++)
        write_scalar(out, math, k, word + k);
    if (info->flags & GT_NOISY)
        fprintf(out, "      const gt_noise noise = gt_philox(p.at[%d], p.at[%d], i + j);\n",
                word + scalars, word + scalars + 1);
    else if (info->flags & GT_POSITIONAL)
        fputs("      const gt_long position = i + j;\n", out);
    fprintf(out, "      s%d.at[j] = gt_as<%s>((real)(%s));\n    }\n", instruction->out,
            gt_c_type(&schedule->program->slots[instruction->out].view),
            math == GT_I64 ? info->whole_source : info->real_source);
}

/* Sums of a vector's terms are formed in the arithmetic type, and only then widened. */
static void write_terms(FILE *out, const gt_schedule *schedule, gt_dtype math) {
    const gt_program *program = schedule->program;
    const gt_reduction_info *info = &gt_reductions[program->tail->n[0]];
    fprintf(out,
            "  __device__ __forceinline__ Total terms(const Words &p) const {\n"
            "    using real = %s;\n    real total = By::none<real>();\n"
            "    GT_UNROLL for (int j = 0; j < N; j++) {\n",
            program->tail->n[0] == GT_RED_SUM || math == GT_I64 ? gt_dtypes[math].c_name
                                                                : "double");
    write_inputs(out, schedule, program->tail_in, 2);
    write_scalar(out, math == GT_I64 ? GT_I64 : GT_F64, 0, schedule->tail_word);
    fprintf(out, "      total = By::of(total, (real)(%s));\n    }\n    return total;\n  }\n",
            math == GT_I64 ? info->whole_source : info->real_source);
}

char *gt_program_source(const gt_schedule *schedule) {
    const gt_program *program = schedule->program;
    const int *summed = program->tail_in;
    gt_dtype math = program->tail ? gt_dtype_math(program->slots[summed[0]].view.type) : GT_F32;
    bool total = program->tail && program->tail->kind == GT_OP_REDUCE_ALL;
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    fprintf(out,
            "#include \"kernels/cuda/program.cu\"\nstruct Program {\nusing Index = %s;\n"
            "using Summed = %s;\nusing Total = gt_wide<Summed>;\nusing By = %s;\n"
            "struct Words { gt_ulong at[%d]; };\n",
            schedule->narrow ? "unsigned" : "gt_ulong", gt_dtypes[math].c_name,
            gt_combiner_type(total ? (gt_reduction)program->tail->n[0] : GT_RED_SUM),
            schedule->word_count);
    for (int s = 0; s < program->slot_count; s++)
        write_address(out, schedule, s);
    fputs("template <int N> struct Row {\n", out);
    write_members(out, schedule, true);
    fputs("  __device__ __forceinline__ void load(const Words &p, Index i) {\n", out);
    write_loads(out, schedule, true);
    fputs("  }\n};\ntemplate <int N> struct Values {\n", out);
    write_members(out, schedule, false);
    fputs("  __device__ __forceinline__ void load(const Words &p, Index i, Index row, Index "
          "column) {\n",
          out);
    write_loads(out, schedule, false);
    fputs("  }\n  __device__ __forceinline__ void compute(const Words &p, const Row<N> &row, Index "
          "i) {\n",
          out);
    for (int i = 0; i < program->instruction_count; i++)
        write_instruction(out, schedule, i);
    fputs("  }\n  __device__ __forceinline__ void store(const Words &p, Index i) const {\n", out);
    write_stores(out, schedule);
    fputs("  }\n", out);
    if (total)
        write_terms(out, schedule, math);
    else if (program->tail)
        fprintf(out,
                "  __device__ __forceinline__ Summed summed(int which, int j) const {\n"
                "    return which ? gt_open(s%d.at[j]) : gt_open(s%d.at[j]);\n  }\n",
                summed[summed[1] >= 0], summed[0]);
    fputs("};\n};\n", out);
    if (fclose(out) == 0)
        return text;
    free(text);
    return NULL;
}
