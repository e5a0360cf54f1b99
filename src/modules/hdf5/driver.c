/* libhdf5 changes a file in place. If a write fails or the process dies half way, what the file
 * held before is unreadable too, and the library cannot even close it. This driver prevents both.
 *
 * Bytes beyond the end that the file had at the last commit are written at once: nothing refers to
 * them yet. Writes to earlier bytes are kept in memory, as a journal. A commit appends the journal
 * to the file, applies it, and cuts it off again. So a file that ends in a journal was stopped
 * while applying it, and opening it takes up that journal; any other file is as at some commit.
 *
 * The library is never told that a write has failed. The next commit reports that instead. */
#include "driver.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* A journal is a list of these, each followed by its bytes. Later ones overwrite earlier ones. */
typedef struct {
    uint64_t address, size;
} patch;

/* What follows a journal in a file. */
typedef struct {
    uint64_t size;
    char mark[24];
} trailer;

static const trailer no_journal = {0, "gtrun HDF5 journal 1"};

typedef struct {
    H5FD_t base;
    int fd;
    dev_t device;
    ino_t inode;
    uint64_t allocated; /* the library's "end of allocation" */
    uint64_t kept;      /* the file's size at the last commit */
    uint64_t size;      /* and with what has been written since */
    char *journal;
    size_t journal_size, journal_room;
    bool changed; /* since it was opened */
    int error;    /* once set, the file is never written again */
} journaled;

static uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }
static uint64_t greatest(uint64_t a, uint64_t b) { return a > b ? a : b; }

/* In the words of the library's own driver, which lua/hdf5 looks for. */
static herr_t report(const char *action) {
    H5Epush2(H5E_DEFAULT, __FILE__, __func__, __LINE__, H5E_ERR_CLS, H5E_VFL, H5E_READERROR,
             "unable to %s file, error message = '%s'", action, strerror(errno));
    return -1;
}

/* ---- Bytes. On failure these leave the reason in errno. ---- */

/* Gives zeros for bytes beyond the end. */
static bool read_at(int fd, uint64_t address, char *data, size_t size) {
    for (ssize_t done; size > 0; address += done, data += done, size -= done) {
        done = pread(fd, data, size, (off_t)address);
        if (done == 0) {
            memset(data, 0, size);
            break;
        }
        if (done < 0 && errno != EINTR)
            return false;
        done = done < 0 ? 0 : done;
    }
    return true;
}

static bool write_at(int fd, uint64_t address, const char *data, size_t size) {
    for (ssize_t done; size > 0; address += done, data += done, size -= done) {
        done = pwrite(fd, data, size, (off_t)address);
        if (done < 0 && errno != EINTR)
            return false;
        done = done < 0 ? 0 : done;
    }
    return true;
}

/* ---- The journal ---- */

static bool reserve(journaled *f, size_t more) {
    if (f->journal_size + more <= f->journal_room)
        return true;
    size_t room = 2 * f->journal_size + more;
    char *grown = realloc(f->journal, room);
    if (!grown)
        return false;
    f->journal = grown;
    f->journal_room = room;
    return true;
}

static bool add_patch(journaled *f, patch p, const void *data) {
    if (!reserve(f, sizeof p + p.size))
        return false;
    memcpy(f->journal + f->journal_size, &p, sizeof p);
    memcpy(f->journal + f->journal_size + sizeof p, data, p.size);
    f->journal_size += sizeof p + p.size;
    return true;
}

/* The bytes of the patch at `at`, which moves past it. NULL if no whole patch is there. */
static const char *next_patch(const journaled *f, size_t *at, patch *p) {
    if (f->journal_size - *at < sizeof *p)
        return NULL;
    memcpy(p, f->journal + *at, sizeof *p);
    if (p->size > f->journal_size - *at - sizeof *p)
        return NULL;
    *at += sizeof *p + p->size;
    return f->journal + *at - p->size;
}

static bool take_up_journal(journaled *f) {
    trailer last;
    if (f->size < sizeof last)
        return true;
    if (!read_at(f->fd, f->size - sizeof last, (char *)&last, sizeof last))
        return false;
    if (memcmp(last.mark, no_journal.mark, sizeof last.mark) != 0 ||
        last.size > f->size - sizeof last)
        return true;
    uint64_t start = f->size - sizeof last - last.size;
    if (!reserve(f, last.size) || !read_at(f->fd, start, f->journal, last.size))
        return false;
    f->journal_size = last.size;
    size_t at = 0;
    bool inside = true;
    for (patch p; inside && next_patch(f, &at, &p);)
        inside = p.address <= start && p.size <= start - p.address;
    if (!inside || at != last.size) /* it only looked like one */
        f->journal_size = 0;
    return true;
}

static void give_up(journaled *f, int error) {
    if (f->error)
        return;
    f->error = error;
    if (f->size > f->kept && ftruncate(f->fd, (off_t)f->kept) == 0)
        f->size = f->kept; /* otherwise the rest stays, and does no harm */
    flock(f->fd, LOCK_UN); /* so that it can be opened again while other handles linger */
}

static bool apply_journal(journaled *f) {
    trailer last = no_journal;
    last.size = f->journal_size;
    uint64_t start = greatest(f->size, f->allocated);
    f->size = start + last.size + sizeof last;
    if (!write_at(f->fd, start, f->journal, last.size) ||
        !write_at(f->fd, start + last.size, (const char *)&last, sizeof last))
        return false;
    f->kept = f->size; /* from here on there is no way back, and the journal must stay */
    size_t at = 0;
    patch p;
    for (const char *data; (data = next_patch(f, &at, &p));)
        if (!write_at(f->fd, p.address, data, p.size))
            return false;
    f->journal_size = 0;
    return true;
}

static int commit(journaled *f) {
    if (f->error)
        return f->error;
    if ((f->journal_size > 0 && !apply_journal(f)) ||
        (f->size != f->allocated && ftruncate(f->fd, (off_t)f->allocated) != 0))
        give_up(f, errno);
    else
        f->kept = f->size = f->allocated;
    return f->error;
}

/* ---- What the library calls ---- */

static herr_t on_close(H5FD_t *file) {
    journaled *f = (journaled *)file;
    if (f->changed) /* only the library's own tidying is left; the file is sound without it */
        commit(f);
    if (f->fd >= 0)
        close(f->fd);
    free(f->journal);
    free(f);
    return 0;
}

static H5FD_t *on_open(const char *name, unsigned flags, hid_t access, haddr_t most) {
    (void)access, (void)most;
    int mode = (flags & H5F_ACC_RDWR ? O_RDWR : O_RDONLY) | (flags & H5F_ACC_TRUNC ? O_TRUNC : 0) |
               (flags & H5F_ACC_CREAT ? O_CREAT : 0) | (flags & H5F_ACC_EXCL ? O_EXCL : 0);
    journaled *f = calloc(1, sizeof *f);
    struct stat status;
    if (f && (f->fd = open(name, mode | O_CLOEXEC, 0666)) >= 0 && fstat(f->fd, &status) == 0) {
        f->device = status.st_dev;
        f->inode = status.st_ino;
        f->kept = f->size = (uint64_t)status.st_size;
        if (take_up_journal(f))
            return &f->base;
    }
    report("open");
    if (f)
        on_close(&f->base);
    return NULL;
}

/* Handles on one file share the library's picture of it, unless that has been given up. */
static int on_compare(const H5FD_t *first, const H5FD_t *second) {
    const journaled *a = (const journaled *)first, *b = (const journaled *)second;
    return a != b && (a->error || b->error || a->device != b->device || a->inode != b->inode);
}

static herr_t on_query(const H5FD_t *file, unsigned long *features) {
    (void)file;
    *features = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_ACCUMULATE_METADATA |
                H5FD_FEAT_DATA_SIEVE | H5FD_FEAT_AGGREGATE_SMALLDATA;
    return 0;
}

static haddr_t on_get_allocated(const H5FD_t *file, H5FD_mem_t type) {
    (void)type;
    return ((const journaled *)file)->allocated;
}

static herr_t on_set_allocated(H5FD_t *file, H5FD_mem_t type, haddr_t address) {
    (void)type;
    ((journaled *)file)->allocated = address;
    return 0;
}

static haddr_t on_get_size(const H5FD_t *file, H5FD_mem_t type) {
    (void)type;
    return ((const journaled *)file)->size;
}

static herr_t on_get_handle(H5FD_t *file, hid_t access, void **handle) {
    (void)access;
    *handle = file;
    return 0;
}

static herr_t on_read(H5FD_t *file, H5FD_mem_t type, hid_t transfer, haddr_t address, size_t size,
                      void *out) {
    (void)type, (void)transfer;
    const journaled *f = (const journaled *)file;
    if (!read_at(f->fd, address, out, size))
        return report("read");
    size_t at = 0;
    patch p;
    for (const char *data; (f->error || address < f->kept) && (data = next_patch(f, &at, &p));) {
        uint64_t begin = greatest(address, p.address),
                 end = least(address + size, p.address + p.size);
        if (begin < end)
            memcpy((char *)out + (begin - address), data + (begin - p.address), end - begin);
    }
    return 0;
}

static herr_t on_write(H5FD_t *file, H5FD_mem_t type, hid_t transfer, haddr_t address, size_t size,
                       const void *data) {
    (void)transfer;
    journaled *f = (journaled *)file;
    f->changed = true;
    if (!f->error) {
        size_t old = address < f->kept ? least(size, f->kept - address) : 0;
        f->size = greatest(f->size, address + size);
        if ((old > 0 && !add_patch(f, (patch){address, old}, data)) ||
            !write_at(f->fd, address + old, (const char *)data + old, size - old))
            give_up(f, errno);
    }
    if (f->error && type != H5FD_MEM_DRAW) /* the library may read its structures back to close */
        add_patch(f, (patch){address, size}, data);
    return 0;
}

/* A file system without locks is no reason to refuse a file. */
static herr_t on_lock(H5FD_t *file, hbool_t writing) {
    int failed = flock(((journaled *)file)->fd, (writing ? LOCK_EX : LOCK_SH) | LOCK_NB);
    return failed && errno == EWOULDBLOCK ? report("lock") : 0;
}

static herr_t on_unlock(H5FD_t *file) {
    flock(((journaled *)file)->fd, LOCK_UN);
    return 0;
}

static const H5FD_class_t driver_class = {
#ifdef H5FD_CLASS_VERSION /* from 1.14 on */
    .version = H5FD_CLASS_VERSION,
    .value = 500, /* of those that are not handed out */
#endif
    .name = "gtrun",
    .maxaddr = INT64_MAX,
    .fc_degree = H5F_CLOSE_WEAK,
    .open = on_open,
    .close = on_close,
    .cmp = on_compare,
    .query = on_query,
    .get_eoa = on_get_allocated,
    .set_eoa = on_set_allocated,
    .get_eof = on_get_size,
    .get_handle = on_get_handle,
    .read = on_read,
    .write = on_write,
    .lock = on_lock,
    .unlock = on_unlock,
    .fl_map = H5FD_FLMAP_DICHOTOMY,
};

/* ---- What hdf5.c calls, under its lock ---- */

hid_t gt_hdf5_access(void) {
    static hid_t driver = -1;
    if (driver < 0)
        driver = H5FDregister(&driver_class);
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    if (H5Pset_driver(access, driver, NULL) >= 0)
        return access;
    H5Pclose(access);
    return -1;
}

static journaled *journaled_of(hid_t file) {
    void *handle = NULL;
    return H5Fget_vfd_handle(file, H5P_DEFAULT, &handle) >= 0 ? handle : NULL;
}

int gt_hdf5_commit(hid_t file) {
    journaled *f = journaled_of(file);
    return f ? commit(f) : EBADF;
}

void gt_hdf5_roll_back(hid_t file) {
    journaled *f = journaled_of(file);
    if (f)
        give_up(f, ECANCELED);
}
