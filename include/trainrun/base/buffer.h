/* Text that grows, in the arena. */
#ifndef TRAINRUN_BASE_BUFFER_H
#define TRAINRUN_BASE_BUFFER_H

#include "trainrun/base/text.h"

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

#endif
