/* core.files: opening files and their methods, from which lua/torch/File.lua makes the classes. */
#include "bind/file.h"

#include <limits.h>
#include <string.h>

#include "bind/trace.h"
#include "io/replace.h"

static const char file_mark = 0;

static gtl_file *to_file(lua_State *L, const char *op) {
    gtl_file *file = lua_touserdata(L, 1);
    if (!file || lua_rawlen(L, 1) != sizeof *file || file->mark != &file_mark)
        gtl_fail_argument(L, 1, op, "a torch.File");
    return file;
}

gtl_file *gtl_check_file(lua_State *L, const char *op, gtl_file_need need) {
    gtl_file *file = to_file(L, op);
    if (!gt_stream_is_open(&file->stream))
        gtl_fail(L, "%s: the file is closed", op);
    if (need == GTL_READABLE && !file->stream.readable)
        gtl_fail(L, "%s: the file is open for writing only", op);
    if (need == GTL_WRITABLE && !file->stream.writable)
        gtl_fail(L, "%s: the file is open for reading only", op);
    return file;
}

void gtl_check_io(lua_State *L, const char *op, gt_status status) {
    gtl_state *state = gtl_get_state(L);
    if (status != GT_OK)
        gtl_fail(L, "%s: %s", op, state->ctx->error);
    gtl_check(L, state, GT_OK);
}

static void check_unless_quiet(lua_State *L, const gtl_file *file, const char *op,
                               gt_status status) {
    gtl_check_io(L, op, file->quiet && status == GT_EIO ? GT_OK : status);
}

static int return_self(lua_State *L) {
    lua_settop(L, 1);
    return 1;
}

/* ---- Opening. Each takes (class, name of the op, source, mode). ---- */

static const char *check_name(lua_State *L, int index, const char *op) {
    size_t length;
    const char *name = lua_tolstring(L, index, &length);
    if (!name || strlen(name) != length)
        gtl_fail(L, "%s: expected a name, got %s", op,
                 name ? "a string with a zero byte" : gtl_describe(L, index).text);
    return name;
}

static gt_stream *push_file(lua_State *L, const char *op) {
    luaL_checktype(L, 1, LUA_TTABLE);
    const char *mode = lua_type(L, 4) == LUA_TSTRING ? lua_tostring(L, 4) : NULL;
    if (!mode || (strcmp(mode, "r") != 0 && strcmp(mode, "w") != 0 && strcmp(mode, "rw") != 0))
        gtl_fail(L, "%s: expected the mode 'r', 'w' or 'rw', got %s", op,
                 mode ? mode : gtl_describe(L, 4).text);
    gtl_file *file = gtl_new_object(L, gtl_get_state(L), sizeof *file, 1);
    *file = (gtl_file){&file_mark, {.readable = strchr(mode, 'r'), .writable = strchr(mode, 'w')}};
    lua_pushvalue(L, 1);
    lua_setmetatable(L, -2);
    return &file->stream;
}

/* A fifth argument asks for a quiet file, and for nil in place of an error. */
static int open_named(lua_State *L, gt_status (*open)(gt_context *, gt_stream *, const char *)) {
    const char *op = luaL_checkstring(L, 2), *name = check_name(L, 3, op);
    bool quiet = lua_toboolean(L, 5);
    gt_stream *stream = push_file(L, op);
    ((gtl_file *)lua_touserdata(L, -1))->quiet = quiet;
    gt_status status = open(gtl_context(L), stream, name);
    if (status != GT_OK && quiet)
        lua_pushnil(L);
    else
        gtl_check_io(L, op, status);
    return 1;
}

static int l_open_disk(lua_State *L) { return open_named(L, gt_stream_open_file); }
static int l_open_pipe(lua_State *L) { return open_named(L, gt_stream_open_command); }

/* Also gives the name of its draft. */
static int l_open_replacement(lua_State *L) {
    open_named(L, gt_replace_begin);
    char draft[PATH_MAX];
    gt_replace_draft_name(&((gtl_file *)lua_touserdata(L, -1))->stream, draft, sizeof draft);
    lua_pushstring(L, draft);
    return 2;
}

/* A fifth argument says that no zero byte follows the data. */
static int l_open_memory(lua_State *L) {
    const char *op = luaL_checkstring(L, 2);
    gt_storage *bytes = gtl_to_storage(L, 3);
    if (!bytes || gt_dtype_size(bytes->type) != 1 || bytes->device->index > 0)
        gtl_fail(L, "%s: expected a torch.CharStorage or torch.ByteStorage, got %s", op,
                 gtl_describe(L, 3).text);
    int padding = !lua_toboolean(L, 5);
    gtl_check_io(L, op, gt_stream_open_memory(gtl_context(L), push_file(L, op), bytes, padding));
    return 1;
}

/* ---- Closing ---- */

static int l_close(lua_State *L) {
    gtl_file *file = gtl_check_file(L, "close", GTL_OPEN);
    lua_pushnil(L);
    lua_setiuservalue(L, 1, 1); /* lets go of the objects that were read or written */
    check_unless_quiet(L, file, "close", gt_stream_close(gtl_context(L), &file->stream));
    return return_self(L);
}

static int l_abandon(lua_State *L) {
    gt_stream_abandon(&to_file(L, "close")->stream);
    lua_pushnil(L);
    lua_setiuservalue(L, 1, 1);
    return 0;
}

/* (file, name of the op) */
static int l_commit(lua_State *L) {
    const char *op = luaL_checkstring(L, 2);
    gtl_file *file = gtl_check_file(L, op, GTL_WRITABLE);
    gtl_check_io(L, op, gt_replace_commit(gtl_context(L), &file->stream));
    return 0;
}

/* ---- Values. The upvalues after the state are the type and the method's name. ---- */

static gt_storage *check_storage_of(lua_State *L, const char *op, gt_dtype type) {
    gt_storage *storage = gtl_to_storage(L, 2);
    if (!storage || storage->type != type)
        gtl_fail(L, "%s: expected a number or a %s, got %s", op,
                 gt_class_text(type, false, "Storage").text, gtl_describe(L, 2).text);
    return storage;
}

static void push_values(lua_State *L, const char *op, gt_dtype type, int64_t count) {
    if (count < 0)
        gtl_fail(L, "%s: expected a count of 0 or more, got %" PRId64, op, count);
    gtl_state *state = gtl_get_state(L);
    gt_storage *storage = gtl_push_new_storage(L, state, type, false, 0);
    gtl_file *file = gtl_check_file(L, op, GTL_READABLE);
    int64_t done, asked = file->quiet ? gt_values_available(&file->stream, type, count) : count;
    gt_status status = gt_values_read_storage(state->ctx, &file->stream, storage, asked, &done);
    file->stream.failed |= done < count;
    check_unless_quiet(L, file, op, status);
    gtl_check_io(L, op, gt_storage_resize(state->ctx, storage, done));
}

static int l_read_values(lua_State *L) {
    gt_dtype type = (gt_dtype)lua_tointeger(L, lua_upvalueindex(2));
    const char *op = lua_tostring(L, lua_upvalueindex(3));
    gtl_file *file = gtl_check_file(L, op, GTL_READABLE);
    gt_context *ctx = gtl_context(L);
    int64_t element = 0, done;
    if (lua_isnoneornil(L, 2)) {
        check_unless_quiet(L, file, op,
                           gt_values_read(ctx, &file->stream, type, &element, 1, &done));
        gtl_push_scalar(L, type, done ? gt_element_load(type, &element) : gt_whole(0));
    } else if (lua_isnumber(L, 2)) {
        push_values(L, op, type, gtl_check_whole(L, 2, op));
    } else {
        gt_storage *storage = check_storage_of(L, op, type);
        check_unless_quiet(
            L, file, op, gt_values_read_storage(ctx, &file->stream, storage, storage->size, &done));
        lua_pushinteger(L, done);
    }
    return 1;
}

static int l_write_values(lua_State *L) {
    gt_dtype type = (gt_dtype)lua_tointeger(L, lua_upvalueindex(2));
    const char *op = lua_tostring(L, lua_upvalueindex(3));
    gtl_file *file = gtl_check_file(L, op, GTL_WRITABLE);
    gt_stream *stream = &file->stream;
    int64_t element, count = 1, start = stream->position;
    gt_scalar value;
    gt_status status;
    if (gtl_to_scalar(L, 2, &value)) {
        gt_element_store(type, &element, value);
        status = gt_values_write(gtl_context(L), stream, type, &element, 1);
    } else {
        gt_storage *storage = check_storage_of(L, op, type);
        gt_tensor whole = gt_storage_span(storage, 0, count = storage->size);
        status = gt_values_write_tensor(gtl_context(L), stream, &whole);
    }
    check_unless_quiet(L, file, op, status);
    int64_t whole_elements = stream->binary ? (stream->position - start) / gt_dtype_size(type) : 0;
    lua_pushinteger(L, status == GT_OK ? count : whole_elements);
    return 1;
}

static int l_read_string(lua_State *L) {
    const char *op = "readString", *format = lua_isstring(L, 2) ? lua_tostring(L, 2) : "";
    bool line = strncmp(format, "*l", 2) == 0, ended = false;
    if (!line && strncmp(format, "*a", 2) != 0)
        gtl_fail(L, "%s: expected the format '*l' or '*a', got %s", op,
                 *format ? format : gtl_describe(L, 2).text);
    luaL_Buffer text;
    luaL_buffinit(L, &text);
    gtl_file *file;
    int64_t got;
    do {
        char *room = luaL_prepbuffer(&text);
        file = gtl_check_file(L, op, GTL_READABLE);
        got = line ? 0 : gt_stream_read(&file->stream, room, LUAL_BUFFERSIZE);
        while (line && got < LUAL_BUFFERSIZE) {
            int byte = gt_stream_get(&file->stream);
            if (byte == EOF || (ended = byte == '\n'))
                break;
            room[got++] = (char)byte;
        }
        luaL_addsize(&text, (size_t)got);
    } while (got == LUAL_BUFFERSIZE);
    gt_stream *stream = &file->stream;
    if ((luaL_bufflen(&text) == 0 && !ended) || (stream->file && ferror(stream->file)))
        check_unless_quiet(L, file, op,
                           gt_stream_fail_short(gtl_context(L), stream, stream->position, 1));
    luaL_pushresult(&text);
    return 1;
}

static int l_write_string(lua_State *L) {
    size_t length;
    const char *op = "writeString", *text = lua_tolstring(L, 2, &length);
    gtl_file *file = gtl_check_file(L, op, GTL_WRITABLE);
    if (!text)
        gtl_fail_argument(L, 2, op, "a string");
    int64_t start = file->stream.position;
    check_unless_quiet(L, file, op,
                       gt_stream_write(gtl_context(L), &file->stream, text, (int64_t)length));
    lua_pushinteger(L, file->stream.position - start);
    return 1;
}

/* (file, name of the op, tensor): its elements, with nothing about its shape. */
static int l_write_elements(lua_State *L) {
    const char *op = luaL_checkstring(L, 2);
    gt_stream *stream = &gtl_check_file(L, op, GTL_WRITABLE)->stream;
    const gt_tensor *t = gtl_check_tensor(L, 3, op);
    gtl_trace_exposure(L, gtl_get_state(L), op, t);
    gtl_check_io(L, op, gt_values_write_tensor(gtl_context(L), stream, t));
    return 0;
}

/* (file, name of the op, empty storage, count) */
static int l_read_elements(lua_State *L) {
    const char *op = luaL_checkstring(L, 2);
    gt_stream *stream = &gtl_check_file(L, op, GTL_READABLE)->stream;
    int64_t count = gtl_check_whole(L, 4, op), done;
    gt_storage *storage = gtl_check_storage(L, 3, op);
    gtl_check_io(L, op,
                 gt_values_read_storage(gtl_context(L), stream, storage, GT_MAX(count, 0), &done));
    return 0;
}

/* ---- Position and state ---- */

static int seek_to(lua_State *L, const char *op, int64_t position) {
    gtl_file *file = gtl_check_file(L, op, GTL_OPEN);
    check_unless_quiet(L, file, op, gt_stream_seek(gtl_context(L), &file->stream, position));
    return return_self(L);
}

static int l_seek(lua_State *L) {
    int64_t position = gtl_check_whole(L, 2, "seek");
    if (position < 1)
        gtl_fail(L, "seek: expected a position of 1 or more, got %" PRId64, position);
    return seek_to(L, "seek", position - 1);
}

static int l_seek_end(lua_State *L) { return seek_to(L, "seekEnd", GT_STREAM_END); }

static int l_position(lua_State *L) {
    lua_pushinteger(L, gtl_check_file(L, "position", GTL_OPEN)->stream.position + 1);
    return 1;
}

static int l_synchronize(lua_State *L) {
    gtl_file *file = gtl_check_file(L, "synchronize", GTL_OPEN);
    check_unless_quiet(L, file, "synchronize", gt_stream_flush(gtl_context(L), &file->stream));
    return return_self(L);
}

static int l_unbuffer(lua_State *L) {
    gt_stream *stream = &gtl_check_file(L, "noBuffer", GTL_OPEN)->stream;
    gtl_check_io(L, "noBuffer", gt_stream_flush(gtl_context(L), stream));
    /* Input that has been read ahead from a pipe would be lost. */
    if (stream->file && stream->writable)
        setvbuf(stream->file, NULL, _IONBF, 0);
    return return_self(L);
}

static int l_storage(lua_State *L) {
    gt_storage *memory = gtl_check_file(L, "storage", GTL_OPEN)->stream.memory;
    if (!memory)
        gtl_fail_argument(L, 1, "storage", "a torch.MemoryFile");
    gtl_push_storage(L, gtl_get_state(L), memory);
    return 1;
}

/* -> the next byte, which stays unread, or nil at the end */
static int l_peek(lua_State *L) {
    int byte = gt_stream_peek(&gtl_check_file(L, "peek", GTL_READABLE)->stream);
    lua_pushinteger(L, byte);
    return byte != EOF;
}

/* -> how many bytes are left, or nil where that cannot be known */
static int l_remaining(lua_State *L) {
    int64_t left = gt_stream_remaining(&gtl_check_file(L, "read", GTL_READABLE)->stream, INT64_MAX);
    lua_pushinteger(L, left);
    return left >= 0;
}

/* -> its name, which a file in memory lacks, and whether it is open */
static int l_describe(lua_State *L) {
    const gt_stream *stream = &to_file(L, "tostring")->stream;
    lua_pushstring(L, stream->name);
    lua_pushboolean(L, gt_stream_is_open(stream));
    return 2;
}

/* (file, name of the op, name of the flag [, new value]) -> its value before */
static int l_flag(lua_State *L) {
    static const char *const names[] = {"readable",    "writable", "failed", "binary", "unspaced",
                                        "short_longs", "swapped",  "crlf",   "quiet",  NULL};
    const char *op = luaL_checkstring(L, 2);
    bool sets = !lua_isnoneornil(L, 4);
    gtl_file *file = sets ? gtl_check_file(L, op, GTL_OPEN) : to_file(L, op);
    gt_stream *s = &file->stream;
    bool *flags[] = {&s->readable,    &s->writable, &s->failed, &s->binary,  &s->unspaced,
                     &s->short_longs, &s->swapped,  &s->crlf,   &file->quiet};
    bool *flag = flags[luaL_checkoption(L, 3, NULL, names)];
    lua_pushboolean(L, *flag);
    if (sets)
        *flag = lua_toboolean(L, 4);
    return 1;
}

static void set_typed(lua_State *L, gtl_state *state, const char *verb, gt_dtype type,
                      lua_CFunction function) {
    lua_pushfstring(L, "%s%s", verb, gt_dtypes[type].name);
    lua_pushlightuserdata(L, state);
    lua_pushinteger(L, type);
    lua_pushvalue(L, -3);
    lua_pushcclosure(L, function, 3);
    lua_rawset(L, -3);
}

void gtl_open_files(lua_State *L, const gtl_module *module) {
    static const luaL_Reg functions[] = {
        {"open_disk", l_open_disk},
        {"open_pipe", l_open_pipe},
        {"open_memory", l_open_memory},
        {"open_replacement", l_open_replacement},
        {"commit", l_commit},
        {"abandon", l_abandon},
        {"write_elements", l_write_elements},
        {"read_elements", l_read_elements},
        {"unbuffer", l_unbuffer},
        {"storage", l_storage},
        {"peek", l_peek},
        {"remaining", l_remaining},
        {"describe", l_describe},
        {"flag", l_flag},
        {0},
    };
    static const luaL_Reg methods[] = {
        {"close", l_close},
        {"readString", l_read_string},
        {"writeString", l_write_string},
        {"seek", l_seek},
        {"seekEnd", l_seek_end},
        {"position", l_position},
        {"synchronize", l_synchronize},
        {0},
    };
    lua_newtable(L);
    gtl_set_functions(L, -1, module->state, functions);
    gtl_set_t7_functions(L, module->state);
    lua_newtable(L);
    gtl_set_functions(L, -1, module->state, methods);
    for (int type = 0; type < GT_DTYPE_COUNT; type++) {
        set_typed(L, module->state, "read", (gt_dtype)type, l_read_values);
        set_typed(L, module->state, "write", (gt_dtype)type, l_write_values);
    }
    lua_setfield(L, -2, "methods");
    lua_setfield(L, module->core, "files");
}
