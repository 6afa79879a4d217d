/* Which of a rank's streams reach the console: --show-ranks, and torchrun's --redirects, --tee and
 * --local-ranks-filter. */
#ifndef TRAINRUN_CONFIG_VISIBILITY_H
#define TRAINRUN_CONFIG_VISIBILITY_H

#include "trainrun/config/config.h"

/* As torchrun numbers them. */
enum { STREAM_STDOUT = 1, STREAM_STDERR = 2, BOTH_STREAMS = 3 };

/* Checks those options against the job's size. --tee turns --tag-output on. */
bool visibility_settle(struct config *config, int world_size, int ranks_per_node, struct error *error);
/* The streams that stay off the console. */
int visibility_hidden(const struct config *config, int rank, int local_rank);

#endif
