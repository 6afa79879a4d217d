#include "trainrun/base/arena.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "trainrun/base/heap.h"

/* Under a sanitizer each allocation gets a block of its own, so that overruns are seen. */
#ifdef TRAINRUN_SANITIZE
enum { BLOCK_SIZE = 0 };
#else
enum { BLOCK_SIZE = 32 * 1024 };
#endif
enum { FIRST_CAPACITY = 2, ALIGNMENT = alignof(int64_t) };

struct block {
    struct block *next;
    int64_t data[];
};

static struct block *blocks;
static char *spare;
static size_t spare_size;
static size_t used;

static void *allocate_alone(size_t size)
{
    struct block *block = heap_checked(calloc(1, sizeof *block + size));
    block->next = blocks;
    blocks = block;
    return block->data;
}

void *arena_alloc(size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        heap_exhausted();
    size_t padded = bytes ? (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT : ALIGNMENT;
    used += padded;
    if (padded > BLOCK_SIZE / 4)
        return allocate_alone(bytes);
    if (padded > spare_size) {
        /* Faulting the pages in one by one would cost more than all the planning. */
        spare =
            mmap(NULL, BLOCK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
        if (spare == MAP_FAILED)
            heap_exhausted();
        spare_size = BLOCK_SIZE;
    }
    spare += padded;
    spare_size -= padded;
    return spare - padded;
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

char *arena_reserve(size_t size)
{
#ifndef TRAINRUN_SANITIZE /* a sanitizer sees no overrun in a mapping */
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages != MAP_FAILED)
        return pages;
#endif
    return arena_alloc(size, 1);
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
