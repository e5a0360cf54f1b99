/* Netpbm's grey and colour formats: P2 and P3 in decimal, P5 and P6 in binary. */
#include <stdio.h>
#include <string.h>

#include "codec.h"

enum { LARGEST_NUMBER = 1 << 28 };

static bool is_space(uint8_t c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

static void skip_blanks(byte_span file, size_t *at) {
    for (bool comment = false; *at < file.size; ++*at) {
        uint8_t c = file.data[*at];
        comment = c == '#' || (comment && c != '\n' && c != '\r');
        if (!comment && !is_space(c))
            return;
    }
}

static bool read_number(byte_span file, size_t *at, const char *what, int64_t least, int64_t most,
                        int64_t *number, char *cause) {
    skip_blanks(file, at);
    if (*at == file.size)
        return refuse(cause, "it is truncated");
    size_t start = *at;
    for (*number = 0; *at < file.size && *number <= most; ++*at) {
        if (file.data[*at] < '0' || file.data[*at] > '9')
            break;
        *number = 10 * *number + (file.data[*at] - '0');
    }
    bool ends = *at == file.size || is_space(file.data[*at]) || file.data[*at] == '#';
    if (!ends || *number < least || *number > most)
        return refuse(cause, "expected %s from %lld to %lld at byte %zu", what, (long long)least,
                      (long long)most, start + 1);
    return true;
}

static bool read_decimal(byte_span file, size_t at, const raster *image, char *cause) {
    uint8_t *out = image->samples;
    for (int64_t i = image->channels * image->height * image->width, sample = 0; i > 0; i--) {
        if (!read_number(file, &at, "a sample", 0, image->white, &sample, cause))
            return false;
        if (image->white > 255)
            *out++ = (uint8_t)(sample >> 8);
        *out++ = (uint8_t)sample;
    }
    skip_blanks(file, &at);
    return at == file.size || file.data[at] == 'P' || /* the next image of a sequence */
           refuse(cause, "it has more samples than its header says, from byte %zu", at + 1);
}

static bool read_binary(const uint8_t *bytes, const raster *image, char *cause) {
    size_t size = image->height * raster_row_bytes(image);
    memcpy(image->samples, bytes, size);
    bool wide = image->white > 255;
    for (size_t i = 0; i < size; i += 1 + wide) {
        int sample = wide ? bytes[i] << 8 | bytes[i + 1] : bytes[i];
        if (sample > image->white)
            return refuse(cause, "it has a sample of %d, above its maximum of %d", sample,
                          image->white);
    }
    return true;
}

static bool decode(byte_span file, raster *image, char *cause) {
    int kind = file.size > 2 && file.data[0] == 'P' ? file.data[1] - '0' : 0;
    if (kind != 2 && kind != 3 && kind != 5 && kind != 6)
        return refuse(cause, "only the kinds P2, P3, P5 and P6 are supported");
    size_t at = 2;
    int64_t width = 0, height = 0, white = 0;
    if (!read_number(file, &at, "a width", 1, LARGEST_NUMBER, &width, cause) ||
        !read_number(file, &at, "a height", 1, LARGEST_NUMBER, &height, cause) ||
        !read_number(file, &at, "a maximum", 1, 65535, &white, cause))
        return false;
    *image = (raster){kind % 3 ? 1 : 3, height, width, (int)white, image->samples};
    if (height * raster_row_bytes(image) >= file.size - at + (kind < 5))
        return refuse(cause, "it is truncated");
    if (!image->samples)
        return true;
    if (kind < 5)
        return read_decimal(file, at, image, cause);
    /* One blank ends the header, but programs on Windows write two. */
    size_t spare = file.size - at - height * raster_row_bytes(image);
    if (spare == 2 && file.data[at] == '\r' && file.data[at + 1] == '\n')
        at++;
    else if (file.data[at] == '#')
        return refuse(cause, "it has a comment between its header and its samples");
    return read_binary(file.data + at + 1, image, cause);
}

static bool encode(const raster *image, int quality, byte_sink *file, char *cause) {
    (void)quality;
    if (image->channels != 1 && image->channels != 3)
        return refuse(cause, "PGM holds 1 channel and PPM 3, got %lld", (long long)image->channels);
    char header[64];
    int length =
        snprintf(header, sizeof header, "P%d\n%lld %lld\n255\n", image->channels == 1 ? 5 : 6,
                 (long long)image->width, (long long)image->height);
    return (sink_append(file, header, (size_t)length) &&
            sink_append(file, image->samples, image->height * raster_row_bytes(image))) ||
           refuse(cause, "out of memory");
}

const codec pnm_codec = {decode, encode};
