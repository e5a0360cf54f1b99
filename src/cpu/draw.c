/* Filling a CPU tensor from a generator, one element after another. */
#include "cpu/kernels.h"

gt_status gt_cpu_draw(gt_context *ctx, const gt_task *task) {
    (void)ctx;
    gt_view out = gt_cpu_span(&task->draw->out, 0, task->draw->out.count);
    bool floating = gt_dtype_is_floating(out.type);
    for (int64_t first = 0; first < out.count; first += GT_CHUNK) {
        int count = (int)GT_MIN(GT_CHUNK, out.count - first);
        gt_chunk chunk;
        for (int i = 0; i < count; i++) {
            gt_scalar drawn = gt_generator_draw(task->host, (gt_distribution)task->n[0], task->k);
            if (floating)
                chunk.f64[i] = drawn.value;
            else
                chunk.i64[i] = drawn.whole;
        }
        gt_cpu_store(&out, first, count, floating ? GT_F64 : GT_I64, &chunk);
    }
    return GT_OK;
}
