/* gtrun.native.bpe: cuts text into pieces with a regular expression, and encodes each by byte
 * pairs.
 */
#define PCRE2_CODE_UNIT_WIDTH 8

#include <lauxlib.h>
#include <lua.h>
#include <pcre2.h>

#include "gtrun/gtrun.h"
#include "merge.h"

#define ENCODER "gt.bpe.Encoder"

/* Owns all that encoding allocates, so an error may be raised at any point. */
typedef struct {
    gt_bpe bpe;
    pcre2_code *pattern;
    pcre2_match_data *match;
} encoder;

static int l_free(lua_State *L) {
    encoder *e = luaL_checkudata(L, 1, ENCODER);
    gt_bpe_free(&e->bpe);
    pcre2_match_data_free(e->match);
    pcre2_code_free(e->pattern);
    *e = (encoder){0};
    return 0;
}

static void check_memory(lua_State *L, bool enough) {
    if (!enough)
        luaL_error(L, "not enough memory");
}

static int raise_pcre2(lua_State *L, int code) {
    PCRE2_UCHAR message[128];
    pcre2_get_error_message(code, message, sizeof message);
    return luaL_error(L, "PCRE2: %s", (const char *)message);
}

static int32_t token_at(lua_State *L, int table, lua_Integer index, lua_Integer least) {
    lua_geti(L, table, index);
    int valid;
    lua_Integer token = lua_tointegerx(L, -1, &valid);
    luaL_argcheck(L, valid && token >= least && token <= INT32_MAX, table, "expected tokens");
    lua_pop(L, 1);
    return (int32_t)token;
}

/* new(pattern, tokenOfEachByte, rules) -> encoder. A byte with no token has 0. `rules` is a flat
 * list of left, right and joined tokens, best first. */
static int l_new(lua_State *L) {
    size_t length;
    const char *pattern = luaL_checklstring(L, 1, &length);
    luaL_checktype(L, 2, LUA_TTABLE);
    luaL_checktype(L, 3, LUA_TTABLE);
    lua_Integer rules = (lua_Integer)lua_rawlen(L, 3) / 3;
    encoder *e = lua_newuserdatauv(L, sizeof *e, 0);
    *e = (encoder){0};
    luaL_setmetatable(L, ENCODER);
    check_memory(L, rules < INT32_MAX && gt_bpe_init(&e->bpe, (size_t)rules));
    for (int byte = 0; byte < 256; byte++)
        e->bpe.of_byte[byte] = token_at(L, 2, byte + 1, 0);
    for (lua_Integer i = 0; i < rules; i++) {
        gt_bpe_rule rule = {token_at(L, 3, 3 * i + 1, 1), token_at(L, 3, 3 * i + 2, 1),
                            token_at(L, 3, 3 * i + 3, 1), (int32_t)i};
        gt_bpe_add_rule(&e->bpe, rule);
    }
    int code;
    PCRE2_SIZE offset;
    e->pattern = pcre2_compile((PCRE2_SPTR)pattern, length, PCRE2_UTF | PCRE2_ANCHORED, &code,
                               &offset, NULL);
    if (!e->pattern)
        return raise_pcre2(L, code);
    pcre2_jit_compile(e->pattern, PCRE2_JIT_COMPLETE); /* failing only costs time */
    e->match = pcre2_match_data_create_from_pattern(e->pattern, NULL);
    check_memory(L, e->match);
    return 1;
}

/* How much of the text, from its start, is valid UTF-8. */
static size_t valid_length(encoder *e, const uint8_t *text, size_t length) {
    int code = pcre2_match(e->pattern, text, length, 0, 0, e->match, NULL);
    bool invalid = code <= PCRE2_ERROR_UTF8_ERR1 && code >= PCRE2_ERROR_UTF8_ERR21;
    return invalid ? pcre2_get_startchar(e->match) : length;
}

static void encode_valid(lua_State *L, encoder *e, const uint8_t *text, size_t length) {
    for (size_t at = 0; at < length;) {
        int code = pcre2_match(e->pattern, text, length, at, PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY,
                               e->match, NULL);
        if (code < 0)
            raise_pcre2(L, code);
        size_t end = pcre2_get_ovector_pointer(e->match)[1];
        check_memory(L, gt_bpe_encode(&e->bpe, text + at, end - at));
        at = end;
    }
}

/* A byte that is not part of a UTF-8 character is a piece of its own. */
static void encode_text(lua_State *L, encoder *e, const uint8_t *text, size_t length) {
    for (size_t at = 0; at < length;) {
        size_t valid = valid_length(e, text + at, length - at);
        encode_valid(L, e, text + at, valid);
        at += valid;
        if (at < length)
            check_memory(L, gt_bpe_encode(&e->bpe, text + at++, 1));
    }
}

/* encoder:encode(parts) -> a LongTensor; or nil and a byte that has no token. Each part is a text,
 * or a token that stands as it is. */
static int l_encode(lua_State *L) {
    encoder *e = luaL_checkudata(L, 1, ENCODER);
    luaL_argcheck(L, e->match, 1, "the encoder has been freed");
    luaL_checktype(L, 2, LUA_TTABLE);
    e->bpe.count = 0;
    for (lua_Integer i = 1; lua_geti(L, 2, i) != LUA_TNIL; i++, lua_pop(L, 1)) {
        if (lua_type(L, -1) != LUA_TSTRING) {
            check_memory(L, gt_bpe_emit(&e->bpe, token_at(L, 2, i, 1)));
            continue;
        }
        size_t length;
        const uint8_t *text = (const uint8_t *)lua_tolstring(L, -1, &length);
        for (size_t at = 0; at < length; at++) {
            if (!e->bpe.of_byte[text[at]]) {
                lua_pushnil(L);
                lua_pushinteger(L, text[at]);
                return 2;
            }
        }
        encode_text(L, e, text, length);
    }
    int64_t count = (int64_t)e->bpe.count;
    int64_t *tokens = gtrun_data(L, gtrun_push_tensor(L, GT_I64, 0, count > 0, &count));
    for (int64_t i = 0; i < count; i++)
        tokens[i] = e->bpe.tokens[i];
    gt_bpe_clear(&e->bpe);
    return 1;
}

int luaopen_gtrun_native_bpe(lua_State *L) {
    static const luaL_Reg methods[] = {{"encode", l_encode}, {"__gc", l_free}, {0}};
    gtrun_open(L);
    luaL_newmetatable(L, ENCODER);
    luaL_setfuncs(L, methods, 0);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    lua_newtable(L);
    lua_pushcfunction(L, l_new);
    lua_setfield(L, -2, "new");
    return 1;
}
