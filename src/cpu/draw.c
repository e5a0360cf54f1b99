/* Filling a CPU tensor from a generator. The elements are, bit for bit, those that drawing one
 * number after another would give, whatever the number of threads.
 *
 * Uniform, Bernoulli and normal numbers take one word each. So the words of a whole batch are
 * generated first, which is quick, and threads then turn them into numbers a chunk at a time. */
#include <stdlib.h>

#include "cpu/kernels.h"
#include "cpu/normals.h"

enum { BATCH = 1 << 18 }; /* words; they stay in cache */

/* k holds the bounds, then the least and the greatest number to give. */
GT_VECTORISED static void uniforms(double *out, const uint32_t *words, int count,
                                   const gt_scalar *k) {
    double low = k[0].value, width = k[1].value - low, least = k[2].value, most = k[3].value;
#pragma omp simd
    for (int i = 0; i < count; i++) {
        double value = gt_word_unit(words[i]) * width + low;
        value = value < least ? least : value;
        out[i] = value > most ? most : value;
    }
}

GT_VECTORISED static void bernoullis(double *out, const uint32_t *words, int count, double chance) {
#pragma omp simd
    for (int i = 0; i < count; i++)
        out[i] = gt_word_unit(words[i]) < chance ? 1.0 : 0.0;
}

static void fill_chunk(const gt_task *task, const gt_view *out, int64_t first, int count,
                       const uint32_t *words) {
    gt_chunk chunk;
    if (task->n[0] == GT_DRAW_UNIFORM)
        uniforms(chunk.f64, words, count, task->k);
    else if (task->n[0] == GT_DRAW_BERNOULLI)
        bernoullis(chunk.f64, words, count, task->k[0].value);
    else if (out->type == GT_F64)
        gt_exact_normals(chunk.f64, words, count, task->k[0].value, task->k[1].value);
    else
        gt_float_normals(chunk.f64, words, count, task->k[0].value, task->k[1].value);
    gt_cpu_store(out, first, count, GT_F64, &chunk);
}

static gt_status fill_in_bulk(gt_context *ctx, const gt_task *task, const gt_view *out,
                              int64_t begin, int64_t end) {
    uint32_t *words;
    GT_TRY(gt_cpu_scratch(ctx, GT_MIN(BATCH, end - begin) * (int64_t)sizeof *words, &words));
    for (; begin < end; begin += BATCH) {
        int64_t count = GT_MIN(BATCH, end - begin);
        gt_generator_words(task->host, words, count);
#pragma omp parallel for schedule(static) if (count >= GT_PARALLEL)
        for (int64_t at = 0; at < count; at += GT_CHUNK)
            fill_chunk(task, out, begin + at, (int)GT_MIN(GT_CHUNK, count - at), words + at);
    }
    free(words);
    return GT_OK;
}

static void fill_one_by_one(const gt_task *task, const gt_view *out, int64_t begin, int64_t end) {
    bool floating = gt_dtype_is_floating(out->type);
    for (int64_t first = begin; first < end; first += GT_CHUNK) {
        int count = (int)GT_MIN(GT_CHUNK, end - first);
        gt_chunk chunk;
        for (int i = 0; i < count; i++) {
            gt_scalar drawn = gt_generator_draw(task->host, (gt_distribution)task->n[0], task->k);
            if (floating)
                chunk.f64[i] = drawn.value;
            else
                chunk.i64[i] = drawn.whole;
        }
        gt_cpu_store(out, first, count, floating ? GT_F64 : GT_I64, &chunk);
    }
}

gt_status gt_cpu_draw(gt_context *ctx, const gt_task *task) {
    gt_view out = gt_cpu_span(&task->arg[0], 0, task->arg[0].count);
    if (task->n[0] == GT_DRAW_UNIFORM || task->n[0] == GT_DRAW_BERNOULLI)
        return fill_in_bulk(ctx, task, &out, 0, out.count);
    /* Normals come in pairs, of which the generator may hold half before and after. */
    int64_t done = 0;
    if (task->n[0] == GT_DRAW_NORMAL && out.count > 2) {
        int64_t begin = ((const gt_generator *)task->host)->has_spare != 0;
        /* The last pair is drawn singly, which leaves even the state's spare number the same. */
        done = begin + (out.count - begin - 1) / 2 * 2;
        fill_one_by_one(task, &out, 0, begin);
        GT_TRY(fill_in_bulk(ctx, task, &out, begin, done));
    }
    fill_one_by_one(task, &out, done, out.count);
    return GT_OK;
}
