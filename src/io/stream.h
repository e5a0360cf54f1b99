/* Streams of bytes over a file, a command's pipe or a storage, as torch.File sees them. */
#ifndef GT_IO_STREAM_H
#define GT_IO_STREAM_H

#include <stdio.h>

#include "core/context.h"
#include "core/storage.h"

/* Starts zeroed. Whether or not opening succeeds, gt_stream_abandon frees it. */
typedef struct {
    FILE *file;
    gt_storage *memory; /* in place of `file`; a script may resize it at any time */
    int padding;        /* zero bytes that follow the data in `memory`: 1 or 0 */
    char *name;
    char *target, *draft; /* see io/replace.h */
    int64_t position;
    int64_t length; /* of a regular file when last asked, otherwise 0 */
    bool readable, writable;
    bool command;  /* the file is a child's input or output */
    bool piped;    /* writing may raise SIGPIPE */
    bool writing;  /* the last transfer was a write */
    bool failed;   /* a transfer or a seek has failed */
    bool binary;   /* this and the rest say how values are spelled: see io/values.h */
    bool unspaced; /* no separators in text */
    bool swapped;  /* the other byte order */
    bool short_longs;
    bool crlf;       /* text whose line feeds have all gained a carriage return */
    bool line_ended; /* a line end followed the last values read */
} gt_stream;

/* The stream's `readable` and `writable` choose the mode. */
gt_status gt_stream_open_file(gt_context *ctx, gt_stream *s, const char *name);
gt_status gt_stream_open_command(gt_context *ctx, gt_stream *s, const char *command);
gt_status gt_stream_open_memory(gt_context *ctx, gt_stream *s, gt_storage *bytes, int padding);
/* Takes the descriptor over, also on failure. */
gt_status gt_stream_open_descriptor(gt_context *ctx, gt_stream *s, const char *name, int fd);

static inline bool gt_stream_is_open(const gt_stream *s) { return s->file || s->memory; }

gt_status gt_stream_close(gt_context *ctx, gt_stream *s); /* reports data that was not written */
void gt_stream_abandon(gt_stream *s);

/* Marks the stream as failed, and gives GT_EIO. The message is its name and then the text. */
gt_status gt_stream_fail(gt_context *ctx, gt_stream *s, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* The same for a failed system call, with the reason from errno. */
gt_status gt_stream_fail_call(gt_context *ctx, gt_stream *s, const char *verb);
/* Why fewer than `bytes` could be read from `start` on: an error, or the end of the data. */
gt_status gt_stream_fail_short(gt_context *ctx, gt_stream *s, int64_t start, int64_t bytes);

int64_t gt_stream_read(gt_stream *s, void *data, int64_t bytes); /* gives how many came */
int gt_stream_get(gt_stream *s);                                 /* a byte, or EOF */
int gt_stream_peek(gt_stream *s);
gt_status gt_stream_write(gt_context *ctx, gt_stream *s, const void *data, int64_t bytes);
gt_status gt_stream_flush(gt_context *ctx, gt_stream *s);

enum { GT_STREAM_END = -1 };
gt_status gt_stream_seek(gt_context *ctx, gt_stream *s, int64_t position);

/* Bytes left to read, or -1 where that cannot be known. It may be too low, for a file that has
 * grown, only if it is at least `wanted`. */
int64_t gt_stream_remaining(gt_stream *s, int64_t wanted);

#endif
