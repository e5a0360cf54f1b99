/* What normalisers are made of. Lua values own all memory here, so any call may raise. */
#define PCRE2_CODE_UNIT_WIDTH 8

#include "text.h"

#include <lauxlib.h>
#include <pcre2.h>
#include <utf8proc.h>

#define PATTERN "gt.tokenizer.Pattern"

struct gt_pattern {
    pcre2_code *code;
    pcre2_match_data *match;
    bool compiled; /* to machine code, which can be called without pcre2_match's checks */
};

size_t gt_valid_utf8(const char *text, size_t length) {
    const utf8proc_uint8_t *bytes = (const utf8proc_uint8_t *)text;
    size_t at = 0;
    while (at < length) {
        utf8proc_int32_t point;
        utf8proc_ssize_t size =
            bytes[at] < 0x80
                ? 1
                : utf8proc_iterate(bytes + at, (utf8proc_ssize_t)(length - at), &point);
        if (size < 0)
            break;
        at += (size_t)size;
    }
    return at;
}

static const char *check_text(lua_State *L, int index, size_t *length) {
    const char *text = luaL_checklstring(L, index, length);
    luaL_argcheck(L, gt_valid_utf8(text, *length) == *length, index, "expected UTF-8");
    return text;
}

static void push_problem(lua_State *L, int code) {
    PCRE2_UCHAR message[128];
    pcre2_get_error_message(code, message, sizeof message);
    lua_pushfstring(L, "PCRE2: %s", (const char *)message);
}

gt_pattern *gt_check_pattern(lua_State *L, int index) {
    gt_pattern *pattern = luaL_checkudata(L, index, PATTERN);
    luaL_argcheck(L, pattern->match, index, "the pattern has been freed");
    return pattern;
}

bool gt_pattern_find(lua_State *L, gt_pattern *pattern, const char *text, size_t length,
                     size_t from, gt_span *found) {
    int code = (pattern->compiled ? pcre2_jit_match : pcre2_match)(
        pattern->code, (PCRE2_SPTR)text, length, from, PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY,
        pattern->match, NULL);
    if (code == PCRE2_ERROR_NOMATCH)
        return false;
    if (code < 0) {
        push_problem(L, code);
        lua_error(L);
    }
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(pattern->match);
    *found = (gt_span){bounds[0], bounds[1]};
    return from <= found->start && found->start < found->end; /* \K can give others */
}

static int l_free(lua_State *L) {
    gt_pattern *pattern = luaL_checkudata(L, 1, PATTERN);
    pcre2_match_data_free(pattern->match);
    pcre2_code_free(pattern->code);
    *pattern = (gt_pattern){0};
    return 0;
}

/* pattern(source [, literal]) -> a pattern; or nil and a message. */
static int l_pattern(lua_State *L) {
    size_t length;
    const char *source = luaL_checklstring(L, 1, &length);
    uint32_t options =
        lua_toboolean(L, 2) ? PCRE2_LITERAL : PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C;
    gt_pattern *pattern = lua_newuserdatauv(L, sizeof *pattern, 0);
    *pattern = (gt_pattern){0};
    luaL_setmetatable(L, PATTERN);
    int code;
    PCRE2_SIZE offset;
    pattern->code =
        pcre2_compile((PCRE2_SPTR)source, length, PCRE2_UTF | options, &code, &offset, NULL);
    if (!pattern->code) {
        lua_pushnil(L);
        push_problem(L, code);
        return 2;
    }
    size_t size = 0; /* failing to compile only costs time */
    pcre2_jit_compile(pattern->code, PCRE2_JIT_COMPLETE);
    pcre2_pattern_info(pattern->code, PCRE2_INFO_JITSIZE, &size);
    pattern->compiled = size > 0;
    pattern->match = pcre2_match_data_create_from_pattern(pattern->code, NULL);
    return pattern->match ? 1 : luaL_error(L, "not enough memory");
}

/* pattern:replace(text, with [, around]) -> the text with `with` in the place of each match or, if
 * `around`, on both sides of it. */
static int l_replace(lua_State *L) {
    gt_pattern *pattern = gt_check_pattern(L, 1);
    size_t length, with_length, at = 0;
    const char *text = check_text(L, 2, &length), *with = luaL_checklstring(L, 3, &with_length);
    bool around = lua_toboolean(L, 4);
    luaL_Buffer result;
    luaL_buffinit(L, &result);
    for (gt_span found; gt_pattern_find(L, pattern, text, length, at, &found); at = found.end) {
        luaL_addlstring(&result, text + at, found.start - at);
        luaL_addlstring(&result, with, with_length);
        if (around) {
            luaL_addlstring(&result, text + found.start, found.end - found.start);
            luaL_addlstring(&result, with, with_length);
        }
    }
    luaL_addlstring(&result, text + at, length - at);
    luaL_pushresult(&result);
    return 1;
}

/* normalize(text, "NFC"|"NFD"|"NFKC"|"NFKD") -> text */
static int l_normalize(lua_State *L) {
    static const char *const names[] = {"NFC", "NFD", "NFKC", "NFKD", NULL};
    static const int forms[] = {UTF8PROC_COMPOSE, UTF8PROC_DECOMPOSE,
                                UTF8PROC_COMPOSE | UTF8PROC_COMPAT,
                                UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT};
    size_t length;
    const utf8proc_uint8_t *text = (const utf8proc_uint8_t *)check_text(L, 1, &length);
    utf8proc_option_t form = forms[luaL_checkoption(L, 2, NULL, names)] | UTF8PROC_STABLE;
    utf8proc_ssize_t count = utf8proc_decompose(text, (utf8proc_ssize_t)length, NULL, 0, form);
    if (count < 0)
        return luaL_error(L, "utf8proc: %s", utf8proc_errmsg(count));
    /* The code points are encoded again in place, with a zero byte after them. */
    utf8proc_int32_t *points = lua_newuserdatauv(L, ((size_t)count + 1) * sizeof *points, 0);
    utf8proc_decompose(text, (utf8proc_ssize_t)length, points, count, form);
    utf8proc_ssize_t size = utf8proc_reencode(points, count, form);
    if (size < 0)
        return luaL_error(L, "utf8proc: %s", utf8proc_errmsg(size));
    lua_pushlstring(L, (const char *)points, (size_t)size);
    return 1;
}

/* lower(text) -> text. Each character is mapped alone, so a final sigma gets no form of its own. */
static int l_lower(lua_State *L) {
    enum { CAPITAL_DOTTED_I = 0x130 }; /* the one capital whose small form is two characters */
    size_t length;
    const utf8proc_uint8_t *text = (const utf8proc_uint8_t *)check_text(L, 1, &length);
    luaL_Buffer result;
    luaL_buffinit(L, &result);
    for (size_t at = 0; at < length;) {
        utf8proc_int32_t point;
        at += (size_t)utf8proc_iterate(text + at, (utf8proc_ssize_t)(length - at), &point);
        utf8proc_uint8_t *place = (utf8proc_uint8_t *)luaL_prepbuffsize(&result, 4);
        luaL_addsize(&result, (size_t)utf8proc_encode_char(utf8proc_tolower(point), place));
        if (point == CAPITAL_DOTTED_I)
            luaL_addstring(&result, "\xcc\x87");
    }
    luaL_pushresult(&result);
    return 1;
}

void gt_text_register(lua_State *L) {
    static const luaL_Reg methods[] = {{"replace", l_replace}, {"__gc", l_free}, {0}};
    static const luaL_Reg functions[] = {
        {"pattern", l_pattern}, {"normalize", l_normalize}, {"lower", l_lower}, {0}};
    luaL_setfuncs(L, functions, 0);
    luaL_newmetatable(L, PATTERN);
    luaL_setfuncs(L, methods, 0);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    lua_pop(L, 1);
}
