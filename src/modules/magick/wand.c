/* gtrun.native.magick, the C half of lua/graphicsmagick: one image in GraphicsMagick's Wand API. A
 * method that fails returns nil and the library's message. */
#include <gtrun/gtrun.h>
#include <lauxlib.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <wand/wand_api.h>

#define WAND "gt.magick.wand"

/* In the order of the library's enumerations. */
static const char *const FILTERS[] = {"Undefined", "Point",   "Box",      "Triangle", "Hermite",
                                      "Hanning",   "Hamming", "Blackman", "Gaussian", "Quadratic",
                                      "Cubic",     "Catrom",  "Mitchell", "Lanczos",  "Bessel",
                                      "Sinc",      NULL};
static const char *const TYPES[] = {
    "Undefined",    "Bilevel",   "Grayscale",      "GrayscaleMatte",  "Palette",
    "PaletteMatte", "TrueColor", "TrueColorMatte", "ColorSeparation", "ColorSeparationMatte",
    "Optimize",     NULL};
static const char *const COLORSPACES[] = {
    "Undefined", "RGB",          "GRAY",       "Transparent", "OHTA",       "XYZ",         "YCC",
    "YIQ",       "YPbPr",        "YUV",        "CMYK",        "sRGB",       "HSL",         "HWB",
    "LAB",       "CineonLogRGB", "Rec601Luma", "Rec601YCbCr", "Rec709Luma", "Rec709YCbCr", NULL};

typedef struct {
    MagickWand *wand;
    void *result;   /* the library's memory, held here while Lua copies it */
    int64_t pixels; /* as last reported to the collector */
} handle;

static MagickWand *check_wand(lua_State *L) {
    handle *h = luaL_checkudata(L, 1, WAND);
    luaL_argcheck(L, h->wand, 1, "the image was freed");
    MagickClearException(h->wand);
    return h->wand;
}

/* Pushes memory that the library gave away, and frees it. */
static int push_owned(lua_State *L, void *bytes, size_t size) {
    handle *h = lua_touserdata(L, 1);
    MagickFree(h->result);
    h->result = bytes;
    lua_pushlstring(L, bytes, size);
    MagickFree(h->result);
    h->result = NULL;
    return 1;
}

static int push_failure(lua_State *L, MagickWand *wand) {
    ExceptionType severity;
    lua_pushnil(L);
    char *message = MagickGetException(wand, &severity);
    return 1 + push_owned(L, message, message ? strlen(message) : 0);
}

/* Also lets the pixels, which Lua cannot see, pace its collector. */
static int push_status(lua_State *L, MagickWand *wand, unsigned succeeded) {
    if (!succeeded)
        return push_failure(L, wand);
    handle *h = lua_touserdata(L, 1);
    if (MagickGetNumberImages(wand)) {
        int64_t pixels = (int64_t)(MagickGetImageWidth(wand) * MagickGetImageHeight(wand));
        int64_t kibibytes = (pixels - h->pixels) * (int64_t)sizeof(PixelPacket) / 1024;
        h->pixels = pixels;
        if (kibibytes > 0 && lua_gc(L, LUA_GCISRUNNING) == 1)
            lua_gc(L, LUA_GCSTEP, kibibytes < 1 << 20 ? (int)kibibytes : 1 << 20);
    }
    lua_pushboolean(L, 1);
    return 1;
}

static int l_free(lua_State *L) {
    handle *h = luaL_checkudata(L, 1, WAND);
    if (h->wand)
        DestroyMagickWand(h->wand);
    MagickFree(h->result);
    *h = (handle){0};
    return 0;
}

/* new([original]) -> an empty wand, or a copy */
static int l_new(lua_State *L) {
    MagickWand *original = lua_isnoneornil(L, 1) ? NULL : check_wand(L);
    handle *h = lua_newuserdatauv(L, sizeof *h, 0);
    *h = (handle){0};
    luaL_setmetatable(L, WAND);
    h->wand = original ? CloneMagickWand(original) : NewMagickWand();
    return h->wand ? 1 : luaL_error(L, "graphicsmagick: out of memory");
}

/* wand:decode(bytes) */
static int l_decode(lua_State *L) {
    MagickWand *wand = check_wand(L);
    size_t size;
    const char *bytes = luaL_checklstring(L, 2, &size);
    unsigned succeeded = MagickReadImageBlob(wand, (const unsigned char *)bytes, size);
    /* The library only warns when it makes up the rest of a truncated JPEG. */
    ExceptionType severity;
    char *message = MagickGetException(wand, &severity);
    if (message && (strstr(message, "remature end") || strstr(message, "bad Huffman code")))
        succeeded = 0;
    MagickFree(message);
    if (succeeded && MagickGetImageOrientation(wand) > TopLeftOrientation)
        succeeded = MagickAutoOrientImage(wand, UndefinedOrientation); /* by its own EXIF data */
    return push_status(L, wand, succeeded);
}

/* wand:encode(quality|nil) -> bytes */
static int l_encode(lua_State *L) {
    MagickWand *wand = check_wand(L);
    if (!lua_isnoneornil(L, 2))
        MagickSetCompressionQuality(wand, (unsigned long)luaL_checkinteger(L, 2));
    size_t size = 0;
    void *bytes = MagickWriteImageBlob(wand, &size);
    return bytes ? push_owned(L, bytes, size) : push_failure(L, wand);
}

/* wand:transfer(tensor, map, inwards) copies a contiguous height x width x #map tensor. */
static int l_transfer(lua_State *L) {
    MagickWand *wand = check_wand(L);
    const gt_tensor *t = gtrun_to_tensor(L, 2);
    const char *map = luaL_checkstring(L, 3);
    luaL_argexpected(L,
                     t && !gtrun_device(t) && gtrun_dim(t) == 3 && gtrun_is_contiguous(t) &&
                         gtrun_size(t, 2) == (int64_t)strlen(map),
                     2, "contiguous HxWxC CPU tensor");
    gt_dtype type = gtrun_type(t);
    luaL_argexpected(L, type == GT_U8 || type == GT_F32 || type == GT_F64, 2,
                     "byte, float or double tensor");
    StorageType storage = type == GT_U8 ? CharPixel : type == GT_F32 ? FloatPixel : DoublePixel;
    unsigned long height = gtrun_size(t, 0), width = gtrun_size(t, 1);
    unsigned char *data = gtrun_data(L, t);
    if (!lua_toboolean(L, 4))
        return push_status(L, wand,
                           MagickGetImagePixels(wand, 0, 0, width, height, map, storage, data));
    return push_status(
        L, wand,
        MagickSetSize(wand, width, height) &&
            MagickReadImage(wand, strchr(map, 'A') ? "xc:transparent" : "xc:black") &&
            MagickSetImagePixels(wand, 0, 0, width, height, map, storage, data));
}

/* wand:size() -> width, height */
static int l_size(lua_State *L) {
    MagickWand *wand = check_wand(L);
    lua_pushinteger(L, (lua_Integer)MagickGetImageWidth(wand));
    lua_pushinteger(L, (lua_Integer)MagickGetImageHeight(wand));
    return 2;
}

static int push_name(lua_State *L, const char *const *names, int index) {
    for (; index > 0 && *names; index--)
        names++;
    lua_pushstring(L, *names ? *names : "Undefined");
    return 1;
}

/* wand:get(property [, profile's name]) -> value */
static int l_get(lua_State *L) {
    enum { DEPTH, GAMMA, TYPE, COLORSPACE, FORMAT, PROFILE };
    static const char *const names[] = {"depth",  "gamma",   "type", "colorspace",
                                        "format", "profile", NULL};
    MagickWand *wand = check_wand(L);
    unsigned long size = 0;
    void *bytes;
    switch (luaL_checkoption(L, 2, NULL, names)) {
    case DEPTH:
        lua_pushinteger(L, (lua_Integer)MagickGetImageDepth(wand));
        return 1;
    case GAMMA:
        lua_pushnumber(L, MagickGetImageGamma(wand));
        return 1;
    case TYPE:
        return push_name(L, TYPES, (int)MagickGetImageType(wand));
    case COLORSPACE:
        return push_name(L, COLORSPACES, (int)MagickGetImageColorspace(wand));
    case FORMAT:
        bytes = MagickGetImageFormat(wand);
        return bytes ? push_owned(L, bytes, strlen(bytes)) : 0;
    default:
        bytes = MagickGetImageProfile(wand, luaL_checkstring(L, 3), &size);
        return bytes ? push_owned(L, bytes, size) : 0;
    }
}

static unsigned set_profile(lua_State *L, MagickWand *wand) {
    size_t size = 0;
    const char *name = luaL_checkstring(L, 3), *bytes = luaL_optlstring(L, 4, NULL, &size);
    return MagickProfileImage(wand, name, (const unsigned char *)bytes, size);
}

static unsigned set_sampling(lua_State *L, MagickWand *wand) {
    double factors[4];
    int count = lua_gettop(L) - 2;
    luaL_argcheck(L, count >= 1 && count <= 4, 3, "expected 1 to 4 factors");
    for (int i = 0; i < count; i++)
        factors[i] = luaL_checknumber(L, 3 + i);
    return MagickSetSamplingFactors(wand, (unsigned long)count, factors);
}

/* Calls a function that takes a colour, given from argument `first` on as red, green and blue. */
static unsigned paint(lua_State *L, MagickWand *wand, int first) {
    double rgb[3], a = luaL_checknumber(L, 3), b = luaL_optnumber(L, 4, 0);
    for (int i = 0; i < 3; i++)
        rgb[i] = luaL_optnumber(L, first + i, 0);
    PixelWand *color = NewPixelWand();
    if (!color)
        return 0;
    PixelSetRed(color, rgb[0]);
    PixelSetGreen(color, rgb[1]);
    PixelSetBlue(color, rgb[2]);
    unsigned succeeded = first == 4
                             ? MagickRotateImage(wand, color, a)
                             : MagickBorderImage(wand, color, (unsigned long)a, (unsigned long)b);
    DestroyPixelWand(color);
    return succeeded;
}

#define REAL(i) luaL_checknumber(L, 2 + (i))
#define WHOLE(i) luaL_checkinteger(L, 2 + (i))
#define OPTION(i, names) luaL_checkoption(L, 2 + (i), NULL, names)
#define CHANGES(X)                                                                                 \
    X(addBorder, paint(L, wand, 5))                                                                \
    X(blur, MagickBlurImage(wand, REAL(1), REAL(2)))                                               \
    X(colorspace, MagickSetImageColorspace(wand, OPTION(1, COLORSPACES)))                          \
    X(crop, MagickCropImage(wand, WHOLE(1), WHOLE(2), WHOLE(3), WHOLE(4)))                         \
    X(depth, MagickSetImageDepth(wand, WHOLE(1)))                                                  \
    X(flip, MagickFlipImage(wand))                                                                 \
    X(flop, MagickFlopImage(wand))                                                                 \
    X(format, MagickSetImageFormat(wand, luaL_checkstring(L, 3)))                                  \
    X(gamma, MagickSetImageGamma(wand, REAL(1)))                                                   \
    X(gammaCorrection, MagickGammaImage(wand, REAL(1)))                                            \
    X(negate, MagickNegateImage(wand, 0))                                                          \
    X(profile, set_profile(L, wand))                                                               \
    X(rotate, paint(L, wand, 4))                                                                   \
    X(samplingFactors, set_sampling(L, wand))                                                      \
    X(sharpen, MagickSharpenImage(wand, REAL(1), REAL(2)))                                         \
    X(size, MagickResizeImage(wand, WHOLE(1), WHOLE(2), OPTION(3, FILTERS), REAL(4)))              \
    X(type, MagickSetImageType(wand, OPTION(1, TYPES)))                                            \
    X(unsharpMask, MagickUnsharpMaskImage(wand, REAL(1), REAL(2), REAL(3), REAL(4)))

/* wand:change(name, ...) */
static int l_change(lua_State *L) {
    MagickWand *wand = check_wand(L);
    const char *change = luaL_checkstring(L, 2);
#define TRY(name, call)                                                                            \
    if (strcmp(change, #name) == 0)                                                                \
        return push_status(L, wand, call);
    CHANGES(TRY)
    return luaL_argerror(L, 2, "no such change");
}

/* The host keeps its own signal handlers. */
static void start_library(void) {
    ExceptionInfo problem;
    GetExceptionInfo(&problem);
    InitializeMagickEx(NULL, MAGICK_OPT_NO_SIGNAL_HANDER, &problem);
    DestroyExceptionInfo(&problem);
    if (!getenv("MAGICK_LIMIT_PIXELS")) /* image.maxPixels's default */
        SetMagickResourceLimit(PixelsResource, 180000000);
}

int luaopen_gtrun_native_magick(lua_State *L) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static const luaL_Reg methods[] = {
        {"change", l_change}, {"decode", l_decode},     {"encode", l_encode},
        {"free", l_free},     {"get", l_get},           {"new", l_new},
        {"size", l_size},     {"transfer", l_transfer}, {NULL}};
    gtrun_open(L);
    pthread_once(&once, start_library);
    luaL_newlib(L, methods);
    luaL_newmetatable(L, WAND);
    lua_pushvalue(L, -2);
    lua_setfield(L, -2, "__index");
    lua_pushcfunction(L, l_free);
    lua_setfield(L, -2, "__gc");
    lua_pop(L, 1);
    return 1;
}
