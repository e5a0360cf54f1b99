/* JPEG, through libjpeg. */
#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

#include <jerror.h>

#include "codec.h"

_Static_assert(JMSG_LENGTH_MAX <= CAUSE_SIZE, "libjpeg's messages must fit");

/* Each scan of a progressive file passes over the whole image. Encoders write about ten. */
enum { MOST_SCANS = 1000, OUTPUT_STEP = 1 << 16 };

typedef struct {
    struct jpeg_error_mgr manager;
    jmp_buf escape;
    char *cause;
    bool may_end; /* running out of bytes is no error until a pixel proves to be missing */
    bool ended;
} trap;

static void on_error(j_common_ptr jpeg) {
    trap *errors = (trap *)jpeg->err;
    if (errors->ended)
        refuse(errors->cause, "it is truncated");
    else
        errors->manager.format_message(jpeg, errors->cause);
    longjmp(errors->escape, 1);
}

/* libjpeg only warns when it makes pixels up. Warnings that cost no pixel are let through. */
static void on_message(j_common_ptr jpeg, int level) {
    trap *errors = (trap *)jpeg->err;
    int code = jpeg->err->msg_code;
    errors->ended |= code == JWRN_JPEG_EOF;
    bool harmless = (code == JWRN_JPEG_EOF && errors->may_end) || code == JWRN_EXTRANEOUS_DATA ||
                    code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM ||
                    code == JWRN_NOT_SEQUENTIAL;
    if (level < 0 && !harmless)
        on_error(jpeg);
}

static void on_progress(j_common_ptr jpeg) {
    trap *errors = (trap *)jpeg->err;
    if (((j_decompress_ptr)jpeg)->input_scan_number > MOST_SCANS) {
        refuse(errors->cause, "it has more than %d scans", MOST_SCANS);
        longjmp(errors->escape, 1);
    }
}

static struct jpeg_error_mgr *set_trap(trap *errors, char *cause) {
    jpeg_std_error(&errors->manager);
    errors->manager.error_exit = on_error;
    errors->manager.emit_message = on_message;
    errors->cause = cause;
    errors->may_end = errors->ended = false;
    return &errors->manager;
}

/* Files hold inks inverted, as Photoshop writes them: 255 is bare paper. */
static void inks_to_rgb(const uint8_t *inks, uint8_t *rgb, int64_t width) {
    for (int64_t x = 0; x < width; x++)
        for (int c = 0; c < 3; c++)
            rgb[3 * x + c] = (uint8_t)((inks[4 * x + c] * inks[4 * x + 3] + 127) / 255);
}

/* A file that ends between two scans draws no warning from the decoder. */
static bool has_every_scan(j_decompress_ptr jpeg) {
    for (int c = 0; c < jpeg->num_components; c++) {
        if (!jpeg->comp_info[c].quant_table) /* set by the first scan of that component */
            return false;
        for (int i = 0; jpeg->progressive_mode && i < DCTSIZE2; i++)
            if (jpeg->coef_bits[c][i] != 0)
                return false;
    }
    return true;
}

/* Some writers leave the end marker out. Arithmetic decoding would not notice missing pixels. */
static void read_rows(j_decompress_ptr jpeg, const raster *image) {
    trap *errors = (trap *)jpeg->err;
    errors->may_end = !jpeg->arith_code;
    jpeg_start_decompress(jpeg);
    JSAMPARRAY inks = NULL;
    if (jpeg->out_color_space == JCS_CMYK)
        inks = jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, 4 * jpeg->output_width, 1);
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW row = image->samples + jpeg->output_scanline * raster_row_bytes(image);
        jpeg_read_scanlines(jpeg, inks ? inks : &row, 1);
        if (inks)
            inks_to_rgb(inks[0], row, image->width);
    }
    if (errors->ended && !has_every_scan(jpeg))
        on_error((j_common_ptr)jpeg);
    jpeg_finish_decompress(jpeg);
}

static bool decode(byte_span file, raster *image, char *cause) {
    trap errors;
    struct jpeg_progress_mgr progress = {.progress_monitor = on_progress};
    struct jpeg_decompress_struct jpeg = {.err = set_trap(&errors, cause)};
    if (setjmp(errors.escape)) {
        jpeg_destroy_decompress(&jpeg);
        return false;
    }
    jpeg_create_decompress(&jpeg);
    jpeg.progress = &progress;
    jpeg_mem_src(&jpeg, file.data, file.size);
    jpeg_read_header(&jpeg, TRUE);
    if (image->samples)
        read_rows(&jpeg, image);
    else
        *image = (raster){jpeg.out_color_space == JCS_CMYK ? 3 : jpeg.num_components,
                          jpeg.image_height, jpeg.image_width, 255};
    jpeg_destroy_decompress(&jpeg);
    return true;
}

typedef struct {
    struct jpeg_destination_mgr manager;
    byte_sink *file;
} destination;

static void offer_room(j_compress_ptr jpeg) {
    destination *out = (destination *)jpeg->dest;
    if (!sink_reserve(out->file, OUTPUT_STEP))
        ERREXIT1(jpeg, JERR_OUT_OF_MEMORY, 0);
    out->manager.next_output_byte = out->file->data + out->file->size;
    out->manager.free_in_buffer = OUTPUT_STEP;
}

static boolean on_full(j_compress_ptr jpeg) {
    ((destination *)jpeg->dest)->file->size += OUTPUT_STEP;
    offer_room(jpeg);
    return TRUE;
}

static void on_end(j_compress_ptr jpeg) {
    ((destination *)jpeg->dest)->file->size += OUTPUT_STEP - jpeg->dest->free_in_buffer;
}

static bool encode(const raster *image, int quality, byte_sink *file, char *cause) {
    if (image->channels != 1 && image->channels != 3)
        return refuse(cause, "JPEG holds 1 or 3 channels, got %lld", (long long)image->channels);
    trap errors;
    destination out = {{NULL, 0, offer_room, on_full, on_end}, file};
    struct jpeg_compress_struct jpeg = {.err = set_trap(&errors, cause)};
    if (setjmp(errors.escape)) {
        jpeg_destroy_compress(&jpeg);
        return false;
    }
    jpeg_create_compress(&jpeg);
    jpeg.dest = &out.manager;
    jpeg.image_width = (JDIMENSION)image->width;
    jpeg.image_height = (JDIMENSION)image->height;
    jpeg.input_components = (int)image->channels;
    jpeg.in_color_space = image->channels == 3 ? JCS_RGB : JCS_GRAYSCALE;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, quality, TRUE);
    jpeg_start_compress(&jpeg, TRUE);
    while (jpeg.next_scanline < jpeg.image_height) {
        JSAMPROW row = image->samples + jpeg.next_scanline * raster_row_bytes(image);
        jpeg_write_scanlines(&jpeg, &row, 1);
    }
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    return true;
}

const codec jpeg_codec = {decode, encode};
