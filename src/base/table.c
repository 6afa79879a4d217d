#include "trainrun/base/table.h"

#include <string.h>

#include "trainrun/base/arena.h"

/* Up to this many entries, looking through their hashes is quicker than an index. A power of two. */
enum { MOST_UNINDEXED = 16 };

static bool holds(const struct table_entry *entry, const char *key, unsigned hash)
{
    return entry->hash == hash && (entry->key == key || strcmp(entry->key, key) == 0);
}

static unsigned *find_slot(const struct table *table, const char *key, unsigned hash)
{
    for (size_t i = hash ^ hash >> 16;; i++) {
        unsigned *slot = &table->slots[i & (table->slot_count - 1)];
        if (!*slot || holds(&table->entries[*slot - 1], key, hash))
            return slot;
    }
}

/* The entry's index plus one, or 0. */
static size_t find_entry(const struct table *table, const char *key, unsigned hash)
{
    if (table->slots)
        return *find_slot(table, key, hash);
    for (size_t i = 0; i < table->count; i++)
        if (holds(&table->entries[i], key, hash))
            return i + 1;
    return 0;
}

const void *table_get(const struct table *table, const char *key)
{
    size_t found = table->count ? find_entry(table, key, text_hash(key)) : 0;
    return found ? table->entries[found - 1].value : NULL;
}

bool table_has(const struct table *table, const char *key)
{
    return find_entry(table, key, text_hash(key));
}

static void put(struct table *table, struct table_entry entry)
{
    size_t found = find_entry(table, entry.key, entry.hash);
    if (found) {
        table->entries[found - 1].value = entry.value;
        return;
    }
    APPEND(table->entries, table->count, entry);
    if (table->count <= MOST_UNINDEXED)
        return;
    bool rebuilds = table->count * 2 > table->slot_count;
    if (rebuilds) {
        table->slot_count = table->slot_count ? table->slot_count * 4 : 8 * (size_t)MOST_UNINDEXED;
        table->slots = arena_alloc(table->slot_count, sizeof *table->slots);
    }
    for (size_t i = rebuilds ? 0 : table->count - 1; i < table->count; i++)
        *find_slot(table, table->entries[i].key, table->entries[i].hash) = (unsigned)i + 1;
}

void table_set(struct table *table, const char *key, const void *value)
{
    put(table, (struct table_entry){key, value, text_hash(key)});
}

void table_update(struct table *table, const struct table *more)
{
    for (size_t i = 0; i < more->count; i++)
        put(table, more->entries[i]);
}

struct table table_copy(const struct table *table)
{
    struct table copy = {0};
    table_update(&copy, table);
    return copy;
}

struct words table_keys(const struct table *table)
{
    struct words keys = {0};
    for (size_t i = 0; i < table->count; i++)
        words_add(&keys, table->entries[i].key);
    return keys;
}
