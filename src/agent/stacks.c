#include "stacks.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "trainrun/base/env.h"
#include "trainrun/base/file.h"

const char *stacks_create_file(const char *folder, int rank)
{
    const char *path = folder ? text_format("%s/" STACKS_FILE, folder, rank) : NULL;
    int file = path ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (file < 0)
        return NULL;
    close(file);
    return path;
}

static bool tests_search_path(const char *text)
{
    return text &&
           text_contains_any(text, LIST_OF("PYTHONPATH:-", "PYTHONPATH-", "PYTHONPATH:=", "PYTHONPATH=}",
                                           "PYTHONPATH+", "PYTHONPATH\" ]", "PYTHONPATH}\" ]"));
}

/* A shell script that gives an unset PYTHONPATH a default would take our folder for the user's choice. */
static bool wrapper_needs_it_unset(struct words argv)
{
    enum { LARGEST_SCRIPT = 256 * 1024, WORDS_READ = 3 };
    for (size_t i = 0; i < argv.count && i < WORDS_READ; i++) {
        const char *path = i ? argv.items[i] : file_find_program(argv.items[0], getenv("PATH"));
        if (tests_search_path(argv.items[i]) ||
            (path && tests_search_path(file_read_regular(path, LARGEST_SCRIPT))))
            return true;
    }
    return false;
}

struct table stacks_env(const char *folder, const struct rank_plan *rank)
{
    struct table env = {0};
    const char *file = stacks_create_file(folder, rank->rank);
    const char *theirs =
        table_has(&rank->env, "PYTHONPATH") ? env_get(&rank->env, "PYTHONPATH") : getenv("PYTHONPATH");
    bool has_theirs = theirs && *theirs;
    if (!file || strchr(folder, ':') || (!has_theirs && wrapper_needs_it_unset(rank->argv)))
        return env;
    table_set(&env, "PYTHONPATH", has_theirs ? text_format("%s:%s", folder, theirs) : folder);
    table_set(&env, "TRAINRUN_STACKS", file);
    return env;
}
