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

bool scheduler_doubts_gpus(const struct table *env, const struct surroundings *job)
{
    return job->role == ROLE_ALLOCATION && job->scheduler->is_in_doubt &&
           job->scheduler->is_in_doubt(env, job);
}
