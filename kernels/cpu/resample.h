/* Resampling of one row of outputs, whose bands along the first two axes are `deep` and `down`.
 * A template for cpu/both_reals.h. `in` gives the sides of the plane that is read. */

/* Sums the rows first, into `line`, since that vectorises. */
GT_VECTORISED static void GT_REAL_NAME(resample_row)(const gt_row *row, const void *all_weights,
                                                     void *room) {
    const real *weights = all_weights;
    real *line = room;
    memset(line, 0, (size_t)row->in[2] * sizeof *line);
    for (int d = 0; d < row->deep.length; d++) {
        for (int h = 0; h < row->down.length; h++) {
            const real *from = (const real *)row->plane + row_start(row, d, h);
            real weight = weights[row->deep.weights + d] * weights[row->down.weights + h];
#pragma omp simd
            for (int64_t i = 0; i < row->in[2]; i++)
                line[i] += weight * from[i];
        }
    }
    for (int64_t i = 0; i < row->width; i++) {
        gt_band band = row->across[i];
        real sum = 0;
        for (int w = 0; w < band.length; w++)
            sum += weights[band.weights + w] * line[band.first + w];
        ((real *)row->out)[i] = sum;
    }
}

/* `starts`, if given, replaces the firsts of the bands across. */
static void GT_REAL_NAME(max_row)(const gt_row *row, int64_t *winners, const int *starts) {
    const real *x = row->plane;
    for (int64_t i = 0; i < row->width; i++) {
        int first = starts ? starts[i] : row->across[i].first;
        int64_t best = row_start(row, 0, 0) + first;
        for (int d = 0; d < row->deep.length; d++) {
            for (int h = 0; h < row->down.length; h++) {
                int64_t at = row_start(row, d, h) + first;
                for (int64_t end = at + row->across[i].length; at < end; at++)
                    best = !(x[at] <= x[best]) && !isnan(x[best]) ? at : best;
            }
        }
        ((real *)row->out)[i] = x[best];
        winners[i] = row->number * row->in[0] * row->in[1] * row->in[2] + best + 1;
    }
}

/* The winners are those of the plane that is read, and the row's first output is at `place`. */
static void GT_REAL_NAME(max_grad_row)(const gt_row *row, const int64_t *winners, int64_t place) {
    real *dx = memset(row->out, 0, (size_t)row->width * sizeof *dx);
    for (int d = 0; d < row->deep.length; d++) {
        for (int h = 0; h < row->down.length; h++) {
            for (int64_t at = row_start(row, d, h), end = at + row->in[2]; at < end; at++)
                if (winners[at] > place && winners[at] <= place + row->width)
                    dx[winners[at] - 1 - place] += ((const real *)row->plane)[at];
        }
    }
}
