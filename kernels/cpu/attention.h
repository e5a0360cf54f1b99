/* Attention, a band of one head's queries at a time. A template for cpu/both_reals.h. */

/* Turns a query's scores into its weights. A backward pass gives the logarithm of their sum, and a
 * forward pass gets it. */
GT_VECTORISED static void GT_REAL_NAME(weigh)(real *scores, int count, real *log_sum, bool known) {
    real top = known ? *log_sum : sizeof(real) == 4 ? -FLT_MAX : (real)-DBL_MAX, sum = 0;
    for (int j = 0; j < (known ? 0 : count); j++)
        top = scores[j] > top ? scores[j] : top;
#pragma omp simd reduction(+ : sum)
    for (int j = 0; j < count; j++) {
        scores[j] = exp(scores[j] - top);
        sum += scores[j];
    }
    if (known)
        return;
    real factor = sum == 0 ? 0 : 1 / sum;
#pragma omp simd
    for (int j = 0; j < count; j++)
        scores[j] *= factor;
    *log_sum = sum == 0 ? (real)INFINITY : top + log(sum);
}

GT_VECTORISED static void GT_REAL_NAME(drop)(const gt_attention_problem *p, gt_ulong head_key,
                                             int query, int first_key, int count, real *values) {
    real gain = (real)p->gain;
#pragma omp simd
    for (int j = 0; j < (p->dropped ? count : 0); j++)
        values[j] *= gt_is_kept(p, head_key, query, first_key + j) ? gain : 0;
}

/* The band's weights before dropout, with zeros for the keys that a query does not see. */
static void GT_REAL_NAME(find_weights)(const gt_attention_problem *p, const band_of_scores *b,
                                       void *weights) {
    const gt_long *stride = p->bias_stride;
    for (int i = 0; i < b->rows; i++) {
        int query = b->first_query + i;
        int begin = GT_MIN(gt_band_begin(b->seen, query) - b->first_key, b->columns);
        int end = GT_MAX(gt_band_end(b->seen, query) - b->first_key, begin);
        real *row = (real *)weights + (int64_t)i * b->columns, unused;
        for (int j = begin; p->bias && j < end; j++)
            row[j] += ((const real *)p->bias)[gt_bias_start(p, b->pair) + query * stride[2] +
                                              (b->first_key + j) * stride[3]];
        real *log_sum = p->log_sums ? (real *)p->log_sums + b->pair * p->room + query : &unused;
        GT_REAL_NAME(weigh)(row + begin, end - begin, log_sum, p->log_sums && p->grad_output.data);
        memset(row, 0, (size_t)begin * sizeof *row);
        memset(row + end, 0, (size_t)(b->columns - end) * sizeof *row);
    }
}

static void GT_REAL_NAME(drop_band)(const gt_attention_problem *p, const band_of_scores *b,
                                    void *values) {
    gt_ulong head_key = gt_dropout_key(p, b->pair);
    for (int i = 0; p->dropped && i < b->rows; i++) {
        real *row = (real *)values + (int64_t)i * b->columns;
        GT_REAL_NAME(drop)(p, head_key, b->first_query + i, b->first_key, b->columns, row);
    }
}

/* From the gradient of the weights to that of the scores, which is also the bias's. */
GT_VECTORISED static void GT_REAL_NAME(find_slopes)(const gt_attention_problem *p,
                                                    const band_of_scores *b, const void *weights,
                                                    void *slopes) {
    for (int i = 0; i < b->rows; i++) {
        const real *weight = (const real *)weights + (int64_t)i * b->columns;
        real *slope = (real *)slopes + (int64_t)i * b->columns, mean = 0;
#pragma omp simd reduction(+ : mean)
        for (int j = 0; j < b->columns; j++)
            mean += weight[j] * slope[j];
#pragma omp simd
        for (int j = 0; j < b->columns; j++)
            slope[j] = weight[j] * (slope[j] - mean);
        int64_t at = (b->pair * p->queries + b->first_query + i) * p->keys + b->first_key;
        if (p->grad_bias)
            memcpy((real *)p->grad_bias + at, slope, (size_t)b->columns * sizeof *slope);
    }
}

/* Decoding has one query, for which BLAS would spend longer on packing the keys than on them. */
GT_VECTORISED static void GT_REAL_NAME(score_one)(const gt_attention_problem *p, const void *query,
                                                  gt_matrix keys, int count, void *scores) {
    for (int j = 0; j < count; j++) {
        const real *key = (const real *)keys.data + j * keys.row_stride;
        real sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int d = 0; d < p->depth; d++)
            sum += ((const real *)query)[d] * key[d];
        ((real *)scores)[j] = sum * (real)p->scale;
    }
}

GT_VECTORISED static void GT_REAL_NAME(mix_one)(const gt_attention_problem *p, const void *weights,
                                                gt_matrix values, int count, void *output) {
    int depth = p->depth;
    memset(output, 0, (size_t)depth * sizeof(real));
    for (int j = 0; j < count; j++) {
        const real *value = (const real *)values.data + j * values.row_stride;
        real weight = ((const real *)weights)[j];
#pragma omp simd
        for (int d = 0; d < depth; d++)
            ((real *)output)[d] += weight * value[d];
    }
}
