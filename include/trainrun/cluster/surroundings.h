/* Where we stand, told from the environment alone. */
#ifndef TRAINRUN_CLUSTER_SURROUNDINGS_H
#define TRAINRUN_CLUSTER_SURROUNDINGS_H

#include "trainrun/base/table.h"
#include "trainrun/cluster/hosts.h"

enum standing {
    STANDING_ALONE,      /* nobody has placed us; includes a one-task step and a one-pod job */
    STANDING_RANK,       /* one rank of a job that an engine started */
    STANDING_NODE,       /* the only process on one node of several: an srun task per node, a pod */
    STANDING_ALLOCATION, /* the batch, salloc or interactive shell of a Slurm job */
};

/* Whose variables name our rank. horovodrun's workers have those of its mpirun. */
enum rank_engine { RANKS_ANY, RANKS_TORCH, RANKS_OPENMPI, RANKS_HYDRA, RANKS_SLURM };

/* A count is 0, and a pointer NULL, where the environment does not tell. */
struct surroundings {
    enum standing standing;
    const char *description; /* for messages: "an srun task", "a rank of Open MPI", "Slurm job 7" */
    enum rank_engine engine; /* RANKS_ANY unless we are a rank or an srun task */

    int rank, local_rank, world_size; /* STANDING_RANK and every srun task */
    int local_size;                   /* the same; ranks on this node */
    int node_rank;                    /* -1 where unknown */
    int nodes;
    struct hosts hosts; /* Slurm's nodes: the step's, else the job's. Slots are tasks; in an allocation they
                           are 0 unless the job asked for a number of tasks. */

    int gpus_per_node; /* granted by Slurm or named by the pod's variables */
    bool gpus_auto;    /* the pod asks for one rank per device found */
    int gpus_per_task; /* Slurm binds GPUs to tasks */
    int cpus_per_task; /* Slurm */
    int cpus_per_node; /* Slurm: the least among the nodes */
    /* Why gpus_per_node is 0 although Slurm granted GPUs: the nodes differ, so the user has to choose. */
    const char *uneven_gpus;

    const char *master_addr; /* rank 0's host: 127.0.0.1 for the ranks of one node, else the first host or the
                                pod's; an inherited MASTER_ADDR is the caller's business */
    int master_port; /* the pod's, or the same for all ranks of this job and outside the ephemeral range */

    const char *slurm_job;     /* the job's id, in any standing */
    bool batch_script;         /* sbatch started the job, so it can be requeued */
    const char *hostfile;      /* an MPIJob's launcher pod */
    const char *elastic_nodes; /* "MIN:MAX" or "N" where the pod's variables ask for torchrun's rendezvous */
};

/* Takes the innermost engine, or reads only `engine`'s variables and fails if they are missing.
 * Malformed values and counts that disagree are errors that show the variable and its value. */
bool surroundings_detect(const struct table *env, enum rank_engine engine, struct surroundings *found,
                         struct error *error);

/* Whether a variable makes a process look like a rank, a task or a pod's node. --standalone drops these. */
bool surroundings_is_rank_variable(const char *name);

#endif
