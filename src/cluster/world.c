#include "trainrun/cluster/world.h"

bool world_size_is_open(const struct world *world)
{
    return world->node_range || world->device_kind;
}

int world_ranks_here(const struct world *world)
{
    return world->uneven && world->node_rank >= 0 ? world->hosts.items[world->node_rank].slots
                                                  : world->ranks_per_node;
}

int world_ranks_before(const struct world *world)
{
    int ranks = 0;
    for (int node = 0; node < world->node_rank; node++)
        ranks += world->uneven ? world->hosts.items[node].slots : world->ranks_per_node;
    return ranks;
}

static int cpus_per_node(const struct surroundings *allocation)
{
    if (!allocation->cpus_per_task)
        return allocation->cpus_per_node;
    int fewest_tasks = hosts_fewest_slots(allocation->hosts);
    return allocation->cpus_per_task * (fewest_tasks ? fewest_tasks : 1);
}

int world_cpus_per_task(const struct world *world, const struct surroundings *allocation, int tasks_per_node,
                        bool *too_few)
{
    *too_few = false;
    /* Nodes may hold unequal numbers of tasks, each with its own CPUs. */
    if (world->uneven && allocation->cpus_per_task)
        return allocation->cpus_per_task;
    int granted = cpus_per_node(allocation);
    if (!granted || granted >= tasks_per_node)
        return granted / tasks_per_node;
    *too_few = !world->uneven;
    return 1;
}
