/* Replacing a file so that its name always holds a whole version. Where the file system allows,
 * the draft has no name until it is complete, so a killed process leaves nothing behind. */
#include "io/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

typedef struct {
    char text[PATH_MAX + 64];
} path;

/* `leaf` in the folder that holds `file`. */
static path beside(const char *file, const char *leaf) {
    const char *slash = strrchr(file, '/');
    path out;
    snprintf(out.text, sizeof out.text, "%.*s%s", slash ? (int)(slash + 1 - file) : 0, file, leaf);
    return out;
}

/* Follows symbolic links, the last of which may lead to no file yet. */
static char *final_name(const char *name) {
    char *current = strdup(name), link[PATH_MAX];
    for (int hops = 0; current && hops < MAX_LINKS; hops++) {
        ssize_t length = readlink(current, link, sizeof link - 1);
        if (length < 0)
            break;
        link[length] = 0;
        char *next = strdup(beside(link[0] == '/' ? "" : current, link).text);
        free(current);
        current = next;
    }
    return current;
}

static path draft_name(const char *target) {
    char leaf[48];
    snprintf(leaf, sizeof leaf, ".gtrun-%016" PRIx64 ".part", gt_fresh_seed());
    return beside(target, leaf);
}

static path descriptor_name(int fd) {
    path out;
    snprintf(out.text, sizeof out.text, "/proc/self/fd/%d", fd);
    return out;
}

static int open_draft(gt_stream *s) {
    int fd = open(beside(s->target, ".").text, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (fd >= 0 && access(descriptor_name(fd).text, F_OK) == 0)
        return fd;
    if (fd >= 0)
        close(fd);
    char *draft = strdup(draft_name(s->target).text);
    fd = draft ? open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666) : -1;
    if (fd >= 0)
        s->draft = draft;
    else
        free(draft);
    return fd;
}

gt_status gt_replace_begin(gt_context *ctx, gt_stream *s, const char *name) {
    struct stat old;
    bool exists = stat(name, &old) == 0;
    s->writable = true;
    if (exists ? !S_ISREG(old.st_mode) : errno != ENOENT || !*name)
        return gt_stream_open_file(ctx, s, name);
    bool allowed = !exists || faccessat(AT_FDCWD, name, W_OK, AT_EACCESS) == 0;
    s->target = allowed ? final_name(name) : NULL;
    GT_TRY(gt_stream_open_descriptor(ctx, s, name, s->target ? open_draft(s) : -1));
    if (exists) { /* as far as this user may, the file keeps its owner and its permissions */
        int fd = fileno(s->file);
        if (fchown(fd, old.st_uid, old.st_gid) != 0 && fchown(fd, (uid_t)-1, old.st_gid) != 0)
            old.st_mode &= ~(mode_t)S_IRWXG;
        fchmod(fd, old.st_mode & 0777);
    }
    return GT_OK;
}

void gt_replace_draft_name(const gt_stream *s, char *out, size_t room) {
    path unnamed = descriptor_name(fileno(s->file));
    strncpy(out, s->draft ? s->draft : s->target ? unnamed.text : s->name, room - 1);
    out[room - 1] = 0;
}

static bool name_draft(gt_stream *s) {
    char *draft = strdup(draft_name(s->target).text);
    if (draft && linkat(AT_FDCWD, descriptor_name(fileno(s->file)).text, AT_FDCWD, draft,
                        AT_SYMLINK_FOLLOW) == 0)
        s->draft = draft;
    else
        free(draft);
    return s->draft != NULL;
}

gt_status gt_replace_commit(gt_context *ctx, gt_stream *s) {
    if (s->failed)
        return gt_stream_fail(ctx, s, "was not saved, as a write failed");
    if (!s->target)
        return gt_stream_close(ctx, s);
    GT_TRY(gt_stream_flush(ctx, s));
    /* EINVAL: the file system has no such thing as a sync. */
    if ((fsync(fileno(s->file)) != 0 && errno != EINVAL) || (!s->draft && !name_draft(s)))
        return gt_stream_fail_call(ctx, s, "write");
    GT_TRY(gt_stream_close(ctx, s));
    if (rename(s->draft, s->target) != 0)
        return gt_stream_fail_call(ctx, s, "replace");
    free(s->draft);
    s->draft = NULL;
    int folder = open(beside(s->target, ".").text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
    return GT_OK;
}
