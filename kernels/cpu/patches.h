/* Unfolding an image into the matrix of its patches, and folding gradients back. A template for
 * cpu/both_reals.h. The matrix has a row for each (channel, kernel row, kernel column) and a
 * column for each pixel of output rows [top, top + rows). */

/* `fold` adds the matrix into the image; otherwise the matrix is filled from it. */
GT_VECTORISED static void GT_REAL_NAME(move_patches)(const gt_geometry *g, void *matrix,
                                                     void *planes, int top, int rows, bool fold) {
    real *line = matrix;
    int width = g->out_w, step = g->stride_w;
    for (int64_t channel = 0; channel < g->in_c / g->groups; channel++) {
        real *plane = (real *)planes + channel * g->in_h * g->in_w;
        for (int tap = 0; tap < g->kernel_h * g->kernel_w; tap++) {
            int down = tap / g->kernel_w * g->dilation_h - g->pad_h;
            int across = tap % g->kernel_w * g->dilation_w - g->pad_w;
            int begin = across >= 0 ? 0 : GT_MIN(width, GT_CEIL_DIV(-across, step));
            int end = GT_MAX(begin, GT_MIN(width, GT_CEIL_DIV(g->in_w - across, step)));
            if (!fold && (g->pad_h || g->pad_w))
                memset(line, 0, (size_t)rows * (size_t)width * sizeof(real));
            for (int row = top; row < top + rows; row++, line += width) {
                int y = row * g->stride_h + down;
                if (y < 0 || y >= g->in_h || begin == end)
                    continue;
                real *restrict pixels = plane + (int64_t)y * g->in_w + (begin * step + across);
                real *restrict cells = line + begin;
                int count = end - begin;
                if (step == 1 && !fold) {
                    memcpy(cells, pixels, (size_t)count * sizeof(real));
                } else if (step == 1) {
#pragma omp simd simdlen(4)
                    for (int i = 0; i < count; i++)
                        pixels[i] += cells[i];
                } else if (fold) {
                    for (int64_t i = 0; i < count; i++)
                        pixels[i * step] += cells[i];
                } else {
                    for (int64_t i = 0; i < count; i++)
                        cells[i] = pixels[i * step];
                }
            }
        }
    }
}

GT_VECTORISED static void GT_REAL_NAME(fill_planes)(void *planes, const void *values, int count,
                                                    int64_t pixels) {
    for (int64_t c = 0; c < count; c++) {
        real value = ((const real *)values)[c];
#pragma omp simd
        for (int64_t i = 0; i < pixels; i++)
            ((real *)planes)[c * pixels + i] = value;
    }
}

GT_VECTORISED __attribute__((unused)) static void
GT_REAL_NAME(add_array)(void *to, const void *from, int64_t count) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        ((real *)to)[i] += ((const real *)from)[i];
}
