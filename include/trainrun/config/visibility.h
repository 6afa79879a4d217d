/* Which of a rank's streams reach the console, and under which tag: --show-ranks, and torchrun's --redirects,
 * --tee and
 * --local-ranks-filter. */
#ifndef TRAINRUN_CONFIG_VISIBILITY_H
#define TRAINRUN_CONFIG_VISIBILITY_H

#include "trainrun/base/notice.h"
#include "trainrun/base/table.h"
#include "trainrun/config/config.h"

/* As torchrun numbers them. */
enum { STREAM_STDOUT = 1, STREAM_STDERR = 2, BOTH_STREAMS = 3 };
/* So that a tag with a role in it is never cut short. */
enum { LONGEST_ROLE = 64 };

/* Checks those options against the job's size. --tee turns --tag-output on. */
bool visibility_settle(struct config *config, int world_size, int ranks_per_node, struct notices *notices,
                       struct error *error);
/* Whether some output is to go to the logs alone. */
bool visibility_needs_logs(const struct config *config);
/* What starts each line of this rank's; may be empty. */
const char *visibility_tag(const struct config *config, const struct table *env, int rank, int local_rank);
/* The streams that stay off the console. */
int visibility_hidden(const struct config *config, int rank, int local_rank);

#endif
