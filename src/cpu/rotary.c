/* Rotary positions, and appending to the cache of keys and values, on the CPU. */
#include <string.h>

#include "core/attention.h"
#include "cpu/kernels.h"

enum { ANGLES = 64 }; /* held at once */

static char *head_at(const gt_heads *tensor, gt_dtype type, int64_t sample, int64_t row, int head) {
    int64_t start = sample * tensor->batch + row * tensor->row + head * tensor->head;
    return (char *)tensor->data + start * gt_dtype_size(type);
}

/* Turns the features from `first`, with their partners, in each head of a row. */
static void turn(const gt_placement *p, gt_dtype type, int64_t sample, int row, int first) {
    int count = GT_MIN(ANGLES, p->angles - first);
    double cosines[ANGLES], sines[ANGLES], turned[2][ANGLES];
    for (int i = 0; i < count; i++) {
        double angle = 2 * M_PI * gt_rotary_turns(p, sample, row, first + i);
        cosines[i] = p->gain * cos(angle);
        sines[i] = p->gain * sin(angle);
    }
    for (int head = 0; head < p->turned_heads; head++) {
        gt_view features = {.data = head_at(&p->features, type, sample, row, head),
                            .type = type,
                            .dim = 1,
                            .size = {p->depth},
                            .stride = {1}};
        gt_chunk buffers[2];
        const double *a = gt_cpu_load(&features, first, count, GT_F64, &buffers[0]);
        const double *b = gt_cpu_load(&features, p->angles + first, count, GT_F64, &buffers[1]);
#pragma omp simd
        for (int i = 0; i < count; i++) {
            turned[0][i] = a[i] * cosines[i] - b[i] * sines[i];
            turned[1][i] = b[i] * cosines[i] + a[i] * sines[i];
        }
        gt_cpu_store(&features, first, count, GT_F64, turned[0]);
        gt_cpu_store(&features, p->angles + first, count, GT_F64, turned[1]);
    }
}

gt_status gt_cpu_rotary(gt_context *ctx, const gt_task *task) {
    (void)ctx;
    gt_placement p = gt_task_placement(task);
    const gt_view *features =
        task->kind == GT_OP_APPEND ? &task->append->features : &task->rotary->features;
    gt_dtype type = features->type;
#pragma omp parallel for schedule(static) if (features->count >= GT_PARALLEL)
    for (int64_t at = 0; at < p.batch * p.length; at++) {
        int64_t sample = at / p.length;
        int row = (int)(at % p.length);
        for (int first = 0; first < p.angles; first += ANGLES)
            turn(&p, type, sample, row, first);
        int64_t place = gt_cached_row(&p, row);
        for (int head = 0; place >= 0 && head < p.cached_heads; head++)
            memcpy(head_at(&p.cache, type, sample, place, head),
                   head_at(&p.features, type, sample, row, p.heads - p.cached_heads + head),
                   (size_t)p.depth * (size_t)gt_dtype_size(type));
    }
    return GT_OK;
}
