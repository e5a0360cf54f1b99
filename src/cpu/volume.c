/* 3-D convolution on the CPU: the patches under a band of rows of one output frame are unfolded,
 * and multiplied by the filters. */
#include "core/volume.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/blas.h"
#include "cpu/kernels.h"

#define GT_TEMPLATE "kernels/cpu/patches.h"
#include "cpu/both_reals.h"

enum { BAND_ELEMENTS = 1 << 19, MIN_BAND_PIXELS = 512 };

typedef struct {
    gt_op_kind kind; /* of the 2-D convolution */
    gt_volume_geometry g;
    gt_dtype type;
    int64_t taps; /* elements of one filter */
    char *filters, *patches;
    bool has_bias;
    gt_scalar factor; /* of the gradient of the filters */
} convolution;

/* Fills the patches from a volume or, with `fold`, adds them to it. */
static void move(const convolution *c, char *volume, int frame, int top, int rows, bool fold) {
    const gt_time_axis *time = &c->g.time;
    gt_geometry plane = c->g.frame;
    plane.in_c = 1;
    int64_t size = gt_dtype_size(c->type), frame_bytes = size * plane.in_h * plane.in_w;
    int64_t tap_bytes = size * plane.kernel_h * plane.kernel_w * rows * plane.out_w;
#pragma omp parallel for schedule(static) if (c->taps * rows * plane.out_w >= GT_PARALLEL)
    for (int64_t channel = 0; channel < c->g.frame.in_c; channel++) {
        for (int tap = 0; tap < time->kernel; tap++) {
            char *patches = c->patches + (channel * time->kernel + tap) * tap_bytes;
            int t = frame * time->stride + tap * time->dilation - time->pad;
            if (t >= 0 && t < time->in)
                GT_BY_TYPE(c->type, move_patches)
            (&plane, patches, volume + (channel * time->in + t) * frame_bytes, top, rows, fold);
            else if (!fold) memset(patches, 0, (size_t)tap_bytes);
        }
    }
}

static void run_band(const convolution *c, char *x, char *y, int frame, int top, int rows) {
    const gt_geometry *g = &c->g.frame;
    int64_t width = (int64_t)rows * g->out_w, pixels = (int64_t)g->out_h * g->out_w;
    int64_t first = frame * pixels + (int64_t)top * g->out_w;
    gt_matrix band = {y + first * gt_dtype_size(c->type), c->g.time.out * pixels, 1};
    gt_matrix filters = {c->filters, c->taps, 1}, patches = {c->patches, width, 1};
    gt_scalar one = gt_whole(1);
    if (c->kind == GT_OP_CONV_GRAD_INPUT)
        gt_cpu_multiply(c->type, c->taps, width, g->out_c, one, gt_matrix_turned(filters), band,
                        false, patches);
    move(c, x, frame, top, rows, c->kind == GT_OP_CONV_GRAD_INPUT);
    if (c->kind == GT_OP_CONV)
        gt_cpu_multiply(c->type, g->out_c, width, c->taps, one, filters, patches, c->has_bias,
                        band);
    else if (c->kind == GT_OP_CONV_GRAD_WEIGHT)
        gt_cpu_multiply(c->type, g->out_c, c->taps, width, c->factor, band,
                        gt_matrix_turned(patches), true, filters);
}

gt_status gt_cpu_volume_conv(gt_context *ctx, const gt_task *task) {
    gt_task flat = gt_task_as_2d(task);
    gt_conv_roles roles = gt_task_conv_roles(&flat);
    const gt_view *x = roles.input, *w = roles.filters, *y = roles.output;
    const char *bias = flat.kind == GT_OP_CONV ? task->volume_conv->bias.data : NULL;
    convolution c = {flat.kind,
                     gt_task_volume_geometry(task),
                     w->type,
                     w->count / w->size[0],
                     w->data,
                     .has_bias = bias != NULL,
                     .factor = gt_real(ldexp(1, -(int)task->n[GT_HALVINGS]))};
    const gt_geometry *g = &c.g.frame;
    int band = (int)GT_MIN(g->out_h,
                           GT_CEIL_DIV(GT_MAX(MIN_BAND_PIXELS, BAND_ELEMENTS / c.taps), g->out_w));
    GT_TRY(gt_cpu_scratch(ctx, c.taps * band * g->out_w * gt_dtype_size(c.type), &c.patches));
    if (c.kind == GT_OP_CONV_GRAD_INPUT)
        memset(x->data, 0, (size_t)x->bytes);
    else if (c.kind == GT_OP_CONV_GRAD_WEIGHT && task->fresh)
        memset(w->data, 0, (size_t)w->bytes);
    for (int64_t image = 0; image < g->images; image++) {
        char *in = x->data + x->bytes / g->images * image,
             *out = y->data + y->bytes / g->images * image;
        if (bias)
            GT_BY_TYPE(c.type, fill_planes)(out, bias, g->out_c, y->size[2] * y->size[3]);
        for (int frame = 0; frame < c.g.time.out; frame++)
            for (int top = 0; top < g->out_h; top += band)
                run_band(&c, in, out, frame, top, GT_MIN(band, g->out_h - top));
    }
    free(c.patches);
    return GT_OK;
}
