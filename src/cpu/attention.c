/* Attention on the CPU. It converts 16-bit operands itself, a head at a time, since most of a cache
 * may be unused. */
#include <float.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/vector_math.h"

#include "core/attention.h"
#include "cpu/blas.h"
#include "cpu/kernels.h"

enum { BAND = 64 }; /* queries whose scores are held at once */

/* Some queries of one head, against all the keys that any of them sees. */
typedef struct {
    int64_t pair;
    int first_query, rows, first_key, columns;
    gt_band seen;
} band_of_scores;

#define GT_TEMPLATE "kernels/cpu/attention.h"
#include "cpu/both_reals.h"

/* What one thread works with. The buffers are dense, and of the arithmetic type. */
typedef struct {
    const gt_attention_problem *p;
    gt_dtype type, math;
    gt_band seen;
    int first_key, keys;                       /* those that any query sees */
    char *key, *value, *grad_key, *grad_value; /* a row for each of those keys */
    char *query, *grad_output, *result;        /* a row for each query of a band */
    char *weights, *slopes;                    /* a band of scores */
} worker;

/* Shares out `memory`, which may be NULL, among the buffers. Returns how much they take. */
static int64_t lay_out(worker *w, char *memory) {
    int64_t rows = GT_MIN(BAND, w->p->queries), used = 0;
    int64_t of_keys = (int64_t)w->keys * w->p->depth, of_queries = rows * w->p->depth;
    bool backward = w->p->grad_output.data;
    struct {
        char **buffer;
        int64_t count;
    } parts[] = {{&w->key, of_keys},
                 {&w->value, of_keys},
                 {&w->grad_key, backward * of_keys},
                 {&w->grad_value, backward * of_keys},
                 {&w->query, of_queries},
                 {&w->grad_output, of_queries},
                 {&w->result, of_queries},
                 {&w->weights, rows * w->keys},
                 {&w->slopes, backward * rows * w->keys}};
    for (int i = 0; i < GT_COUNT(parts); i++) {
        *parts[i].buffer = memory ? memory + used : NULL;
        used += GT_CEIL_DIV(parts[i].count * gt_dtype_size(w->math), 64) * 64;
    }
    return used;
}

/* ---- Rows of a head, to and from the arithmetic type ---- */

typedef struct {
    int64_t pair;
    int sharers, first, count;
} row_range;

static gt_view view_of(const worker *w, const gt_heads *tensor, row_range rows) {
    int64_t start = gt_head_start(w->p, tensor, rows.pair, rows.sharers) + rows.first * tensor->row;
    return (gt_view){.data = (char *)tensor->data + start * gt_dtype_size(w->type),
                     .type = w->type,
                     .dim = 2,
                     .size = {rows.count, w->p->depth},
                     .stride = {tensor->row, 1}};
}

static gt_matrix dense(void *data, int64_t columns) { return (gt_matrix){data, columns, 1}; }

static gt_matrix from_row(const worker *w, gt_matrix matrix, int64_t row) {
    matrix.data = (char *)matrix.data + row * matrix.row_stride * gt_dtype_size(w->math);
    return matrix;
}

/* Where they lie if BLAS can take them there, and otherwise in the buffer. */
static gt_matrix load(const worker *w, const gt_heads *tensor, row_range rows, char *buffer) {
    gt_view view = view_of(w, tensor, rows);
    int depth = w->p->depth;
    if (w->type == w->math && tensor->row >= depth)
        return (gt_matrix){view.data, tensor->row, 1};
    for (int i = 0; i < rows.count; i += BAND)
        gt_cpu_load(&view, (int64_t)i * depth, GT_MIN(BAND, rows.count - i) * depth, w->math,
                    from_row(w, dense(buffer, depth), i).data);
    return dense(buffer, depth);
}

static void store(const worker *w, const gt_heads *tensor, row_range rows, char *buffer) {
    gt_view view = view_of(w, tensor, rows);
    int depth = w->p->depth;
    for (int i = 0; i < rows.count; i += BAND)
        gt_cpu_store(&view, (int64_t)i * depth, GT_MIN(BAND, rows.count - i) * depth, w->math,
                     from_row(w, dense(buffer, depth), i).data);
}

static void clear(const worker *w, char *buffer, int64_t rows) {
    memset(buffer, 0, (size_t)(rows * w->p->depth * gt_dtype_size(w->math)));
}

/* ---- A band of queries. `key` and `value` start at its first key; it leaves w->result. ---- */

static void find_weights(const worker *w, const band_of_scores *b, gt_matrix query, gt_matrix key) {
    const gt_attention_problem *p = w->p;
    if (b->rows == 1)
        GT_BY_TYPE(w->math, score_one)(p, query.data, key, b->columns, w->weights);
    else if (b->columns > 0)
        gt_cpu_multiply(w->math, b->rows, b->columns, p->depth, gt_real(p->scale), query,
                        gt_matrix_turned(key), false, dense(w->weights, b->columns));
    GT_BY_TYPE(w->math, find_weights)(p, b, w->weights);
}

static void forward_band(const worker *w, const band_of_scores *b, gt_matrix value) {
    const gt_attention_problem *p = w->p;
    GT_BY_TYPE(w->math, drop_band)(p, b, w->weights);
    if (b->rows == 1)
        GT_BY_TYPE(w->math, mix_one)(p, w->weights, value, b->columns, w->result);
    else
        gt_cpu_multiply(w->math, b->rows, p->depth, b->columns, gt_whole(1),
                        dense(w->weights, b->columns), value, false, dense(w->result, p->depth));
}

static void backward_band(const worker *w, const band_of_scores *b, gt_matrix query, gt_matrix key,
                          gt_matrix value) {
    const gt_attention_problem *p = w->p;
    gt_scalar scale = gt_real(p->scale), one = gt_whole(1);
    gt_matrix weights = dense(w->weights, b->columns), slopes = dense(w->slopes, b->columns);
    gt_matrix grad_output =
        load(w, &p->grad_output, (row_range){b->pair, 1, b->first_query, b->rows}, w->grad_output);
    gt_cpu_multiply(w->math, b->rows, b->columns, p->depth, one, grad_output,
                    gt_matrix_turned(value), false, slopes);
    GT_BY_TYPE(w->math, drop_band)(p, b, w->slopes);
    GT_BY_TYPE(w->math, find_slopes)(p, b, w->weights, w->slopes);
    if (p->grad_bias)
        return;
    GT_BY_TYPE(w->math, drop_band)(p, b, w->weights);
    int skipped = b->first_key - w->first_key;
    gt_cpu_multiply(w->math, b->columns, p->depth, b->rows, one, gt_matrix_turned(weights),
                    grad_output, true, from_row(w, dense(w->grad_value, p->depth), skipped));
    gt_cpu_multiply(w->math, b->columns, p->depth, b->rows, scale, gt_matrix_turned(slopes), query,
                    true, from_row(w, dense(w->grad_key, p->depth), skipped));
    gt_cpu_multiply(w->math, b->rows, p->depth, b->columns, scale, slopes, key, false,
                    dense(w->result, p->depth));
}

static void attend_head(const worker *w, int64_t pair, gt_matrix keys, gt_matrix values) {
    const gt_attention_problem *p = w->p;
    for (int first = 0; first < p->queries; first += BAND) {
        row_range rows = {pair, 1, first, GT_MIN(BAND, p->queries - first)};
        int begin = gt_band_begin(w->seen, first);
        int columns = GT_MAX(gt_band_end(w->seen, first + rows.count - 1) - begin, 0);
        band_of_scores b = {pair, first, rows.count, begin, columns, w->seen};
        gt_matrix query = load(w, &p->query, rows, w->query);
        gt_matrix key = from_row(w, keys, begin - w->first_key);
        gt_matrix value = from_row(w, values, begin - w->first_key);
        find_weights(w, &b, query, key);
        if (columns == 0)
            clear(w, w->result, rows.count);
        else if (p->grad_output.data)
            backward_band(w, &b, query, key, value);
        else
            forward_band(w, &b, value);
        if (!p->grad_bias)
            store(w, p->grad_output.data ? &p->grad_query : &p->output, rows, w->result);
    }
}

/* `count` heads from `pair` on, which share their keys and values. */
static void attend_heads(const worker *w, int64_t pair, int count) {
    const gt_attention_problem *p = w->p;
    row_range rows = {pair, gt_sharers(p), w->first_key, w->keys};
    gt_matrix keys = load(w, &p->key, rows, w->key), values = load(w, &p->value, rows, w->value);
    if (p->grad_key.data) {
        clear(w, w->grad_key, w->keys);
        clear(w, w->grad_value, w->keys);
    }
    for (int i = 0; i < count; i++)
        attend_head(w, pair + i, keys, values);
    if (p->grad_key.data) {
        store(w, &p->grad_key, rows, w->grad_key);
        store(w, &p->grad_value, rows, w->grad_value);
    }
}

gt_status gt_cpu_attention(gt_context *ctx, const gt_task *task) {
    gt_attention_problem p = gt_task_attention(task);
    gt_dtype type = gt_attention_type(task);
    worker shape = {&p, type, gt_dtype_math(type), gt_band_of_queries(&p)};
    shape.first_key = p.grad_key.data ? 0 : gt_band_begin(shape.seen, 0);
    shape.keys = shape.seen.columns - shape.first_key;
    int64_t pairs = p.batch * p.heads, each = lay_out(&shape, NULL);
    double work = (double)pairs * p.queries * shape.keys * p.depth;
    int threads = work < GT_PARALLEL ? 1 : omp_get_max_threads();
    /* Heads that share keys go to one thread, which must sum the keys' gradient and need convert
     * them only once; but not if that would leave other threads idle for no such reason. */
    int together = p.grad_key.data || p.batch * p.key_heads >= 2L * threads ? gt_sharers(&p) : 1;
    threads = (int)GT_MIN(threads, pairs / together);
    char *scratch;
    GT_TRY(gt_cpu_scratch(ctx, threads * each, &scratch));
#pragma omp parallel for schedule(static) num_threads(threads) if (threads > 1)
    for (int64_t pair = 0; pair < pairs; pair += together) {
        worker w = shape;
        lay_out(&w, scratch + omp_get_thread_num() * each);
        attend_heads(&w, pair, together);
    }
    free(scratch);
    return GT_OK;
}
