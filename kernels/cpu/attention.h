/* One head's attention, a band of queries at a time. A template for cpu/both_reals.h. */

static gt_matrix GT_REAL_NAME(rows_at)(void *data, int64_t start, int64_t stride, int64_t row) {
    return (gt_matrix){(real *)data + start + row * stride, stride, 1};
}

/* Turns a row of scores into probabilities, of which the first `seen` may be above 0. A backward
 * pass gives the logarithm of their sum, and a forward pass gets it. */
GT_VECTORISED static void GT_REAL_NAME(weigh)(real *scores, int64_t seen, int64_t keys,
                                              real *log_sum, bool known) {
    real top = known ? *log_sum : scores[0], sum = 0;
    for (int64_t j = 1; j < (known ? 0 : seen); j++)
        top = scores[j] > top ? scores[j] : top;
#pragma omp simd reduction(+ : sum)
    for (int64_t j = 0; j < seen; j++) {
        scores[j] = exp(scores[j] - top);
        sum += scores[j];
    }
    for (int64_t j = 0; j < (known ? 0 : seen); j++)
        scores[j] *= 1 / sum;
    memset(scores + seen, 0, (size_t)(keys - seen) * sizeof *scores);
    if (log_sum && !known)
        *log_sum = top + log(sum);
}

/* `scratch` holds two bands of scores. */
static void GT_REAL_NAME(attend)(const gt_attention_problem *p, int64_t pair, int64_t band,
                                 void *scratch) {
    gt_dtype type = sizeof(real) == 8 ? GT_F64 : GT_F32;
    gt_scalar scale = gt_real(p->scale), one = gt_whole(1);
    int64_t depth = p->depth, width = p->heads * depth, all = p->past + p->length;
#define PACKED(data, part, row)                                                                    \
    GT_REAL_NAME(rows_at)(data, gt_head_start(p, pair, p->length, 3, part), 3 * width, row)
#define MERGED(data, row)                                                                          \
    GT_REAL_NAME(rows_at)(data, gt_head_start(p, pair, p->length, 1, 0), width, row)
#define CACHED(part, row)                                                                          \
    GT_REAL_NAME(rows_at)                                                                          \
    (p->cache, gt_head_start(p, pair, p->capacity, 2, (part)-1), 2 * width, row)
    size_t bytes = (size_t)depth * sizeof(real);
    for (int64_t t = 0; t < p->length; t++) {
        for (int part = GT_KEY; part <= GT_VALUE; part++) {
            if (p->cache)
                memcpy(CACHED(part, p->past + t).data, PACKED(p->qkv, part, t).data, bytes);
            if (p->dqkv)
                memset(PACKED(p->dqkv, part, t).data, 0, bytes);
        }
    }
    gt_matrix k = p->cache ? CACHED(GT_KEY, 0) : PACKED(p->qkv, GT_KEY, 0);
    gt_matrix v = p->cache ? CACHED(GT_VALUE, 0) : PACKED(p->qkv, GT_VALUE, 0);
    for (int64_t first = 0; first < p->length; first += band) {
        int64_t rows = GT_MIN(band, p->length - first);
        int64_t keys = p->causal ? p->past + first + rows : all;
        real *weights = scratch, *slopes = weights + band * all;
        gt_matrix q = PACKED(p->qkv, GT_QUERY, first), w = {weights, keys, 1},
                  s = {slopes, keys, 1};
        gt_cpu_multiply(type, rows, keys, depth, scale, q, gt_matrix_turned(k), false, w);
        for (int64_t i = 0; i < rows; i++) {
            real *log_sum = p->log_sums ? (real *)p->log_sums + pair * p->length + first + i : NULL;
            GT_REAL_NAME(weigh)
            (weights + i * keys, p->causal ? keys - rows + i + 1 : keys, keys, log_sum,
             p->dqkv && log_sum);
        }
        if (!p->dqkv) {
            gt_cpu_multiply(type, rows, depth, keys, one, w, v, false, MERGED(p->y, first));
            continue;
        }
        gt_matrix dy = MERGED(p->dy, first);
        gt_cpu_multiply(type, keys, depth, rows, one, gt_matrix_turned(w), dy, true,
                        PACKED(p->dqkv, GT_VALUE, 0));
        gt_cpu_multiply(type, rows, keys, depth, one, dy, gt_matrix_turned(v), false, s);
        for (int64_t at = 0; at < rows * keys; at += keys) {
            real mean = 0;
#pragma omp simd reduction(+ : mean)
            for (int64_t j = at; j < at + keys; j++)
                mean += weights[j] * slopes[j];
            for (int64_t j = at; j < at + keys; j++)
                slopes[j] = weights[j] * (slopes[j] - mean);
        }
        gt_cpu_multiply(type, rows, depth, keys, scale, s, k, false,
                        PACKED(p->dqkv, GT_QUERY, first));
        gt_cpu_multiply(type, keys, depth, rows, scale, gt_matrix_turned(s), q, true,
                        PACKED(p->dqkv, GT_KEY, 0));
    }
#undef PACKED
#undef MERGED
#undef CACHED
}

static void GT_REAL_NAME(rotate)(const gt_rotation *r, void *data, int64_t row) {
    real *x = (real *)data + row * r->width;
    int64_t half = r->size / 2;
    for (int64_t i = 0; i < half; i++) {
        double angle = gt_rotary_angle(r, row, i);
        real cosine = (real)cos(angle), sine = (real)sin(angle);
        for (int64_t at = i; at < r->columns; at += r->size) {
            real a = x[at], b = x[at + half];
            x[at] = a * cosine - b * sine;
            x[at + half] = b * cosine + a * sine;
        }
    }
}
