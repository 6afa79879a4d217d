/* A map from names to pointers that keeps the order of insertion. Start from {0}. */
#ifndef TRAINRUN_BASE_TABLE_H
#define TRAINRUN_BASE_TABLE_H

#include <stddef.h>

#include "trainrun/base/text.h"

struct table_entry {
    const char *key; /* borrowed */
    const void *value;
    unsigned hash;
};

struct table {
    struct table_entry *entries;
    size_t count;
    unsigned *slots; /* open addressing; each holds an entry's index plus one */
    size_t slot_count;
};

/* NULL where the key is missing. */
const void *table_get(const struct table *table, const char *key);
/* Also for a key whose value is NULL. */
bool table_has(const struct table *table, const char *key);
/* A key that is set again keeps its place. */
void table_set(struct table *table, const char *key, const void *value);
void table_update(struct table *table, const struct table *more);
struct table table_copy(const struct table *table);
struct words table_keys(const struct table *table);

#endif
