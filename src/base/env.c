#include "trainrun/base/env.h"

#include <string.h>

struct table env_from(char *const *entries)
{
    struct table env = {0};
    for (; entries && *entries; entries++) {
        const char *equals = strchr(*entries, '=');
        const char *name = equals ? text_slice(*entries, (size_t)(equals - *entries)) : NULL;
        if (name && !table_get(&env, name))
            table_set(&env, name, equals + 1);
    }
    return env;
}

const char *env_get(const struct table *env, const char *name)
{
    return table_get(env, name);
}

const char *env_nonempty(const struct table *env, const char *name)
{
    const char *value = env_get(env, name);
    return value && *value ? value : NULL;
}

const char *env_show(const struct table *env, const char *name)
{
    const char *value = env_get(env, name);
    return text_format("%s=%s", name, value ? value : "");
}

static bool is_changed(const char *entry, const struct table *changes)
{
    size_t length = strcspn(entry, "=");
    for (size_t i = 0; i < changes->count; i++) {
        const char *name = changes->entries[i].key;
        if (*name == *entry && strncmp(name, entry, length) == 0 && !name[length])
            return true;
    }
    return false;
}

struct words env_entries(char *const *inherited, const struct table *changes)
{
    struct words entries = {0};
    for (char *const *entry = inherited; entry && *entry; entry++)
        if (!is_changed(*entry, changes))
            words_add(&entries, *entry);
    for (size_t i = 0; i < changes->count; i++)
        if (changes->entries[i].value)
            words_add(&entries,
                      text_format("%s=%s", changes->entries[i].key, (const char *)changes->entries[i].value));
    return entries;
}
