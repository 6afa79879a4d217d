/* Strings, a growing buffer and a vector of words. Results live in the arena. */
#ifndef TRAINRUN_TEXT_H
#define TRAINRUN_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

/* A NULL-terminated list of texts. */
#define LIST_OF(...) ((const char *const[]){__VA_ARGS__, NULL})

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
/* The place of `text` in a NULL-terminated list, or -1. */
int text_index(const char *text, const char *const *list);
/* Letters, digits and underscores, not starting with a digit. */
bool text_is_name(const char *text);
/* The entry of a NULL-terminated list that `text` is likely a typo of, or NULL. */
const char *text_nearest(const char *text, const char *const *list);

/* The length of the UTF-8 character at `text`, or 0 if the bytes are not one. */
size_t utf8_length(const char *text);
bool text_is_utf8(const char *text);

/* Start from {0}. */
struct buffer {
    char *data;
    size_t length, capacity;
};

void buffer_add(struct buffer *buffer, const char *text);
void buffer_add_bytes(struct buffer *buffer, const char *bytes, size_t length);
void buffer_add_char(struct buffer *buffer, char c);
void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
/* Never NULL. */
const char *buffer_text(const struct buffer *buffer);

/* Start from {0}. The words are borrowed, and `items` ends with NULL once one is added. */
struct words {
    const char **items;
    size_t count;
};

void words_add(struct words *words, const char *word);
void words_extend(struct words *words, struct words more);
/* Adds a NULL-terminated list. */
void words_add_list(struct words *words, const char *const *list);
#define WORDS_ADD(words, ...) words_add_list((words), LIST_OF(__VA_ARGS__))
bool words_contain(struct words words, const char *word);
char *words_join(struct words words, const char *separator);
/* Keeps empty pieces, so "" gives one word. `separator` must not be empty. */
struct words text_split(const char *text, const char *separator);

#endif
