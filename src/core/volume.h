/* 3-D convolutions as ops. A batch of volumes, or of filters, passes the door as images whose rows
 * are its frames (N x C x T x HW), so it is held channels-last as other images are. */
#ifndef GT_CORE_VOLUME_H
#define GT_CORE_VOLUME_H

#include "core/op.h"
#include "kernels/volume.h"

/* Indices into n, besides those of gt_window. There are no groups. */
enum { GT_VOLUME_WIDTH = GT_GROUPS, GT_STRIDE_T = GT_HALVINGS + 1, GT_PAD_T, GT_DILATION_T };

/* The task with the kind of the 2-D convolution that has the same operands. */
static inline gt_task gt_task_as_2d(const gt_task *task) {
    gt_task flat = *task;
    flat.kind = task->kind == GT_OP_VOLUME_CONV              ? GT_OP_CONV
                : task->kind == GT_OP_VOLUME_CONV_GRAD_INPUT ? GT_OP_CONV_GRAD_INPUT
                                                             : GT_OP_CONV_GRAD_WEIGHT;
    return flat;
}

static inline gt_volume_geometry gt_task_volume_geometry(const gt_task *task) {
    gt_task flat = gt_task_as_2d(task);
    gt_conv_roles roles = gt_task_conv_roles(&flat);
    const int64_t *x = roles.input->size, *y = roles.output->size, *n = task->n;
    int64_t width = n[GT_VOLUME_WIDTH], span = n[GT_DILATION_W] * (n[GT_KERNEL_W] - 1) + 1;
    int64_t out_width = (width + 2 * n[GT_PAD_W] - span) / n[GT_STRIDE_W] + 1;
    return (gt_volume_geometry){{x[0], (int)x[1], (int)(x[3] / width), (int)width, (int)y[1],
                                 (int)(y[3] / out_width), (int)out_width, (int)n[GT_KERNEL_H],
                                 (int)n[GT_KERNEL_W], (int)n[GT_STRIDE_H], (int)n[GT_STRIDE_W],
                                 (int)n[GT_PAD_H], (int)n[GT_PAD_W], (int)n[GT_DILATION_H],
                                 (int)n[GT_DILATION_W], 1},
                                {(int)x[2], (int)y[2], (int)roles.filters->size[2],
                                 (int)n[GT_STRIDE_T], (int)n[GT_PAD_T], (int)n[GT_DILATION_T]}};
}

#endif
