/* Slurm's node lists and counts. A list is parsed and measured in full before any name is made, so one past
 * the limit is refused at the cost of reading it. */
#include "trainrun/cluster/hostlist.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/number.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "._-"
#define SEPARATORS ", \t\n"

enum { LONGEST_NAME = 255, LONGEST_NUMBER = 18 };

struct range {
    long long first, last;
    int width;
};

/* The text before a pair of brackets, the ranges inside, and how far the expansion has come. */
struct group {
    const char *prefix;
    struct range *ranges;
    size_t range_count, current;
    long long value;
};

/* One name of a list, such as "r[1-2]n[01-04]-ib". */
struct pattern {
    struct group *groups;
    size_t group_count;
    const char *suffix;
    uint64_t size;
};

size_t hostlist_span(const char *text, const char *separators)
{
    size_t length = 0;
    for (bool inside = false; text[length] && (inside || !strchr(separators, text[length])); length++)
        inside = text[length] == '[' || (inside && text[length] != ']');
    return length;
}

static bool too_long(struct error *error)
{
    return FAIL(error, "a host name is longer than the limit of %d characters", LONGEST_NAME);
}

bool hostlist_check_name(const char *name, struct error *error)
{
    if (!isalnum((unsigned char)*name) || name[strspn(name, NAME_CHARACTERS)]) {
        FAIL(error, "'%s' is not a host name", name);
        return HELP(error, "a name starts with a letter or digit, and goes on with those, '.', '-' and '_'");
    }
    return strlen(name) <= LONGEST_NAME || too_long(error);
}

/* Returns how many digits it took, 0 if there is no number. */
static int take_number(const char **cursor, long long *value)
{
    size_t digits = strspn(*cursor, DIGITS);
    if (!digits || digits > LONGEST_NUMBER)
        return 0;
    *value = strtoll(*cursor, NULL, 10);
    *cursor += digits;
    return (int)digits;
}

static bool take_range(const char **cursor, struct range *range, struct error *error)
{
    const char *start = *cursor;
    range->width = take_number(cursor, &range->first);
    range->last = range->first;
    bool complete = range->width > 0;
    if (complete && **cursor == '-') {
        (*cursor)++;
        complete = take_number(cursor, &range->last) > 0;
    }
    int length = (int)strcspn(start, ",]");
    if (!complete || *cursor != start + length) {
        FAIL(error, "'%.*s' is not a number or a range", length, start);
        return HELP(error, "write ranges as in node[01-04,07]");
    }
    if (range->last < range->first)
        return FAIL(error, "the range '%.*s' runs backwards", length, start);
    return true;
}

/* Any size past the limit is as good as another, and this keeps sums and products from overflowing. */
static uint64_t capped(uint64_t size)
{
    return size > MAX_HOSTS ? MAX_HOSTS + 1 : size;
}

/* Takes "prefix[ranges]". */
static bool take_group(const char **cursor, struct pattern *pattern, struct error *error)
{
    const char *bracket = strchr(*cursor, '[');
    if (!strchr(bracket, ']'))
        return FAIL(error, "a '[' is never closed");
    struct group group = {.prefix = text_slice(*cursor, (size_t)(bracket - *cursor))};
    uint64_t size = 0;
    for (*cursor = bracket; **cursor != ']';) {
        struct range range = {0};
        (*cursor)++;
        if (!take_range(cursor, &range, error))
            return false;
        APPEND(group.ranges, group.range_count, range);
        if (group.range_count == 1)
            group.value = range.first;
        size = capped(size + (uint64_t)(range.last - range.first) + 1);
    }
    (*cursor)++;
    APPEND(pattern->groups, pattern->group_count, group);
    pattern->size = capped(pattern->size * size);
    return pattern->group_count <= LONGEST_NAME || too_long(error);
}

static bool parse_pattern(const char *text, struct pattern *pattern, struct error *error)
{
    *pattern = (struct pattern){.size = 1};
    while (strchr(text, '['))
        if (!take_group(&text, pattern, error))
            return false;
    pattern->suffix = text;
    return true;
}

/* Moves to the group's next number. False when that is its first again. */
static bool advance_group(struct group *group)
{
    if (group->value++ < group->ranges[group->current].last)
        return true;
    group->current = (group->current + 1) % group->range_count;
    group->value = group->ranges[group->current].first;
    return group->current > 0;
}

/* In scontrol's order: the last group turns fastest, then the others from left to right. */
static void advance_pattern(struct pattern *pattern)
{
    size_t count = pattern->group_count;
    for (size_t i = 0; i < count; i++)
        if (advance_group(&pattern->groups[(count - 1 + i) % count]))
            return;
}

/* NULL if it is too long. */
static const char *current_name(const struct pattern *pattern)
{
    char name[LONGEST_NAME + 1];
    size_t length = 0;
    for (size_t i = 0; i < pattern->group_count && length < sizeof name; i++) {
        const struct group *group = &pattern->groups[i];
        length += (size_t)snprintf(name + length, sizeof name - length, "%s%0*lld", group->prefix,
                                   group->ranges[group->current].width, group->value);
    }
    if (length < sizeof name)
        length += (size_t)snprintf(name + length, sizeof name - length, "%s", pattern->suffix);
    return length < sizeof name ? text_slice(name, length) : NULL;
}

static bool expand_pattern(struct pattern *pattern, struct words *names, struct error *error)
{
    for (uint64_t i = 0; i < pattern->size; i++) {
        const char *name = current_name(pattern);
        if (!name)
            return too_long(error);
        /* The names differ in digits only, so the first speaks for all. */
        if (i == 0 && !hostlist_check_name(name, error))
            return false;
        words_add(names, name);
        advance_pattern(pattern);
    }
    return true;
}

static bool expand_list(const char *list, struct words *names, struct error *error)
{
    struct pattern *patterns = NULL;
    size_t count = 0;
    uint64_t total = names->count;
    for (size_t length; *(list += strspn(list, SEPARATORS)); list += length) {
        struct pattern pattern;
        length = hostlist_span(list, SEPARATORS);
        if (!parse_pattern(text_slice(list, length), &pattern, error))
            return false;
        total += pattern.size;
        if (total > MAX_HOSTS)
            return FAIL(error, "more hosts than the limit of %d", MAX_HOSTS);
        APPEND(patterns, count, pattern);
    }
    for (size_t i = 0; i < count; i++)
        if (!expand_pattern(&patterns[i], names, error))
            return false;
    return count > 0 || FAIL(error, "it names no host");
}

bool hostlist_expand(const char *list, struct words *names, struct error *error)
{
    if (expand_list(list, names, error))
        return true;
    error->message = text_format("bad node list '%s': %s", list, error->message);
    return false;
}

/* Reads "2" or "2(x3)". */
static bool parse_repeat(const char *text, int *value, int *times)
{
    const char *repeat = strstr(text, "(x");
    *times = 1;
    if (!repeat)
        return number_parse_count(text, 1, MAX_SLOTS, value);
    return text_ends_with(repeat, ")") &&
           number_parse_count(text_slice(text, (size_t)(repeat - text)), 1, MAX_SLOTS, value) &&
           number_parse_count(text_slice(repeat + 2, strlen(repeat) - 3), 1, INT32_MAX, times);
}

bool hostlist_counts(const char *text, int **counts, size_t *length, struct error *error)
{
    struct words parts = text_split(text, ",");
    *counts = NULL;
    *length = 0;
    for (size_t i = 0; i < parts.count; i++) {
        int value, times;
        if (!parse_repeat(parts.items[i], &value, &times)) {
            FAIL(error, "bad counts per node '%s'", text);
            return HELP(error, "Slurm writes them as in 2(x3),1, and each must be from 1 to %d", MAX_SLOTS);
        }
        if (*length + (size_t)times > MAX_HOSTS)
            return FAIL(error, "the counts '%s' are for more hosts than the limit of %d", text, MAX_HOSTS);
        while (times--)
            APPEND(*counts, *length, value);
    }
    return true;
}
