/* Streams of bytes over a file, a command's pipe or a storage. Files go through stdio, so that
 * what a script has written is flushed when it exits without closing them. */
#include "io/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "door/memory.h"

gt_status gt_stream_fail(gt_context *ctx, gt_stream *s, const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    s->failed = true;
    return s->name ? gt_fail(ctx, GT_EIO, "'%.900s' %s", s->name, text)
                   : gt_fail(ctx, GT_EIO, "the data in memory %s", text);
}

gt_status gt_stream_fail_call(gt_context *ctx, gt_stream *s, const char *verb) {
    s->failed = true;
    return gt_fail(ctx, GT_EIO, "cannot %s '%.900s': %s", verb, s->name, strerror(errno));
}

gt_status gt_stream_fail_short(gt_context *ctx, gt_stream *s, int64_t start, int64_t bytes) {
    if (s->file && ferror(s->file)) {
        clearerr(s->file);
        return gt_stream_fail_call(ctx, s, "read");
    }
    int64_t left = gt_stream_remaining(s, INT64_MAX);
    return gt_stream_fail(ctx, s,
                          "is truncated: expected %" PRId64 " or more bytes at offset %" PRId64
                          ", but it ends at %" PRId64,
                          bytes, start, s->position + GT_MAX(left, 0));
}

/* Writing to a pipe that nobody reads must fail with EPIPE, and not end the process. */
static void hold_sigpipe(const gt_stream *s, sigset_t *before) {
    if (!s->piped)
        return;
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &set, before);
}

static void drop_sigpipe(const gt_stream *s, const sigset_t *before) {
    if (!s->piped)
        return;
    int reason = errno;
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    sigtimedwait(&set, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, before, NULL);
    errno = reason;
}

static gt_status set_name(gt_context *ctx, gt_stream *s, const char *name) {
    free(s->name);
    s->name = strdup(name);
    return s->name ? GT_OK : gt_fail(ctx, GT_ENOMEM, "out of host memory");
}

gt_status gt_stream_open_descriptor(gt_context *ctx, gt_stream *s, const char *name, int fd) {
    int reason = errno;
    struct stat facts;
    if (fd >= 0 && fstat(fd, &facts) == 0) {
        s->piped = s->writable && (S_ISFIFO(facts.st_mode) || S_ISSOCK(facts.st_mode));
        if (!S_ISDIR(facts.st_mode))
            s->file = fdopen(fd, !s->writable ? "r" : s->readable ? "r+" : "w");
        reason = S_ISDIR(facts.st_mode) ? EISDIR : errno;
    }
    if (fd >= 0 && !s->file)
        close(fd);
    GT_TRY(set_name(ctx, s, name));
    errno = reason;
    return s->file ? GT_OK : gt_stream_fail_call(ctx, s, s->writable ? "write" : "open");
}

gt_status gt_stream_open_file(gt_context *ctx, gt_stream *s, const char *name) {
    int flags = !s->writable  ? O_RDONLY
                : s->readable ? O_RDWR | O_CREAT
                              : O_WRONLY | O_CREAT | O_TRUNC;
    return gt_stream_open_descriptor(ctx, s, name, open(name, flags | O_CLOEXEC, 0666));
}

gt_status gt_stream_open_command(gt_context *ctx, gt_stream *s, const char *command) {
    GT_TRY(set_name(ctx, s, command));
    fflush(NULL);
    /* NOLINTNEXTLINE(cert-env33-c): running the caller's command is what a PipeFile is for */
    s->file = popen(command, s->writable ? "we" : "re");
    s->command = true;
    s->piped = s->writable;
    return s->file ? GT_OK : gt_stream_fail_call(ctx, s, "run");
}

gt_status gt_stream_open_memory(gt_context *ctx, gt_stream *s, gt_storage *bytes, int padding) {
    if (padding && (bytes->size == 0 || bytes->block->data[bytes->size - 1] != 0))
        return gt_fail(ctx, GT_EINVAL, "the storage must end with a zero byte");
    gt_storage_retain(bytes);
    s->memory = bytes;
    s->padding = padding;
    return GT_OK;
}

static bool close_file(gt_stream *s) {
    if (!s->file)
        return true;
    sigset_t before;
    hold_sigpipe(s, &before);
    bool flushed = !s->writing || fflush(s->file) == 0;
    int reason = errno;
    bool closed = (s->command ? pclose(s->file) : fclose(s->file)) != -1 || !s->writable;
    drop_sigpipe(s, &before);
    s->file = NULL;
    errno = flushed ? errno : reason;
    return flushed && closed;
}

gt_status gt_stream_close(gt_context *ctx, gt_stream *s) {
    gt_storage_release(s->memory);
    s->memory = NULL;
    return close_file(s) ? GT_OK : gt_stream_fail_call(ctx, s, "write");
}

void gt_stream_abandon(gt_stream *s) {
    close_file(s);
    if (s->draft)
        unlink(s->draft);
    gt_storage_release(s->memory);
    free(s->name);
    free(s->target);
    free(s->draft);
    s->memory = NULL;
    s->name = s->target = s->draft = NULL;
}

static int64_t memory_length(const gt_stream *s) { return GT_MAX(0, s->memory->size - s->padding); }

/* stdio wants a seek between reads and writes. */
static bool turn(gt_stream *s, bool writing) {
    bool ready = s->writing == writing || !(s->readable && s->writable) ||
                 fseeko(s->file, 0, SEEK_CUR) == 0 || errno == ESPIPE;
    s->writing = writing;
    return ready;
}

int64_t gt_stream_read(gt_stream *s, void *data, int64_t bytes) {
    if (s->memory) {
        bytes = GT_MAX(0, GT_MIN(bytes, memory_length(s) - s->position));
        if (bytes > 0)
            memmove(data, s->memory->block->data + s->position, (size_t)bytes);
    } else if (bytes > 0) {
        clearerr_unlocked(s->file); /* the file may have grown since its end was met */
        bytes = turn(s, false) ? (int64_t)fread_unlocked(data, 1, (size_t)bytes, s->file) : 0;
    }
    s->position += bytes;
    return bytes;
}

int gt_stream_get(gt_stream *s) {
    int byte = EOF;
    if (s->memory && s->position < memory_length(s)) {
        byte = (unsigned char)s->memory->block->data[s->position];
    } else if (s->file && turn(s, false)) {
        clearerr_unlocked(s->file);
        byte = getc_unlocked(s->file);
    }
    s->position += byte != EOF;
    return byte;
}

int gt_stream_peek(gt_stream *s) {
    int byte = gt_stream_get(s);
    if (byte != EOF && s->file)
        ungetc(byte, s->file);
    s->position -= byte != EOF;
    return byte;
}

/* The storage always has the size of the data, and its block has room to spare. */
static gt_status write_memory(gt_context *ctx, gt_stream *s, const char *data, int64_t bytes) {
    gt_storage *memory = s->memory;
    if (s->position > memory_length(s))
        return gt_stream_fail(ctx, s, "has shrunk to before the position, %" PRId64, s->position);
    gt_block *old = memory->block; /* `data` may lie in it */
    int64_t size = s->position + bytes + s->padding;
    bool moves = size > memory->size && (!old || memory->fixed || size > old->bytes);
    if (moves && old)
        gt_block_retain(old);
    gt_status status = moves ? gt_storage_resize(ctx, memory, size + size / 2 + 256) : GT_OK;
    if (status == GT_OK) {
        memmove(memory->block->data + s->position, data, (size_t)bytes);
        if (moves || size > memory->size) {
            memory->size = size;
            memset(memory->block->data + size - s->padding, 0, (size_t)s->padding);
        }
        s->position += bytes;
    }
    if (moves)
        gt_block_release(old);
    s->failed |= status != GT_OK;
    return status;
}

gt_status gt_stream_write(gt_context *ctx, gt_stream *s, const void *data, int64_t bytes) {
    if (bytes == 0)
        return GT_OK;
    if (s->memory)
        return write_memory(ctx, s, data, bytes);
    sigset_t before;
    hold_sigpipe(s, &before);
    int64_t done = turn(s, true) ? (int64_t)fwrite_unlocked(data, 1, (size_t)bytes, s->file) : 0;
    drop_sigpipe(s, &before);
    s->position += done;
    return done == bytes ? GT_OK : gt_stream_fail_call(ctx, s, "write");
}

gt_status gt_stream_flush(gt_context *ctx, gt_stream *s) {
    if (!s->writing)
        return GT_OK;
    sigset_t before;
    hold_sigpipe(s, &before);
    bool done = fflush(s->file) == 0;
    drop_sigpipe(s, &before);
    return done ? GT_OK : gt_stream_fail_call(ctx, s, "write");
}

gt_status gt_stream_seek(gt_context *ctx, gt_stream *s, int64_t position) {
    bool to_end = position == GT_STREAM_END;
    if (s->memory && position > memory_length(s))
        return gt_stream_fail(ctx, s, "has %" PRId64 " bytes, so it has no position %" PRId64,
                              memory_length(s), position + 1);
    if (s->memory) {
        s->position = to_end ? memory_length(s) : position;
        return GT_OK;
    }
    GT_TRY(gt_stream_flush(ctx, s));
    if (fseeko(s->file, to_end ? 0 : position, to_end ? SEEK_END : SEEK_SET) != 0)
        return gt_stream_fail_call(ctx, s, "seek in");
    s->position = ftello(s->file);
    return GT_OK;
}

int64_t gt_stream_remaining(gt_stream *s, int64_t wanted) {
    if (s->memory)
        return GT_MAX(0, memory_length(s) - s->position);
    if (s->length - s->position < wanted) {
        struct stat facts;
        bool regular =
            turn(s, false) && fstat(fileno(s->file), &facts) == 0 && S_ISREG(facts.st_mode);
        s->length = regular ? facts.st_size : 0;
    }
    /* The kernel's own files claim to be empty. */
    return s->length > 0 ? GT_MAX(0, s->length - s->position) : -1;
}
