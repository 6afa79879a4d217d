/* Engines nest, and each leaves its variables to the ones inside. The innermost names our rank; the ones
 * around it supply what it does not tell, such as the master's address. */
#include "trainrun/cluster/surroundings.h"

#include <string.h>

#include "readers.h"
#include "trainrun/base/env.h"
#include "trainrun/machine/network.h"

/* Makes `found`, which describes what is around `inner`, describe `inner`. */
static void enter(struct surroundings *found, const struct surroundings *inner)
{
    bool same_processes = found->world_size == inner->world_size && found->rank == inner->rank;
    if (inner->local_size || !same_processes) {
        found->local_size = inner->local_size;
        found->nodes = inner->nodes;
    }
    /* A rank on a node with few others overestimates the nodes of an uneven job. */
    if (inner->engine != RANKS_TORCH && found->hosts.count > 1 && found->nodes > (int)found->hosts.count)
        found->nodes = (int)found->hosts.count;
    bool same_nodes = found->nodes && found->nodes == (int)found->hosts.count;
    if (inner->node_rank >= 0 || !same_nodes)
        found->node_rank = inner->node_rank;
    found->standing = STANDING_RANK;
    found->description = inner->description;
    found->engine = inner->engine;
    found->rank = inner->rank;
    found->local_rank = inner->local_rank;
    found->world_size = inner->world_size;
    /* A world of several nodes cannot meet at the loopback address of a one-node job around it. */
    if (inner->master_addr || (found->nodes > 1 && text_equal(found->master_addr, LOOPBACK_ADDRESS)))
        found->master_addr = inner->master_addr;
    if (inner->master_port || !found->master_port)
        found->master_port = inner->master_port ? inner->master_port : DEFAULT_MASTER_PORT;
}

/* An inner launcher only multiplies processes, so a smaller world was left by an earlier job. */
static bool is_inside(const struct surroundings *inner, const struct surroundings *outer)
{
    return inner->world_size && inner->world_size >= outer->world_size;
}

static bool detect_any(const struct table *env, struct surroundings *found, struct error *error)
{
    struct surroundings torch = NOWHERE, openmpi = NOWHERE, hydra = NOWHERE;
    if (!rank_read(env, RANKS_TORCH, &torch, error) || !rank_read(env, RANKS_OPENMPI, &openmpi, error) ||
        !rank_read(env, RANKS_HYDRA, &hydra, error))
        return false;
    const struct surroundings *mpi = is_inside(&openmpi, &hydra) ? &openmpi : &hydra;
    bool job_only = mpi->world_size || (torch.world_size && !env_nonempty(env, "SLURM_STEP_ID"));
    if (!(job_only ? slurm_read_job(env, found, error) : slurm_read(env, found, error)))
        return false;
    if (mpi->world_size)
        enter(found, mpi);
    if (is_inside(&torch, found))
        enter(found, &torch);
    return found->slurm_job || found->world_size || pod_read(env, found, error);
}

static bool detect_task(const struct table *env, struct surroundings *found, struct error *error)
{
    if (!slurm_read(env, found, error))
        return false;
    if (found->engine == RANKS_SLURM)
        return true;
    FAIL(error,
         "expected to be an srun task, but SLURM_JOB_ID, SLURM_STEP_ID and SLURM_PROCID do not name one");
    return HELP(error, "a wrapper or a container may have cleared the environment");
}

static bool detect_rank(const struct table *env, enum rank_engine engine, struct surroundings *found,
                        struct error *error)
{
    struct surroundings rank = NOWHERE;
    if (!rank_read(env, engine, &rank, error))
        return false;
    if (!rank.world_size)
        return rank_missing(env, engine, error);
    /* A job around the engine only adds to what it tells, so a flaw there is no reason to stop. */
    struct error ignored;
    if (!slurm_read_job(env, found, &ignored))
        *found = NOWHERE;
    enter(found, &rank);
    return true;
}

bool surroundings_detect(const struct table *env, enum rank_engine engine, struct surroundings *found,
                         struct error *error)
{
    *found = NOWHERE;
    if (engine == RANKS_ANY)
        return detect_any(env, found, error);
    return engine == RANKS_SLURM ? detect_task(env, found, error) : detect_rank(env, engine, found, error);
}

/* Names between blanks; a final `*` stands for any ending. */
static const char rank_variables[] =
    /* torchrun, Horovod and Kubernetes */
    "RANK LOCAL_RANK WORLD_SIZE LOCAL_WORLD_SIZE GROUP_RANK GROUP_WORLD_SIZE NODE_RANK ROLE_RANK ROLE_NAME "
    "ROLE_WORLD_SIZE MASTER_ADDR MASTER_PORT TORCHELASTIC_* HOROVOD_RANK HOROVOD_SIZE HOROVOD_LOCAL_RANK "
    "HOROVOD_LOCAL_SIZE HOROVOD_CROSS_RANK HOROVOD_CROSS_SIZE HOROVOD_GLOO_RENDEZVOUS_* PET_NNODES "
    "PET_NPROC_PER_NODE PET_NODE_RANK PET_MASTER_* PET_RDZV_* K_MPI_JOB_ROLE JOB_COMPLETION_INDEX "
    /* Open MPI, with the MCA parameters by which mpirun tells a rank of its job */
    "OMPI_COMM_WORLD_* OMPI_WORLD_* OMPI_UNIVERSE_SIZE OMPI_NUM_APP_CTX OMPI_APP_CTX_NUM_PROCS "
    "OMPI_FIRST_RANKS OMPI_FILE_LOCATION OMPI_COMMAND OMPI_ARGV OMPI_MCA_ess OMPI_MCA_ess_base_* "
    "OMPI_MCA_pmix OMPI_MCA_num_procs OMPI_MCA_initial_wdir OMPI_MCA_orte_ess_* OMPI_MCA_orte_launch "
    "OMPI_MCA_orte_hnp_uri OMPI_MCA_orte_local_daemon_uri OMPI_MCA_orte_parent_uri OMPI_MCA_orte_num_nodes "
    "OMPI_MCA_orte_node_regex OMPI_MCA_orte_app_num OMPI_MCA_orte_bound_at_launch "
    "OMPI_MCA_orte_top_session_dir OMPI_MCA_orte_jobfam_session_dir OMPI_MCA_orte_precondition_transports "
    "PRTE_LAUNCHED "
    /* PMIx, PMI and Hydra */
    "PMIX_RANK PMIX_ID PMIX_NAMESPACE PMIX_HOSTNAME PMIX_SERVER_* PMIX_DSTORE_* PMIX_GDS_MODULE "
    "PMIX_SECURITY_MODE PMIX_BFROP_BUFFER_TYPE PMIX_VERSION PMI_RANK PMI_SIZE PMI_FD PMI_PORT PMI_ID "
    "PMI_JOBID PMI_HOSTNAME MPI_LOCALRANKID MPI_LOCALNRANKS HYDI_CONTROL_FD "
    /* Slurm's tasks */
    "SLURM_PROCID SLURM_LOCALID SLURM_NODEID SLURM_GTIDS SLURM_TASK_PID SLURM_STEPID SLURM_STEP_* "
    "SLURM_NTASKS SLURM_NPROCS SLURM_NTASKS_PER_NODE SLURM_TASKS_PER_NODE SLURM_HET_SIZE "
    /* The older names for the job, by which mpirun would find it and spread over its nodes */
    "SLURM_JOBID SLURM_NODELIST SLURM_NNODES ";

bool surroundings_is_rank_variable(const char *name)
{
    for (const char *entry = rank_variables; *entry; entry = strchr(entry, ' ') + 1) {
        size_t length = strcspn(entry, "* ");
        if (strncmp(name, entry, length) == 0 && (entry[length] == '*' || !name[length]))
            return true;
    }
    return false;
}
