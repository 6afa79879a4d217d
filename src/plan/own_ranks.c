/* The ranks that this very process starts or becomes: the launchers `local` and `none`. */
#include "planner.h"

#include "trainrun/base/env.h"

enum { MAX_WORDS_ON_A_NODE = 1000000 };

static struct seat own_seat(const struct planner *planner, bool drives_all)
{
    const struct job *job = planner->job;
    int node_rank = job->node_rank > 0 ? job->node_rank : 0;
    struct seat seat = {.first_rank = node_rank * job->gpus,
                        .count = job->gpus,
                        .local_size = job->gpus,
                        .world_size = job->world_size,
                        .node_rank = node_rank,
                        .nodes = job->nodes};
    if (planner->is_rank)
        seat = seat_of_task(&planner->around, 1);
    else if (drives_all)
        seat = (struct seat){.count = 1, .local_size = 1, .world_size = 1, .nodes = 1};
    seat.master_addr = job->master_addr;
    seat.master_port = master_port_of(planner);
    return seat;
}

static void warn_of_lone_ranks(struct planner *planner)
{
    const struct table *env = &planner->env;
    bool has_pmi =
        env_get(env, "PMI_RANK") || env_get(env, "PMIX_RANK") || env_get(env, "OMPI_COMM_WORLD_RANK");
    if (planner->is_rank && planner->job->needs_mpi && planner->job->world_size > 1 && !has_pmi &&
        planner->around.rank == 0)
        planner_note(
            planner,
            "warning: the worker needs MPI, but %s shows no MPI world, so each rank may train alone%s",
            planner->around.description,
            planner->around.engine == RANKS_SLURM ? "; give srun --mpi=pmix or --mpi=pmi2" : "");
}

/* With no supervisor, the one rank's variables are the plan's own. */
static void become_worker(struct planner *planner, const struct table *shared, bool drives_all)
{
    struct plan *plan = planner->plan;
    struct rank_plan *first = &plan->ranks.items[0];
    plan->worker =
        (struct words){first->argv.items + first->argv.count - plan->worker.count, plan->worker.count};
    /* One process that drives several devices is no rank, and may start its own. */
    for (size_t i = 0; i < first->env.count; i++) {
        const char *name = first->env.entries[i].key;
        bool asked = text_starts_with(name, "MASTER_") &&
                     (planner_option(planner, "master_addr") || planner_option(planner, "master_port"));
        if (!drives_all || asked || !(table_get(shared, name) || text_ends_with(name, "RANK")))
            table_set(&plan->env, name, first->env.entries[i].value);
    }
    first->env = (struct table){0};
    plan->claimed_port = plan->job.world_size > 1 && !drives_all ? plan->claimed_port : 0;
}

bool plan_own_ranks(struct planner *planner)
{
    struct plan *plan = planner->plan;
    bool drives_all = plan->job.launcher == LAUNCHER_NONE && !planner->is_rank && plan->job.gpus > 1;
    struct seat seat = own_seat(planner, drives_all);
    if (drives_all && planner->stage.bind)
        return FAIL(planner->error, "--bind places ranks, but here one process drives all %d devices",
                    plan->job.gpus);
    if ((double)seat.count * (double)plan->worker.count > MAX_WORDS_ON_A_NODE)
        return FAIL(planner->error, "%d ranks of %zu words each are past the limit of %d words", seat.count,
                    plan->worker.count, MAX_WORDS_ON_A_NODE);
    split_env(planner, true);
    warn_of_lone_ranks(planner);
    /* A default of ours gives way to the recipe's variables too. */
    struct table env = {0};
    struct machine machine = planner->machine;
    table_update(&env, &planner->env);
    table_update(&env, &plan->env);
    machine.env = &env;
    if (!ranks_lay_out(&planner->stage, &seat, &machine, &planner->devices, &plan->ranks, &plan->notes,
                       planner->error))
        return false;
    struct table shared = seat_env(&seat, &planner->stage, &env);
    plan->argv = plan->ranks.items[0].argv;
    plan->worker_starts_here = true;
    if (plan->job.launcher == LAUNCHER_LOCAL) {
        table_update(&plan->env, &shared);
        return true;
    }
    become_worker(planner, &shared, drives_all);
    return true;
}
