/* One reader for each thing that may have started us. surroundings.c decides which of them to believe. */
#ifndef TRAINRUN_CLUSTER_READERS_H
#define TRAINRUN_CLUSTER_READERS_H

#include "trainrun/cluster/surroundings.h"

#define LOOPBACK_ADDRESS "127.0.0.1"
#define NOWHERE ((struct surroundings){.description = "this machine", .node_rank = -1})

/* The rank that torchrun or an MPI gave us. `found` is untouched unless the engine's set is complete. */
bool rank_read(const struct table *env, enum rank_engine engine, struct surroundings *found,
               struct error *error);
/* The error for an engine whose set is not complete. Always false. */
bool rank_missing(const struct table *env, enum rank_engine engine, struct error *error);

/* Our step, else our allocation. `found` is untouched outside a job. */
bool slurm_read(const struct table *env, struct surroundings *found, struct error *error);
/* Only what holds for the whole job, for ranks that srun did not start: the step around an mpirun's
 * ranks is that of its daemons. */
bool slurm_read_job(const struct table *env, struct surroundings *found, struct error *error);
/* The GPUs and CPUs granted, once `found` has its standing and hosts. */
bool slurm_read_resources(const struct table *env, struct surroundings *found, struct error *error);

/* `found` is untouched unless we are in one of Kubeflow's pods. */
bool pod_read(const struct table *env, struct surroundings *found, struct error *error);

#endif
