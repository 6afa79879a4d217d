/* The growing containers of text.h. */
#include "trainrun/text.h"

#include <string.h>

#include "trainrun/arena.h"

void buffer_add_bytes(struct buffer *buffer, const char *bytes, size_t length)
{
    if (!buffer->data || buffer->length + length >= buffer->capacity) {
        size_t capacity = buffer->capacity * 2 + length + 24;
        buffer->data = memcpy(arena_alloc(capacity, 1), buffer_text(buffer), buffer->length);
        buffer->capacity = capacity;
    }
    memcpy(buffer->data + buffer->length, bytes, length);
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
}

void buffer_add(struct buffer *buffer, const char *text)
{
    buffer_add_bytes(buffer, text, strlen(text));
}

void buffer_add_char(struct buffer *buffer, char c)
{
    buffer_add_bytes(buffer, &c, 1);
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_add(buffer, text_vformat(format, arguments));
    va_end(arguments);
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

void words_add(struct words *words, const char *word)
{
    words->items = arena_grow(words->items, words->count + 1, sizeof *words->items);
    words->items[words->count++] = word;
    words->items[words->count] = NULL;
}

void words_extend(struct words *words, struct words more)
{
    for (size_t i = 0; i < more.count; i++)
        words_add(words, more.items[i]);
}

void words_add_list(struct words *words, const char *const *list)
{
    for (; list && *list; list++)
        words_add(words, *list);
}

bool words_contain(struct words words, const char *word)
{
    return text_index(word, words.items) >= 0;
}

char *words_join(struct words words, const char *separator)
{
    struct buffer joined = {0};
    buffer_add(&joined, "");
    for (size_t i = 0; i < words.count; i++) {
        buffer_add(&joined, i ? separator : "");
        buffer_add(&joined, words.items[i]);
    }
    return joined.data;
}

struct words text_split(const char *text, const char *separator)
{
    struct words pieces = {0};
    for (const char *end; (end = strstr(text, separator)); text = end + strlen(separator))
        words_add(&pieces, text_slice(text, (size_t)(end - text)));
    words_add(&pieces, text);
    return pieces;
}
