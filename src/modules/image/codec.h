/* Image file formats, between bytes in memory and interleaved samples. Nothing here knows Lua or
 * keeps state between calls. A function that returns false has written why to `cause`. */
#ifndef GT_IMAGE_CODEC_H
#define GT_IMAGE_CODEC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CAUSE_SIZE = 256 };

typedef struct {
    const uint8_t *data;
    size_t size;
} byte_span;

/* Grows by realloc; its owner frees `data`. */
typedef struct {
    uint8_t *data;
    size_t size, capacity;
} byte_sink;

/* Rows follow each other without padding. Samples take two bytes, big-endian, if white > 255. */
typedef struct {
    int64_t channels, height, width;
    int white; /* the largest sample */
    uint8_t *samples;
} raster;

typedef struct {
    /* With no samples in `image`, reads the header into it. Otherwise fills the samples. */
    bool (*decode)(byte_span file, raster *image, char *cause);
    /* Takes one-byte samples. */
    bool (*encode)(const raster *image, int quality, byte_sink *file, char *cause);
} codec;

extern const codec jpeg_codec, png_codec, pnm_codec;

static inline size_t raster_row_bytes(const raster *image) {
    return (size_t)(image->width * image->channels) * (image->white > 255 ? 2 : 1);
}

/* Makes room for `count` more bytes. */
bool sink_reserve(byte_sink *sink, size_t count);
bool sink_append(byte_sink *sink, const void *bytes, size_t count);

/* Writes the cause, and returns false. */
__attribute__((format(printf, 2, 3))) bool refuse(char *cause, const char *format, ...);

#endif
