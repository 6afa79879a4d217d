#include "open_text.h"

#include <ctype.h>
#include <string.h>

#include "trainrun/base/placeholder.h"

#define DIGITS "0123456789"
#define HOST_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-_"

enum { NO_PLACEHOLDER = PLACEHOLDER_COUNT };
enum { LONGEST_NEEDLE = 256, MOST_PLACEHOLDERS = 64 };

/* Of those that unknowns.c lets come this far, all but the address are numbers. */
static const char *characters_of(enum placeholder which)
{
    return which == PLACEHOLDER_MASTER_ADDR ? HOST_CHARACTERS : DIGITS;
}

static bool may_start_or_end_with(enum placeholder which, char c)
{
    return isalnum((unsigned char)c) && strchr(characters_of(which), c);
}

/* Reads a text from one of its ends. */
struct reader {
    const char *text;
    size_t length, done;
    bool backwards;
};

static struct reader reader_of(struct value value, bool backwards)
{
    return (struct reader){value.text, value.kind == VALUE_TEXT ? value.weight : strlen(value.text), 0,
                           backwards};
}

/* The start of the next `size` bytes, or NULL if fewer are left. */
static const char *next_bytes(struct reader reader, size_t size)
{
    if (reader.length - reader.done < size)
        return NULL;
    return reader.text + (reader.backwards ? reader.length - reader.done - size : reader.done);
}

static int next_placeholder(struct reader reader)
{
    const char *bytes = next_bytes(reader, PLACEHOLDER_LENGTH);
    return bytes ? (int)placeholder_at(bytes) : NO_PLACEHOLDER;
}

/* Reads both for as long as they are the same. The answer is open if a placeholder of one then meets
 * something of the other that its value could match. */
static bool parting_is_open(struct value first, struct value second, bool backwards)
{
    struct reader a = reader_of(first, backwards), b = reader_of(second, backwards);
    while (next_bytes(a, 1) && next_bytes(b, 1)) {
        int in_a = next_placeholder(a), in_b = next_placeholder(b);
        if (in_a != in_b && in_b == NO_PLACEHOLDER)
            return may_start_or_end_with((enum placeholder)in_a, *next_bytes(b, 1));
        if (in_a != in_b && in_a == NO_PLACEHOLDER)
            return may_start_or_end_with((enum placeholder)in_b, *next_bytes(a, 1));
        if (in_a != in_b)
            return true;
        if (*next_bytes(a, 1) != *next_bytes(b, 1))
            return false;
        b.done = a.done += in_a == NO_PLACEHOLDER ? 1 : PLACEHOLDER_LENGTH;
    }
    return false;
}

bool open_text_starts_with(struct value text, struct value prefix)
{
    return parting_is_open(text, prefix, false);
}

bool open_text_ends_with(struct value text, struct value suffix)
{
    return parting_is_open(text, suffix, true);
}

bool open_text_equals(struct value a, struct value b)
{
    return parting_is_open(a, b, false) && parting_is_open(a, b, true);
}

/* Whether the first `count` bytes from one end meet a placeholder. */
static bool reaches_placeholder(struct value text, bool backwards, uint64_t count)
{
    struct reader reader = reader_of(text, backwards);
    for (; reader.done < count && next_bytes(reader, 1); reader.done++)
        if (next_placeholder(reader) != NO_PLACEHOLDER)
            return true;
    return false;
}

bool open_text_cut(struct value text, int64_t index)
{
    return reaches_placeholder(text, index < 0, index < 0 ? -(uint64_t)index : (uint64_t)index);
}

bool open_text_character(struct value text, int64_t index)
{
    return index < 0 ? open_text_cut(text, index) : reaches_placeholder(text, false, (uint64_t)index + 1);
}

bool open_text_is_digits(struct value text)
{
    struct reader reader = reader_of(text, false);
    while (next_bytes(reader, 1)) {
        bool is_own = next_placeholder(reader) == NO_PLACEHOLDER;
        if (is_own && !isdigit((unsigned char)*next_bytes(reader, 1)))
            return false;
        reader.done += is_own ? 1 : PLACEHOLDER_LENGTH;
    }
    return true;
}

/* A placeholder, with the text's own characters of the same kind on either side. */
struct gap {
    const char *text, *start, *end;
};

/* Whether the needle could lie across the gap, with its run from `first` to `end` in it. Another placeholder
 * could be anything. */
static bool fits_across(struct gap gap, const char *needle, const char *first, const char *end)
{
    const char *left = gap.start, *right = gap.end;
    for (; first > needle; first--, left--) {
        if (left - gap.text >= PLACEHOLDER_LENGTH &&
            placeholder_at(left - PLACEHOLDER_LENGTH) != PLACEHOLDER_COUNT)
            break;
        if (left == gap.text || left[-1] != first[-1])
            return false;
    }
    for (; *end && placeholder_at(right) == PLACEHOLDER_COUNT; end++, right++)
        if (*right != *end)
            return false;
    return true;
}

static bool may_overlap(const char *text, const char *marker, const char *needle)
{
    const char *characters = characters_of(placeholder_at(marker));
    struct gap gap = {text, marker, marker + PLACEHOLDER_LENGTH};
    while (gap.start > text && strchr(characters, gap.start[-1]))
        gap.start--;
    gap.end += strspn(gap.end, characters);
    for (const char *first = needle, *end; *(first += strcspn(first, characters)); first = end) {
        end = first + strspn(first, characters);
        /* No value holds a flag. */
        bool is_flag =
            text_starts_with(first, "--") && gap.start == marker && gap.end == marker + PLACEHOLDER_LENGTH;
        if (!is_flag && fits_across(gap, needle, first, end))
            return true;
    }
    return false;
}

/* Only a needle of control bytes could be found inside a marker. */
static bool could_match_marker(const char *needle)
{
    const unsigned char first_marker_byte = 0x10;
    for (const unsigned char *c = (const unsigned char *)needle; *c; c++)
        if (*c >= first_marker_byte && *c < ' ')
            return true;
    return false;
}

bool open_text_search(struct value text, struct value needle)
{
    int seen = 0;
    for (const char *c = text.text; *c; c++) {
        if (placeholder_at(c) == PLACEHOLDER_COUNT)
            continue;
        if (++seen > MOST_PLACEHOLDERS || needle.weight > LONGEST_NEEDLE || could_match_marker(needle.text))
            return true;
        if (may_overlap(text.text, c, needle.text))
            return true;
    }
    return false;
}
