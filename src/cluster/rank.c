/* The ranks of torchrun, Open MPI and Hydra, which say the same things under different names. */
#include "readers.h"

#include "trainrun/base/env.h"
#include "trainrun/machine/network.h"
#include "variables.h"

struct spelling {
    const char *description;
    const char *rank, *local_rank, *world_size; /* all three make a rank */
    const char *local_size, *node_rank, *nodes;
    const char *job; /* has one value throughout a job, and another in the next */
};

static const struct spelling spellings[] = {
    [RANKS_TORCH] = {"a rank of torchrun or the like", "RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE",
                     "GROUP_RANK", "GROUP_WORLD_SIZE", NULL},
    [RANKS_OPENMPI] = {"a rank of Open MPI", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK",
                       "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", NULL, "OMPI_MCA_orte_num_nodes",
                       "PMIX_NAMESPACE"},
    [RANKS_HYDRA] = {"a rank of Hydra", "PMI_RANK", "MPI_LOCALRANKID", "PMI_SIZE", "MPI_LOCALNRANKS", NULL,
                     NULL, NULL},
};

static const char *first_unset(const struct table *env, const struct spelling *names)
{
    const char *const needed[] = {names->rank, names->local_rank, names->world_size, NULL};
    const char *const *name = needed;
    while (*name && env_nonempty(env, *name))
        name++;
    return *name;
}

static bool read_counts(const struct table *env, const struct spelling *names, struct surroundings *found,
                        struct error *error)
{
    return variable_count(env, names->rank, 0, MAX_RANKS - 1, &found->rank, error) &&
           variable_count(env, names->local_rank, 0, MAX_SLOTS - 1, &found->local_rank, error) &&
           variable_count(env, names->world_size, 1, MAX_RANKS, &found->world_size, error) &&
           variable_count(env, names->local_size, 1, MAX_SLOTS, &found->local_size, error) &&
           variable_count(env, names->node_rank, 0, MAX_HOSTS - 1, &found->node_rank, error) &&
           variable_count(env, names->nodes, 1, MAX_HOSTS, &found->nodes, error);
}

static bool check_counts(const struct table *env, const struct spelling *names,
                         const struct surroundings *found, struct error *error)
{
    if (found->rank >= found->world_size)
        return variables_disagree(env, names->rank, names->world_size, error);
    if (found->local_size > found->world_size)
        return variables_disagree(env, names->local_size, names->world_size, error);
    if (found->local_size && found->local_rank >= found->local_size)
        return variables_disagree(env, names->local_rank, names->local_size, error);
    if (found->local_rank >= found->world_size)
        return variables_disagree(env, names->local_rank, names->world_size, error);
    if (found->nodes && found->node_rank >= found->nodes)
        return variables_disagree(env, names->node_rank, names->nodes, error);
    return true;
}

static void infer_nodes(struct surroundings *found)
{
    if (!found->local_size && (found->world_size == 1 || found->nodes == 1))
        found->local_size = found->world_size;
    if (found->local_size == found->world_size) {
        found->nodes = 1;
        found->node_rank = 0;
        found->master_addr = LOOPBACK_ADDRESS;
    } else if (found->local_size && found->nodes < 2) {
        found->nodes = (found->world_size + found->local_size - 1) / found->local_size;
    }
}

bool rank_read(const struct table *env, enum rank_engine engine, struct surroundings *found,
               struct error *error)
{
    const struct spelling *names = &spellings[engine];
    if (first_unset(env, names))
        return true;
    *found = (struct surroundings){STANDING_RANK, names->description, engine, .node_rank = -1};
    if (!read_counts(env, names, found, error) || !check_counts(env, names, found, error))
        return false;
    infer_nodes(found);
    const char *job = names->job ? env_nonempty(env, names->job) : NULL;
    if (job)
        found->master_port = FIXED_PORT_FIRST + (int)(text_hash(job) % FIXED_PORT_COUNT);
    return true;
}

bool rank_missing(const struct table *env, enum rank_engine engine, struct error *error)
{
    const struct spelling *names = &spellings[engine];
    FAIL(error, "expected to be %s, but %s is not set", names->description, first_unset(env, names));
    return HELP(error, "the launcher on PATH is of another kind, or a wrapper has cleared the environment");
}
