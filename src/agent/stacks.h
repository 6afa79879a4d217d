/* Asking the ranks of a hung job where they are. trainrun/agent/stack_text.h describes the result. */
#ifndef TRAINRUN_AGENT_STACKS_H
#define TRAINRUN_AGENT_STACKS_H

#include "trainrun/agent/results.h"
#include "trainrun/node/layout.h"

/* The file that the rank is to answer in. NULL where `folder` is, or on an error. */
const char *stacks_create_file(const char *folder, int rank);
/* The variables by which the first Python below the rank comes to answer; perhaps none. */
struct table stacks_env(const char *folder, const struct rank_plan *rank);
/* Sets `stack` for each rank that runs. It blocks, for STACKS_SECONDS at most. `folder` may be NULL. */
void stacks_collect(const char *folder, struct rank_result *ranks, size_t count);

#endif
