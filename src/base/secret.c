#include "trainrun/base/secret.h"

#include <ctype.h>
#include <string.h>

#include "trainrun/base/number.h"
#include "trainrun/base/text.h"

enum {
    SHORTEST_SECRET = 5,
    LONGEST_NUMBER = 9,
    LONGEST_WORD = 12,
    SHORTEST_KEY = 12,
    SHORTEST_KEY_OF_LETTERS = 24
};

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

static bool holds_url_password(const char *value)
{
    const char *scheme = value ? strstr(value, "://") : NULL;
    if (!scheme)
        return false;
    size_t user = strcspn(scheme + 3, "@/ ");
    return scheme[3 + user] == '@' && memchr(scheme + 3, ':', user);
}

/* Whether a part of the name, between underscores, ends with one of `words`: API_KEY and APIKEY end with KEY,
 * but KEYMAP does not. */
static bool has_part_ending(const char *name, const char *const *words)
{
    for (; *words; words++)
        for (const char *found = name; (found = strstr(found, *words)); found++)
            if (found[strlen(*words)] == '_' || !found[strlen(*words)])
                return true;
    return false;
}

static bool speaks_of_access(const char *name)
{
    for (const char *const *word = LIST_OF("SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL"); *word;
         word++)
        if (strstr(name, *word))
            return true;
    return has_part_ending(name, LIST_OF("_PASS", "_PWD", "AUTH", "COOKIE", "JWT", "_PAT"));
}

/* Models have tokens and keys too. */
static bool speaks_of_token_or_key(const char *name)
{
    return has_part_ending(name, LIST_OF("TOKEN", "KEY"));
}

/* Such a name leaves no doubt, even as a flag. */
static bool names_a_credential(const char *name)
{
    static const char *const endings[] = {"SECRET",      "PASSWORD",  "PASSWD",       "PASSPHRASE",
                                          "API_KEY",     "APIKEY",    "ACCESS_KEY",   "SECRET_KEY",
                                          "PRIVATE_KEY", "API_TOKEN", "ACCESS_TOKEN", NULL};
    for (const char *const *ending = endings; *ending; ending++)
        if (text_ends_with(name, *ending))
            return true;
    return false;
}

static bool is_switch(const char *value)
{
    return text_index(text_lower(value), LIST_OF("", "0", "1", "true", "false")) >= 0;
}

/* A number, a word, or a tokenizer's mark such as </s> or [PAD]. */
static bool is_everyday(const char *value)
{
    size_t length = strlen(value);
    double number;
    if (length <= LONGEST_NUMBER && number_parse_float(value, &number) == NUMBER_OK)
        return true;
    if (length <= LONGEST_WORD && (strspn(value, LOWER) == length || strspn(value, UPPER) == length))
        return true;
    return (*value == '<' && text_ends_with(value, ">")) || (*value == '[' && text_ends_with(value, "]"));
}

/* It holds a long run of letters and digits, as the keys that services issue do. */
static bool looks_issued(const char *value)
{
    while (*value) {
        size_t length = strspn(value, LOWER UPPER DIGITS);
        bool is_mixed = strspn(value, LOWER UPPER) < length && strspn(value, DIGITS) < length;
        if (length >= (is_mixed ? SHORTEST_KEY : SHORTEST_KEY_OF_LETTERS))
            return true;
        value += length ? length : 1;
    }
    return false;
}

enum secret_odds secret_judge(const char *name, const char *value)
{
    name = text_upper(name);
    if (speaks_of_access(name) || names_a_credential(name))
        return value && is_switch(value) ? SECRET_NO : SECRET_SURELY;
    if (holds_url_password(value))
        return SECRET_PERHAPS;
    if (!speaks_of_token_or_key(name) || (value && is_everyday(value)))
        return SECRET_NO;
    return value && looks_issued(value) ? SECRET_SURELY : SECRET_PERHAPS;
}

/* --hf-token gives HF_TOKEN. */
static const char *as_variable(const char *flag, size_t length)
{
    char *name = text_upper(text_slice(flag, length));
    for (char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c))
            *c = '_';
    for (; length && name[length - 1] == '_'; length--)
        name[length - 1] = '\0';
    return name + strspn(name, "_");
}

/* More is asked of a flag than of a variable. Nothing says whether it takes a value at all, and a worker has
 * many such as --metric_key. */
static void note_value(const char *name, const char *value, struct table *found)
{
    if (strlen(value) < SHORTEST_SECRET || secret_judge(name, value) == SECRET_NO)
        return;
    bool is_path = *value == '/' || (strchr(value, '/') && strchr(value, '.'));
    if (names_a_credential(name) || holds_url_password(value) || (looks_issued(value) && !is_path))
        table_set(found, value, name);
}

struct table secret_find_in_words(struct words words)
{
    struct table found = {0};
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i], *before = i ? words.items[i - 1] : "";
        size_t name_length = strcspn(word, "=:/ ");
        bool is_assignment = word[name_length] == '=';
        if (is_assignment)
            note_value(as_variable(word, name_length), word + name_length + 1, &found);
        if (*word != '-' && *before == '-' && !strchr(before, '=') &&
            !(is_assignment && holds_url_password(word)))
            note_value(as_variable(before, strlen(before)), word, &found);
        else if (!is_assignment && holds_url_password(word))
            note_value("URL", word, &found);
    }
    return found;
}

static void add_exactly(struct words *secrets, const char *secret)
{
    if (words_contain(*secrets, secret))
        return;
    size_t place = secrets->count;
    words_add(secrets, secret);
    for (; place && strlen(secrets->items[place - 1]) < strlen(secret); place--)
        secrets->items[place] = secrets->items[place - 1];
    secrets->items[place] = secret;
}

static void add_with_escapes(struct words *secrets, const char *secret)
{
    add_exactly(secrets, secret);
    add_exactly(secrets, text_replace(text_replace(secret, "\\", "\\\\"), "\"", "\\\""));
    add_exactly(secrets, text_replace(secret, "%", "%%"));
}

void secret_add_variables(const struct table *env, struct words *secrets)
{
    for (size_t i = 0; i < env->count; i++) {
        const char *value = env->entries[i].value;
        if (value && strlen(value) >= SHORTEST_SECRET &&
            secret_judge(env->entries[i].key, value) != SECRET_NO)
            add_with_escapes(secrets, value);
    }
}

/* A URL may be built around a variable's secret. Then the rest of it can stay, and a record needs only that
 * variable. */
static bool is_covered(const char *secret, struct words known)
{
    const char *shown = secret_hide(secret, known);
    return holds_url_password(secret) && (!holds_url_password(shown) || strstr(shown, ":" SECRET_HIDDEN "@"));
}

void secret_add_words(struct words words, struct words *secrets)
{
    struct table found = secret_find_in_words(words);
    struct words known = {0};
    words_extend(&known, *secrets);
    for (size_t i = 0; i < found.count; i++)
        if (!is_covered(found.entries[i].key, known))
            add_with_escapes(secrets, found.entries[i].key);
}

/* Python, YAML, JSON and shell all come down to NAME=VALUE. */
void secret_add_assignments(const char *source_code, struct words *secrets)
{
    const char *text = text_replace(text_replace(source_code, "\"", ""), "'", "");
    char *rest = text_replace(text_replace(text, " = ", "="), ": ", "=");
    struct words words = {0};
    for (char *word; (word = strsep(&rest, " \t\r\n,;(){}"));)
        if (*word)
            words_add(&words, word);
    secret_add_words(words, secrets);
}

const char *secret_hide(const char *text, struct words secrets)
{
    for (size_t i = 0; i < secrets.count; i++)
        if (strstr(text, secrets.items[i]))
            text = text_replace(text, secrets.items[i], SECRET_HIDDEN);
    return text;
}
