/* Softmax along one line of `count` elements, `step` apart. A template for cpu/both_reals.h. */

GT_INLINE double GT_REAL_NAME(log_sum)(const real *x, int64_t step, int64_t count, real *largest) {
    real top = x[0];
#pragma omp simd reduction(max : top)
    for (int64_t i = 1; i < count; i++)
        top = x[i * step] > top ? x[i * step] : top;
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += exp(x[i * step] - top);
    *largest = top;
    return log(sum);
}

/* Sets y, unless it is NULL, to factor * softmax(x) or to its logarithm. Returns the logarithm at
 * element `pick`. */
GT_VECTORISED static double GT_REAL_NAME(softmax_line)(void *out, const void *in, int64_t step,
                                                       int64_t count, bool logarithm, double factor,
                                                       int64_t pick) {
    const real *x = in;
    real *y = out, top, picked = x[pick * step]; /* y may be x */
    double rest = step == 1 ? GT_REAL_NAME(log_sum)(x, 1, count, &top)
                            : GT_REAL_NAME(log_sum)(x, step, count, &top);
    real scale = (real)(factor * exp(-rest));
    if (y && logarithm) {
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            y[i * step] = x[i * step] - top - (real)rest;
    } else if (y) {
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            y[i * step] = exp(x[i * step] - top) * scale;
    }
    return picked - top - rest;
}

GT_VECTORISED static void GT_REAL_NAME(softmax_grad_line)(void *grad_in, const void *grad_out,
                                                          const void *out, int64_t step,
                                                          int64_t count, bool logarithm) {
    const real *dy = grad_out, *y = out;
    real *dx = grad_in;
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += logarithm ? dy[i * step] : dy[i * step] * y[i * step];
    if (logarithm) {
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            dx[i * step] = dy[i * step] - exp(y[i * step]) * (real)sum;
    } else {
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            dx[i * step] = y[i * step] * (dy[i * step] - (real)sum);
    }
}
