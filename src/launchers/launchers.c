/* What the engines have in common. */
#include "trainrun/launchers/launchers.h"

#include <string.h>

#include "trainrun/base/buffer.h"

const char *const launcher_names[] = {"auto",       "none", "local",    "mpirun",
                                      "horovodrun", "srun", "torchrun", NULL};

const char *launcher_host_list(struct hosts hosts)
{
    struct buffer list = {0};
    for (size_t i = 0; i < hosts.count; i++)
        buffer_format(&list, "%s%s:%d", i ? "," : "", hosts.items[i].name, hosts.items[i].slots);
    return buffer_text(&list);
}

bool launcher_misreads(enum launcher launcher, const char *word)
{
    /* Open MPI 4 looks for these among all its words, the worker's too. */
    static const char *const parameters[] = {"-mca", "--mca", "-gmca", "--gmca", NULL};
    if (launcher == LAUNCHER_TORCHRUN)
        return strstr(word, "${local_rank}");
    /* A lone colon starts a second program. */
    return text_equal(word, ":") || (launcher != LAUNCHER_SRUN && text_index(word, parameters) >= 0);
}
