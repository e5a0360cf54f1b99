/* Unfolding and folding. Only Cuda tensors ask for them, so the images are channels-last. */
#include "kernels/unfold.h"

#include "cpu/kernels.h"

gt_status gt_cpu_unfold(gt_context *ctx, const gt_task *task) {
    (void)ctx;
    gt_geometry g = gt_task_geometry(task);
    const gt_view *out = &task->arg[0], *in = &task->arg[1];
    float *next = (float *)out->data;
    for (int64_t n = 0; n < g.images; n++) {
        const float *source = (const float *)in->data + n * (in->count / g.images);
        for (int y = 0; y < out->size[2]; y++)
            for (int x = 0; x < out->size[3]; x++)
                for (int c = 0; c < out->size[1]; c++)
                    *next++ = task->kind == GT_OP_UNFOLD ? gt_patch_element(g, source, y, x, c)
                                                         : gt_folded_element(g, source, y, x, c);
    }
    return GT_OK;
}
