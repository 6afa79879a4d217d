/* Bytes that come and go for the life of a job, which the arena cannot serve. */
#ifndef TRAINRUN_BASE_HEAP_H
#define TRAINRUN_BASE_HEAP_H

#include <stddef.h>

/* Start from {0}. */
struct heap_bytes {
    char *data;
    size_t length, capacity;
};

/* Returns the `length` new bytes at the end. */
char *heap_extend(struct heap_bytes *bytes, size_t length);
void heap_add(struct heap_bytes *bytes, const char *more, size_t length);
void heap_release(struct heap_bytes *bytes);
/* Returns what an allocator gave, and ends the process where that is NULL. */
void *heap_checked(void *memory);
_Noreturn void heap_exhausted(void);

#endif
