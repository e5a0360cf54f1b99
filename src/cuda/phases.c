/* Rearranging the operands of a convolution at stride 2 into those of one at stride 1. */
#include "cuda/phases.h"

#include "cuda/program.h"

/* The two copies must be cheap beside the product: of whole vectors, and with filters that are not
 * much larger than the result. */
bool gt_phases_suit(const gt_settings *settings, const gt_task *task) {
    if (task->kind != GT_OP_CONV_GRAD_INPUT)
        return false;
    gt_conv_roles roles = gt_task_conv_roles(task);
    gt_geometry g = gt_task_geometry(task);
    return g.stride_h == 2 && g.stride_w == 2 && g.groups * g.dilation_h * g.dilation_w == 1 &&
           (g.kernel_h | g.kernel_w | g.in_h | g.in_w) % 2 == 0 && g.in_c % 8 == 0 &&
           roles.input->count / 4 >= settings->large && roles.input->count < 1 << 29 &&
           roles.filters->count <= 2 * roles.input->count;
}

gt_geometry gt_phases_geometry(const gt_geometry *strided) {
    gt_geometry g = *strided;
    g.in_c *= 4;
    g.kernel_h /= 2, g.kernel_w /= 2;
    g.in_h = g.out_h + g.kernel_h - 1, g.in_w = g.out_w + g.kernel_w - 1;
    g.stride_h = g.stride_w = 1;
    g.pad_h = g.pad_w = 0;
    return g;
}

/* Fills `to` with the elements that the sizes and strides of `from` walk. */
static gt_status gather(gt_cuda_lane *lane, char *to, gt_view from) {
    gt_view views[1 + GT_MAX_INPUTS] = {{to,
                                         NULL,
                                         0,
                                         from.count,
                                         from.count * gt_dtype_size(from.type),
                                         from.type,
                                         1,
                                         {from.count},
                                         {1}},
                                        from};
    gt_view_collapse(&views[1]);
    gt_task copy = {GT_OP_POINTWISE, "phases", {views}, {GT_PW_COPY, gt_dtype_math(from.type)}};
    return gt_cuda_run_tasks(lane, &copy, 1);
}

/* Tap (2r + a, 2s + b) of channel c becomes tap (r, s) of channel (a, b, c). */
gt_status gt_phases_split(gt_cuda_lane *lane, const gt_geometry *g, const gt_view *filters,
                          char *to) {
    int64_t pair = 2 * (int64_t)g->in_c, row = g->kernel_w * (int64_t)g->in_c;
    return gather(lane, to,
                  (gt_view){filters->data,
                            NULL,
                            0,
                            filters->count,
                            filters->bytes,
                            filters->type,
                            4,
                            {g->out_c * g->kernel_h / 2, g->kernel_w / 2, 2, pair},
                            {2 * row, pair, row, 1}});
}

/* Counted with the padding, row 2m + a of the result is phase a of row m. After an odd padding a
 * square therefore starts at phase 1, and its second row is phase 0 of the next. Columns likewise.
 */
gt_status gt_phases_join(gt_cuda_lane *lane, const gt_geometry *g, const gt_view *result,
                         char *from) {
    gt_geometry phased = gt_phases_geometry(g);
    int64_t across = g->in_c, down = 2 * across; /* from one phase to the next */
    int64_t pixel = phased.in_c, row = phased.in_w * pixel, image = phased.in_h * row;
    int64_t first =
        g->pad_h / 2 * row + g->pad_h % 2 * down + g->pad_w / 2 * pixel + g->pad_w % 2 * across;
    int size = gt_dtype_size(result->type);
    return gather(lane, result->data,
                  (gt_view){from + first * size,
                            NULL,
                            0,
                            result->count,
                            g->images * image * size,
                            result->type,
                            6,
                            {g->images, g->in_h / 2, 2, g->in_w / 2, 2, g->in_c},
                            {image, row, g->pad_h % 2 ? row - down : down, pixel,
                             g->pad_w % 2 ? pixel - across : across, 1}});
}
