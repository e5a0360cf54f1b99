/* Sums over one channel of an NxCxP array. A template for cpu/both_reals.h. */

/* sums[0] adds up a - a_origin, and sums[1] its product with b - b_origin; b may be NULL. */
GT_VECTORISED static void GT_REAL_NAME(sum_channel)(const gt_view *a, double a_origin,
                                                    const gt_view *b, double b_origin,
                                                    int64_t channel, double *sums) {
    int64_t pixels = a->size[2] * a->size[3];
    double sum = 0, product = 0;
    for (int64_t image = 0; image < a->size[0]; image++) {
        int64_t first = (image * a->size[1] + channel) * pixels;
        const real *x = (const real *)a->data + first, *y = b ? (const real *)b->data + first : x;
#pragma omp simd reduction(+ : sum, product)
        for (int64_t i = 0; i < pixels; i++) {
            sum += x[i] - a_origin;
            product += (x[i] - a_origin) * (y[i] - b_origin);
        }
    }
    sums[0] = sum;
    sums[1] = product;
}

/* With one pixel an image, neighbouring channels are summed together, row by row. */
GT_VECTORISED static void GT_REAL_NAME(sum_columns)(const gt_view *a, int64_t first, int count,
                                                    double *sums) {
    for (int64_t row = 0; row < a->size[0]; row++) {
        const real *x = (const real *)a->data + row * a->size[1] + first;
#pragma omp simd
        for (int i = 0; i < count; i++)
            sums[i] += x[i];
    }
}
