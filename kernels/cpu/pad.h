/* The gradient of padding that mirrors or repeats. A template for cpu/both_reals.h. */

/* Adds each element of a padded plane to the element of the image that it showed. */
static void GT_REAL_NAME(fold_plane)(void *grad_in, const void *grad_out, int64_t plane, int mode,
                                     gt_pad_side down, gt_pad_side across) {
    real *dx = (real *)grad_in + plane * down.plain * across.plain;
    const real *dy = (const real *)grad_out + plane * down.padded * across.padded;
    memset(dx, 0, (size_t)down.plain * (size_t)across.plain * sizeof(real));
    for (int row = 0; row < down.padded; row++) {
        real *line = dx + (int64_t)gt_pad_source(mode, down, row) * across.plain;
        for (int column = 0; column < across.padded; column++)
            line[gt_pad_source(mode, across, column)] += *dy++;
    }
}
