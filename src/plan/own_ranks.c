#include "own_ranks.h"

#include "worker_env.h"
#include "worker_line.h"

enum { MAX_WORDS_ON_A_NODE = 1000000 };

/* A scheduler that runs a trainrun on each node knows their names, but not our ranks. */
static void add_hosts(const struct placement *placement, struct share *share)
{
    bool by_scheduler = !placement->world.hosts.count && placement->surroundings.is_task;
    share->hosts = by_scheduler ? placement->surroundings.hosts : placement->world.hosts;
    share->ranks_per_slot = by_scheduler ? placement->world.ranks_per_node : 1;
}

static struct share own_share(const struct placement *placement)
{
    const struct world *world = &placement->world;
    int node_rank = world->node_rank > 0 ? world->node_rank : 0;
    struct share share = {.first_rank = world_ranks_before(world),
                          .count = world_ranks_here(world),
                          .local_size = world_ranks_here(world),
                          .world_size = world->size,
                          .node_rank = node_rank,
                          .nodes = world->nodes};
    add_hosts(placement, &share);
    if (placement->is_rank)
        share = layout_share_of_task(&placement->surroundings, 1);
    else if (placement_drives_all(placement))
        share = (struct share){.count = 1, .local_size = 1, .world_size = 1, .nodes = 1};
    share.master_addr = world->master_addr;
    share.master_port = placement_port(placement);
    share.first_port = placement->derived_port;
    return share;
}

static void warn_of_lone_ranks(struct planner *planner)
{
    const struct placement *placement = planner->placement;
    const struct surroundings *rank = &placement->surroundings;
    bool is_first_of_many = placement->is_rank && rank->rank == 0 && placement->world.size > 1;
    if (!is_first_of_many || !placement->world.needs_mpi ||
        surroundings_offer_mpi(&planner->worker_env.inherited))
        return;
    const char *advice = rank->is_task ? rank->scheduler->mpi_advice : NULL;
    notice_add(&planner->plan->notices, NOTICE_WARNING,
               "the worker needs MPI, but %s shows no MPI world, so each rank may train alone%s%s",
               rank->description, advice ? "; " : "", advice ? advice : "");
}

/* One process that drives all devices is no rank, and may start its own. It gets a master only on request. */
static struct table without_rank_variables(const struct planner *planner, const struct table *env,
                                           const struct table *common)
{
    const struct config *config = planner->config;
    bool wants_master = config_asked(config->master_addr.origin) || config_asked(config->master_port.origin);
    struct table kept = {0};
    for (size_t i = 0; i < env->count; i++) {
        const char *name = env->entries[i].key;
        bool marks_rank = table_get(common, name) || text_ends_with(name, "RANK");
        /* Without the last, a supervised worker would seem silent. */
        bool is_wanted = (wants_master && text_starts_with(name, "MASTER_")) ||
                         text_index(name, LIST_OF("TRAINRUN_RESTART_COUNT", "PYTHONUNBUFFERED")) >= 0;
        if (!marks_rank || is_wanted)
            table_set(&kept, name, env->entries[i].value);
    }
    return kept;
}

/* With no parent to set them, the one rank's variables are the plan's own. */
static void become_worker(struct planner *planner)
{
    struct plan *plan = planner->plan;
    struct rank_plan *rank = &plan->ranks.items[0];
    size_t before = rank->argv.count - plan->worker.count;
    plan->worker = (struct words){rank->argv.items + before, plan->worker.count};
    worker_env_change(planner, &rank->env);
    rank->env = (struct table){0};
    /* No peer will call, so the port may be anybody's. */
    if (plan->placement.world.size == 1 || placement_drives_all(&plan->placement))
        plan->placement.claimed_port = 0;
}

static bool check_share(struct planner *planner, const struct share *share)
{
    const struct plan *plan = planner->plan;
    if (placement_drives_all(&plan->placement) && binding_mode_named(planner->config->bind.value))
        return FAIL(planner->error, "--bind places ranks, but here one process drives all %d devices",
                    plan->placement.world.ranks_per_node);
    if ((double)share->count * (double)plan->worker.count > MAX_WORDS_ON_A_NODE)
        return FAIL(planner->error, "%d ranks of %zu words each are past the limit of %d words", share->count,
                    plan->worker.count, MAX_WORDS_ON_A_NODE);
    return true;
}

bool own_ranks_plan(struct planner *planner)
{
    struct plan *plan = planner->plan;
    struct share share = own_share(&plan->placement);
    if (!check_share(planner, &share))
        return false;
    worker_line_hand_over(planner, true);
    if (!placement_drives_all(&plan->placement) && !worker_env_check_claims(planner))
        return false;
    warn_of_lone_ranks(planner);
    /* A default of ours gives way to the recipe's variables too. */
    struct table env = table_copy(&planner->worker_env.inherited);
    struct machine machine = planner->worker_env.machine;
    table_update(&env, &plan->env);
    machine.env = &env;
    if (!layout_ranks(&plan->work, &share, &machine, &planner->gpus.usable, &plan->ranks, &plan->notices,
                      planner->error))
        return false;
    struct table common = layout_common_env(&share, &plan->work, &env);
    plan->argv = plan->ranks.items[0].argv;
    plan->worker_starts_here = true;
    if (placement_drives_all(&plan->placement)) {
        plan->ranks.items[0].env = without_rank_variables(planner, &plan->ranks.items[0].env, &common);
        common = without_rank_variables(planner, &common, &common);
    }
    if (plan->placement.engine->execs_worker)
        become_worker(planner);
    else
        worker_env_change(planner, &common);
    return true;
}
