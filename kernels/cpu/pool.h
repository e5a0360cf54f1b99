/* Pooling of one plane. A template for cpu/both_reals.h. The inner loops run along a row of the
 * output, one tap of the window at a time, so that they vectorise. */

/* The output columns [*begin, *end) at which a tap lies inside the image. */
GT_INLINE void GT_REAL_NAME(tap_columns)(const gt_geometry *g, int across, int *begin, int *end) {
    *begin = across >= 0 ? 0 : GT_CEIL_DIV(-across, g->stride_w);
    *end = GT_MIN(g->out_w, GT_CEIL_DIV(g->in_w - across, g->stride_w));
}

/* The first of equal values wins, and so does the first NaN. */
GT_INLINE void GT_REAL_NAME(compete)(real *restrict best, int32_t *restrict winner,
                                     const real *restrict line, int64_t step, int count, int tap) {
#pragma omp simd simdlen(8)
    for (int64_t i = 0; i < count; i++) {
        real value = line[i * step], held = best[i];
        int wins = (winner[i] < 0) | (!(value <= held) & (held == held));
        best[i] = wins ? value : held;
        winner[i] = wins ? tap : winner[i];
    }
}

/* `winners` has room for the plane's outputs; it is left with each one's tap for max pooling. */
GT_VECTORISED static void GT_REAL_NAME(pool_plane)(const gt_geometry *g, void *out, const void *in,
                                                   int32_t *winners) {
    int64_t pixels = (int64_t)g->out_h * g->out_w;
    memset(out, 0, (size_t)pixels * sizeof(real));
    memset(winners, 0xff, (size_t)pixels * sizeof *winners);
    for (int tap = 0; tap < g->kernel_h * g->kernel_w; tap++) {
        int down = tap / g->kernel_w * g->dilation_h - g->pad_h, begin, end;
        int across = tap % g->kernel_w * g->dilation_w - g->pad_w;
        GT_REAL_NAME(tap_columns)(g, across, &begin, &end);
        for (int64_t row = 0; row < g->out_h && begin < end; row++) {
            int64_t y = row * g->stride_h + down, at = row * g->out_w + begin;
            if (y < 0 || y >= g->in_h)
                continue;
            const real *line = (const real *)in + y * g->in_w + (begin * g->stride_w + across);
            real *result = (real *)out + at;
            if (g->groups != GT_POOL_MAX) {
                for (int64_t i = 0; i < end - begin; i++)
                    result[i] += line[i * g->stride_w];
            } else if (g->stride_w == 2) {
                GT_REAL_NAME(compete)(result, winners + at, line, 2, end - begin, tap);
            } else {
                GT_REAL_NAME(compete)(result, winners + at, line, g->stride_w, end - begin, tap);
            }
        }
    }
    for (int64_t i = 0; g->groups != GT_POOL_MAX && i < pixels; i++)
        ((real *)out)[i] /= (real)gt_pool_divisor(*g, (int)(i / g->out_w), (int)(i % g->out_w));
}

/* `offsets` gives each tap's row and column within its window. */
static void GT_REAL_NAME(unpool_plane)(const gt_geometry *g, void *grad_in, const void *grad_out,
                                       const int32_t *winners, const int32_t (*offsets)[2]) {
    real *dx = grad_in;
    const real *dy = grad_out;
    int taps = g->kernel_h * g->kernel_w;
    memset(dx, 0, (size_t)g->in_h * (size_t)g->in_w * sizeof(real));
    for (int row = 0; row < g->out_h; row++) {
        for (int column = 0; column < g->out_w; column++, dy++) {
            int first = winners ? *winners++ : 0, last = winners ? first : taps - 1;
            real share = winners ? *dy : *dy / (real)gt_pool_divisor(*g, row, column);
            for (int tap = first; tap <= last && (unsigned)tap < (unsigned)taps; tap++) {
                int y = row * g->stride_h + offsets[tap][0],
                    x = column * g->stride_w + offsets[tap][1];
                if ((unsigned)y < (unsigned)g->in_h && (unsigned)x < (unsigned)g->in_w)
                    dx[(int64_t)y * g->in_w + x] += share;
            }
        }
    }
}
