/* Regular expressions (PCRE2) and Unicode's mappings (utf8proc), on texts of valid UTF-8. */
#ifndef GT_MODULES_TOKENIZER_TEXT_H
#define GT_MODULES_TOKENIZER_TEXT_H

#include <lua.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct gt_pattern gt_pattern;

typedef struct {
    size_t start, end; /* byte offsets; `end` is past the last */
} gt_span;

/* The pattern at a place of the stack. It lives as long as that Lua value. */
gt_pattern *gt_check_pattern(lua_State *L, int index);

/* Finds the first match at or after `from` that is not empty. The caller vouches for the UTF-8.
 * Raises if PCRE2 gives up. */
bool gt_pattern_find(lua_State *L, gt_pattern *pattern, const char *text, size_t length,
                     size_t from, gt_span *found);

/* How many bytes, from the start, are valid UTF-8. */
size_t gt_valid_utf8(const char *text, size_t length);

/* Adds `pattern`, `normalize` and `lower` to the table on top of the stack. */
void gt_text_register(lua_State *L);

#endif
