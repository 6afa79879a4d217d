/* From a node's work to its processes. The planner does this for ranks that start here, and the stage does it
 * on the far side of an engine, so both give the same result. */
#ifndef TRAINRUN_NODE_LAYOUT_H
#define TRAINRUN_NODE_LAYOUT_H

#include "trainrun/base/notice.h"
#include "trainrun/cluster/surroundings.h"
#include "trainrun/machine/binding.h"
#include "trainrun/node/work.h"

/* The ranks that one trainrun starts. */
struct share {
    int first_rank, first_local_rank, count;
    int local_size, world_size;
    int node_rank, nodes;                  /* -1 and 0 where unknown */
    const char *master_addr, *master_port; /* may be NULL */
    bool is_pinned;                        /* to its own part of the CPUs already */
    int first_port;                        /* the master's in attempt 0, or 0 where that is `master_port` */
    struct hosts hosts;                    /* of the whole job; may be empty */
    int ranks_per_slot;
    const struct scheduler
        *splits_task_of; /* whose one task the ranks share, in a step of our making; or NULL */
};

struct rank_plan {
    int rank, local_rank;
    struct words argv;
    struct table env; /* changes to our own environment; argv[0] is looked up on our own PATH */
    struct binding binding;
    const char *tag;               /* starts each of its lines; may be empty */
    bool hide_stdout, hide_stderr; /* kept off the console, but still logged and quoted in a report */
};

struct rank_plans {
    struct rank_plan *items;
    size_t count;
    int world_size;
    struct hosts hosts; /* where the ranks' addresses wait for the free port */
};

/* The share of one task of an engine, which starts `ranks_per_task` ranks. */
struct share layout_share_of_task(const struct surroundings *task, int ranks_per_task);
/* The variables that all ranks of a share have in common. */
struct table layout_common_env(const struct share *share, const struct node_work *work,
                               const struct table *inherited);
/* The rank's variables, with those that count the attempts. */
struct table layout_attempt_env(const struct rank_plan *rank, int attempt);
/* Threads for each of `local_size` ranks, within the CPUs that we may use. */
int layout_cpus_per_rank(const struct machine *machine, int local_size);

/* What becomes of a value that the user gives one of the variables that ranks get. */
enum layout_claim {
    CLAIM_NONE,
    CLAIM_LABEL, /* ours is only a label: theirs wins if it is in the work's `env` */
    CLAIM_FACT,  /* ours follows from the placement or the attempt, and wins */
};
/* `as_torchrun`: the ranks get all of torchrun's variables. */
enum layout_claim layout_claim_on(const char *variable, bool as_torchrun);

/* Warnings about binding go to `notices`. */
bool layout_ranks(const struct node_work *work, const struct share *share, const struct machine *machine,
                  const struct devices *devices, struct rank_plans *ranks, struct notices *notices,
                  struct error *error);

#endif
