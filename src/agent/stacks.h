/* Preparing a rank to say where it is. question.c asks it. */
#ifndef TRAINRUN_AGENT_STACKS_H
#define TRAINRUN_AGENT_STACKS_H

#include "trainrun/node/layout.h"

/* The name of a rank's file in the Python folder. */
#define STACKS_FILE "stacks-%d"

/* The file that the rank is to answer in. NULL where `folder` is, or on an error. */
const char *stacks_create_file(const char *folder, int rank);
/* The variables by which the first Python below the rank comes to answer; perhaps none. */
struct table stacks_env(const char *folder, const struct rank_plan *rank);

#endif
