/* Operations on planar images. Nothing here knows Lua or keeps state between calls. A source may
 * have any strides. A result is contiguous, has its source's type and does not overlap it. */
#ifndef GT_IMAGE_PICTURE_H
#define GT_IMAGE_PICTURE_H

#include <gtrun/types.h>
#include <math.h>

#include "codec.h"

#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__)
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORISED
#endif
#define INLINED static inline __attribute__((always_inline))

typedef struct {
    gt_dtype type; /* GT_U8, GT_F32 or GT_F64 */
    int64_t channels, height, width;
    int64_t channel_stride, row_stride, column_stride;
    void *data;
} picture;

/* Calls f(type, ...) with the type as a constant, so that an INLINED f is compiled for each. */
#define FOR_TYPE(type, f, ...)                                                                     \
    ((type) == GT_U8    ? f(GT_U8, __VA_ARGS__)                                                    \
     : (type) == GT_F32 ? f(GT_F32, __VA_ARGS__)                                                   \
                        : f(GT_F64, __VA_ARGS__))

INLINED int64_t row_start(const picture *p, int64_t channel, int64_t y) {
    return channel * p->channel_stride + y * p->row_stride;
}

INLINED double get_sample(gt_dtype type, const void *data, int64_t i) {
    return type == GT_U8    ? ((const uint8_t *)data)[i]
           : type == GT_F32 ? ((const float *)data)[i]
                            : ((const double *)data)[i];
}

/* The nearest byte; 0 for NaN. */
INLINED uint8_t round_to_byte(float value) {
    value += 0.5f;
    value = value > 0 ? value : 0;
    return (uint8_t)(int)(value < 255 ? value : 255);
}

INLINED void put_sample(gt_dtype type, void *data, int64_t i, double value) {
    if (type == GT_U8)
        ((uint8_t *)data)[i] = round_to_byte((float)value);
    else if (type == GT_F32)
        ((float *)data)[i] = (float)value;
    else
        ((double *)data)[i] = value;
}

/* Bytes run to 255 and the other types to 1. Packing clamps, and truncates as Torch7 does. */
void unpack_raster(const picture *out, const raster *in);
void pack_raster(const raster *out, const picture *in);

typedef enum { FILTER_SIMPLE, FILTER_BILINEAR, FILTER_BICUBIC, FILTER_LANCZOS } filter;

/* Catmull-Rom weights of four samples, for the point t of the way from the second to the third. */
INLINED void spline_weights(double t, double w[4]) {
    w[0] = ((2 - t) * t - 1) * t / 2;
    w[1] = ((3 * t - 5) * t * t + 2) / 2;
    w[2] = ((4 - 3 * t) * t + 1) * t / 2;
    w[3] = (t - 1) * t * t / 2;
}

/* Takes any filter but Lanczos. Returns false if memory runs out. */
bool scale_picture(const picture *out, const picture *in, filter mode);

/* Reverses the order of the columns. */
void mirror_picture(const picture *out, const picture *in);

/* Where each pixel of a result is read: its (y, x), transformed by the matrix about the centre,
 * plus its entry in the field. Further than `margin` outside the source, it takes the value `fill`.
 */
typedef struct {
    float matrix[2][2], centre[2];
    const float *field; /* 2 x height x width, or NULL */
    double margin, fill;
} warping;

void warp_picture(const picture *out, const picture *in, const warping *map, filter mode);

/* NULL-terminated. Conversions read three channels and write three, but for the first: one. */
extern const char *const COLOR_CONVERSIONS[];
void convert_colors(const picture *out, const picture *in, int conversion);

#endif
