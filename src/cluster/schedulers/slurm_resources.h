/* The GPUs and CPUs that Slurm granted. */
#ifndef TRAINRUN_CLUSTER_SCHEDULERS_SLURM_RESOURCES_H
#define TRAINRUN_CLUSTER_SCHEDULERS_SLURM_RESOURCES_H

#include "trainrun/cluster/surroundings.h"

/* `found` has its role and hosts already. */
bool slurm_resources_read(const struct table *env, struct surroundings *found, struct error *error);

#endif
