#include "trainrun/base/env.h"

#include <string.h>

enum { SHORTEST_SECRET = 5 };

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

static bool holds_url_password(const char *value)
{
    const char *scheme = value ? strstr(value, "://") : NULL;
    if (!scheme)
        return false;
    size_t user = strcspn(scheme + 3, "@/ ");
    return scheme[3 + user] == '@' && memchr(scheme + 3, ':', user);
}

/* Whether a part of the name, between underscores, ends with `word`: API_KEY and APIKEY, but not KEYMAP. */
static bool has_part_ending(const char *name, const char *word)
{
    for (const char *found = name; (found = strstr(found, word)); found++)
        if (found[strlen(word)] == '_' || !found[strlen(word)])
            return true;
    return false;
}

bool env_looks_secret(const char *name, const char *value)
{
    static const char *const anywhere[] = {"SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", NULL};
    static const char *const endings[] = {"TOKEN",  "KEY", "_PASS", "_PWD", "AUTH",
                                          "COOKIE", "JWT", "_PAT",  NULL};
    name = text_upper(name);
    for (const char *const *word = anywhere; *word; word++)
        if (strstr(name, *word))
            return true;
    for (const char *const *word = endings; *word; word++)
        if (has_part_ending(name, *word))
            return true;
    return holds_url_password(value);
}

static void add_secret(struct words *secrets, const char *secret)
{
    if (words_contain(*secrets, secret))
        return;
    size_t place = secrets->count;
    words_add(secrets, secret);
    for (; place && strlen(secrets->items[place - 1]) < strlen(secret); place--)
        secrets->items[place] = secrets->items[place - 1];
    secrets->items[place] = secret;
}

void env_add_secrets(const struct table *env, struct words *secrets)
{
    for (size_t i = 0; i < env->count; i++) {
        const char *value = env->entries[i].value;
        if (!value || strlen(value) < SHORTEST_SECRET || !env_looks_secret(env->entries[i].key, value) ||
            text_equal(text_lower(value), "false"))
            continue;
        add_secret(secrets, value);
        add_secret(secrets, text_replace(text_replace(value, "\\", "\\\\"), "\"", "\\\""));
        add_secret(secrets, text_replace(value, "%", "%%"));
    }
}

const char *env_hide(const char *text, struct words secrets)
{
    for (size_t i = 0; i < secrets.count; i++)
        if (strstr(text, secrets.items[i]))
            text = text_replace(text, secrets.items[i], ENV_HIDDEN);
    return text;
}
