/* Compiled kernels and tuned plans on disk. A file is named by its key's hash, and holds a header,
 * the key and the data. */
#include "system/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Files are spread over 256 folders, and a full folder loses its oldest file. */
enum { FILES_PER_FOLDER = 64, MAX_BYTES = 64 << 20 };

typedef struct {
    uint64_t key_length, size, checksum;
} header;

uint64_t gt_hash_bytes(uint64_t seed, const void *data, size_t length) {
    for (const char *at = data; length > 0;) {
        uint64_t word = 0;
        size_t taken = length < sizeof word ? length : sizeof word;
        memcpy(&word, at, taken);
        seed = (seed ^ word) * UINT64_C(0x9E3779B97F4A7C15) + taken;
        seed ^= seed >> 29;
        at += taken;
        length -= taken;
    }
    return seed;
}

bool gt_cache_folder(char *path, size_t room) {
    const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    bool own = base && base[0] == '/';
    if (!own && !(home && *home))
        return false;
    return (size_t)snprintf(path, room, "%s%s/gtrun", own ? base : home, own ? "" : "/.cache") <
           room;
}

static bool path_of(const char *key, char path[PATH_MAX]) {
    uint64_t hash = gt_hash_bytes(1, key, strlen(key));
    if (!gt_cache_folder(path, PATH_MAX - 64))
        return false;
    sprintf(path + strlen(path), "/%02x/%016" PRIx64, (unsigned)(hash >> 56), hash);
    return true;
}

char *gt_cache_read(const char *key, size_t *size) {
    char path[PATH_MAX], *data = NULL;
    FILE *file = path_of(key, path) ? fopen(path, "rbe") : NULL;
    if (!file)
        return NULL;
    header head;
    size_t length = strlen(key);
    bool good = fread(&head, sizeof head, 1, file) == 1 && head.key_length == length &&
                head.size > 0 && head.size < MAX_BYTES && (data = malloc(length + head.size + 1)) &&
                fread(data, length, 1, file) == 1 && memcmp(data, key, length) == 0 &&
                fread(data, head.size, 1, file) == 1 &&
                gt_hash_bytes(0, data, head.size) == head.checksum;
    fclose(file);
    if (!good) {
        free(data);
        return NULL;
    }
    data[ *size = head.size] = 0;
    return data;
}

static void make_room(const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    char oldest[NAME_MAX + 1] = "";
    time_t oldest_time = 0;
    int count = 0;
    struct stat about;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (entry->d_name[0] == '.' || fstatat(dirfd(listing), entry->d_name, &about, 0) != 0)
            continue;
        if (count++ == 0 || about.st_mtime < oldest_time) {
            oldest_time = about.st_mtime;
            snprintf(oldest, sizeof oldest, "%s", entry->d_name);
        }
    }
    if (count >= FILES_PER_FOLDER)
        unlinkat(dirfd(listing), oldest, 0);
    closedir(listing);
}

void gt_cache_write(const char *key, const void *data, size_t size) {
    char path[PATH_MAX], partial[PATH_MAX + 8];
    if (!path_of(key, path))
        return;
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = 0;
        mkdir(path, 0700);
        if (!strchr(slash + 1, '/'))
            make_room(path);
    }
    snprintf(partial, sizeof partial, "%s.XXXXXX", path);
    int file = mkostemp(partial, O_CLOEXEC);
    if (file < 0)
        return;
    header head = {strlen(key), size, gt_hash_bytes(0, data, size)};
    bool good = write(file, &head, sizeof head) == (ssize_t)sizeof head &&
                write(file, key, head.key_length) == (ssize_t)head.key_length &&
                write(file, data, size) == (ssize_t)size;
    if (close(file) != 0 || !good || rename(partial, path) != 0)
        unlink(partial);
}
