/* Lists of ranks, such as "0,4-7". */
#ifndef TRAINRUN_CONFIG_RANK_LIST_H
#define TRAINRUN_CONFIG_RANK_LIST_H

#include <stdbool.h>

/* Whether it is well formed and names no rank from `limit` up. NULL passes. */
bool rank_list_is_below(const char *list, int limit);
/* NULL and empty text admit every rank. */
bool rank_list_admits(const char *list, int rank);

#endif
