/* gtrun.native.image, the C half of lua/image. Images are 2-D or 3-D CPU tensors of bytes, floats
 * or doubles. Results are new tensors. A file format that fails returns nil and the cause. */
#include <gtrun/gtrun.h>
#include <lauxlib.h>
#include <stdlib.h>

#include "picture.h"

#define SINK "gt.image.sink"

static const char *const FILTERS[] = {"simple", "bilinear", "bicubic", "lanczos", NULL};

/* All but the data, which is borrowed only once nothing more is allocated from Lua. */
static picture check_shape(lua_State *L, int index) {
    const gt_tensor *t = gtrun_to_tensor(L, index);
    luaL_argexpected(L, t && gtrun_device(t) == 0, index, "CPU tensor");
    gt_dtype type = gtrun_type(t);
    int dim = gtrun_dim(t);
    luaL_argexpected(L, type == GT_U8 || type == GT_F32 || type == GT_F64, index,
                     "byte, float or double tensor");
    luaL_argexpected(L, (dim == 2 || dim == 3) && gtrun_count(t) > 0, index, "2-D or 3-D tensor");
    return (picture){type,
                     dim == 3 ? gtrun_size(t, 0) : 1,
                     gtrun_size(t, dim - 2),
                     gtrun_size(t, dim - 1),
                     gtrun_stride(t, 0),
                     gtrun_stride(t, dim - 2),
                     gtrun_stride(t, dim - 1)};
}

static picture borrow(lua_State *L, int index) {
    picture p = check_shape(L, index);
    p.data = gtrun_data(L, gtrun_to_tensor(L, index));
    return p;
}

/* Pushes a result with the type, channels and dimensions of the first argument. */
static picture push_result(lua_State *L, int64_t height, int64_t width) {
    picture source = check_shape(L, 1);
    int dim = gtrun_dim(gtrun_to_tensor(L, 1));
    const int64_t size[] = {source.channels, height, width};
    gtrun_push_tensor(L, source.type, 0, dim, size + 3 - dim);
    return borrow(L, -1);
}

static const codec *check_codec(lua_State *L, int index) {
    static const char *const names[] = {"JPEG", "PNG", "PPM", NULL};
    static const codec *const codecs[] = {&jpeg_codec, &png_codec, &pnm_codec};
    return codecs[luaL_checkoption(L, index, NULL, names)];
}

static int push_failure(lua_State *L, const char *cause) {
    lua_pushnil(L);
    lua_pushstring(L, cause);
    return 2;
}

static byte_span check_bytes(lua_State *L, int index) {
    byte_span file;
    file.data = (const uint8_t *)luaL_checklstring(L, index, &file.size);
    return file;
}

/* measure(format, bytes) -> channels, height, width */
static int l_measure(lua_State *L) {
    char cause[CAUSE_SIZE];
    raster image = {0};
    if (!check_codec(L, 1)->decode(check_bytes(L, 2), &image, cause))
        return push_failure(L, cause);
    lua_pushinteger(L, image.channels);
    lua_pushinteger(L, image.height);
    lua_pushinteger(L, image.width);
    return 3;
}

/* decode(format, bytes, "byte"|"float"|"double") -> a 3-D image */
static int l_decode(lua_State *L) {
    static const char *const names[] = {"byte", "float", "double", NULL};
    static const gt_dtype types[] = {GT_U8, GT_F32, GT_F64};
    const codec *format = check_codec(L, 1);
    byte_span file = check_bytes(L, 2);
    gt_dtype type = types[luaL_checkoption(L, 3, NULL, names)];
    char cause[CAUSE_SIZE];
    raster image = {0};
    if (!format->decode(file, &image, cause))
        return push_failure(L, cause);
    gtrun_push_tensor(L, type, 0, 3, (int64_t[]){image.channels, image.height, image.width});
    picture out = borrow(L, -1);
    image.samples = malloc(image.height * raster_row_bytes(&image));
    bool decoded =
        image.samples ? format->decode(file, &image, cause) : refuse(cause, "out of memory");
    if (decoded)
        unpack_raster(&out, &image);
    free(image.samples);
    return decoded ? 1 : push_failure(L, cause);
}

static int l_close_sink(lua_State *L) {
    byte_sink *sink = luaL_checkudata(L, 1, SINK);
    free(sink->data);
    *sink = (byte_sink){0};
    return 0;
}

/* encode(format, image, quality) -> bytes */
static int l_encode(lua_State *L) {
    const codec *format = check_codec(L, 1);
    int quality = (int)luaL_checkinteger(L, 3);
    byte_sink *file = lua_newuserdatauv(L, sizeof *file, 0);
    *file = (byte_sink){0};
    luaL_setmetatable(L, SINK);
    lua_toclose(L, -1);
    picture in = borrow(L, 2);
    raster image = {in.channels, in.height, in.width, 255};
    image.samples = malloc(image.height * raster_row_bytes(&image));
    if (!image.samples)
        return push_failure(L, "out of memory");
    pack_raster(&image, &in);
    char cause[CAUSE_SIZE];
    bool encoded = format->encode(&image, quality, file, cause);
    free(image.samples);
    if (!encoded)
        return push_failure(L, cause);
    lua_pushlstring(L, (const char *)file->data, file->size);
    return 1;
}

/* scale(image, height, width, filter) -> image */
static int l_scale(lua_State *L) {
    filter mode = (filter)luaL_checkoption(L, 4, NULL, FILTERS);
    luaL_argcheck(L, mode != FILTER_LANCZOS, 4, "only warp takes this filter");
    picture out = push_result(L, luaL_checkinteger(L, 2), luaL_checkinteger(L, 3));
    picture in = borrow(L, 1);
    return scale_picture(&out, &in, mode) ? 1 : luaL_error(L, "image.scale: out of memory");
}

/* mirror(image) -> image */
static int l_mirror(lua_State *L) {
    picture in = check_shape(L, 1), out = push_result(L, in.height, in.width);
    in = borrow(L, 1);
    mirror_picture(&out, &in);
    return 1;
}

static float number_in(lua_State *L, int table, int position) {
    lua_geti(L, table, position);
    float number = (float)lua_tonumber(L, -1);
    lua_pop(L, 1);
    return number;
}

/* warp(image, filter, {yy, yx, xy, xx, centre y, centre x}, field|nil, margin, fill) -> image,
 * of the size of the field if there is one */
static int l_warp(lua_State *L) {
    filter mode = (filter)luaL_checkoption(L, 2, NULL, FILTERS);
    luaL_checktype(L, 3, LUA_TTABLE);
    warping map = {.margin = luaL_checknumber(L, 5), .fill = luaL_checknumber(L, 6)};
    for (int i = 0; i < 4; i++)
        map.matrix[i / 2][i % 2] = number_in(L, 3, 1 + i);
    for (int i = 0; i < 2; i++)
        map.centre[i] = number_in(L, 3, 5 + i);
    const gt_tensor *field = lua_isnil(L, 4) ? NULL : gtrun_check_tensor(L, 4, GT_F32, 0);
    picture shape = check_shape(L, field ? 4 : 1);
    luaL_argexpected(L, !field || (shape.channels == 2 && gtrun_is_contiguous(field)), 4,
                     "contiguous 2xHxW tensor");
    picture out = push_result(L, shape.height, shape.width), in = borrow(L, 1);
    map.field = field ? gtrun_data(L, field) : NULL;
    warp_picture(&out, &in, &map, mode);
    return 1;
}

/* convert(image, "rgb2y"|...) -> image */
static int l_convert(lua_State *L) {
    int conversion = luaL_checkoption(L, 2, NULL, COLOR_CONVERSIONS);
    picture in = check_shape(L, 1);
    luaL_argexpected(L, in.channels == 3, 1, "3xHxW tensor");
    gtrun_push_tensor(L, in.type, 0, 3, (int64_t[]){conversion ? 3 : 1, in.height, in.width});
    picture out = borrow(L, -1);
    in = borrow(L, 1);
    convert_colors(&out, &in, conversion);
    return 1;
}

__attribute__((visibility("default"))) int luaopen_gtrun_native_image(lua_State *L) {
    static const luaL_Reg sink[] = {{"__close", l_close_sink}, {"__gc", l_close_sink}, {NULL}};
    static const luaL_Reg functions[] = {
        {"convert", l_convert}, {"warp", l_warp},     {"decode", l_decode}, {"encode", l_encode},
        {"measure", l_measure}, {"mirror", l_mirror}, {"scale", l_scale},   {NULL},
    };
    gtrun_open(L);
    luaL_newmetatable(L, SINK);
    luaL_setfuncs(L, sink, 0);
    luaL_newlib(L, functions);
    return 1;
}
