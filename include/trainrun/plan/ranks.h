/* From a stage to the processes of one node. The planner does this for ranks that start here, and the
 * stage does it on the far side of an engine, so both give the same result. */
#ifndef TRAINRUN_PLAN_RANKS_H
#define TRAINRUN_PLAN_RANKS_H

#include "trainrun/launchers/stage.h"

/* The part of a job that one trainrun starts. */
struct seat {
    int first_rank, first_local_rank, count;
    int local_size, world_size;
    int node_rank, nodes;                  /* -1 and 0 where unknown */
    const char *master_addr, *master_port; /* may be NULL */
};

struct rank_plan {
    int rank, local_rank;
    struct words argv;
    struct table env; /* changes to our own environment; argv[0] is looked up on our own PATH */
    struct binding binding;
    bool hide_stdout, hide_stderr; /* kept off the console, but still logged and quoted in a report */
};

struct rank_plans {
    struct rank_plan *items;
    size_t count;
};

/* The seat of one task of an engine, which starts `ranks_per_task` ranks. */
struct seat seat_of_task(const struct surroundings *around, int ranks_per_task);
/* The variables that all ranks of a seat share. */
struct table seat_env(const struct seat *seat, const struct stage *stage, const struct table *inherited);
/* Threads for each of `local_size` ranks, within the CPUs that we may use. */
int cpus_per_rank(const struct machine *machine, int local_size);

/* Warnings about binding go to `notes`. */
bool ranks_lay_out(const struct stage *stage, const struct seat *seat, const struct machine *machine,
                   const struct devices *devices, struct rank_plans *ranks, struct words *notes,
                   struct error *error);

#endif
