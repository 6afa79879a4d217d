/* All the ranks of a job: how many, on which hosts, and where they meet. */
#ifndef TRAINRUN_CLUSTER_WORLD_H
#define TRAINRUN_CLUSTER_WORLD_H

#include "trainrun/cluster/surroundings.h"

struct world {
    int size, nodes;
    int ranks_per_node;      /* the most, where nodes differ */
    bool uneven;             /* they do */
    struct hosts hosts;      /* with ranks as slots; empty where no host was named */
    bool hosts_named;        /* by the user or the recipe, not by a scheduler */
    struct words spares;     /* the job's other nodes, where the engine must keep off them */
    const char *node_range;  /* torchrun's MIN:MAX, or NULL */
    const char *device_kind; /* torchrun starts a rank for each device of this kind, however many; or NULL */
    int node_rank;           /* -1 where we start no single node's share */
    const char *master_addr, *master_port; /* NULL where the ranks or the engine work it out */
    bool needs_mpi;
    bool task_per_node; /* the engine starts one trainrun on each node, not one for each rank */
};

/* Whether torchrun finds out the size, so that ours is only a stand-in. */
bool world_size_is_open(const struct world *world);
/* Of the node whose share we start, or else the most. */
int world_ranks_here(const struct world *world);
/* The ranks of the nodes before that one. */
int world_ranks_before(const struct world *world);

/* The CPUs that the allocation holds on a node, shared among this many tasks; 0 where it does not say.
 * `*too_few` is set where there are more tasks than CPUs. */
int world_cpus_per_task(const struct world *world, const struct surroundings *allocation, int tasks_per_node,
                        bool *too_few);

#endif
