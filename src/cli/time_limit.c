#include "time_limit.h"

#include <string.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/number.h"
#include "trainrun/base/text.h"

enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR, LARGEST_FIELD = 10000000 };

/* The last one counts. */
static const char *find_text(struct words options)
{
    const char *text = NULL;
    for (size_t i = 0; i < options.count; i++) {
        const char *word = options.items[i];
        if (text_equal(word, "--time") || text_equal(word, "-t"))
            text = options.items[i + 1];
        else if (text_starts_with(word, "--time="))
            text = word + strlen("--time=");
        else if (text_starts_with(word, "-t"))
            text = word + strlen("-t");
    }
    return text;
}

/* M, M:S, H:M:S, D-H, D-H:M or D-H:M:S. */
static long seconds_of(const char *text)
{
    static const long units[] = {DAY, HOUR, MINUTE, 1};
    struct words fields = text_split(text_replace(text, "-", ":"), ":");
    size_t first_unit = fields.count == 3 ? 1 : 2;
    if (strchr(text, '-'))
        first_unit = 0;
    long seconds = 0;
    for (size_t i = 0; i < fields.count; i++) {
        int field;
        if (first_unit + i >= COUNT_OF(units) ||
            !number_parse_count(fields.items[i], 0, LARGEST_FIELD, &field))
            return 0;
        seconds += field * units[first_unit + i];
    }
    return seconds;
}

long time_limit_in(struct words options)
{
    const char *text = find_text(options);
    return text ? (seconds_of(text) + MINUTE - 1) / MINUTE * MINUTE : 0;
}
