#include "trainrun/base/heap.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "trainrun/base/error.h"

void heap_exhausted(void)
{
    fputs("trainrun: error: out of memory\n", stderr);
    _Exit(STATUS_INTERNAL);
}

void *heap_checked(void *memory)
{
    if (!memory)
        heap_exhausted();
    return memory;
}

char *heap_extend(struct heap_bytes *bytes, size_t length)
{
    if (bytes->length + length > bytes->capacity) {
        bytes->capacity = 2 * (bytes->length + length);
        bytes->data = heap_checked(realloc(bytes->data, bytes->capacity));
    }
    bytes->length += length;
    return bytes->data + bytes->length - length;
}

void heap_add(struct heap_bytes *bytes, const char *more, size_t length)
{
    if (length)
        memcpy(heap_extend(bytes, length), more, length);
}

void heap_release(struct heap_bytes *bytes)
{
    free(bytes->data);
    *bytes = (struct heap_bytes){0};
}
