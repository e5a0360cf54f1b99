/* Batch normalisation's arithmetic for one channel, shared by the CPU and the GPU. */
#ifndef GT_KERNELS_NORM_H
#define GT_KERNELS_NORM_H

/* Rows of batch normalisation's table, which has a column for each channel:
 *   y  = (x - MEAN) * SCALE + SHIFT
 *   dx = dy * DY_SCALE + (x - MEAN) * X_SCALE + DX_SHIFT */
typedef enum {
    GT_NORM_MEAN,
    GT_NORM_INVERSE_STD,
    GT_NORM_SCALE,
    GT_NORM_SHIFT,
    GT_NORM_DY_SCALE,
    GT_NORM_X_SCALE,
    GT_NORM_DX_SHIFT,
    GT_NORM_ROWS,
} gt_norm_row;

typedef struct {
    double mean, variance; /* over the batch, and biased */
} gt_moments;

/* From the sums of x - origin and of its square. */
GT_INLINE gt_moments gt_norm_moments(double origin, double sum, double squares, double count) {
    gt_moments moments;
    double offset = sum / count, variance = squares / count - offset * offset;
    moments.mean = origin + offset;
    moments.variance = variance < 0 ? 0 : variance;
    return moments;
}

GT_INLINE double gt_norm_blend(double running, double batch, double momentum) {
    return running + momentum * (batch - running);
}

GT_INLINE double gt_norm_unbiased(double variance, double count) {
    return count > 1 ? variance * count / (count - 1) : variance;
}

/* Fills rows[GT_NORM_MEAN] to rows[GT_NORM_SHIFT]. */
GT_INLINE void gt_norm_forward_rows(double *rows, gt_moments moments, double epsilon, double weight,
                                    double bias) {
    double spread = moments.variance + epsilon;
    rows[GT_NORM_MEAN] = moments.mean;
    rows[GT_NORM_INVERSE_STD] = spread == 0 ? 0 : 1 / sqrt(spread);
    rows[GT_NORM_SCALE] = weight * rows[GT_NORM_INVERSE_STD];
    rows[GT_NORM_SHIFT] = bias;
}

/* Fills the other rows, from the sums of dy and of dy (x - mean). A count of 0 says that the
 * statistics did not come from the batch. */
GT_INLINE void gt_norm_backward_rows(double *rows, double inverse_std, double weight, double sum,
                                     double dot, double count) {
    double scale = weight * inverse_std;
    rows[GT_NORM_DY_SCALE] = scale;
    rows[GT_NORM_X_SCALE] = count > 0 ? -scale * inverse_std * inverse_std * dot / count : 0;
    rows[GT_NORM_DX_SHIFT] = count > 0 ? -scale * sum / count : 0;
}

/* Group normalisation's table has a column for each channel of each sample, and two more rows: the
 * sample's shares of the parameters' gradients. */
enum { GT_GROUP_DWEIGHT = GT_NORM_ROWS, GT_GROUP_DBIAS, GT_GROUP_ROWS };

/* As gt_norm_backward_rows, with sums over the group in which each channel has its own weight. */
GT_INLINE void gt_group_backward_rows(double *rows, double inverse_std, double weight, double sum,
                                      double dot, double count) {
    gt_norm_backward_rows(rows, inverse_std, 1, sum, dot, count);
    rows[GT_NORM_DY_SCALE] *= weight;
}

#endif
