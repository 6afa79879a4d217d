#include "steps.h"

#include "trainrun/base/placeholder.h"

bool placement_decide(const struct wish *wish, const struct placement_context *context,
                      enum placement_step goal, struct placement *placement, struct error *error)
{
    static bool (*const steps[])(const struct placer *placer) = {
        [DECIDED_ROLE] = placement_take_role,       [DECIDED_GPUS] = placement_count_gpus,
        [DECIDED_NODES] = placement_count_nodes,    [DECIDED_ENGINE] = placement_choose_engine,
        [DECIDED_MASTER] = placement_choose_master,
    };
    placement->lacks = 0;
    while (placement->decided < goal) {
        /* On a copy, so that a step that stops halfway leaves no trace. */
        struct placement next = *placement;
        next.decided++;
        if (!steps[next.decided](
                &(struct placer){wish, context, &next, &next.surroundings, &next.world, error})) {
            placement->lacks = next.lacks;
            return false;
        }
        *placement = next;
    }
    return true;
}

bool placement_knows(const struct placer *placer, enum placement_input input)
{
    placer->placement->lacks = placer->context->unknown & input;
    return !placer->placement->lacks;
}

bool placement_refuse_count(const struct placer *placer, const char *what, struct count asked,
                            const char *fact)
{
    FAIL(placer->error, "%d %s were asked for (%s), but %s", asked.number, what, asked.origin, fact);
    if (placer->surroundings->role == ROLE_RANK)
        return HELP(placer->error,
                    "leave the count out, or add --standalone to start a new job from this process");
    return HELP(placer->error, "leave the count out, or make the two agree");
}

bool placement_runs_here(const struct placement *placement)
{
    struct hosts hosts = placement->world.hosts;
    if (placement->engine->reach == REACH_SCHEDULER)
        return false;
    if (placement->engine->reach != REACH_HOSTS || !hosts.count)
        return true;
    return hosts.count == 1 && text_index(hosts.items[0].name, LIST_OF("localhost", LOOPBACK_ADDRESS)) >= 0;
}

bool placement_drives_all(const struct placement *placement)
{
    if (placement->no_ranks)
        return true;
    return placement->engine->execs_worker && !placement->is_rank && placement->world.ranks_per_node > 1;
}

const char *placement_port(const struct placement *placement)
{
    return placement->picks_port ? placeholder_marker(PLACEHOLDER_FREE_PORT) : placement->world.master_port;
}
