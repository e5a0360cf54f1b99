/* The table's columns for the `group` planes from `first` on. A template for cpu/both_reals.h. */

GT_INLINE real *GT_REAL_NAME(cell)(const gt_view *table, int row, int64_t plane) {
    return (real *)table->data + row * table->size[1] * table->size[2] + plane;
}

GT_INLINE double GT_REAL_NAME(of_channel)(const gt_view *vector, int64_t plane, double absent) {
    return vector->data ? ((const real *)vector->data)[plane % vector->count] : absent;
}

GT_VECTORISED static void GT_REAL_NAME(measure_group)(const gt_task *task, int64_t first,
                                                      int64_t group) {
    const gt_group_stats_views *v = task->group_stats;
    int64_t count = group * v->input.size[3];
    const real *x = (const real *)v->input.data + first * v->input.size[3];
    double origin = x[0], sum = 0, squares = 0, rows[GT_NORM_ROWS];
#pragma omp simd reduction(+ : sum, squares)
    for (int64_t i = 0; i < count; i++) {
        sum += x[i] - origin;
        squares += (x[i] - origin) * (x[i] - origin);
    }
    gt_moments moments = gt_norm_moments(origin, sum, squares, (double)count);
    for (int64_t plane = first; plane < first + group; plane++) {
        gt_norm_forward_rows(rows, moments, task->k[0].value,
                             GT_REAL_NAME(of_channel)(&v->weight, plane, 1),
                             GT_REAL_NAME(of_channel)(&v->bias, plane, 0));
        for (int row = 0; row < GT_NORM_DY_SCALE; row++)
            *GT_REAL_NAME(cell)(&v->table, row, plane) = (real)rows[row];
    }
}

GT_VECTORISED static void GT_REAL_NAME(retrace_group)(const gt_task *task, int64_t first,
                                                      int64_t group) {
    const gt_group_grads_views *v = task->group_grads;
    int64_t pixels = v->input.size[3];
    double mean = *GT_REAL_NAME(cell)(&v->table, GT_NORM_MEAN, first);
    double inverse_std = *GT_REAL_NAME(cell)(&v->table, GT_NORM_INVERSE_STD, first);
    double group_sum = 0, group_dot = 0, rows[GT_NORM_ROWS];
    for (int64_t plane = first; plane < first + group; plane++) {
        const real *x = (const real *)v->input.data + plane * pixels;
        const real *dy = (const real *)v->grad_output.data + plane * pixels;
        double sum = 0, dot = 0, weight = GT_REAL_NAME(of_channel)(&v->weight, plane, 1);
#pragma omp simd reduction(+ : sum, dot)
        for (int64_t i = 0; i < pixels; i++) {
            sum += dy[i];
            dot += dy[i] * (x[i] - mean);
        }
        *GT_REAL_NAME(cell)(&v->table, GT_GROUP_DBIAS, plane) = (real)sum;
        *GT_REAL_NAME(cell)(&v->table, GT_GROUP_DWEIGHT, plane) = (real)(dot * inverse_std);
        group_sum += weight * sum;
        group_dot += weight * dot;
    }
    for (int64_t plane = first; plane < first + group; plane++) {
        gt_group_backward_rows(rows, inverse_std, GT_REAL_NAME(of_channel)(&v->weight, plane, 1),
                               group_sum, group_dot, (double)(group * pixels));
        for (int row = GT_NORM_DY_SCALE; row < GT_NORM_ROWS; row++)
            *GT_REAL_NAME(cell)(&v->table, row, plane) = (real)rows[row];
    }
}

/* Adds up the samples' shares of a parameter's gradient, which is the operand at `place`. */
static void GT_REAL_NAME(add_samples)(const gt_task *task, int place, int row) {
    const gt_view *table = &task->group_grads->table, *sums = &task->arg[place];
    for (int64_t channel = 0; sums->data && channel < sums->count; channel++) {
        double sum = 0;
        for (int64_t sample = 0; sample < table->size[1]; sample++)
            sum += *GT_REAL_NAME(cell)(table, row, sample * sums->count + channel);
        real *total = (real *)sums->data + channel;
        *total = (real)((task->fresh & 1U << place ? 0 : *total) + task->k[0].value * sum);
    }
}
