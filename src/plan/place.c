/* Where we stand, which hosts were named, and where the ranks will meet. */
#include "planner.h"

#include <string.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/env.h"
#include "trainrun/base/number.h"
#include "trainrun/base/placeholder.h"
#include "trainrun/base/source.h"
#include "trainrun/machine/network.h"

#define LOOPBACK "127.0.0.1"

static bool read_surroundings(struct planner *planner)
{
    const struct table *inherited = planner->request->machine.env;
    bool fresh = planner_option(planner, "standalone") || planner->request->for_batch_script;
    for (size_t i = 0; i < inherited->count; i++) {
        const char *name = inherited->entries[i].key;
        if (fresh && surroundings_is_rank_variable(name))
            table_set(&planner->plan->env, name, NULL);
        else
            table_set(&planner->env, name, inherited->entries[i].value);
    }
    if (!fresh)
        return surroundings_detect(inherited, RANKS_ANY, &planner->around, planner->error);
    planner->around = (struct surroundings){
        .description = "a new job", .node_rank = -1, .slurm_job = env_nonempty(inherited, "SLURM_JOB_ID")};
    if (planner->request->for_batch_script)
        planner->around = (struct surroundings){STANDING_ALLOCATION, "the batch job", .node_rank = -1,
                                                .slurm_job = "0", .batch_script = true};
    return true;
}

/* --node-rank, or a Kubernetes Indexed Job's index, makes us one node's process. */
static bool read_node_rank(struct planner *planner)
{
    struct surroundings *around = &planner->around;
    const char *given = planner_option(planner, "node_rank"),
               *index = env_nonempty(&planner->env, "JOB_COMPLETION_INDEX");
    bool placed = around->standing == STANDING_RANK || around->standing == STANDING_NODE;
    bool indexed =
        index && !placed && planner_option(planner, "master_addr") && planner_option(planner, "nodes");
    int node_rank;
    if (!given && !indexed)
        return true;
    if (!number_parse_count(given ? given : index, 0, MAX_HOSTS - 1, &node_rank))
        return FAIL(planner->error, "JOB_COMPLETION_INDEX='%s' is not a node's index", index);
    if (placed && around->node_rank >= 0 && around->node_rank != node_rank)
        return FAIL(planner->error, "--node-rank is %d, but this is %s on node %d", node_rank,
                    around->description, around->node_rank);
    if (placed)
        around->node_rank = node_rank;
    else
        *around = (struct surroundings){STANDING_NODE, text_format("node %d of a job", node_rank),
                                        .node_rank = node_rank, .gpus_per_node = around->gpus_per_node,
                                        .slurm_job = around->slurm_job};
    return true;
}

static bool read_hosts(struct planner *planner)
{
    const char *list = planner_option(planner, "hosts"), *path = planner_option(planner, "hostfile");
    enum standing standing = planner->around.standing;
    if (list && path)
        return FAIL(planner->error, "--hosts and --hostfile both name the hosts") ||
               HELP(planner->error, "keep one of the two");
    if ((list || path) &&
        (standing == STANDING_RANK || standing == STANDING_NODE || planner->request->for_batch_script))
        return FAIL(planner->error, "%s contradicts where this runs: in %s, the hosts are chosen already",
                    list ? "--hosts" : "--hostfile", planner->around.description);
    if (list)
        return hosts_parse_list(list, &planner->named_hosts, planner->error);
    path = path || standing != STANDING_ALONE ? path : planner->around.hostfile;
    const struct source *source = path ? source_read(path, "host file", planner->error) : NULL;
    return !path || (source && hosts_parse_file(source, &planner->named_hosts, planner->error));
}

bool find_place(struct planner *planner)
{
    if (!read_surroundings(planner) || !read_node_rank(planner) || !read_hosts(planner))
        return false;
    struct surroundings *kept = NEW(struct surroundings);
    *kept = planner->around;
    *planner->job = (struct job){
        .around = kept, .node_rank = -1, .elastic_nodes = planner_option(planner, "elastic_nodes")};
    if (!planner->job->elastic_nodes && kept->elastic_nodes && strchr(kept->elastic_nodes, ':'))
        planner->job->elastic_nodes = kept->elastic_nodes;
    return true;
}

bool ranks_run_here(const struct planner *planner)
{
    const struct job *job = planner->job;
    if (job->launcher == LAUNCHER_SRUN)
        return false;
    return (job->launcher != LAUNCHER_MPIRUN && job->launcher != LAUNCHER_HOROVODRUN) || !job->hosts.count ||
           (job->hosts.count == 1 &&
            text_index(job->hosts.items[0].name, LIST_OF("localhost", LOOPBACK)) >= 0);
}

bool uses_rendezvous(const struct planner *planner)
{
    return planner->around.standing != STANDING_RANK &&
           (torchrun_flag(planner, true) || planner->job->elastic_nodes || planner->around.elastic_nodes);
}

/* An option, else the recipe's or the inherited variable. */
static const char *asked_for(const struct planner *planner, const char *option, const char *variable)
{
    const char *given = planner_option(planner, option), *set = env_nonempty(&planner->plan->env, variable);
    return given ? given : set ? set : env_nonempty(&planner->env, variable);
}

static bool choose_port(struct planner *planner, bool placed)
{
    struct job *job = planner->job;
    const char *asked = asked_for(planner, "master_port", "MASTER_PORT");
    int port = 0;
    if (asked && !number_parse_count(asked, 0, 65535, &port))
        return FAIL(planner->error, "MASTER_PORT='%s' is not a port", asked) ||
               HELP(planner->error, "set it to a number up to 65535, or unset it to get a free one");
    if (port && !planner->is_rank && job->node_rank <= 0 && ranks_run_here(planner) && !job->needs_mpi)
        planner->plan->claimed_port = port;
    if (!port && placed)
        port = planner->around.master_port ? planner->around.master_port : DEFAULT_MASTER_PORT;
    job->master_port = port ? number_format_int(port) : NULL;
    return true;
}

const char *master_port_of(const struct planner *planner)
{
    const struct job *job = planner->job;
    /* srun's tasks derive one from the job and the step, and a rendezvous has its own. */
    if (job->master_port || job->launcher == LAUNCHER_SRUN || uses_rendezvous(planner))
        return job->master_port;
    return placeholder_marker(PLACEHOLDER_FREE_PORT);
}

bool choose_master(struct planner *planner)
{
    struct job *job = planner->job;
    const struct surroundings *around = &planner->around;
    bool placed = planner->is_rank || (around->standing == STANDING_NODE && job->nodes > 1);
    if (text_equal(planner_option(planner, "master_addr"), ""))
        return FAIL(planner->error, "--master-addr needs a host, not empty text");
    if (uses_rendezvous(planner)) {
        job->master_addr = planner_option(planner, "master_addr");
        job->master_port = planner_option(planner, "master_port");
        return true;
    }
    /* One node needs no name, and an inherited one may be another job's. */
    if (job->nodes == 1 && !planner->is_rank)
        job->master_addr =
            planner_option(planner, "master_addr") || env_nonempty(&planner->plan->env, "MASTER_ADDR")
                ? asked_for(planner, "master_addr", "MASTER_ADDR")
                : LOOPBACK;
    else
        job->master_addr = asked_for(planner, "master_addr", "MASTER_ADDR");
    if (!job->master_addr && placed)
        job->master_addr = around->master_addr;
    if (!job->master_addr && !placed && job->hosts.count && job->launcher != LAUNCHER_SRUN)
        job->master_addr = job->hosts.items[0].name;
    if (!job->master_addr && placed && !planner->is_rank)
        return FAIL(planner->error, "a job on %d nodes needs the address of node 0", job->nodes) ||
               HELP(planner->error, "add --master-addr");
    if (!job->master_addr && planner->is_rank && !job->needs_mpi)
        planner_note(planner,
                     "warning: %s does not know rank 0's host, so MASTER_ADDR is not set; add --master-addr",
                     around->description);
    return choose_port(planner, placed);
}
