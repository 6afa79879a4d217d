/* --min-nodes: which of the allocation's nodes the job should still use. */
#ifndef TRAINRUN_LAUNCH_NODE_POOL_H
#define TRAINRUN_LAUNCH_NODE_POOL_H

#include "trainrun/base/buffer.h"
#include "trainrun/job/job.h"
#include "trainrun/plan/plan.h"

/* Start from {0}. */
struct node_pool {
    struct words
        usable; /* those of the last attempt first, then the spares, then those that were swapped out */
    struct table swapped_out;
    const char *last_at_fault;
};

enum pool_change { POOL_SAME, POOL_SWAPPED_NODE, POOL_LOST_NODE };

/* After an attempt by `plan`. Asks the scheduler, and says in `news` what it finds. */
enum pool_change node_pool_review(struct node_pool *pool, const struct plan *plan, struct setback setback,
                                  struct buffer *news);
/* The nodes of `plan` that the scheduler has taken from the job; none where it does not say. */
struct words node_pool_lost(const struct plan *plan);
/* The first few, for a message. */
const char *node_pool_list(struct words nodes);

#endif
