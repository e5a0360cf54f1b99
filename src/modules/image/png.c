/* PNG, through libpng. Samples are taken as stored: gamma and colour profiles are not applied. */
#include <png.h>
#include <string.h>

#include "codec.h"

/* Deflate expands no more than this, so a damaged header cannot claim all memory. */
enum { MOST_EXPANSION = 1032 };

static void on_error(png_structp png, png_const_charp message) {
    refuse(png_get_error_ptr(png), "%s", message);
    png_longjmp(png, 1);
}

/* Warnings are about chunks that hold no pixels. */
static void on_warning(png_structp png, png_const_charp message) { (void)png, (void)message; }

static void on_read(png_structp png, png_bytep bytes, size_t count) {
    byte_span *rest = png_get_io_ptr(png);
    if (count > rest->size)
        png_error(png, "it is truncated");
    memcpy(bytes, rest->data, count);
    rest->data += count;
    rest->size -= count;
}

static void read_image(png_structp png, png_infop info, byte_span rest, raster *image) {
    png_set_read_fn(png, &rest, on_read);
    png_read_info(png, info);
    int64_t height = png_get_image_height(png, info);
    if (height * png_get_rowbytes(png, info) / MOST_EXPANSION > rest.size)
        png_error(png, "it is truncated, or its header claims too many pixels");
    if (png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE)
        png_set_palette_to_rgb(png);
    else if (png_get_bit_depth(png, info) < 8)
        png_set_expand_gray_1_2_4_to_8(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    if (!image->samples) {
        *image = (raster){png_get_channels(png, info), height, png_get_image_width(png, info),
                          png_get_bit_depth(png, info) == 16 ? 65535 : 255};
        return;
    }
    /* The last row checks the last checksum. What follows holds no pixels, and may be missing. */
    for (int pass = 0; pass < passes; pass++)
        for (int64_t y = 0; y < height; y++)
            png_read_row(png, image->samples + y * raster_row_bytes(image), NULL);
}

static bool decode(byte_span file, raster *image, char *cause) {
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, cause, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    if (!info) {
        png_destroy_read_struct(&png, NULL, NULL);
        return refuse(cause, "out of memory");
    }
    if (setjmp(png_jmpbuf(png))) {
        png_destroy_read_struct(&png, &info, NULL);
        return false;
    }
    read_image(png, info, file, image);
    png_destroy_read_struct(&png, &info, NULL);
    return true;
}

static void on_write(png_structp png, png_bytep bytes, size_t count) {
    if (!sink_append(png_get_io_ptr(png), bytes, count))
        png_error(png, "out of memory");
}

static void on_flush(png_structp png) { (void)png; }

static bool encode(const raster *image, int quality, byte_sink *file, char *cause) {
    static const int color_types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                      PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
    (void)quality;
    if (image->channels > 4)
        return refuse(cause, "PNG holds 1 to 4 channels, got %lld", (long long)image->channels);
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, cause, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    if (!info) {
        png_destroy_write_struct(&png, NULL);
        return refuse(cause, "out of memory");
    }
    if (setjmp(png_jmpbuf(png))) {
        png_destroy_write_struct(&png, &info);
        return false;
    }
    png_set_write_fn(png, file, on_write, on_flush);
    png_set_IHDR(png, info, (png_uint_32)image->width, (png_uint_32)image->height, 8,
                 color_types[image->channels - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, info);
    for (int64_t y = 0; y < image->height; y++)
        png_write_row(png, image->samples + y * raster_row_bytes(image));
    png_write_end(png, NULL);
    png_destroy_write_struct(&png, &info);
    return true;
}

const codec png_codec = {decode, encode};
