/* Per-channel sums on the CPU: bias gradients, and the two halves of batch normalisation. */
#include "cpu/kernels.h"

#define GT_TEMPLATE "kernels/cpu/channel_sums.h"
#include "cpu/both_reals.h"
#include "kernels/norm.h"

static double get(const gt_view *vector, int64_t i, double absent) {
    if (!vector->data)
        return absent;
    return gt_element_load(vector->type, vector->data + i * gt_dtype_size(vector->type)).value;
}

static void put(const gt_view *vector, int64_t i, double value) {
    if (vector->data)
        gt_element_store(vector->type, vector->data + i * gt_dtype_size(vector->type),
                         gt_real(value));
}

static void accumulate(const gt_task *task, int operand, int64_t i, double value) {
    const gt_view *vector = &task->arg[operand];
    put(vector, i,
        (task->fresh & 1U << operand ? 0 : get(vector, i, 0)) + task->k[0].value * value);
}

static void column_sums(const gt_task *task) {
    enum { BAND = 128 };
    const gt_view *x = &task->channel_sum->input;
#pragma omp parallel for schedule(static) if (x->count >= GT_PARALLEL)
    for (int64_t first = 0; first < x->size[1]; first += BAND) {
        double sums[BAND] = {0};
        int count = (int)GT_MIN(BAND, x->size[1] - first);
        GT_BY_TYPE(x->type, sum_columns)(x, first, count, sums);
        for (int i = 0; i < count; i++)
            accumulate(task, GT_PLACE(channel_sum, sums), first + i, sums[i]);
    }
}

gt_status gt_cpu_channel_sum(gt_context *ctx, const gt_task *task) {
    (void)ctx;
    const gt_view *x = &task->channel_sum->input;
    if (x->size[2] * x->size[3] == 1) {
        column_sums(task);
        return GT_OK;
    }
#pragma omp parallel for schedule(static) if (x->count >= GT_PARALLEL)
    for (int64_t c = 0; c < x->size[1]; c++) {
        double sums[2];
        GT_BY_TYPE(x->type, sum_channel)(x, 0, 0, 0, c, sums);
        accumulate(task, GT_PLACE(channel_sum, sums), c, sums[0]);
    }
    return GT_OK;
}

gt_status gt_cpu_norm_stats(gt_context *ctx, const gt_task *task) {
    (void)ctx;
    const gt_view *table = &task->norm_stats->table, *x = &task->norm_stats->input;
    const gt_view *mean = &task->norm_stats->running_mean,
                  *variance = &task->norm_stats->running_variance;
    int64_t channels = table->size[1];
#pragma omp parallel for schedule(static) if (x->data && x->count >= GT_PARALLEL)
    for (int64_t c = 0; c < channels; c++) {
        gt_moments moments = {get(mean, c, 0), get(variance, c, 1)}, running = moments;
        if (x->data) {
            double origin = get(x, c * x->size[2] * x->size[3], 0), sums[2];
            double count = (double)x->count / (double)channels, momentum = task->k[1].value;
            GT_BY_TYPE(x->type, sum_channel)(x, origin, x, origin, c, sums);
            moments = gt_norm_moments(origin, sums[0], sums[1], count);
            put(mean, c, gt_norm_blend(running.mean, moments.mean, momentum));
            put(variance, c,
                gt_norm_blend(running.variance, gt_norm_unbiased(moments.variance, count),
                              momentum));
        }
        double rows[GT_NORM_ROWS] = {0};
        gt_norm_forward_rows(rows, moments, task->k[0].value, get(&task->norm_stats->weight, c, 1),
                             get(&task->norm_stats->bias, c, 0));
        for (int row = 0; row < GT_NORM_ROWS; row++)
            put(table, row * channels + c, rows[row]);
    }
    return GT_OK;
}

gt_status gt_cpu_norm_grads(gt_context *ctx, const gt_task *task) {
    (void)ctx;
    const gt_view *table = &task->norm_grads->statistics, *dy = &task->norm_grads->grad_output,
                  *x = &task->norm_grads->input;
    int64_t channels = table->size[1];
#pragma omp parallel for schedule(static) if (x->count >= GT_PARALLEL)
    for (int64_t c = 0; c < channels; c++) {
        double inverse_std = get(table, GT_NORM_INVERSE_STD * channels + c, 0);
        double sums[2], rows[GT_NORM_ROWS];
        GT_BY_TYPE(x->type, sum_channel)
        (dy, 0, x, get(table, GT_NORM_MEAN * channels + c, 0), c, sums);
        gt_norm_backward_rows(rows, inverse_std, get(&task->norm_grads->weight, c, 1), sums[0],
                              sums[1], task->n[0] ? (double)x->count / (double)channels : 0);
        for (int row = GT_NORM_DY_SCALE; row < GT_NORM_ROWS; row++)
            put(&task->norm_grads->slopes, (row - GT_NORM_DY_SCALE) * channels + c, rows[row]);
        accumulate(task, GT_PLACE(norm_grads, grad_weight), c, sums[1] * inverse_std);
        accumulate(task, GT_PLACE(norm_grads, grad_bias), c, sums[0]);
    }
    return GT_OK;
}
