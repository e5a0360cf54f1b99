/* gtrun.native.tokenizer: turns normalised text into tokens. A chain of stages cuts the text into
 * words, each piece passing to the next stage as soon as it is found, so that a corpus needs no
 * list of its words. A model then spells each word. Tokens count from 1, and 0 means none. */
#include <lauxlib.h>
#include <lua.h>
#include <stdlib.h>
#include <string.h>

#include "gtrun/gtrun.h"
#include "merge.h"
#include "text.h"

#define ENCODER "gt.tokenizer.Encoder"

enum { MOST_STAGES = 32, LONGEST_MARK = 16 };

/* The first five cut at a pattern's matches, and say what becomes of those. The others put a mark
 * in the place of each space, and say which pieces get one in front too. */
typedef enum {
    REMOVED,
    ISOLATED,
    MERGED_WITH_PREVIOUS,
    MERGED_WITH_NEXT,
    CONTIGUOUS,
    MARK_ALWAYS,
    MARK_FIRST,
    MARK_NEVER
} action;
static const char *const ACTIONS[] = {"Removed",        "Isolated",   "MergedWithPrevious",
                                      "MergedWithNext", "Contiguous", "always",
                                      "first",          "never",      NULL};

typedef enum { BPE_OF_BYTES, BPE_OF_CHARACTERS, WORD_PIECE, WORD_LEVEL } model;
static const char *const MODELS[] = {"bytes", "characters", "WordPiece", "WordLevel", NULL};

typedef struct {
    char bytes[LONGEST_MARK];
    size_t length;
} mark;

typedef struct {
    action action;
    gt_pattern *pattern;
    bool invert; /* the stretches between matches count as the matches */
    mark space;
} stage;

/* Owns all that encoding allocates, so an error may be raised at any point. Its first user value
 * is the vocabulary, from spelling to token; the others keep the stages' patterns alive. */
typedef struct {
    stage stages[MOST_STAGES];
    int stage_count;
    model model;
    gt_bpe bpe;
    int32_t of_byte[256], unknown;
    bool fuse_unknown;    /* a run of unknown characters is one token */
    bool whole_words;     /* a word that the vocabulary has is not spelt by merges */
    mark continuation;    /* starts the spelling of a WordPiece that does not start its word */
    int32_t longest_word; /* in characters; WordPiece calls a longer one unknown */
    int dropped;          /* the last byte that had no token, or -1 */
} encoder;

enum { VOCABULARY = 3 }; /* its place on the stack during `encode` */

static void check_memory(lua_State *L, bool enough) {
    if (!enough)
        luaL_error(L, "not enough memory");
}

static void emit(lua_State *L, encoder *e, int32_t token) {
    check_memory(L, gt_bpe_emit(&e->bpe, token));
}

/* Pops a token, or nil as 0. */
static int32_t pop_token(lua_State *L) {
    lua_Integer token = lua_tointeger(L, -1);
    if (token < 0 || token > INT32_MAX)
        luaL_error(L, "expected tokens from 1 to 2^31 - 1");
    lua_pop(L, 1);
    return (int32_t)token;
}

static int32_t look_up(lua_State *L, const mark *prefix, const char *text, size_t length) {
    lua_pushlstring(L, prefix ? prefix->bytes : text, prefix ? prefix->length : length);
    if (prefix) {
        lua_pushlstring(L, text, length);
        lua_concat(L, 2);
    }
    lua_rawget(L, VOCABULARY);
    return pop_token(L);
}

static bool continues_character(char byte) { return ((unsigned char)byte & 0xc0) == 0x80; }

static bool has_all_bytes(const encoder *e, const char *text, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (!e->of_byte[(unsigned char)text[i]])
            return false;
    return true;
}

/* Starts from a token for each character, or else for each of its bytes, and joins them. */
static void spell_by_pairs(lua_State *L, encoder *e, const char *word, size_t length) {
    size_t first = e->bpe.count;
    bool after_unknown = false;
    for (size_t at = 0, size; at < length; at += size) {
        size = 1;
        while (e->model == BPE_OF_CHARACTERS && at + size < length &&
               continues_character(word[at + size]))
            size++;
        int32_t token = e->model == BPE_OF_CHARACTERS ? look_up(L, NULL, word + at, size) : 0;
        bool known = token || has_all_bytes(e, word + at, size);
        if (token)
            emit(L, e, token);
        else if (known)
            for (size_t i = 0; i < size; i++)
                emit(L, e, e->of_byte[(unsigned char)word[at + i]]);
        else if (!e->unknown)
            e->dropped = (unsigned char)word[at];
        else if (!(after_unknown && e->fuse_unknown))
            emit(L, e, e->unknown);
        after_unknown = !known;
    }
    check_memory(L, gt_bpe_merge(&e->bpe, first));
}

/* Takes the longest known piece again and again. False, with no token added, if one is missing. */
static bool spell_by_pieces(lua_State *L, encoder *e, const char *word, size_t length) {
    size_t first = e->bpe.count, characters = 0;
    for (size_t at = 0; at < length; at++)
        characters += !continues_character(word[at]);
    if (characters > (size_t)e->longest_word)
        return false;
    for (size_t start = 0, end; start < length; start = end) {
        int32_t token = 0;
        for (end = length; end > start; end--) {
            if (end == length || !continues_character(word[end]))
                token = look_up(L, start ? &e->continuation : NULL, word + start, end - start);
            if (token)
                break;
        }
        if (!token) {
            e->bpe.count = first;
            return false;
        }
        emit(L, e, token);
    }
    return true;
}

static void spell(lua_State *L, encoder *e, const char *word, size_t length) {
    int32_t whole = e->whole_words || e->model == WORD_LEVEL ? look_up(L, NULL, word, length) : 0;
    if (whole)
        emit(L, e, whole);
    else if (e->model == BPE_OF_BYTES || e->model == BPE_OF_CHARACTERS)
        spell_by_pairs(L, e, word, length);
    else if (e->model == WORD_LEVEL || !spell_by_pieces(L, e, word, length))
        emit(L, e, e->unknown);
}

/* A piece of valid UTF-8 on its way through the stages. */
typedef struct {
    const char *text;
    size_t length;
    bool first; /* it starts the whole text */
} piece;

static void run_stage(lua_State *L, encoder *e, int index, piece p);

static void mark_spaces(lua_State *L, encoder *e, int index, piece p) {
    const stage *s = &e->stages[index];
    const mark *space = &s->space;
    bool marked = p.text[0] == ' ' ||
                  (p.length >= space->length && !memcmp(p.text, space->bytes, space->length));
    luaL_Buffer result;
    luaL_checkstack(L, 8, NULL);
    luaL_buffinit(L, &result);
    if (!marked && (s->action == MARK_ALWAYS || (s->action == MARK_FIRST && p.first)))
        luaL_addlstring(&result, space->bytes, space->length);
    for (size_t at = 0; at < p.length; at++) {
        if (p.text[at] == ' ')
            luaL_addlstring(&result, space->bytes, space->length);
        else
            luaL_addchar(&result, p.text[at]);
    }
    luaL_pushresult(&result);
    p.text = lua_tolstring(L, -1, &p.length);
    run_stage(L, e, index + 1, p);
    lua_pop(L, 1);
}

/* Whether a stretch stays in one piece with the stretch before it. */
static bool joins(action how, bool previous_matched, bool matched) {
    return (how == CONTIGUOUS && previous_matched == matched) ||
           (how == MERGED_WITH_PREVIOUS && matched && !previous_matched) ||
           (how == MERGED_WITH_NEXT && previous_matched && !matched);
}

static void pass_on(lua_State *L, encoder *e, int index, piece p, size_t start, size_t end) {
    run_stage(L, e, index + 1, (piece){p.text + start, end - start, p.first && start == 0});
}

/* Walks over matches and the stretches between them. What lies from `start` to `at` has been seen,
 * and waits in case the next stretch joins it. */
static void cut(lua_State *L, encoder *e, int index, piece p) {
    const stage *s = &e->stages[index];
    gt_span match = {0, 0};
    size_t start = 0;
    bool previous_matched = false;
    for (size_t at = 0; at < p.length;) {
        if (match.end <= at && !gt_pattern_find(L, s->pattern, p.text, p.length, at, &match))
            match = (gt_span){p.length, p.length};
        size_t end = at < match.start ? match.start : match.end;
        bool matched = (at >= match.start) != s->invert;
        if (!joins(s->action, previous_matched, matched)) {
            pass_on(L, e, index, p, start, at);
            start = s->action == REMOVED && matched ? end : at;
        }
        previous_matched = matched;
        at = end;
    }
    pass_on(L, e, index, p, start, p.length);
}

static void run_stage(lua_State *L, encoder *e, int index, piece p) {
    if (p.length == 0)
        return;
    if (index == e->stage_count)
        spell(L, e, p.text, p.length);
    else if (e->stages[index].pattern)
        cut(L, e, index, p);
    else
        mark_spaces(L, e, index, p);
}

/* A byte that is not part of a UTF-8 character is a word of its own. */
static void encode_text(lua_State *L, encoder *e, const char *text, size_t length, bool first) {
    for (size_t at = 0; at < length;) {
        size_t valid = gt_valid_utf8(text + at, length - at);
        run_stage(L, e, 0, (piece){text + at, valid, first && at == 0});
        at += valid;
        if (at < length)
            spell(L, e, text + at++, 1);
    }
}

/* encoder:encode(parts) -> a LongTensor, and a byte that was left out for want of a token, if any.
 * Each part is a text, or a token that stands as it is. */
static int l_encode(lua_State *L) {
    encoder *e = luaL_checkudata(L, 1, ENCODER);
    luaL_argcheck(L, e->bpe.rules, 1, "the encoder has been freed");
    luaL_checktype(L, 2, LUA_TTABLE);
    lua_settop(L, VOCABULARY - 1);
    lua_getiuservalue(L, 1, 1);
    e->bpe.count = 0;
    e->dropped = -1;
    for (lua_Integer i = 1; lua_geti(L, 2, i) != LUA_TNIL; i++) {
        if (lua_type(L, -1) == LUA_TSTRING) {
            size_t length;
            const char *text = lua_tolstring(L, -1, &length);
            encode_text(L, e, text, length, i == 1);
            lua_pop(L, 1);
        } else {
            emit(L, e, pop_token(L));
        }
    }
    int64_t count = (int64_t)e->bpe.count;
    int64_t *tokens = gtrun_data(L, gtrun_push_tensor(L, GT_I64, 0, count > 0, &count));
    for (int64_t i = 0; i < count; i++)
        tokens[i] = e->bpe.tokens[i];
    gt_bpe_clear(&e->bpe);
    if (e->dropped < 0)
        return 1;
    lua_pushinteger(L, e->dropped);
    return 2;
}

/* These read a field of the table on top of the stack. */

static int option_field(lua_State *L, const char *name, const char *const options[]) {
    lua_getfield(L, -1, name);
    int option = luaL_checkoption(L, -1, NULL, options);
    lua_pop(L, 1);
    return option;
}

static bool flag_field(lua_State *L, const char *name) {
    lua_getfield(L, -1, name);
    bool flag = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return flag;
}

static mark mark_field(lua_State *L, const char *name) {
    mark result = {0};
    lua_getfield(L, -1, name);
    const char *text = luaL_optlstring(L, -1, "", &result.length);
    if (result.length > LONGEST_MARK || gt_valid_utf8(text, result.length) != result.length)
        luaL_error(L, "expected at most %d bytes of UTF-8 as the %s", LONGEST_MARK, name);
    memcpy(result.bytes, text, result.length);
    lua_pop(L, 1);
    return result;
}

static int32_t token_field(lua_State *L, const char *name) {
    lua_getfield(L, -1, name);
    return pop_token(L);
}

static int32_t token_at(lua_State *L, lua_Integer index) {
    lua_geti(L, -1, index);
    return pop_token(L);
}

/* Pushes a field of the model. */
static void push_table(lua_State *L, const char *name) {
    if (lua_getfield(L, 2, name) != LUA_TTABLE)
        luaL_error(L, "expected a table as the model's %s", name);
}

static void read_model(lua_State *L, encoder *e, int self) {
    lua_pushvalue(L, 2);
    e->model = option_field(L, "kind", MODELS);
    e->unknown = token_field(L, "unknown");
    e->fuse_unknown = flag_field(L, "fuseUnknown");
    e->whole_words = flag_field(L, "wholeWords");
    e->continuation = mark_field(L, "continuation");
    e->longest_word = token_field(L, "longestWord");
    push_table(L, "vocabulary");
    lua_setiuservalue(L, self, 1);
    push_table(L, "ofByte");
    for (int byte = 0; byte < 256; byte++)
        e->of_byte[byte] = token_at(L, byte);
    push_table(L, "rules");
    lua_Integer rules = (lua_Integer)lua_rawlen(L, -1) / 3;
    check_memory(L, rules < INT32_MAX && gt_bpe_init(&e->bpe, (size_t)rules));
    for (lua_Integer i = 0; i < rules; i++) {
        gt_bpe_rule rule = {token_at(L, 3 * i + 1), token_at(L, 3 * i + 2), token_at(L, 3 * i + 3),
                            (int32_t)i};
        gt_bpe_add_rule(&e->bpe, rule);
    }
    lua_settop(L, self);
}

/* encoder(stages, model) -> encoder. gt.tokenizer.Stage and gt.tokenizer.Model describe the two. */
static int l_encoder(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    luaL_checktype(L, 2, LUA_TTABLE);
    if (lua_rawlen(L, 1) > MOST_STAGES)
        return luaL_error(L, "a tokenizer may have at most %d pre-tokenizers", MOST_STAGES);
    int stages = (int)lua_rawlen(L, 1);
    encoder *e = lua_newuserdatauv(L, sizeof *e, 1 + stages);
    *e = (encoder){.stage_count = stages};
    luaL_setmetatable(L, ENCODER);
    int self = lua_gettop(L);
    for (int i = 0; i < stages; i++) {
        stage *s = &e->stages[i];
        lua_geti(L, 1, i + 1);
        s->action = option_field(L, "action", ACTIONS);
        s->invert = flag_field(L, "invert");
        s->space = mark_field(L, "space");
        if (s->action < MARK_ALWAYS) {
            lua_getfield(L, -1, "pattern");
            s->pattern = gt_check_pattern(L, -1);
            lua_setiuservalue(L, self, 2 + i);
        }
        lua_pop(L, 1);
    }
    read_model(L, e, self);
    return 1;
}

static int l_free(lua_State *L) {
    encoder *e = luaL_checkudata(L, 1, ENCODER);
    gt_bpe_free(&e->bpe);
    return 0;
}

int luaopen_gtrun_native_tokenizer(lua_State *L) {
    static const luaL_Reg methods[] = {{"encode", l_encode}, {"__gc", l_free}, {0}};
    gtrun_open(L);
    luaL_newmetatable(L, ENCODER);
    luaL_setfuncs(L, methods, 0);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    lua_newtable(L);
    lua_pushcfunction(L, l_encoder);
    lua_setfield(L, -2, "encoder");
    gt_text_register(L);
    return 1;
}
