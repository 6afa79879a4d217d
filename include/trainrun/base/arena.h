/* All memory comes from one arena and lives until exec or exit, so nothing has an owner to free it.
 * Running out is fatal. A loop that runs for the life of a job must not allocate from it. */
#ifndef TRAINRUN_BASE_ARENA_H
#define TRAINRUN_BASE_ARENA_H

#include <stddef.h>

/* Zeroed memory for `count` items. Never NULL. */
void *arena_alloc(size_t count, size_t size);

/* Returns an array with room for one more item. `items` is NULL or came from this function. */
void *arena_grow(void *items, size_t count, size_t size);

/* A large buffer that takes memory only where it is written. */
char *arena_reserve(size_t size);

/* Bytes handed out so far. */
size_t arena_used(void);

/* For fuzzers: in a sanitizer build, frees everything. */
void arena_reset(void);

#define NEW(type) ((type *)arena_alloc(1, sizeof(type)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Appends to an array that only ever grows through APPEND. */
#define APPEND(items, count, ...)                                                                            \
    do {                                                                                                     \
        (items) = arena_grow((items), (count), sizeof(*(items)));                                            \
        (items)[(count)] = (__VA_ARGS__);                                                                    \
        (count)++;                                                                                           \
    } while (0)

#endif
