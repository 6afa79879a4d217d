/* The engines. Each is a function from a placed job to the words that go before the worker's. */
#ifndef TRAINRUN_LAUNCHERS_LAUNCHERS_H
#define TRAINRUN_LAUNCHERS_LAUNCHERS_H

#include "trainrun/cluster/mpi.h"
#include "trainrun/cluster/surroundings.h"

enum launcher {
    LAUNCHER_AUTO,
    LAUNCHER_NONE,
    LAUNCHER_LOCAL,
    LAUNCHER_MPIRUN,
    LAUNCHER_HOROVODRUN,
    LAUNCHER_SRUN,
    LAUNCHER_TORCHRUN
};
/* In the order above, then NULL. */
extern const char *const launcher_names[];

struct job {
    const struct surroundings *around;
    enum launcher launcher;
    int nodes, gpus, world_size; /* `gpus` is per node: the most, where nodes differ */
    struct hosts hosts;          /* with ranks as slots; empty where no host was named */
    bool hosts_given;            /* by the user or the recipe, not by Slurm */
    bool uneven;
    const char *elastic_nodes; /* torchrun's MIN:MAX */
    int node_rank;             /* -1 where we start no single node's share */
    const char *master_addr, *master_port;

    bool needs_mpi, wants_gpus;
    bool task_per_node; /* srun starts one supervisor a node, not one task a rank */
    bool binds;         /* our own stage binds the ranks */
    enum mpi_flavor flavor;
    enum mpi_library library; /* of the worker */

    struct words extra;    /* --launcher-arg, and torchrun's own flags */
    struct words exported; /* the variables that remote ranks need */
};

struct engine_command {
    struct words words;
    const struct table *inherited;
    struct table *env; /* the plan's changes to the environment */
};

bool launcher_mpirun(const struct job *job, struct engine_command *command, struct error *error);
bool launcher_horovodrun(const struct job *job, struct engine_command *command, struct error *error);
bool launcher_srun(const struct job *job, struct engine_command *command, struct error *error);
bool launcher_torchrun(const struct job *job, struct engine_command *command, struct error *error);

/* The CPUs that a Slurm allocation has for each rank; 0 where it does not say. */
int srun_cpus_per_rank(const struct job *job);
/* Open MPI's `-x NAME` for each name. */
void mpirun_add_exports(struct words *words, struct words names);
/* As "a:4,b:2". */
const char *launcher_host_list(struct hosts hosts);
/* Whether an engine would act on this word of the worker's instead of passing it on. */
bool launcher_misreads(enum launcher launcher, const char *word);

#endif
