/* The loops of scale.c, which includes this once for each type of arithmetic (REAL). */

/* Filters LANES rows from y on into `narrowed`. Lanes past the last row repeat it. */
INLINED void NAMED(filter_rows)(gt_dtype type, REAL *restrict narrowed, int64_t width,
                                const picture *in, int64_t channel, int64_t y, const blend *across,
                                REAL *restrict lanes) {
    int64_t rows[LANES];
    for (int l = 0; l < LANES; l++)
        rows[l] = row_start(in, channel, at_most(y + l, in->height - 1));
    for (int64_t x = 0; x < in->width; x++) {
#pragma GCC unroll 8
        for (int l = 0; l < LANES; l++)
            lanes[x * LANES + l] =
                (REAL)get_sample(type, in->data, rows[l] + x * in->column_stride);
    }
    for (int64_t x = 0; x < width; x++) {
        const blend *b = &across[x];
        const REAL *column = lanes + b->first * LANES;
        REAL sums[LANES] = {0};
        for (int64_t k = 0; k < b->count; k++) {
            REAL weight = (REAL)b->weights[k];
#pragma omp simd
            for (int l = 0; l < LANES; l++)
                sums[l] += weight * column[k * LANES + l];
        }
#pragma omp simd
        for (int l = 0; l < LANES; l++)
            sums[l] /= b->divisor;
#pragma GCC unroll 8
        for (int l = 0; l < LANES; l++)
            narrowed[l * width + x] = sums[l];
    }
    if (type == GT_U8) {
#pragma omp simd
        for (int64_t i = 0; i < LANES * width; i++)
            narrowed[i] = round_to_byte((float)narrowed[i]);
    }
}

INLINED void NAMED(blend_rows)(gt_dtype type, void *restrict out, int64_t start, int64_t width,
                               const REAL *narrowed, const blend *b, REAL *restrict sums) {
    for (int64_t k = 0; k < b->count; k++) {
        const REAL *row = narrowed + (b->first + k) * width;
        REAL weight = (REAL)b->weights[k];
        if (k == 0) {
#pragma omp simd
            for (int64_t x = 0; x < width; x++)
                sums[x] = weight * row[x];
        } else {
#pragma omp simd
            for (int64_t x = 0; x < width; x++)
                sums[x] += weight * row[x];
        }
    }
    REAL divisor = b->divisor;
#pragma omp simd
    for (int64_t x = 0; x < width; x++)
        put_sample(type, out, start + x, sums[x] / divisor);
}

INLINED void NAMED(passes)(gt_dtype type, const picture *out, const picture *in,
                           const blend *across, const blend *down, REAL *scratch) {
    int64_t width = out->width;
    REAL *sums = scratch + LANES * in->width, *narrowed = sums + width;
    for (int64_t c = 0; c < in->channels; c++) {
        /* Rows are filtered just before they are needed, and so are still in the cache. */
        for (int64_t y = 0, ready = 0; y < out->height; y++) {
            for (; ready < down[y].first + down[y].count; ready += LANES) {
                NAMED(filter_rows)
                (type, narrowed + ready * width, width, in, c, ready, across, scratch);
            }
            NAMED(blend_rows)
            (type, out->data, row_start(out, c, y), width, narrowed, &down[y], sums);
        }
    }
}

#undef REAL
#undef NAMED
