/* Histograms on the CPU. */

#include "cpu/kernels.h"

gt_status gt_cpu_histogram(gt_context *ctx, const gt_task *task) {
    (void)ctx;
    int64_t rows = task->n[0], bins = task->histogram->counts.count / rows,
            length = task->histogram->in.count / rows;
    double low = task->k[0].value, high = task->k[1].value;

    for (int64_t row = 0; row < rows; row++) {
        int64_t *counts = (int64_t *)task->histogram->counts.data + row * bins;
        gt_view line = gt_cpu_span(&task->histogram->in, row * length, length);
        for (int64_t first = 0; first < length; first += GT_CHUNK) {
            int count = (int)GT_MIN(GT_CHUNK, length - first);
            gt_chunk buffer;
            const double *x = gt_cpu_load(&line, first, count, GT_F64, &buffer);
            for (int i = 0; i < count; i++) {
                int64_t bin = gt_to_whole((x[i] - low) / (high - low) * (double)bins);
                if (x[i] >= low && x[i] <= high)
                    counts[GT_MIN(bin, bins - 1)]++;
            }
        }
    }
    return GT_OK;
}
