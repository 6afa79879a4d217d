#include "trainrun/arena.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "trainrun/error.h"

/* Under a sanitizer each allocation gets a block of its own, so that overruns are seen. */
#ifdef TRAINRUN_SANITIZE
enum { BLOCK_SIZE = 0 };
#else
enum { BLOCK_SIZE = 64 * 1024 };
#endif
enum { FIRST_CAPACITY = 4 };

struct block {
    struct block *next;
    max_align_t data[];
};

static struct block *blocks;
static char *spare;
static size_t spare_size;
static size_t used;

static _Noreturn void out_of_memory(void)
{
    fputs("trainrun: error: out of memory\n", stderr);
    _Exit(STATUS_INTERNAL);
}

static char *new_block(size_t size)
{
    struct block *block = malloc(sizeof *block + size);
    if (!block)
        out_of_memory();
    block->next = blocks;
    blocks = block;
    return (char *)block->data;
}

void *arena_alloc(size_t count, size_t size)
{
    if (size && count > SIZE_MAX / 2 / size)
        out_of_memory();
    size_t bytes = count * size;
    size_t padded = (bytes / alignof(max_align_t) + 1) * alignof(max_align_t);
    used += padded;
    if (padded > BLOCK_SIZE / 4)
        return memset(new_block(bytes), 0, bytes);
    if (padded > spare_size) {
        spare = new_block(BLOCK_SIZE);
        spare_size = BLOCK_SIZE;
    }
    void *memory = spare;
    spare += padded;
    spare_size -= padded;
    return memset(memory, 0, bytes);
}

/* The capacity is not stored: it is the next power of two. */
void *arena_grow(void *items, size_t count, size_t size)
{
    if (!items)
        return arena_alloc(FIRST_CAPACITY, size);
    if (count < FIRST_CAPACITY || (count & (count - 1)))
        return items;
    return memcpy(arena_alloc(count * 2, size), items, count * size);
}

size_t arena_used(void)
{
    return used;
}

void arena_reset(void)
{
    while (blocks) {
        struct block *next = blocks->next;
        free(blocks);
        blocks = next;
    }
    spare = NULL;
    spare_size = used = 0;
}
