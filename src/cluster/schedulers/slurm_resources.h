/* The GPUs and CPUs that Slurm granted. */
#ifndef TRAINRUN_CLUSTER_SCHEDULERS_SLURM_RESOURCES_H
#define TRAINRUN_CLUSTER_SCHEDULERS_SLURM_RESOURCES_H

#include "trainrun/cluster/surroundings.h"

/* `found` has its role and hosts already. */
bool slurm_resources_read(const struct table *env, struct surroundings *found, struct error *error);
bool slurm_resources_in_doubt(const struct table *env, const struct surroundings *job);
/* The GPUs in any of Slurm's lists of resources, such as "cpu=8,gres/gpu:a100=4" or "gpu:4(IDX:0,2-4),nic:1".
 */
int slurm_resources_count(const char *list);

bool slurm_resources_task_in_doubt(const struct table *env, const struct surroundings *task);

#endif
