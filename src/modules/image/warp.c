/* Reading an image at arbitrary points, for rotations and other warps. Positions are floats, as in
 * Torch7, so that a point halfway between two pixels falls on the same side. */
#include "picture.h"

enum { LOBES = 3 };

/* The samples along one axis that make up a point. */
typedef struct {
    int64_t first;
    int count;
    double weights[2 * LOBES];
    double covered; /* their sum; the rest goes to the fill value */
} taps;

/* Torch7 takes neighbours outside the image as the fill value, even where it clamps. */
static void bicubic_taps(taps *out, int64_t left, double t, int64_t size) {
    double weights[4];
    spline_weights(t, weights);
    out->first = left > 0 ? left - 1 : 0;
    out->count = 0;
    for (int64_t i = left - 1; i <= left + 2; i++) {
        if (i >= 0 && i < size)
            out->weights[out->count++] = weights[i - left + 1];
        else
            out->covered -= weights[i - left + 1];
    }
}

/* Neighbours outside the image repeat its edge. */
static void lanczos_taps(taps *out, int64_t left, double t, int64_t size) {
    int64_t first = left < LOBES ? 0 : left - LOBES + 1;
    int64_t last = left + LOBES < size ? left + LOBES : size - 1;
    *out = (taps){first, (int)(last - first + 1), {0}, 1};
    double total = 0;
    for (int64_t i = left - LOBES + 1; i <= left + LOBES; i++) {
        double angle = M_PI * (left - i + t);
        double weight =
            fabs(angle) < 1e-9 ? 1.0 / LOBES : sin(angle) * sin(angle / LOBES) / (angle * angle);
        out->weights[(i < first ? first : i > last ? last : i) - first] += weight;
        total += weight;
    }
    for (int k = 0; k < out->count; k++)
        out->weights[k] /= total;
}

INLINED void find_taps(taps *out, filter mode, float position, int64_t size) {
    position = position > 0 ? position : 0;
    position = position < size ? position : size;
    int64_t left = (int64_t)(mode == FILTER_SIMPLE ? position + 0.5 : position);
    double t = (double)position - left;
    out->first = left < size ? left : size - 1;
    out->covered = 1;
    if (mode == FILTER_SIMPLE || t == 0 || left >= size - 1) {
        out->count = 1;
        out->weights[0] = 1;
    } else if (mode == FILTER_BILINEAR) {
        out->count = 2;
        out->weights[0] = 1 - t;
        out->weights[1] = t;
    } else if (mode == FILTER_BICUBIC) {
        bicubic_taps(out, left, t, size);
    } else {
        lanczos_taps(out, left, t, size);
    }
}

INLINED double gather(gt_dtype type, const picture *in, int64_t channel, const taps *down,
                      const taps *across, int rows, int columns) {
    int64_t corner = row_start(in, channel, down->first) + across->first * in->column_stride;
    double sum = 0;
#pragma GCC unroll 2
    for (int j = 0; j < rows; j++, corner += in->row_stride) {
        double row = 0;
#pragma GCC unroll 2
        for (int i = 0; i < columns; i++)
            row += across->weights[i] * get_sample(type, in->data, corner + i * in->column_stride);
        sum += down->weights[j] * row;
    }
    return sum;
}

INLINED void warp(gt_dtype type, const picture *out, const picture *in, const warping *map,
                  filter mode) {
    const int64_t plane = out->height * out->width, size[2] = {in->height, in->width};
    for (int64_t y = 0, at = 0; y < out->height; y++) {
        for (int64_t x = 0; x < out->width; x++, at++) {
            taps axes[2];
            bool inside = true;
#pragma GCC unroll 2
            for (int a = 0; a < 2; a++) {
                float position = map->matrix[a][0] * (y - map->centre[0]) +
                                 map->matrix[a][1] * (x - map->centre[1]) + map->centre[a];
                if (map->field)
                    position += map->field[a * plane + at];
                inside &= position >= -map->margin && position <= size[a] - 1 + map->margin;
                find_taps(&axes[a], mode, position, size[a]);
            }
            double padding = map->fill * (1 - axes[0].covered * axes[1].covered);
            int rows = axes[0].count, columns = axes[1].count;
            for (int64_t c = 0; c < in->channels; c++) {
                double value = map->fill;
                if (inside && rows == 2 && columns == 2) /* constants, so that it unrolls */
                    value = gather(type, in, c, &axes[0], &axes[1], 2, 2) + padding;
                else if (inside)
                    value = gather(type, in, c, &axes[0], &axes[1], rows, columns) + padding;
                put_sample(type, out->data, c * plane + at, value);
            }
        }
    }
}

void warp_picture(const picture *out, const picture *in, const warping *map, filter mode) {
    /* Local copies, which a store to the result cannot change. */
    const picture to = *out, from = *in;
    const warping how = *map;
    if (mode == FILTER_SIMPLE)
        FOR_TYPE(in->type, warp, &to, &from, &how, FILTER_SIMPLE);
    else if (mode == FILTER_BILINEAR)
        FOR_TYPE(in->type, warp, &to, &from, &how, FILTER_BILINEAR);
    else
        FOR_TYPE(in->type, warp, &to, &from, &how, mode);
}
