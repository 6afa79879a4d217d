#include "probe.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/file.h"
#include "trainrun/base/number.h"

static int compare_numbers(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

struct numbers probe_numbered(const struct machine *machine, const char *folder, const char *prefix)
{
    struct words names = file_list(machine_path(machine, folder));
    struct numbers numbers = {0};
    for (size_t i = 0; i < names.count; i++) {
        int number;
        if (text_starts_with(names.items[i], prefix) &&
            number_parse_count(names.items[i] + strlen(prefix), 0, INT_MAX, &number))
            APPEND(numbers.items, numbers.count, number);
    }
    if (numbers.count)
        qsort(numbers.items, numbers.count, sizeof *numbers.items, compare_numbers);
    return numbers;
}

const char *probe_field(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *line = text; line && *line; line += *line == '\n') {
        if (strncmp(line, key, length) == 0 && strspn(line + length, ": \t")) {
            const char *value = line + length + 1;
            return text_trim(text_slice(value, strcspn(value, "\n")));
        }
        line += strcspn(line, "\n");
    }
    return NULL;
}

long long probe_number(const char *text)
{
    int64_t number;
    return text && number_parse_int(text, &number) == NUMBER_OK && number >= 0 ? number : -1;
}
