/* Where the ranks meet. A flag beats the worker's variables, which beat the inherited ones. */
#include "steps.h"

#include <string.h>

#include "trainrun/base/env.h"
#include "trainrun/base/number.h"
#include "trainrun/machine/network.h"

static const char *asked_for(const struct placer *placer, const char *flag, const char *variable,
                             bool inherits)
{
    if (flag)
        return flag;
    inherits &= !placer->wish->deals_node_ranks;
    if (env_nonempty(&placer->wish->variables, variable))
        return env_get(&placer->wish->variables, variable);
    return inherits ? env_nonempty(placer->context->env, variable) : NULL;
}

/* Whether other trainruns plan the same job, so that all must come to the same answer without talking. */
static bool is_one_of_many(const struct placer *placer)
{
    return placer->placement->is_rank ||
           (placer->surroundings->role == ROLE_NODE && placer->world->nodes > 1);
}

/* A static rendezvous meets at its endpoint. A dynamic one's may be any host, and it ignores the master's
 * flags, so both count only where nothing else names rank 0's host. */
static const char *by_flags(const struct placer *placer, const char *endpoint, const char *master)
{
    bool is_unknown = is_one_of_many(placer) && !placer->surroundings->master_addr;
    if (placer->wish->deals_node_ranks && !is_unknown)
        return NULL;
    return placer->wish->endpoint_host ? endpoint : master;
}

static const char *address_of(const struct placer *placer)
{
    const struct world *world = placer->world;
    /* One node needs no name, and an inherited one may be another job's. */
    bool one_node = world->nodes == 1 && !placer->placement->is_rank;
    const char *asked =
        asked_for(placer, by_flags(placer, placer->wish->endpoint_host, placer->wish->master_addr),
                  "MASTER_ADDR", !one_node);
    /* Brackets only set an IPv6 address apart from a port. */
    if (asked && *asked == '[' && text_ends_with(asked, "]"))
        return text_slice(asked + 1, strlen(asked) - 2);
    if (asked)
        return asked;
    if (one_node)
        return LOOPBACK_ADDRESS;
    if (is_one_of_many(placer) && !world->hosts_named)
        return placer->surroundings->master_addr;
    /* A scheduler's tasks take the first host of their step. */
    if (!world->hosts.count || placer->placement->engine->reach == REACH_SCHEDULER)
        return NULL;
    return world->hosts.items[0].name;
}

static bool choose_address(const struct placer *placer)
{
    struct world *world = placer->world;
    world->master_addr = address_of(placer);
    if (world->master_addr || !is_one_of_many(placer))
        return true;
    if (!placer->placement->is_rank)
        return FAIL(placer->error, "a job on %d nodes needs the address of node 0", world->nodes) ||
               HELP(placer->error, "add --master-addr");
    if (!world->needs_mpi)
        notice_add(&placer->placement->notices, NOTICE_WARNING,
                   "%s does not know rank 0's host, so MASTER_ADDR is not set; add --master-addr",
                   placer->surroundings->description);
    return true;
}

static bool choose_port(const struct placer *placer)
{
    struct placement *placement = placer->placement;
    const char *asked =
        asked_for(placer, by_flags(placer, placer->wish->endpoint_port, placer->wish->master_port),
                  "MASTER_PORT", true);
    int port = 0;
    if (asked && !number_parse_count(asked, 0, MAX_PORT, &port))
        return FAIL(placer->error, "MASTER_PORT='%s' is not a port", asked) ||
               HELP(placer->error, "set it to a number up to %d, or unset it to get a free one", MAX_PORT);
    bool starts_rank_0 =
        !placement->is_rank && placer->world->node_rank <= 0 && placement_runs_here(placement);
    if (starts_rank_0 && !placer->world->needs_mpi)
        placement->claimed_port = port;
    if (!port && is_one_of_many(placer)) {
        const struct surroundings *surroundings = placer->surroundings;
        port = surroundings->master_port ? surroundings->master_port : DEFAULT_MASTER_PORT;
        /* A pod's is its operator's choice. */
        if (!surroundings->master_port || surroundings->is_task)
            placement->derived_port = port;
        if (placement->derived_port && placer->wish->leaves_port_open)
            port = 0;
    }
    placer->world->master_port = port ? number_format_int(port) : NULL;
    /* A scheduler's tasks derive one from the job and the step. */
    placement->picks_port = !port && placement->engine->reach != REACH_SCHEDULER;
    return true;
}

bool placement_choose_master(const struct placer *placer)
{
    if (text_equal(placer->wish->master_addr, ""))
        return FAIL(placer->error, "--master-addr needs a host, not empty text");
    if (!placer->placement->rendezvous)
        return choose_address(placer) && choose_port(placer);
    placer->world->master_addr = placer->wish->master_addr;
    placer->world->master_port = placer->wish->master_port;
    return true;
}
