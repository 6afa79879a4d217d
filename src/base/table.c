#include "trainrun/table.h"

#include <string.h>

#include "trainrun/arena.h"

/* FNV-1a, with the high bits folded in because slots are picked by the low ones. */
unsigned text_hash(const char *text)
{
    unsigned hash = 2166136261U;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 16777619U;
    return hash ^ hash >> 15;
}

static unsigned *find_slot(const struct table *table, const char *key)
{
    for (size_t i = text_hash(key);; i++) {
        unsigned *slot = &table->slots[i & (table->slot_count - 1)];
        if (!*slot || strcmp(table->entries[*slot - 1].key, key) == 0)
            return slot;
    }
}

const void *table_get(const struct table *table, const char *key)
{
    unsigned found = table->count ? *find_slot(table, key) : 0;
    return found ? table->entries[found - 1].value : NULL;
}

void table_set(struct table *table, const char *key, const void *value)
{
    if (table->count * 2 >= table->slot_count) {
        table->slot_count = table->slot_count ? table->slot_count * 4 : 16;
        table->slots = arena_alloc(table->slot_count, sizeof *table->slots);
        for (size_t i = 0; i < table->count; i++)
            *find_slot(table, table->entries[i].key) = (unsigned)i + 1;
    }
    unsigned *slot = find_slot(table, key);
    if (!*slot) {
        APPEND(table->entries, table->count, (struct table_entry){key, NULL});
        *slot = (unsigned)table->count;
    }
    table->entries[*slot - 1].value = value;
}

void table_update(struct table *table, const struct table *more)
{
    for (size_t i = 0; i < more->count; i++)
        table_set(table, more->entries[i].key, more->entries[i].value);
}

struct words table_keys(const struct table *table)
{
    struct words keys = {0};
    for (size_t i = 0; i < table->count; i++)
        words_add(&keys, table->entries[i].key);
    return keys;
}
