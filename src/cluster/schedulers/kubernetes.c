/* Kubeflow's pods: those of Trainer and PyTorchJob, which carry torchrun's options as PET_ variables, and the
 * launcher of an MPIJob. */
#include "trainrun/cluster/scheduler.h"

#include <string.h>

#include "trainrun/base/env.h"
#include "trainrun/base/number.h"
#include "trainrun/cluster/variables.h"
#include "trainrun/machine/network.h"

static void read_mpi_launcher(const struct table *env, struct surroundings *found)
{
    static const char *const names[] = {"OMPI_MCA_orte_default_hostfile", "I_MPI_HYDRA_HOST_FILE",
                                        "HYDRA_HOST_FILE", NULL};
    found->description = "the launcher pod of an MPIJob";
    for (const char *const *name = names; *name && !found->hostfile; name++)
        found->hostfile = env_nonempty(env, *name);
    if (!found->hostfile)
        found->hostfile = "/etc/mpi/hostfile";
}

static bool asks_for_rendezvous(const struct table *env)
{
    return env_nonempty(env, "PET_RDZV_ENDPOINT") || env_nonempty(env, "PET_RDZV_BACKEND") ||
           env_nonempty(env, "PET_RDZV_ID") || env_nonempty(env, "PET_RDZV_CONF");
}

/* Before it had PET_ variables, PyTorchJob counted pods in RANK and WORLD_SIZE. */
static bool counts_pods_as_ranks(const struct table *env)
{
    return env_nonempty(env, "KUBERNETES_SERVICE_HOST") && env_nonempty(env, "RANK") &&
           env_nonempty(env, "WORLD_SIZE") && env_nonempty(env, "MASTER_ADDR");
}

/* An elastic job counts as its largest size. */
static bool read_node_range(const char *range, struct surroundings *found, struct error *error)
{
    int least;
    found->elastic_nodes = range;
    if (number_parse_range(range, ":", 1, MAX_HOSTS, &least, &found->nodes))
        return true;
    return FAIL(error, "PET_NNODES=%s is not a range of node counts, such as 2:4", range);
}

static bool read_nodes(const struct table *env, const char *name, struct surroundings *found,
                       struct error *error)
{
    const char *range = env_get(env, "PET_NNODES");
    if (range && strchr(range, ':'))
        return read_node_range(range, found, error);
    found->nodes = 1;
    return variable_count(env, name, 1, MAX_HOSTS, &found->nodes, error);
}

static bool read_processes(const struct table *env, struct surroundings *found, struct error *error)
{
    const char *processes = env_get(env, "PET_NPROC_PER_NODE");
    found->gpus_auto = text_index(processes, LIST_OF("auto", "gpu", "cpu", "xpu", "npu", "mlu", "musa")) >= 0;
    if (found->gpus_auto ||
        variable_count(env, "PET_NPROC_PER_NODE", 1, MAX_SLOTS, &found->gpus_per_node, error))
        return true;
    return HELP(error, "set the job's processes per node to a number or to 'auto'");
}

/* Depending on its version, PyTorchJob puts the number of pods or of processes in WORLD_SIZE. */
static bool check_world(const struct table *env, const struct surroundings *found, struct error *error)
{
    int world = found->nodes;
    if (!found->gpus_per_node)
        return true;
    if (!variable_count(env, "WORLD_SIZE", 1, MAX_RANKS, &world, error))
        return false;
    return world == found->nodes || world == found->nodes * found->gpus_per_node ||
           variables_disagree(env, "WORLD_SIZE", "PET_NNODES", error);
}

static bool read_node_rank(const struct table *env, const char *nodes_name, struct surroundings *found,
                           struct error *error)
{
    const char *name = variable_either(env, "PET_NODE_RANK", "RANK");
    if (!variable_count(env, name, 0, MAX_HOSTS - 1, &found->node_rank, error))
        return false;
    return found->node_rank < found->nodes || variables_disagree(env, name, nodes_name, error);
}

static bool read_training_pod(const struct table *env, struct surroundings *found, struct error *error)
{
    const char *nodes = variable_either(env, "PET_NNODES", counts_pods_as_ranks(env) ? "WORLD_SIZE" : NULL);
    const char *port = variable_either(env, "PET_MASTER_PORT", "MASTER_PORT");
    found->description = "a Kubeflow pod";
    if (!read_nodes(env, nodes, found, error) || !read_processes(env, found, error) ||
        !variable_count(env, port, 1, MAX_PORT, &found->master_port, error))
        return false;
    if (found->nodes == 1) {
        found->node_rank = 0;
        found->master_addr = LOOPBACK_ADDRESS;
        return true;
    }
    found->role = ROLE_NODE;
    found->master_addr = env_nonempty(env, variable_either(env, "PET_MASTER_ADDR", "MASTER_ADDR"));
    if (!found->master_port)
        found->master_port = DEFAULT_MASTER_PORT;
    /* A rendezvous deals out the places itself. */
    if (found->elastic_nodes || (asks_for_rendezvous(env) && !env_nonempty(env, "PET_NODE_RANK")))
        return true;
    return read_node_rank(env, nodes, found, error) &&
           (asks_for_rendezvous(env) || check_world(env, found, error));
}

static bool read_pod(const struct table *env, enum nesting nesting, struct surroundings *found,
                     struct error *error)
{
    /* Kubeflow Trainer 2 marks its launcher only by the host file. */
    bool launches = text_equal(env_get(env, "K_MPI_JOB_ROLE"), "launcher") ||
                    (env_nonempty(env, "KUBERNETES_SERVICE_HOST") && !env_get(env, "K_MPI_JOB_ROLE") &&
                     env_nonempty(env, "OMPI_MCA_orte_default_hostfile"));
    bool trains = env_nonempty(env, "PET_NNODES") || env_nonempty(env, "PET_NPROC_PER_NODE") ||
                  asks_for_rendezvous(env) || counts_pods_as_ranks(env);
    /* A pod's variables describe the launch that is still to come. */
    if (nesting != NESTING_NONE || !(launches || trains))
        return true;
    found->scheduler = &scheduler_kubernetes;
    if (!launches)
        return read_training_pod(env, found, error);
    read_mpi_launcher(env, found);
    return true;
}

const struct scheduler scheduler_kubernetes = {
    .name = "kubernetes",
    .title = "Kubernetes",
    .read = read_pod,
    .variables = "PET_NNODES PET_NPROC_PER_NODE PET_NODE_RANK PET_MASTER_* PET_RDZV_* K_MPI_JOB_ROLE "
                 "JOB_COMPLETION_INDEX ",
};
