/* Moving samples about: between the interleaved rows of files and planes, and mirroring. */
#include "picture.h"

INLINED void unpack_bytes(gt_dtype type, void *restrict out, const uint8_t *restrict in,
                          int64_t count, int64_t channels) {
    for (int64_t c = 0; c < channels; c++) {
#pragma omp simd
        for (int64_t i = 0; i < count; i++) {
            uint8_t sample = in[i * channels + c];
            if (type == GT_U8)
                ((uint8_t *)out)[c * count + i] = sample;
            else if (type == GT_F32)
                ((float *)out)[c * count + i] = sample / 255.0f;
            else
                ((double *)out)[c * count + i] = sample / 255.0;
        }
    }
}

INLINED void unpack_any(gt_dtype type, void *out, const raster *in) {
    int64_t count = in->height * in->width;
    for (int64_t c = 0; c < in->channels; c++) {
        for (int64_t i = 0; i < count; i++) {
            int64_t at = i * in->channels + c;
            int sample = in->white > 255 ? in->samples[2 * at] << 8 | in->samples[2 * at + 1]
                                         : in->samples[at];
            double value = (double)sample / in->white;
            if (type == GT_U8)
                value = in->white == 65535 ? sample >> 8 : 255 * value;
            put_sample(type, out, c * count + i, value);
        }
    }
}

VECTORISED static void unpack(const picture *out, const raster *in) {
    int64_t count = in->height * in->width;
    if (in->white == 255 && in->channels == 3)
        FOR_TYPE(out->type, unpack_bytes, out->data, in->samples, count, 3);
    else if (in->white == 255)
        FOR_TYPE(out->type, unpack_bytes, out->data, in->samples, count, in->channels);
    else
        FOR_TYPE(out->type, unpack_any, out->data, in);
}

void unpack_raster(const picture *out, const raster *in) { unpack(out, in); }

INLINED void pack(gt_dtype type, const raster *out, const picture *in) {
    for (int64_t c = 0; c < in->channels; c++) {
        for (int64_t y = 0; y < in->height; y++) {
            uint8_t *row = out->samples + y * raster_row_bytes(out) + c;
            for (int64_t x = 0; x < in->width; x++) {
                double value =
                    get_sample(type, in->data, row_start(in, c, y) + x * in->column_stride);
                if (type != GT_U8)
                    value = type == GT_F32 ? (float)value * 255.0f : value * 255;
                row[x * in->channels] = value >= 255 ? 255 : value > 0 ? (uint8_t)value : 0;
            }
        }
    }
}

void pack_raster(const raster *out, const picture *in) { FOR_TYPE(in->type, pack, out, in); }

INLINED void mirror_row(gt_dtype type, void *restrict out, int64_t to, const void *restrict in,
                        int64_t last, int64_t stride, int64_t width) {
#pragma omp simd
    for (int64_t x = 0; x < width; x++) {
        if (type == GT_U8)
            ((uint8_t *)out)[to + x] = ((const uint8_t *)in)[last - x * stride];
        else
            put_sample(type, out, to + x, get_sample(type, in, last - x * stride));
    }
}

VECTORISED static void mirror(const picture *out, const picture *in) {
    int64_t width = in->width, stride = in->column_stride;
    for (int64_t c = 0; c < in->channels; c++) {
        for (int64_t y = 0; y < in->height; y++) {
            int64_t to = row_start(out, c, y), last = row_start(in, c, y) + (width - 1) * stride;
            if (stride == 1)
                FOR_TYPE(in->type, mirror_row, out->data, to, in->data, last, 1, width);
            else
                FOR_TYPE(in->type, mirror_row, out->data, to, in->data, last, stride, width);
        }
    }
}

void mirror_picture(const picture *out, const picture *in) { mirror(out, in); }
