/* The steps of placement_decide, a file each. */
#ifndef TRAINRUN_PLACEMENT_STEPS_H
#define TRAINRUN_PLACEMENT_STEPS_H

#include "trainrun/placement/placement.h"

struct placer {
    const struct wish *wish;
    const struct placement_context *context;
    struct placement *placement;
    const struct surroundings *surroundings; /* the placement's */
    struct world *world;                     /* the placement's */
    struct error *error;
};

bool placement_take_role(const struct placer *placer);
bool placement_count_gpus(const struct placer *placer);
bool placement_count_nodes(const struct placer *placer);
bool placement_choose_engine(const struct placer *placer);
bool placement_choose_master(const struct placer *placer);

/* On false, the step must return false at once. It is taken again from its start when the input is known. */
bool placement_knows(const struct placer *placer, enum placement_input input);
/* The error for a count that was asked for and cannot be had. Always false. */
bool placement_refuse_count(const struct placer *placer, const char *what, struct count asked,
                            const char *fact);

#endif
