/* The pieces of the .t7 format that do not nest: plain values, and the bodies of tensors and
 * storages. lua/torch/serial walks the objects, as only Lua calls can go thousands deep. */
#include <math.h>
#include <string.h>
#include <zlib.h>

#include "bind/file.h"
#include "bind/trace.h"
#include "door/life.h"

/* WIDE_INTEGER is gtrun's own, for an integer that a double might not hold. */
enum { NIL, NUMBER, STRING, TABLE, OBJECT, BOOLEAN, UNSHARED_FUNCTION, FUNCTION = 8, WIDE_INTEGER };

#define EXACT_LIMIT (INT64_C(1) << 53)
#define READ_OP "readObject"
#define WRITE_OP "writeObject"

/* ---- Reading ---- */

static gtl_file *source(lua_State *L) { return gtl_check_file(L, READ_OP, GTL_READABLE); }

static _Noreturn void fail_damaged(lua_State *L, gt_stream *s, const char *what, int64_t got) {
    gt_context *ctx = gtl_context(L);
    gt_stream_fail(ctx, s, "is damaged before offset %" PRId64 ": expected %s, got %" PRId64,
                   s->position, what, got);
    gtl_fail(L, READ_OP ": %s", ctx->error);
}

/* Without its line end, a run of text may have been cut short or shifted. */
static void check_run(lua_State *L, gt_stream *s, gt_status status) {
    if (status == GT_OK && s->line_ended)
        return;
    gt_context *ctx = gtl_context(L);
    if (status == GT_OK && gt_stream_peek(s) == EOF)
        status = gt_stream_fail(ctx, s,
                                "is truncated at offset %" PRId64
                                ", or if its last number is complete, lacks the line feed after it",
                                s->position);
    else if (status == GT_OK)
        status = gt_stream_fail(ctx, s,
                                "is damaged at offset %" PRId64 ": expected a line end. An editor "
                                "may have changed the spacing, or a string but not its length",
                                s->position);
    gtl_check_io(L, READ_OP, status);
}

static inline void read_run(lua_State *L, gt_stream *s, gt_dtype type, void *data, int64_t count) {
    int64_t done;
    check_run(L, s, gt_values_read(gtl_context(L), s, type, data, count, &done));
}

static int32_t read_int(lua_State *L, gt_stream *s) {
    int32_t value;
    read_run(L, s, GT_I32, &value, 1);
    return value;
}

static int32_t read_count(lua_State *L, gt_stream *s) {
    int32_t count = read_int(L, s);
    if (count < 0)
        fail_damaged(L, s, "a count", count);
    return count;
}

static void push_text(lua_State *L, gt_stream *s) {
    char small[256];
    int64_t length = read_count(L, s), done;
    if (length <= (int64_t)sizeof small) {
        read_run(L, s, GT_U8, small, length);
        lua_pushlstring(L, small, (size_t)length);
        return;
    }
    gt_storage *bytes = gtl_push_new_storage(L, gtl_get_state(L), GT_U8, false, 0);
    s = &source(L)->stream;
    check_run(L, s, gt_values_read_storage(gtl_context(L), s, bytes, length, &done));
    lua_pushlstring(L, bytes->block->data, (size_t)length);
    gtl_check_io(L, READ_OP, gt_storage_resize(gtl_context(L), bytes, 0));
    lua_remove(L, -2);
}

static void push_number(lua_State *L, double value) {
    if (fabs(value) <= EXACT_LIMIT && value == floor(value) && !(value == 0 && signbit(value)))
        lua_pushinteger(L, (lua_Integer)value);
    else
        lua_pushnumber(L, value);
}

/* Pushes a plain value and gives NIL; or pushes the index of anything else and gives its tag. */
static int push_item(lua_State *L) {
    gt_stream *s = &source(L)->stream;
    int32_t tag = read_int(L, s);
    double number;
    uint64_t high;
    switch (tag) {
    case NIL:
        lua_pushnil(L);
        return NIL;
    case NUMBER:
        read_run(L, s, GT_F64, &number, 1);
        push_number(L, number);
        return NIL;
    case STRING:
        push_text(L, s);
        return NIL;
    case BOOLEAN:
        lua_pushboolean(L, read_int(L, s) == 1);
        return NIL;
    case WIDE_INTEGER:
        high = (uint32_t)read_int(L, s);
        lua_pushinteger(L, (lua_Integer)(high << 32 | (uint32_t)read_int(L, s)));
        return NIL;
    default:
        if (tag < NIL || tag > FUNCTION)
            fail_damaged(L, s, "the tag of a value, from 0 to 9", tag);
        lua_pushinteger(L, tag == UNSHARED_FUNCTION ? 0 : read_int(L, s));
        return tag;
    }
}

/* (file) -> a plain value; or the index and the tag of a table, an object or a function */
static int l_read_item(lua_State *L) {
    int tag = push_item(L);
    if (tag == NIL)
        return 1;
    lua_pushinteger(L, tag);
    return 2;
}

static int l_read_count(lua_State *L) {
    lua_pushinteger(L, read_count(L, &source(L)->stream));
    return 1;
}

static int l_read_text(lua_State *L) {
    push_text(L, &source(L)->stream);
    return 1;
}

/* (file, storage) */
static int l_read_storage(lua_State *L) {
    gt_stream *s = &source(L)->stream;
    gt_storage *storage = gtl_check_storage(L, 2, "read");
    gt_context *ctx = gtl_context(L);
    int64_t size, done;
    read_run(L, s, GT_I64, &size, 1);
    if (size < 0)
        fail_damaged(L, s, "the size of a storage", size);
    check_run(L, s, gt_values_read_storage(ctx, s, storage, size, &done));
    gtl_check_io(L, READ_OP, gt_storage_resize(ctx, storage, size));
    return 0;
}

/* (file): reads a tensor up to its storage. */
static int l_read_view(lua_State *L) {
    gtl_file *file = source(L);
    gt_stream *s = &file->stream;
    int64_t size[GT_MAX_DIMS], stride[GT_MAX_DIMS], first;
    int dim = read_count(L, s);
    if (dim > GT_MAX_DIMS)
        fail_damaged(L, s, "no more dimensions than a tensor can have", dim);
    read_run(L, s, GT_I64, size, dim);
    read_run(L, s, GT_I64, stride, dim);
    read_run(L, s, GT_I64, &first, 1);
    if (first < 1 || first > EXACT_LIMIT)
        fail_damaged(L, s, "a position in a storage", first);
    bool empty = false;
    for (int d = 0; d < dim; d++) {
        if (stride[d] < 0)
            fail_damaged(L, s, "a stride", stride[d]);
        empty |= size[d] == 0;
    }
    gt_context *ctx = gtl_context(L);
    if (gt_tensor_set_shape(ctx, &file->view, empty ? 0 : dim, size, stride) != GT_OK)
        gtl_check_io(L, READ_OP,
                     gt_stream_fail(ctx, s, "is damaged before offset %" PRId64 ": %s", s->position,
                                    ctx->error));
    file->view.offset = first - 1;
    return 0;
}

/* (file, tensor, storage or nil): gives the tensor the view that was read last. */
static int l_apply_view(lua_State *L) {
    gtl_file *file = source(L);
    gt_context *ctx = gtl_context(L);
    gt_tensor *t = gtl_check_tensor(L, 2, "read"), view = file->view;
    gt_storage *storage = view.storage = gtl_to_storage(L, 3);
    view.type = t->type;
    view.cuda = t->cuda;
    view.offset = storage ? view.offset : 0;
    gt_status status = gt_tensor_check_bounds(ctx, "its sizes disagree", &view);
    if (storage ? storage->type != t->type || (storage->device->index > 0) != t->cuda
                : !lua_isnoneornil(L, 3))
        status = gt_fail(ctx, GT_EIO, "a %s has %s as its storage", gt_type_text(t).text,
                         gtl_describe(L, 3).text);
    if (status != GT_OK)
        gtl_check_io(L, READ_OP,
                     gt_stream_fail(ctx, &file->stream, "is damaged before offset %" PRId64 ": %s",
                                    file->stream.position, ctx->error));
    gt_tensor_share(t, &view);
    return 0;
}

/* ---- Writing ---- */

static gt_stream *sink(lua_State *L) { return &gtl_check_file(L, WRITE_OP, GTL_WRITABLE)->stream; }

static void write_run(lua_State *L, gt_stream *s, gt_dtype type, const void *data, int64_t count) {
    gt_status status = gt_values_write(gtl_context(L), s, type, data, count);
    if (status != GT_OK)
        gtl_check_io(L, WRITE_OP, status);
}

static void write_int(lua_State *L, gt_stream *s, int32_t value) {
    write_run(L, s, GT_I32, &value, 1);
}

static void write_text(lua_State *L, gt_stream *s, const char *text, size_t length) {
    if (length > INT32_MAX)
        gtl_fail(L, WRITE_OP ": a string of %s is over the format's 2 GiB; use a torch.ByteTensor",
                 gt_bytes_text((int64_t)length).text);
    write_int(L, s, (int32_t)length);
    write_run(L, s, GT_U8, text, (int64_t)length);
}

/* (file, value) -> whether it was a plain value, and so has been written */
static int l_write_plain(lua_State *L) {
    gt_stream *s = sink(L);
    int kind = lua_type(L, 2);
    int64_t whole = lua_isinteger(L, 2) ? lua_tointeger(L, 2) : 0;
    if (whole > EXACT_LIMIT || whole < -EXACT_LIMIT) {
        write_int(L, s, WIDE_INTEGER);
        write_int(L, s, (int32_t)(whole >> 32));
        write_int(L, s, (int32_t)whole);
    } else if (kind == LUA_TNUMBER) {
        write_int(L, s, NUMBER);
        write_run(L, s, GT_F64, &(double){lua_tonumber(L, 2)}, 1);
    } else if (kind == LUA_TSTRING) {
        write_int(L, s, STRING);
        write_text(L, s, lua_tostring(L, 2), lua_rawlen(L, 2));
    } else if (kind == LUA_TBOOLEAN) {
        write_int(L, s, BOOLEAN);
        write_int(L, s, lua_toboolean(L, 2));
    } else if (kind <= LUA_TNIL) {
        write_int(L, s, NIL);
    } else {
        return 0;
    }
    lua_pushboolean(L, true);
    return 1;
}

/* (file, ...): integers and strings, with no tags. */
static int l_write_bare(lua_State *L) {
    gt_stream *s = sink(L);
    for (int i = 2; i <= lua_gettop(L); i++)
        if (lua_type(L, i) == LUA_TSTRING)
            write_text(L, s, lua_tostring(L, i), lua_rawlen(L, i));
        else
            write_int(L, s, (int32_t)luaL_checkinteger(L, i));
    return 0;
}

/* (file, storage) */
static int l_write_storage(lua_State *L) {
    gt_stream *s = sink(L);
    gt_storage *storage = gtl_check_storage(L, 2, "write");
    int64_t size = gt_life_is_taken(storage) ? 0 : storage->size;
    gt_tensor whole = gt_storage_span(storage, 0, size);
    gt_life_complete(storage);
    write_run(L, s, GT_I64, &size, 1);
    gtl_check_io(L, WRITE_OP, gt_values_write_tensor(gtl_context(L), s, &whole));
    return 0;
}

/* (file, tensor) -> its storage, which is to be written next, or nil */
static int l_write_view(lua_State *L) {
    gt_stream *s = sink(L);
    gtl_state *state = gtl_get_state(L);
    const gt_tensor *t = gtl_check_tensor(L, 2, "write");
    gtl_trace_exposure(L, gtl_get_state(L), "save", t);
    const gt_tensor empty = {.type = t->type, .cuda = t->cuda};
    if (t->storage && gt_life_is_taken(t->storage)) /* as after clearState */
        t = &empty;
    if (gt_tensor_check_bounds(state->ctx, WRITE_OP, t) != GT_OK)
        gtl_check(L, state, GT_EINVAL);
    write_int(L, s, t->dim);
    write_run(L, s, GT_I64, t->size, t->dim);
    write_run(L, s, GT_I64, t->stride, t->dim);
    write_run(L, s, GT_I64, &(int64_t){t->offset + 1}, 1);
    if (!t->storage)
        return 0;
    gtl_push_storage(L, state, t->storage);
    return 1;
}

static int l_checksum(lua_State *L) {
    size_t length;
    const char *text = luaL_checklstring(L, 1, &length);
    lua_pushinteger(L, (lua_Integer)crc32_z(0, (const Bytef *)text, length));
    return 1;
}

void gtl_set_t7_functions(lua_State *L, gtl_state *state) {
    static const luaL_Reg functions[] = {
        {"read_item", l_read_item},     {"read_count", l_read_count},
        {"read_text", l_read_text},     {"read_storage", l_read_storage},
        {"read_view", l_read_view},     {"apply_view", l_apply_view},
        {"write_plain", l_write_plain}, {"write_bare", l_write_bare},
        {"write_view", l_write_view},   {"write_storage", l_write_storage},
        {"checksum", l_checksum},       {0},
    };
    gtl_set_functions(L, -1, state, functions);
}
