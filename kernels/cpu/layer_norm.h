/* Layer normalisation of one row, and its gradient. A template for cpu/both_reals.h. */

/* The row's mean, or 0 if it is not centred, and the factor that gives it unit variance. */
GT_INLINE real GT_REAL_NAME(measure)(const gt_task *task, const real *x, real *mean) {
    int64_t count = task->n[0];
    double sum = 0, squares = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += x[i];
    double centre = task->n[1] ? sum / (double)count : 0;
#pragma omp simd reduction(+ : squares)
    for (int64_t i = 0; i < count; i++)
        squares += (x[i] - centre) * (x[i] - centre);
    *mean = (real)centre;
    return (real)(1 / sqrt(squares / (double)count + task->k[0].value));
}

GT_INLINE real *GT_REAL_NAME(row_of)(const gt_task *task, const gt_view *view, int64_t row) {
    return view->data ? (real *)view->data + row * task->n[0] : NULL;
}

GT_VECTORISED static void GT_REAL_NAME(normalise_row)(const gt_task *task, int64_t row) {
    const gt_layer_norm_views *v = task->layer_norm;
    const real *x = GT_REAL_NAME(row_of)(task, &v->input, row);
    const real *weight = (real *)v->weight.data, *bias = (real *)v->bias.data;
    real *y = GT_REAL_NAME(row_of)(task, &v->output, row), mean;
    real factor = GT_REAL_NAME(measure)(task, x, &mean);
    for (int64_t i = 0; i < task->n[0]; i++)
        y[i] = (x[i] - mean) * factor * (weight ? weight[i] : 1) + (bias ? bias[i] : 0);
}

/* Adds the row's share of dweight to `sums`, and of dbias to the next row of them. */
GT_VECTORISED static void GT_REAL_NAME(retrace_row)(const gt_task *task, int64_t row,
                                                    double *sums) {
    int64_t count = task->n[0];
    const gt_layer_norm_grad_views *v = task->layer_norm_grad;
    const real *dy = GT_REAL_NAME(row_of)(task, &v->grad_output, row);
    const real *x = GT_REAL_NAME(row_of)(task, &v->input, row);
    const real *weight = (real *)v->weight.data;
    real *dx = GT_REAL_NAME(row_of)(task, &v->grad_input, row), mean;
    real factor = GT_REAL_NAME(measure)(task, x, &mean);
    double total = 0, along = 0;
#pragma omp simd reduction(+ : total, along)
    for (int64_t i = 0; i < count; i++) {
        real standard = (x[i] - mean) * factor, gradient = dy[i] * (weight ? weight[i] : 1);
        total += gradient;
        along += gradient * standard;
        sums[i] += dy[i] * standard;
        sums[count + i] += dy[i];
    }
    real drift = task->n[1] ? (real)(total / (double)count) : 0;
    real stretch = (real)(along / (double)count) * factor;
    for (int64_t i = 0; dx && i < count; i++)
        dx[i] = (dy[i] * (weight ? weight[i] : 1) - drift - (x[i] - mean) * stretch) * factor;
}
