/* core.gzip_open: reading big-endian elements from a file, gzipped or not. */
#include <errno.h>
#include <string.h>
#include <zlib.h>

#include "bind/bind.h"

static const char reader_class[] = "gt.GzipReader";

enum { BUFFER_BYTES = 128 << 10, MOST_BYTES_A_CALL = 1 << 30 };

typedef struct {
    gzFile file; /* NULL once closed */
} reader;

static reader *check_reader(lua_State *L) {
    reader *self = luaL_testudata(L, 1, reader_class);
    if (!self || lua_rawlen(L, 1) != sizeof *self)
        gtl_fail_argument(L, 1, "gzip", "a reader");
    return self;
}

static int l_close(lua_State *L) {
    reader *self = check_reader(L);
    if (self->file)
        gzclose(self->file);
    self->file = NULL;
    return 0;
}

static void from_big_endian(char *data, int64_t count, int width) {
    if (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ || width == 1)
        return;
    for (char *element = data; element < data + count * width; element += width) {
        for (int low = 0, high = width - 1; low < high; low++, high--) {
            char held = element[low];
            element[low] = element[high];
            element[high] = held;
        }
    }
}

static const char *problem_of(gzFile file) {
    int code;
    gzerror(file, &code);
    switch (code) {
    case Z_OK:
        return NULL;
    case Z_ERRNO:
        return strerror(errno);
    case Z_BUF_ERROR:
        return "the gzip stream is truncated";
    case Z_MEM_ERROR:
        return "out of host memory";
    default:
        return "the gzip stream is damaged";
    }
}

/* reader:read(CPU storage [, elements to skip in it]) -> bytes read, and what went wrong if
 * anything did. Fills the rest of the storage, unless the file ends first. */
static int l_read(lua_State *L) {
    const reader *self = check_reader(L);
    const gt_storage *storage = gtl_check_storage(L, 2, "read");
    int64_t first = lua_isnoneornil(L, 3) ? 0 : gtl_check_whole(L, 3, "read");
    if (!self->file)
        gtl_fail(L, "read: the file is closed");
    if (storage->device->index > 0 || storage->scales || first < 0 || first >= storage->size)
        gtl_fail_argument(L, 2, "read", "a CPU storage with room left");
    int width = gt_dtype_size(storage->type);
    char *data = storage->block->data + first * width;
    int64_t wanted = (storage->size - first) * width, done = 0;
    while (done < wanted) {
        int got =
            gzread(self->file, data + done, (unsigned)GT_MIN(wanted - done, MOST_BYTES_A_CALL));
        if (got <= 0)
            break;
        done += got;
    }
    const char *problem = problem_of(self->file);
    from_big_endian(data, done / width, width);
    lua_pushinteger(L, done);
    lua_pushstring(L, problem);
    return 2;
}

/* core.gzip_open(name) -> a reader, or nil and why not */
static int l_open(lua_State *L) {
    size_t length;
    const char *name = luaL_checklstring(L, 1, &length);
    reader *self = lua_newuserdatauv(L, sizeof *self, 0);
    self->file = NULL;
    luaL_setmetatable(L, reader_class);
    errno = ENOENT;
    if (strlen(name) == length)
        self->file = gzopen(name, "rbe");
    if (!self->file) {
        const char *problem = strerror(errno);
        lua_pushnil(L);
        lua_pushstring(L, problem);
        return 2;
    }
    gzbuffer(self->file, BUFFER_BYTES);
    return 1;
}

void gtl_open_gzip(lua_State *L, const gtl_module *module) {
    static const luaL_Reg methods[] = {
        {"read", l_read}, {"__close", l_close}, {"__gc", l_close}, {0}};
    luaL_newmetatable(L, reader_class);
    gtl_set_functions(L, -1, module->state, methods);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    gtl_set_functions(L, module->core, module->state, (luaL_Reg[]){{"gzip_open", l_open}, {0}});
}
