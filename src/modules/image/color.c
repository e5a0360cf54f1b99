/* Colour spaces. Each conversion changes one pixel in place. RGB, hue, saturation, value and
 * lightness run from 0 to 1. */
#include "picture.h"

enum { BATCH = 256 };

INLINED void transform(double p[3], const double m[3][3]) {
    double a = p[0], b = p[1], c = p[2];
    for (int i = 0; i < 3; i++)
        p[i] = m[i][0] * a + m[i][1] * b + m[i][2] * c;
}

/* BT.601 */
INLINED void rgb2yuv(double p[3]) {
    static const double m[3][3] = {
        {0.299, 0.587, 0.114}, {-0.14713, -0.28886, 0.436}, {0.615, -0.51499, -0.10001}};
    transform(p, m);
}

INLINED void rgb2y(double p[3]) { rgb2yuv(p); }

INLINED void yuv2rgb(double p[3]) {
    static const double m[3][3] = {{1, 0, 1.13983}, {1, -0.39465, -0.5806}, {1, 2.03211, 0}};
    transform(p, m);
}

INLINED void rgb2nrgb(double p[3]) {
    double total = p[0] + p[1] + p[2] + 1e-6;
    for (int i = 0; i < 3; i++)
        p[i] /= total;
}

/* Also gives the largest of the three, and the chroma: how far the smallest is below it. */
INLINED double hue_of(const double p[3], double *top, double *chroma) {
    int lead = p[0] >= p[1] && p[0] >= p[2] ? 0 : p[1] >= p[2] ? 1 : 2;
    double next = p[(lead + 1) % 3], last = p[(lead + 2) % 3];
    *top = p[lead];
    *chroma = *top - (next < last ? next : last);
    double sixths = *chroma == 0 ? 0 : 2 * lead + (next - last) / *chroma;
    return (sixths < 0 ? sixths + 6 : sixths) / 6;
}

INLINED void from_hue(double p[3], double top, double chroma) {
    double sixths = 6 * (p[0] - floor(p[0]));
    for (int i = 0; i < 3; i++) {
        double distance = fabs(sixths - 2 * i); /* from this primary, around the wheel */
        double fade = (distance > 3 ? 6 - distance : distance) - 1;
        p[i] = top - chroma * (fade < 0 ? 0 : fade > 1 ? 1 : fade);
    }
}

INLINED void rgb2hsv(double p[3]) {
    double top, chroma;
    p[0] = hue_of(p, &top, &chroma);
    p[1] = chroma == 0 ? 0 : chroma / top;
    p[2] = top;
}

INLINED void hsv2rgb(double p[3]) { from_hue(p, p[2], p[1] * p[2]); }

INLINED void rgb2hsl(double p[3]) {
    double top, chroma;
    p[0] = hue_of(p, &top, &chroma);
    p[2] = top - chroma / 2;
    p[1] = chroma == 0 ? 0 : chroma / (1 - fabs(2 * p[2] - 1));
}

INLINED void hsl2rgb(double p[3]) {
    double chroma = p[1] * (1 - fabs(2 * p[2] - 1));
    from_hue(p, p[2] + chroma / 2, chroma);
}

/* CIELAB of sRGB, under D65. */
static const double WHITE[3] = {0.950456, 1, 1.088754};
static const double KNEE = 216.0 / 24389, SLOPE = 24389.0 / 27;

INLINED void rgb2lab(double p[3]) {
    static const double to_xyz[3][3] = {{0.412453, 0.357580, 0.180423},
                                        {0.212671, 0.715160, 0.072169},
                                        {0.019334, 0.119193, 0.950227}};
    double f[3];
    for (int i = 0; i < 3; i++)
        f[i] = p[i] <= 0.04045 ? p[i] / 12.92 : pow((p[i] + 0.055) / 1.055, 2.4);
    transform(f, to_xyz);
    for (int i = 0; i < 3; i++) {
        double ratio = f[i] / WHITE[i];
        f[i] = ratio > KNEE ? cbrt(ratio) : (SLOPE * ratio + 16) / 116;
    }
    p[0] = 116 * f[1] - 16;
    p[1] = 500 * (f[0] - f[1]);
    p[2] = 200 * (f[1] - f[2]);
}

INLINED void lab2rgb(double p[3]) {
    static const double from_xyz[3][3] = {{3.2404542, -1.5371385, -0.4985314},
                                          {-0.9692660, 1.8760108, 0.0415560},
                                          {0.0556434, -0.2040259, 1.0572252}};
    double middle = (p[0] + 16) / 116, f[3] = {middle + p[1] / 500, middle, middle - p[2] / 200};
    for (int i = 0; i < 3; i++) {
        double cube = f[i] * f[i] * f[i];
        p[i] = WHITE[i] * (cube > KNEE ? cube : (116 * f[i] - 16) / SLOPE);
    }
    transform(p, from_xyz);
    for (int i = 0; i < 3; i++)
        p[i] = p[i] <= 0.0031308 ? 12.92 * p[i] : 1.055 * pow(p[i], 1 / 2.4) - 0.055;
}

/* clang-format off */
#define CONVERSIONS(X) \
    X(rgb2y) X(rgb2yuv) X(yuv2rgb) X(rgb2nrgb) X(rgb2hsv) X(hsv2rgb) X(rgb2hsl) X(hsl2rgb) \
    X(rgb2lab) X(lab2rgb)
/* clang-format on */

#define DEFINE_LOOP(name)                                                                          \
    static void name##_batch(double(*pixels)[3], int64_t count) {                                  \
        for (int64_t i = 0; i < count; i++)                                                        \
            name(pixels[i]);                                                                       \
    }
#define NAME(name) #name,
#define LOOP(name) name##_batch,

CONVERSIONS(DEFINE_LOOP)
const char *const COLOR_CONVERSIONS[] = {CONVERSIONS(NAME) NULL};
static void (*const LOOPS[])(double (*)[3], int64_t) = {CONVERSIONS(LOOP)};

INLINED void convert(gt_dtype type, const picture *out, const picture *in, int conversion) {
    const double white = type == GT_U8 ? 255 : 1;
    double pixels[BATCH][3];
    for (int64_t y = 0; y < in->height; y++) {
        for (int64_t x = 0; x < in->width; x += BATCH) {
            int64_t count = in->width - x < BATCH ? in->width - x : BATCH;
            for (int c = 0; c < 3; c++) {
                int64_t start = row_start(in, c, y) + x * in->column_stride;
                for (int64_t i = 0; i < count; i++)
                    pixels[i][c] =
                        get_sample(type, in->data, start + i * in->column_stride) / white;
            }
            LOOPS[conversion](pixels, count);
            for (int c = 0; c < out->channels; c++)
                for (int64_t i = 0; i < count; i++)
                    put_sample(type, out->data, row_start(out, c, y) + x + i, pixels[i][c] * white);
        }
    }
}

void convert_colors(const picture *out, const picture *in, int conversion) {
    FOR_TYPE(in->type, convert, out, in, conversion);
}
