/* Single numbers as text. */
#include "io/text.h"

#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

typedef struct {
    gt_stream *stream;
    int length;
    char text[400]; /* the largest double, written with %f, has 316 characters */
} token;

static locale_t plain_locale;
static void make_plain_locale(void) { plain_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0); }

/* Gives the locale to go back to. */
static locale_t use_plain_locale(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_plain_locale);
    return uselocale(plain_locale);
}

static bool is_one_of(int byte, const char *set) { return byte > 0 && strchr(set, byte); }
static bool is_full(const token *t) { return t->length == (int)sizeof t->text - 1; }

static bool take(token *t, const char *set) {
    if (is_full(t) || !is_one_of(gt_stream_peek(t->stream), set))
        return false;
    t->text[t->length++] = (char)gt_stream_get(t->stream);
    t->text[t->length] = 0;
    return true;
}

static void take_all(token *t, const char *set) {
    while (take(t, set))
        continue;
}

/* What follows the whole part. Windows spells 1.#INF, 1.#QNAN, -1.#IND and -nan(ind). */
static void take_fraction(token *t, bool has_digits) {
    if (!has_digits && take(t, "iInN")) {
        take_all(t, "aAfFiInNtTyY");
        if (take(t, "(")) {
            take_all(t, DIGITS "adinqs");
            take(t, ")");
        }
        return;
    }
    if (take(t, ".") && take(t, "#"))
        take_all(t, "ADFINQS");
    take_all(t, DIGITS);
    if (take(t, "eE")) {
        take(t, "+-");
        take_all(t, DIGITS);
    }
}

static bool parse_real(const char *text, gt_dtype type, gt_scalar *out) {
    const char *bare = text + is_one_of(text[0], "+-");
    if (strncmp(bare, "1.#", 3) == 0) {
        bool infinite = strncmp(bare + 3, "INF", 3) == 0;
        *out = gt_real(!infinite ? NAN : text[0] == '-' ? -INFINITY : INFINITY);
        return infinite || strstr(bare, "NAN") || strstr(bare, "IND");
    }
    char *end;
    locale_t before = use_plain_locale();
    *out = gt_real(type == GT_F64 ? strtod(text, &end) : strtof(text, &end));
    uselocale(before);
    return end > text && !*end;
}

static bool parse_whole(const char *text, gt_dtype type, gt_scalar *out) {
    char *end;
    errno = 0;
    *out = gt_whole(strtoll(text, &end, 10));
    int64_t element;
    gt_element_store(type, &element, *out);
    return end > text && !*end && !errno && gt_element_load(type, &element).whole == out->whole;
}

gt_status gt_text_read_number(gt_context *ctx, gt_stream *s, gt_dtype type, void *element) {
    while (is_one_of(gt_stream_peek(s), " \t\n\v\f\r"))
        gt_stream_get(s);
    int64_t start = s->position;
    token t;
    t.stream = s;
    t.length = 0;
    t.text[0] = 0;
    take(&t, "+-");
    bool floating = gt_dtype_is_floating(type), has_digits = take(&t, DIGITS);
    take_all(&t, DIGITS);
    if (floating)
        take_fraction(&t, has_digits);
    gt_scalar value;
    if (!is_full(&t) && (floating ? parse_real : parse_whole)(t.text, type, &value)) {
        gt_element_store(type, element, value);
        return GT_OK;
    }
    int next = gt_stream_peek(s);
    if (next == EOF && !has_digits)
        return gt_stream_fail_short(ctx, s, s->position, 1);
    if (t.length == 0)
        snprintf(t.text, sizeof t.text, next > ' ' && next < 127 ? "%c" : "\\%d", next);
    return gt_stream_fail(ctx, s, "has '%.40s' at offset %" PRId64 ", which is not a valid %s",
                          t.text, start, gt_dtypes[type].name);
}

gt_status gt_text_write_number(gt_context *ctx, gt_stream *s, gt_dtype type, const void *element) {
    gt_scalar value = gt_element_load(type, element);
    char text[40];
    locale_t before = use_plain_locale();
    int length = gt_dtype_is_floating(type)
                     ? snprintf(text, sizeof text, "%.*g", type == GT_F64 ? 17 : 9, value.value)
                     : snprintf(text, sizeof text, "%" PRId64, value.whole);
    uselocale(before);
    return gt_stream_write(ctx, s, text, length);
}
