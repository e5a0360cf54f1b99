/* Products of a few vectors with a large matrix on the CPU. BLAS would first pack the matrix, and a
 * 16-bit one would have to be converted whole before that. Here it is read once, as it lies. */
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "core/matvec.h"
#include "cpu/blas.h"
#include "cpu/kernels.h"

enum {
    FEW_VECTORS = 8,    /* with more, arithmetic is the limit, and BLAS gets converted panels */
    MOST_VECTORS = 256, /* with more, converting the whole matrix costs little beside that */
    SMALLEST_MATRIX = 1 << 14,
    PANEL = 128, /* the most rows that a thread takes at a time */
    LANES = 16,  /* 32-bit words in a line of the cache */
};

/* ---- Dot products. A word of the matrix holds one float, or two 16-bit ones. ---- */

#define ONE_FLOAT(word, x, j) (gt_bits_to_float(word) * (x)[j])
#define TWO_BFLOATS(word, x, j)                                                                    \
    (gt_bits_to_float((word) << 16) * (x)[j] +                                                     \
     gt_bits_to_float((word)&0xffff0000U) * (x)[LANES + (j)])
#define TWO_HALVES(word, x, j)                                                                     \
    (gt_half_to_float((unsigned short)(word)) * (x)[j] +                                           \
     gt_half_to_float((unsigned short)((word) >> 16)) * (x)[LANES + (j)])

typedef unsigned __attribute__((aligned(1), may_alias)) unaligned_word;

/* The products of some rows with each vector, over their whole lines, into products[vector][PANEL].
 * It reads one row after another: taking neighbouring rows side by side would save loads of the
 * vectors, but halves the speed of memory, whose prefetcher follows one stream in a page. */
typedef void dots_kernel(const gt_matvec *m, const char *row, int count, const float *vectors,
                         float *products);

#define DEFINE_DOTS(name, per_word, term)                                                          \
    GT_VECTORISED static void name(const gt_matvec *m, const char *row, int count,                 \
                                   const float *vectors, float *products) {                        \
        int64_t lines = m->columns / (per_word) / LANES;                                           \
        for (int i = 0; i < count; i++, row += m->matrix_stride * (4 / (per_word))) {              \
            for (int64_t v = 0; v < m->count; v++) {                                               \
                const unaligned_word *words = (const unaligned_word *)row;                         \
                const float *x = vectors + v * m->columns;                                         \
                float sums[LANES] = {0}, quarters[LANES / 4];                                      \
                for (int64_t line = 0; line < lines; line++) {                                     \
                    _Pragma("omp simd") for (int j = 0; j < LANES; j++) sums[j] +=                 \
                        term(words[j], x, j);                                                      \
                    words += LANES;                                                                \
                    x += (int64_t)(per_word)*LANES;                                                \
                }                                                                                  \
                _Pragma("omp simd") for (int j = 0; j < LANES / 4; j++) quarters[j] =              \
                    (sums[j] + sums[j + 4]) + (sums[j + 8] + sums[j + 12]);                        \
                products[v * PANEL + i] =                                                          \
                    (quarters[0] + quarters[1]) + (quarters[2] + quarters[3]);                     \
            }                                                                                      \
        }                                                                                          \
    }

DEFINE_DOTS(dots_of_floats, 1, ONE_FLOAT)
DEFINE_DOTS(dots_of_bfloats, 2, TWO_BFLOATS)
DEFINE_DOTS(dots_of_halves, 2, TWO_HALVES)

static int per_line(gt_dtype type) { return LANES * (int)sizeof(float) / gt_dtype_size(type); }

/* Orders a vector as the kernels for 16 bits want it: each line's even elements, then its odd. */
static void unzip(float *x, int64_t columns) {
    for (int64_t first = 0; first + 2L * LANES <= columns; first += 2L * LANES) {
        float line[2 * LANES];
        for (int j = 0; j < 2 * LANES; j++)
            line[j % 2 * LANES + j / 2] = x[first + j];
        memcpy(x + first, line, sizeof line);
    }
}

/* ---- Panels ---- */

static gt_view vector_at(const char *data, gt_dtype type, int64_t first, int64_t count,
                         int64_t stride) {
    return (gt_view){.data = (char *)data + first * gt_dtype_size(type),
                     .type = type,
                     .dim = 1,
                     .size = {count},
                     .stride = {stride}};
}

static void to_floats(float *out, const char *data, gt_dtype type, int64_t first, int64_t count) {
    gt_view view = vector_at(data, type, first, count, 1);
    const void *values = gt_cpu_load(&view, 0, (int)count, GT_F32, (gt_chunk *)out);
    if (values != out)
        memcpy(out, values, (size_t)count * sizeof *out);
}

/* Each of the two leaves the products of the panel's rows in products[vector][PANEL]. */
static void multiply_directly(const gt_matvec *m, const float *vectors, int64_t first, int count,
                              float *products) {
    dots_kernel *kernel = m->type == GT_F32   ? dots_of_floats
                          : m->type == GT_F16 ? dots_of_halves
                                              : dots_of_bfloats;
    int64_t pitch = m->matrix_stride * gt_dtype_size(m->type);
    int64_t done = m->columns / per_line(m->type) * per_line(m->type);
    kernel(m, m->matrix + first * pitch, count, vectors, products);
    for (int i = 0; i < count && done < m->columns; i++) {
        _Alignas(gt_chunk) float rest[2 * LANES];
        to_floats(rest, m->matrix + (first + i) * pitch, m->type, done, m->columns - done);
        for (int64_t v = 0; v < m->count; v++)
            for (int64_t j = done; j < m->columns; j++)
                products[v * PANEL + i] += rest[j - done] * vectors[v * m->columns + j];
    }
}

static void multiply_by_blas(const gt_matvec *m, float *vectors, int64_t first, int count,
                             float *products) {
    float *panel = products + m->count * PANEL;
    for (int i = 0; i < count; i++)
        to_floats(panel + i * m->columns, m->matrix, m->type, (first + i) * m->matrix_stride,
                  m->columns);
    gt_cpu_multiply(GT_F32, m->count, count, m->columns, gt_whole(1),
                    (gt_matrix){vectors, m->columns, 1}, (gt_matrix){panel, 1, m->columns}, false,
                    (gt_matrix){products, PANEL, 1});
}

static void finish_panel(const gt_matvec *m, int64_t first, int count, float *products) {
    _Alignas(gt_chunk) float bias[PANEL] = {0};
    if (m->bias)
        to_floats(bias, m->bias, m->type, first, count);
    for (int64_t v = 0; v < m->count; v++, products += PANEL) {
        int64_t start = v * m->result_stride[0] + first * m->result_stride[1];
        gt_view result = vector_at(m->result, m->type, start, count, m->result_stride[1]);
        gt_chunk buffer;
        const float *old = m->adds ? gt_cpu_load(&result, 0, count, GT_F32, &buffer) : NULL;
        for (int i = 0; i < count; i++)
            products[i] = (float)m->alpha * products[i] + bias[i] + (old ? old[i] : 0);
        gt_cpu_store(&result, 0, count, GT_F32, products);
    }
}

static bool describe(const gt_task *task, gt_matvec *m) {
    return gt_task_matvec(task, task->gemm->c.type == GT_F32 ? FEW_VECTORS : MOST_VECTORS, m) &&
           m->rows * m->columns >= SMALLEST_MATRIX && m->columns >= 2L * LANES &&
           m->rows >= 4 * m->count && m->columns <= INT32_MAX / PANEL;
}

bool gt_cpu_is_matvec(const gt_task *task) {
    gt_matvec m;
    return task->kind == GT_OP_GEMM && describe(task, &m);
}

gt_status gt_cpu_matvec(gt_context *ctx, const gt_task *task) {
    gt_matvec m;
    describe(task, &m);
    bool direct = m.count <= FEW_VECTORS;
    int threads = m.rows * m.columns < 2L * GT_PARALLEL ? 1 : omp_get_max_threads();
    /* Every thread gets as many panels. */
    int64_t turns = GT_CEIL_DIV(m.rows, (int64_t)threads * PANEL);
    int64_t panel = GT_CEIL_DIV(m.rows, turns * threads);
    int64_t shared = GT_CEIL_DIV(m.count * m.columns, LANES) * LANES;
    int64_t each = (m.count + (direct ? 0 : m.columns)) * PANEL;
    float *vectors;
    GT_TRY(gt_cpu_scratch(ctx, (shared + threads * each) * (int64_t)sizeof(float), &vectors));
    for (int64_t v = 0; v < m.count; v++) {
        to_floats(vectors + v * m.columns, m.vectors, m.type, v * m.vector_stride, m.columns);
        if (direct && m.type != GT_F32)
            unzip(vectors + v * m.columns, m.columns);
    }
#pragma omp parallel for schedule(static) num_threads(threads) if (threads > 1)
    for (int64_t first = 0; first < m.rows; first += panel) {
        int count = (int)GT_MIN(panel, m.rows - first);
        float *products = vectors + shared + omp_get_thread_num() * each;
        if (direct)
            multiply_directly(&m, vectors, first, count, products);
        else
            multiply_by_blas(&m, vectors, first, count, products);
        finish_panel(&m, first, count, products);
    }
    free(vectors);
    return GT_OK;
}
