#include "secret_signs.h"

#include <ctype.h>
#include <string.h>

#include "trainrun/base/number.h"
#include "trainrun/base/secret.h"

enum { LONGEST_NUMBER = 9, LONGEST_WORD = 12, SHORTEST_MIXED_KEY = 12, SHORTEST_KEY = 24, FEWEST_TURNS = 3 };

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* A name such as ImageNet1000Classes turns between letters and digits less often than a key does. */
static bool is_key(const char *run, size_t length)
{
    int turns = 0;
    for (size_t i = 1; i < length; i++)
        turns += !isdigit((unsigned char)run[i]) != !isdigit((unsigned char)run[i - 1]);
    return length >= (turns >= FEWEST_TURNS ? SHORTEST_MIXED_KEY : SHORTEST_KEY);
}

bool secret_signs_issued(const char *value)
{
    while (*value) {
        size_t length = strspn(value, LOWER UPPER "0123456789");
        if (is_key(value, length))
            return true;
        value += length ? length : 1;
    }
    return false;
}

bool secret_signs_in_url(const char *value)
{
    const char *scheme = value ? strstr(value, "://") : NULL;
    if (!scheme)
        return false;
    const char *user = scheme + strlen("://");
    size_t length = strcspn(user, "@/ ");
    return user[length] == '@' &&
           (memchr(user, ':', length) || secret_signs_issued(text_slice(user, length)));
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

static bool speaks_of_secrets(const char *name)
{
    return text_contains_any(name, LIST_OF("SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL"));
}

bool secret_signs_credential(const char *name)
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

bool secret_is_everyday(const char *value)
{
    size_t length = strlen(value);
    double number;
    if (length <= LONGEST_NUMBER && number_parse_float(value, &number) == NUMBER_OK)
        return true;
    if (length <= LONGEST_WORD && (strspn(value, LOWER) == length || strspn(value, UPPER) == length))
        return true;
    return (*value == '<' && text_ends_with(value, ">")) || (*value == '[' && text_ends_with(value, "]"));
}

enum secret_odds secret_judge(const char *name, const char *value)
{
    name = text_upper(name);
    if (speaks_of_secrets(name) || secret_signs_credential(name))
        return value && is_switch(value) ? SECRET_NO : SECRET_SURELY;
    if (secret_signs_in_url(value))
        return SECRET_PERHAPS;
    /* Models have passes, tokens and keys too. Of these, only a password can be a plain word. */
    bool may_be_a_word = has_part_ending(name, LIST_OF("_PASS", "_PWD", "AUTH", "COOKIE", "JWT", "_PAT"));
    if (!may_be_a_word && !has_part_ending(name, LIST_OF("TOKEN", "KEY")))
        return SECRET_NO;
    if (value && (may_be_a_word ? is_switch(value) : secret_is_everyday(value)))
        return SECRET_NO;
    return value && secret_signs_issued(value) ? SECRET_SURELY : SECRET_PERHAPS;
}
