#include "trainrun/cluster/scheduler.h"

#define ADDRESS(name) &scheduler_##name,
const struct scheduler *const scheduler_table[] = {SCHEDULER_ROWS(ADDRESS) NULL};

const struct scheduler *scheduler_named(const char *name)
{
    const struct scheduler *const *scheduler = scheduler_table;
    while (*scheduler && !text_equal((*scheduler)->name, name))
        scheduler++;
    return *scheduler;
}
