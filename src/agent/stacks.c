#include "stacks.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "trainrun/base/env.h"
#include "wrapper.h"

const char *stacks_create_file(const char *folder, int rank)
{
    const char *path = folder ? text_format("%s/" STACKS_FILE, folder, rank) : NULL;
    int file = path ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (file < 0)
        return NULL;
    close(file);
    return path;
}

struct table stacks_env(const char *folder, const struct rank_plan *rank)
{
    struct table env = {0};
    const char *file = stacks_create_file(folder, rank->rank);
    const char *theirs =
        table_has(&rank->env, "PYTHONPATH") ? env_get(&rank->env, "PYTHONPATH") : getenv("PYTHONPATH");
    bool has_theirs = theirs && *theirs;
    if (!file || strchr(folder, ':') || wrapper_reads_python_path(rank->argv))
        return env;
    table_set(&env, "PYTHONPATH", has_theirs ? text_format("%s:%s", folder, theirs) : folder);
    table_set(&env, "TRAINRUN_STACKS", file);
    return env;
}
