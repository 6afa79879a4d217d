#include "trainrun/config/rank_list.h"

#include <limits.h>
#include <string.h>

#include "trainrun/base/number.h"
#include "trainrun/base/text.h"

/* Reads "N" or "N-M" from a list such as "0,4-7", and moves past the comma after it. */
static bool next_range(const char **list, int *first, int *last)
{
    size_t length = strcspn(*list, ",");
    const char *range = text_trim(text_slice(*list, length));
    *list = (*list)[length] ? *list + length + 1 : NULL;
    return number_parse_range(range, "-", 0, INT_MAX, first, last);
}

bool rank_list_is_below(const char *list, int limit)
{
    for (int first, last; list;)
        if (!next_range(&list, &first, &last) || last >= limit)
            return false;
    return true;
}

bool rank_list_admits(const char *list, int rank)
{
    if (!list || !*list)
        return true;
    for (int first, last; list && next_range(&list, &first, &last);)
        if (first <= rank && rank <= last)
            return true;
    return false;
}
