/* A private, temporary folder that holds the agent's Python files, for --warm and for the ranks' stacks. */
#ifndef TRAINRUN_AGENT_PYTHON_FOLDER_H
#define TRAINRUN_AGENT_PYTHON_FOLDER_H

#include "trainrun/node/layout.h"

/* As a pattern for fnmatch. */
#define PYTHON_FOLDER_NAME "trainrun-??????"

/* Whether the ranks are to be made to answer for their stacks. */
bool python_folder_serves_stacks(const struct node_work *work, struct rank_plans ranks);
/* NULL where the job needs none, or it cannot be written. */
const char *python_folder_create(const struct node_work *work, struct rank_plans ranks);
/* `folder` may be NULL, or gone already. */
void python_folder_remove(const char *folder);

#endif
