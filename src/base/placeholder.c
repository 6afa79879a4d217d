#include "trainrun/base/placeholder.h"

#include <string.h>
#include <sys/auxv.h>

/* A marker is MARKER_START, 16 random nibbles and its number, each of them added to FIRST_MARKER_BYTE. */
enum { MARKER_START = 0x1f, FIRST_MARKER_BYTE = 0x10, MARKER_LENGTH = 18 };

#define DIGITS "0123456789"
#define HOST_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-_:"

static char markers[PLACEHOLDER_COUNT][MARKER_LENGTH + 1];

const char *placeholder_name(enum placeholder which)
{
    static const char *const names[PLACEHOLDER_COUNT] = {
        "seed",       "master_port", "log_folder",  "record_folder", "warning_file", "rank",
        "local_rank", "node_rank",   "master_addr", "master_port",   "cpus_per_rank"};
    return names[which];
}

/* The kernel's bytes also guard the stack, so only a mix of them leaves here. */
unsigned long long placeholder_entropy(void)
{
    unsigned long long halves[2];
    memcpy(halves, (const void *)getauxval(AT_RANDOM), sizeof halves); /* NOLINT(performance-no-int-to-ptr) */
    return halves[0] * (halves[1] | 1);
}

/* A word may hold any byte, so a marker is made unguessable. */
const char *placeholder_marker(enum placeholder which)
{
    char *marker = markers[which];
    if (*marker)
        return marker;
    *marker++ = MARKER_START;
    for (int shift = 0; shift < 64; shift += 4)
        *marker++ = (char)(FIRST_MARKER_BYTE + (placeholder_entropy() >> shift & 0xf));
    *marker = (char)(FIRST_MARKER_BYTE + which);
    return markers[which];
}

bool placeholder_any(void)
{
    for (enum placeholder which = 0; which < PLACEHOLDER_COUNT; which++)
        if (markers[which][0])
            return true;
    return false;
}

bool placeholder_in(const char *text, enum placeholder which)
{
    /* A marker that was never handed out is nowhere. */
    return text && markers[which][0] && strstr(text, markers[which]);
}

static bool holds_one_from(const char *text, enum placeholder first)
{
    if (!text || !strchr(text, MARKER_START))
        return false;
    for (enum placeholder which = first; which < PLACEHOLDER_COUNT; which++)
        if (placeholder_in(text, which))
            return true;
    return false;
}

bool placeholder_any_in(const char *text)
{
    return holds_one_from(text, 0);
}

bool placeholder_per_rank(const char *text)
{
    return holds_one_from(text, PLACEHOLDER_FIRST_PER_RANK);
}

static bool is_marker_byte(char c)
{
    return c >= FIRST_MARKER_BYTE && c <= MARKER_START;
}

/* Whether `needle` could lie across the marker at `marker`, with its run from `first` to `end` on the value.
 * The text's own characters of the same kind, next to the marker, count as part of the value. */
static bool fits_across(const char *text, const char *marker, const char *characters, const char *needle,
                        const char *first, const char *end)
{
    const char *left = marker, *right = marker + MARKER_LENGTH;
    while (left > text && strchr(characters, left[-1]))
        left--;
    right += strspn(right, characters);
    /* Another placeholder could be anything. */
    for (; first > needle && !(left > text && is_marker_byte(left[-1])); first--, left--)
        if (left == text || left[-1] != first[-1])
            return false;
    for (; *end && !is_marker_byte(*right); end++, right++)
        if (*right != *end)
            return false;
    return true;
}

static bool may_match_at(const char *text, const char *marker, const char *characters, const char *needle)
{
    for (const char *first = needle, *end; *(first += strcspn(first, characters)); first = end) {
        end = first + strspn(first, characters);
        if (fits_across(text, marker, characters, needle, first, end))
            return true;
    }
    return false;
}

bool placeholder_may_match(const char *text, const char *needle)
{
    enum { LONGEST_JUDGED = 1024 };
    if (!placeholder_any_in(text))
        return false;
    if (strlen(needle) > LONGEST_JUDGED)
        return true;
    for (const char *c = needle; *c; c++)
        if (is_marker_byte(*c))
            return true;
    /* Of those that a recipe can name, all but the address are numbers. */
    for (enum placeholder which = 0; which < PLACEHOLDER_COUNT; which++)
        for (const char *marker = text; markers[which][0] && (marker = strstr(marker, markers[which]));
             marker++)
            if (may_match_at(text, marker, which == PLACEHOLDER_MASTER_ADDR ? HOST_CHARACTERS : DIGITS,
                             needle))
                return true;
    return false;
}

const char *placeholder_fill(const char *text, const char *const values[PLACEHOLDER_COUNT])
{
    if (!placeholder_any_in(text))
        return text;
    /* Last first: a rank's port may itself be the free port. */
    for (enum placeholder which = PLACEHOLDER_COUNT; which-- > 0;)
        if (values[which] && placeholder_in(text, which))
            text = text_replace(text, markers[which], values[which]);
    return text;
}

struct words placeholder_fill_words(struct words words, const char *const values[PLACEHOLDER_COUNT])
{
    struct words filled = {0};
    for (size_t i = 0; i < words.count; i++)
        words_add(&filled, placeholder_fill(words.items[i], values));
    return filled;
}

const char *placeholder_show(const char *text)
{
    for (enum placeholder which = 0; which < PLACEHOLDER_COUNT; which++)
        if (placeholder_in(text, which))
            text = text_replace(text, markers[which], text_format("<%s>", placeholder_name(which)));
    return text;
}
