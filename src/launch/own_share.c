#include "own_share.h"

#include <unistd.h>

#include "trainrun/base/env.h"
#include "trainrun/job/job.h"
#include "trainrun/machine/rlimit.h"
#include "trainrun/process/spawn.h"

static int become_rank(const struct rank_plan *rank)
{
    const char *warning = rank->binding.cpu_count ? binding_apply(&rank->binding) : NULL;
    if (warning && rank->local_rank == 0)
        notice("warning: %s", warning);
    if (rank->env.count)
        spawn_change_env(&rank->env);
    return spawn_exec(rank->argv);
}

/* Once for each node, and only where ranks may talk to each other. */
static void warn_of_locked_memory(struct rank_plans ranks, bool in_step, const struct machine *machine)
{
    if (ranks.items[0].local_rank != 0 || (ranks.count == 1 && !in_step))
        return;
    const char *problem = rlimit_locked_memory_problem(machine);
    if (problem)
        notice("warning: %s; raise it with 'ulimit -l unlimited'", problem);
}

int own_share_start(const struct node_work *work, struct rank_plans ranks, const struct scheduler *step,
                    const struct machine *machine, bool *warned)
{
    warn_of_locked_memory(ranks, step, machine);
    if (!work->supervises)
        return become_rank(&ranks.items[0]);
    struct table env = env_from(environ);
    struct job job = {work, ranks, machine, .in_step = step && step->signals_whole_step};
    env_add_secrets(&env, &job.secrets);
    return job_supervise(&job, warned);
}
