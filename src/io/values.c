/* Runs of values in a stream. */
#include "io/values.h"

#include <inttypes.h>
#include <string.h>

#include "door/memory.h"
#include "door/scale.h"
#include "io/text.h"
#include "ops/pointwise.h"

enum { PIECE_BYTES = 8 << 20, RECODE_BYTES = 4096 };

static bool is_text(const gt_stream *s, gt_dtype type) {
    return !s->binary && gt_dtype_size(type) > 1;
}

/* The bytes that an element takes in the stream; in text, the fewest. */
static int width_of(const gt_stream *s, gt_dtype type) {
    return is_text(s, type) ? 1 : type == GT_I64 && s->short_longs ? 4 : gt_dtype_size(type);
}

static void reverse_each(char *data, int width, int64_t count) {
    for (int64_t i = 0; i < count; i++, data += width)
        for (int low = 0, high = width - 1; low < high; low++, high--) {
            char byte = data[low];
            data[low] = data[high];
            data[high] = byte;
        }
}

/* ---- Reading ---- */

static void widen_longs(char *data, int64_t count) {
    for (int64_t i = count - 1; i >= 0; i--) {
        int32_t narrow;
        memcpy(&narrow, data + i * 4, sizeof narrow);
        memcpy(data + i * 8, &(int64_t){narrow}, sizeof(int64_t));
    }
}

static int64_t read_dropping_returns(gt_stream *s, char *data, int64_t count) {
    int64_t done = 0;
    for (int byte; done < count && (byte = gt_stream_get(s)) != EOF;)
        data[done++] = (char)(byte == '\r' && gt_stream_peek(s) == '\n' ? gt_stream_get(s) : byte);
    return done;
}

/* Adds to `done`. */
static gt_status read_part(gt_context *ctx, gt_stream *s, gt_dtype type, char *data, int64_t count,
                           int64_t *done) {
    int size = gt_dtype_size(type), width = width_of(s, type);
    if (is_text(s, type)) {
        for (int64_t i = 0; i < count; i++, ++*done)
            GT_TRY(gt_text_read_number(ctx, s, type, data + i * size));
        return GT_OK;
    }
    int64_t start = s->position, wanted = count * width;
    int64_t bytes = !s->binary && s->crlf ? read_dropping_returns(s, data, wanted)
                                          : gt_stream_read(s, data, wanted);
    int64_t got = bytes == wanted ? count : bytes / width;
    if (s->swapped)
        reverse_each(data, width, got);
    if (width < size)
        widen_longs(data, got);
    *done += got;
    return got == count ? GT_OK : gt_stream_fail_short(ctx, s, start, wanted);
}

static void read_line_end(gt_stream *s, gt_dtype type, int64_t count) {
    s->line_ended = true;
    if (s->binary || s->unspaced || count == 0)
        return;
    if ((s->crlf || is_text(s, type)) && gt_stream_peek(s) == '\r')
        gt_stream_get(s);
    int next = gt_stream_peek(s);
    if (next == '\n')
        gt_stream_get(s);
    else /* raw bytes are counted, so none can be missing */
        s->line_ended = next == EOF && !is_text(s, type);
}

gt_status gt_values_read(gt_context *ctx, gt_stream *s, gt_dtype type, void *data, int64_t count,
                         int64_t *done) {
    *done = 0;
    GT_TRY(read_part(ctx, s, type, data, count, done));
    read_line_end(s, type, count);
    return GT_OK;
}

static int64_t bytes_for(const gt_stream *s, gt_dtype type, int64_t count) {
    return count > INT64_MAX / 8 ? INT64_MAX : count * width_of(s, type);
}

int64_t gt_values_available(gt_stream *s, gt_dtype type, int64_t count) {
    int64_t left = gt_stream_remaining(s, bytes_for(s, type, count));
    return left < 0 ? count : GT_MIN(count, left / width_of(s, type));
}

/* Makes `buffer` a host tensor that holds `count` elements, and gives them as a vector. */
static gt_status stage(gt_context *ctx, gt_tensor *buffer, int64_t count, gt_tensor *out) {
    GT_TRY(gt_tensor_resize_on(ctx, buffer, ctx->devices[0], 1, &count, NULL));
    *out = *buffer;
    return gt_scale_assign(ctx, buffer, GT_SCALE_NEVER); /* files hold true values */
}

static gt_status upload_part(gt_context *ctx, gt_stream *s, gt_storage *storage, gt_tensor *buffer,
                             int64_t count, int64_t *done) {
    gt_tensor from, to = gt_storage_span(storage, *done, count);
    GT_TRY(stage(ctx, buffer, count, &from));
    gt_status status = read_part(ctx, s, storage->type, from.storage->block->data, count, done);
    from.size[0] = to.size[0] = *done - to.offset;
    if (to.size[0] > 0)
        GT_TRY(gt_copy(ctx, &to, &from, false));
    return status;
}

gt_status gt_values_read_storage(gt_context *ctx, gt_stream *s, gt_storage *storage, int64_t count,
                                 int64_t *done) {
    gt_dtype type = storage->type;
    int64_t bytes = bytes_for(s, type, count), piece = PIECE_BYTES / gt_dtype_size(type);
    int64_t left = gt_stream_remaining(s, bytes);
    *done = 0;
    if (count > storage->size && left >= 0 && left < bytes)
        return gt_stream_fail_short(ctx, s, s->position, bytes);
    GT_TEMPORARY(buffer);
    buffer.type = type;
    while (*done < count) {
        if (*done == storage->size)
            GT_TRY(gt_storage_resize(ctx, storage,
                                     left >= 0 ? count : GT_MIN(count, *done * 2 + piece)));
        int64_t room = GT_MIN(count, storage->size) - *done;
        if (storage->device->index > 0 || storage->scales)
            GT_TRY(upload_part(ctx, s, storage, &buffer, GT_MIN(room, piece), done));
        else
            GT_TRY(read_part(ctx, s, type, storage->block->data + *done * gt_dtype_size(type), room,
                             done));
    }
    read_line_end(s, type, count);
    return GT_OK;
}

/* ---- Writing ---- */

static gt_status narrow_longs(gt_context *ctx, gt_stream *s, char *data, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        int64_t wide;
        memcpy(&wide, data + i * 8, sizeof wide);
        if (wide != (int32_t)wide)
            return gt_stream_fail(ctx, s, "has 4-byte longs, which cannot hold %" PRId64, wide);
        memcpy(data + i * 4, &(int32_t){(int32_t)wide}, sizeof(int32_t));
    }
    return GT_OK;
}

static gt_status write_part(gt_context *ctx, gt_stream *s, gt_dtype type, const char *data,
                            int64_t count, bool first) {
    int size = gt_dtype_size(type), width = width_of(s, type);
    if (is_text(s, type)) {
        for (int64_t i = 0; i < count; i++) {
            GT_TRY(gt_stream_write(ctx, s, " ", !s->unspaced && (i > 0 || !first)));
            GT_TRY(gt_text_write_number(ctx, s, type, data + i * size));
        }
        return GT_OK;
    }
    if (size == 1 || (width == size && !s->swapped))
        return gt_stream_write(ctx, s, data, count * size);
    char recoded[RECODE_BYTES];
    for (int64_t at = 0, step = RECODE_BYTES / size; at < count; at += step) {
        int64_t part = GT_MIN(step, count - at);
        memcpy(recoded, data + at * size, (size_t)(part * size));
        if (width < size)
            GT_TRY(narrow_longs(ctx, s, recoded, part));
        if (s->swapped)
            reverse_each(recoded, width, part);
        GT_TRY(gt_stream_write(ctx, s, recoded, part * width));
    }
    return GT_OK;
}

static gt_status write_line_end(gt_context *ctx, gt_stream *s, int64_t count) {
    return s->binary || s->unspaced || count == 0 ? GT_OK : gt_stream_write(ctx, s, "\n", 1);
}

gt_status gt_values_write(gt_context *ctx, gt_stream *s, gt_dtype type, const void *data,
                          int64_t count) {
    GT_TRY(write_part(ctx, s, type, data, count, true));
    return write_line_end(ctx, s, count);
}

static gt_status write_pieces(gt_context *ctx, gt_stream *s, const gt_tensor *t, gt_tensor *buffer,
                              bool first) {
    int64_t count = gt_tensor_count(t), size = gt_dtype_size(t->type), piece = PIECE_BYTES / size;
    if (!t->cuda && gt_tensor_is_contiguous(t) && !t->storage->scales)
        return write_part(ctx, s, t->type, t->storage->block->data + t->offset * size, count,
                          first);
    if (count <= piece) {
        gt_tensor staged;
        GT_TRY(stage(ctx, buffer, count, &staged));
        GT_TRY(gt_copy(ctx, &staged, t, false));
        return write_part(ctx, s, t->type, staged.storage->block->data, count, first);
    }
    int64_t rows = piece / GT_MAX(1, count / t->size[0]);
    for (int64_t at = 0; at < t->size[0]; at += GT_MAX(rows, 1)) {
        gt_tensor part =
            rows ? gt_narrowed(t, 0, at, GT_MIN(rows, t->size[0] - at)) : gt_selected(t, 0, at);
        GT_TRY(write_pieces(ctx, s, &part, buffer, first && at == 0));
    }
    return GT_OK;
}

gt_status gt_values_write_tensor(gt_context *ctx, gt_stream *s, const gt_tensor *t) {
    if (t->dim == 0)
        return GT_OK;
    GT_TRY(gt_tensor_check_bounds(ctx, "write", t));
    GT_TEMPORARY(buffer);
    buffer.type = t->type;
    GT_TRY(write_pieces(ctx, s, t, &buffer, true));
    return write_line_end(ctx, s, gt_tensor_count(t));
}
