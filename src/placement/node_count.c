/* The nodes, their hosts, and with them the size of the world. */
#include "steps.h"

#include "trainrun/base/arena.h"

/* The first so many, of the chosen ones if there are any. */
static void take_hosts(const struct placer *placer, struct hosts hosts, size_t wanted)
{
    struct world *world = placer->world;
    struct table chosen = {0};
    for (size_t i = 0; i < placer->wish->chosen_nodes.count; i++)
        table_set(&chosen, placer->wish->chosen_nodes.items[i], "");
    world->hosts = (struct hosts){.items = arena_alloc(wanted, sizeof *hosts.items)};
    for (const struct host *host = hosts.items; host < hosts.items + hosts.count; host++) {
        if (world->hosts.count < wanted && (!chosen.count || table_get(&chosen, host->name)))
            world->hosts.items[world->hosts.count++] =
                (struct host){host->name, world->uneven ? host->slots : world->ranks_per_node, host->user};
        else if (placer->wish->keeps_spares)
            words_add(&world->spares, host->name);
    }
}

static bool count_hosts(const struct placer *placer, struct hosts hosts, struct count *nodes)
{
    struct world *world = placer->world;
    const char *description = placer->surroundings->description;
    if (nodes->source != COUNT_ASKED)
        *nodes = (struct count){(int)hosts.count, COUNT_FOUND, world->hosts_named ? "the hosts" : description,
                                false};
    size_t wanted = (size_t)nodes->number;
    /* An allocation's size is only an upper bound. */
    if (wanted < hosts.count && world->hosts_named && placer->wish->nodes_typed)
        notice_add(&placer->placement->notices, NOTICE_NOTE, "using the first %zu of the %zu hosts (%s)",
                   wanted, hosts.count, nodes->origin);
    else if (wanted < hosts.count && !world->hosts_named && !world->uneven)
        notice_add(&placer->placement->notices, placer->wish->keeps_spares ? NOTICE_NOTE : NOTICE_WARNING,
                   "using %zu of the %zu nodes of %s (%s)", wanted, hosts.count, description, nodes->origin);
    else if (wanted != hosts.count && world->hosts_named)
        return placement_refuse_count(placer, "nodes", *nodes,
                                      text_format("%zu hosts are named", hosts.count));
    else if (wanted != hosts.count)
        return placement_refuse_count(placer, "nodes", *nodes,
                                      text_format("%s has %zu", description, hosts.count));

    take_hosts(placer, hosts, wanted);
    return true;
}

static bool find_named_hosts(const struct placer *placer, struct hosts *hosts)
{
    *hosts = placer->wish->hosts;
    if (hosts->count || surroundings_is_placed(placer->surroundings))
        return true;
    if (!placement_knows(placer, INPUT_DEFAULT_HOSTS))
        return false;
    *hosts = placer->wish->default_hosts;
    return true;
}

static bool count_nodes(const struct placer *placer, struct count *nodes)
{
    const struct surroundings *surroundings = placer->surroundings;
    struct world *world = placer->world;
    struct hosts named;
    if (!find_named_hosts(placer, &named))
        return false;
    world->hosts_named = named.count;
    if (named.count && !named.items[0].slots)
        world->uneven = false;

    int started = surroundings_is_placed(surroundings) ? surroundings->nodes : 0;
    bool asked = nodes->source == COUNT_ASKED;
    if (started && asked && nodes->number != started && !world->node_range)
        return placement_refuse_count(placer, "nodes", *nodes,
                                      text_format("this is %s, on %d", surroundings->description, started));
    if (named.count)
        return count_hosts(placer, named, nodes);
    if (surroundings->role != ROLE_ALONE && surroundings->hosts.count)
        return count_hosts(placer, surroundings->hosts, nodes);
    if (asked)
        return true;
    if (started) {
        *nodes = (struct count){started, COUNT_FOUND, surroundings->description, false};
        return true;
    }
    if (!placement_knows(placer, INPUT_DEFAULT_NODES))
        return false;
    *nodes = placer->wish->default_nodes;
    if (!nodes->source)
        *nodes = (struct count){1, COUNT_DEFAULT, "the default", false};
    return true;
}

static long long world_size(const struct placer *placer, const char **origin)
{
    const struct world *world = placer->world;
    if (placer->surroundings->role == ROLE_RANK) {
        *origin = placer->surroundings->description;
        return placer->surroundings->world_size;
    }
    if (!world->uneven) {
        *origin = text_format("%d nodes x %d GPUs", world->nodes, world->ranks_per_node);
        return (long long)world->nodes * world->ranks_per_node;
    }
    long long sum = 0;
    for (size_t i = 0; i < world->hosts.count; i++)
        sum += world->hosts.items[i].slots;
    *origin = "the sum over the nodes";
    return sum;
}

bool placement_count_nodes(const struct placer *placer)
{
    struct placement *placement = placer->placement;
    placement->nodes = placer->wish->nodes;
    if (!count_nodes(placer, &placement->nodes))
        return false;
    placer->world->nodes = placement->nodes.number;
    long long size = world_size(placer, &placement->size_origin);
    if (size > MAX_RANKS)
        return FAIL(placer->error, "%lld ranks are past the limit of %d", size, MAX_RANKS);
    placer->world->size = (int)size;
    return true;
}
