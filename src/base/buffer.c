#include "trainrun/base/buffer.h"

#include <string.h>

#include "trainrun/base/arena.h"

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
