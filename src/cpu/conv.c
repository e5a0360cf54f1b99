/* Convolution on the CPU: each image is unfolded, a band of rows at a time so that the patches stay
 * in cache, and multiplied by the filters. Threads take whole images. */
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/blas.h"
#include "cpu/kernels.h"

#define GT_TEMPLATE "kernels/cpu/patches.h"
#include "cpu/both_reals.h"

enum { BAND_ELEMENTS = 1 << 17, MIN_BAND_PIXELS = 256 };

typedef struct {
    gt_op_kind kind;
    gt_geometry g;
    gt_dtype type;
    char *x, *y, *bias; /* named as in the forward pass */
    int64_t taps;       /* elements of one filter */
    int band;           /* output rows unfolded at once */
    gt_scalar factor;   /* on the weights' gradient */
    bool pointwise;     /* the image is its own matrix of patches */
} convolution;

static void run_group(const convolution *c, char *x, char *y, char *w, char *patches) {
    const gt_geometry *g = &c->g;
    int64_t size = gt_dtype_size(c->type), filters = g->out_c / g->groups;
    int64_t pixels = (int64_t)g->out_h * g->out_w;
    gt_scalar one = gt_whole(1);
    for (int top = 0; top < g->out_h; top += c->band) {
        int rows = GT_MIN(c->band, g->out_h - top);
        int64_t width = (int64_t)rows * g->out_w, first = (int64_t)top * g->out_w * size;
        gt_matrix band = {y + first, pixels, 1}, unfolded = {patches, width, 1};
        if (c->pointwise)
            unfolded = (gt_matrix){x + first, pixels, 1};
        else if (c->kind != GT_OP_CONV_GRAD_INPUT)
            GT_BY_TYPE(c->type, move_patches)(g, patches, x, top, rows, false);
        if (c->kind == GT_OP_CONV) {
            gt_cpu_multiply(c->type, filters, width, c->taps, one, (gt_matrix){w, c->taps, 1},
                            unfolded, c->bias != NULL, band);
        } else if (c->kind == GT_OP_CONV_GRAD_WEIGHT) {
            gt_cpu_multiply(c->type, filters, c->taps, width, c->factor, band,
                            (gt_matrix){unfolded.data, 1, unfolded.row_stride}, true,
                            (gt_matrix){w, c->taps, 1});
        } else {
            gt_cpu_multiply(c->type, c->taps, width, filters, one, (gt_matrix){w, 1, c->taps}, band,
                            false, unfolded);
            if (!c->pointwise)
                GT_BY_TYPE(c->type, move_patches)(g, patches, x, top, rows, true);
        }
    }
}

static void run_image(const convolution *c, int64_t image, char *w, char *patches) {
    const gt_geometry *g = &c->g;
    int64_t size = gt_dtype_size(c->type), pixels = (int64_t)g->out_h * g->out_w;
    int64_t x_bytes = size * g->in_c * g->in_h * g->in_w, y_bytes = size * g->out_c * pixels;
    int64_t w_bytes = size * g->out_c * c->taps;
    char *x = c->x + image * x_bytes, *y = c->y + image * y_bytes;
    if (c->bias)
        GT_BY_TYPE(c->type, fill_planes)(y, c->bias, g->out_c, pixels);
    if (c->kind == GT_OP_CONV_GRAD_INPUT && !c->pointwise)
        memset(x, 0, (size_t)x_bytes);
    for (int i = 0; i < g->groups; i++)
        run_group(c, x + x_bytes / g->groups * i, y + y_bytes / g->groups * i,
                  w + w_bytes / g->groups * i, patches);
}

gt_status gt_cpu_conv(gt_context *ctx, const gt_task *task) {
    gt_geometry g = gt_task_geometry(task);
    bool forward = task->kind == GT_OP_CONV, learns = task->kind == GT_OP_CONV_GRAD_WEIGHT;
    gt_conv_roles roles = gt_task_conv_roles(task);
    const gt_view *w = roles.filters;
    convolution c = {.kind = task->kind,
                     .g = g,
                     .type = w->type,
                     .x = roles.input->data,
                     .y = roles.output->data,
                     .bias = forward ? task->conv->bias.data : NULL,
                     .factor = gt_real(ldexp(1, -(int)task->n[GT_HALVINGS])),
                     .taps = w->count / g.out_c,
                     .pointwise = g.kernel_h * g.kernel_w * g.stride_h * g.stride_w == 1 &&
                                  g.pad_h + g.pad_w == 0};
    int64_t band_pixels = GT_MAX(MIN_BAND_PIXELS, BAND_ELEMENTS / c.taps);
    c.band = (int)GT_MIN(g.out_h, GT_CEIL_DIV(band_pixels, g.out_w));

    /* With fewer images than threads, BLAS spreads each product over them instead. */
    int threads = g.images >= omp_get_max_threads() ? omp_get_max_threads() : 1;
    int64_t size = gt_dtype_size(c.type), w_bytes = w->count * size;
    int64_t patch_bytes = c.pointwise ? 0 : size * c.taps * c.band * g.out_w;
    int64_t share = (patch_bytes + (learns && threads > 1 ? w_bytes : 0) + 63) / 64 * 64;
    char *scratch;
    GT_TRY(gt_cpu_scratch(ctx, share * threads, &scratch));
    if (learns && task->fresh)
        memset(w->data, 0, (size_t)w_bytes);
    if (threads == 1) {
        for (int64_t image = 0; image < g.images; image++)
            run_image(&c, image, w->data, scratch);
        free(scratch);
        return GT_OK;
    }
#pragma omp parallel for schedule(static, 1) num_threads(threads)
    for (int t = 0; t < threads; t++) {
        char *patches = scratch + t * share, *filters = w->data;
        if (learns && t > 0)
            filters = memset(patches + patch_bytes, 0, (size_t)w_bytes);
        for (int64_t image = g.images * t / threads; image < g.images * (t + 1) / threads; image++)
            run_image(&c, image, filters, patches);
    }
    for (int t = 1; learns && t < threads; t++)
        GT_BY_TYPE(c.type, add_array)(w->data, scratch + t * share + patch_bytes, w->count);
    free(scratch);
    return GT_OK;
}
