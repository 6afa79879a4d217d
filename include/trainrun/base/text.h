/* Strings. Results live in the arena. */
#ifndef TRAINRUN_BASE_TEXT_H
#define TRAINRUN_BASE_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include "trainrun/base/words.h"

#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

char *text_copy(const char *text);
char *text_slice(const char *text, size_t length);
char *text_format(const char *format, ...) PRINTF_LIKE(1, 2);
char *text_vformat(const char *format, va_list arguments) PRINTF_LIKE(1, 0);
char *text_trim(const char *text);
char *text_lower(const char *text);
char *text_upper(const char *text);
/* `old` must not be empty. */
char *text_replace(const char *text, const char *old, const char *new);

/* Most comparisons end at the first byte, and a launch makes thousands, so these two are inline. */
static inline bool text_starts_with(const char *text, const char *prefix)
{
    while (*prefix && *text == *prefix) {
        text++;
        prefix++;
    }
    return !*prefix;
}

/* NULL equals only NULL. */
static inline bool text_equal(const char *a, const char *b)
{
    if (a == b || !a || !b)
        return a == b;
    while (*a && *a == *b) {
        a++;
        b++;
    }
    return *a == *b;
}

bool text_ends_with(const char *text, const char *suffix);
/* The list ends with NULL, and may itself be NULL. */
bool text_starts_with_any(const char *text, const char *const *prefixes);
/* Whether it holds a piece from a NULL-terminated list. */
bool text_contains_any(const char *text, const char *const *pieces);
/* The place of `text` in a NULL-terminated list, or -1. */
int text_index(const char *text, const char *const *list);
/* Letters, digits and underscores, not starting with a digit. */
bool text_is_name(const char *text);
/* The entry of a NULL-terminated list that `text` is likely a typo of, or NULL. */
const char *text_nearest(const char *text, const char *const *list);

unsigned text_hash(const char *text);

/* The length of the UTF-8 character at `text`, or 0 if the bytes are not one. */
size_t text_utf8_length(const char *text);
bool text_is_utf8(const char *text);

/* Keeps empty pieces, so "" gives one word. `separator` must not be empty. */
struct words text_split(const char *text, const char *separator);

#endif
